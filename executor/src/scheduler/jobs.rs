//! The limit on `spawn_blocking` jobs. Those beyond it wait in order, unstarted, and hold no thread.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ptr::NonNull;

use super::Scheduler;
use crate::goroutine::{Goroutine, Runnable};
use crate::primitives::Lock;

#[derive(Debug, Default)]
pub(crate) struct Jobs(Lock<State>);

#[derive(Debug, Default)]
struct State {
    /// Those that have been let on to the run queues, and have not ended.
    admitted: usize,
    waiting: VecDeque<Runnable>,
}

/// Held by a job until it ends or is cancelled.
pub(crate) struct Place(NonNull<Scheduler>);

// SAFETY: it stands for a `&Scheduler`.
unsafe impl Send for Place {}

impl Place {
    /// # Safety
    ///
    /// It is dropped with the future of a goroutine of `scheduler`, which outlives that.
    pub(crate) unsafe fn new(scheduler: &Scheduler) -> Self {
        Self(scheduler.into())
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        // SAFETY: see `new`.
        let scheduler = unsafe { self.0.as_ref() };
        let mut state = scheduler.jobs.0.lock();
        let next = state.waiting.pop_front();
        state.admitted -= usize::from(next.is_none());
        if next.is_some() && state.waiting.is_empty() {
            // Memory follows what is alive.
            state.waiting = VecDeque::new();
        }
        drop(state);
        next.into_iter().for_each(|it| scheduler.requeue(it));
    }
}

impl Jobs {
    /// Gives the job back if it may start now. It holds a [`Place`].
    pub(crate) fn admit(&self, scheduler: &Scheduler, job: Runnable) -> Option<Runnable> {
        let limit = (scheduler.config).most_jobs(scheduler.processors.procs());
        let mut state = self.0.lock();
        // Read under the lock, which `admit_all` takes after it is set.
        if state.admitted < limit && state.waiting.is_empty() || scheduler.is_closing() {
            state.admitted += 1;
            return Some(job);
        }
        state.waiting.push_back(job);
        None
    }

    /// How many may be holding a thread.
    pub(super) fn admitted(&self) -> usize {
        self.0.lock().admitted
    }

    /// Lets every job through, for a runtime that is closing and will cancel them.
    pub(super) fn admit_all(&self, scheduler: &Scheduler) {
        let mut state = self.0.lock();
        let waiting = std::mem::take(&mut state.waiting);
        state.admitted += waiting.len();
        drop(state);
        waiting.into_iter().for_each(|it| scheduler.requeue(it));
    }

    /// Shows each job that waits to `visit`, under the lock.
    pub(super) fn for_each(&self, visit: impl FnMut(&Goroutine)) {
        (self.0.lock().waiting.iter().map(Runnable::metadata)).for_each(visit);
    }
}
