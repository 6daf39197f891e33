//! Cancelling the queued goroutines of a runtime that is closing.
//!
//! That runs their destructors, which may block, perhaps until the shutdown has returned. So it is
//! done by a thread of its own, which is replaced if it sticks.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::{io, iter};

use super::Scheduler;
use super::shutdown::STUCK_AFTER;
use crate::{context, goroutine};

#[derive(Default)]
pub(super) struct Sweepers {
    stuck: Vec<JoinHandle<()>>,
}

impl Sweepers {
    /// Cancels what is queued now. Not what follows, since a stuck poll can feed a queue for ever.
    pub(super) fn sweep(&mut self, scheduler: &Arc<Scheduler>) {
        let left = Arc::new(AtomicUsize::new(scheduler.gather()));
        while left.load(Relaxed) > 0 {
            // A caller-driven runtime has promised to run nothing on another thread.
            if scheduler.caller.is_some() || self.delegate(scheduler, &left).is_err() {
                scheduler.cancel(&left);
            }
        }
    }

    /// Starts a sweeper, and waits until it ends or sticks.
    fn delegate(&mut self, scheduler: &Arc<Scheduler>, left: &Arc<AtomicUsize>) -> io::Result<()> {
        let (alive, ended) = mpsc::channel::<Infallible>();
        let (own_scheduler, own_left) = (scheduler.clone(), left.clone());
        let builder = scheduler.config.thread("gosched-sweeper".to_owned());
        let sweeper = builder.spawn(move || {
            let _alive = alive;
            let _current = context::enter(own_scheduler.clone());
            own_scheduler.cancel(&own_left);
        })?;
        let mut before = None;
        while let Err(RecvTimeoutError::Timeout) = ended.recv_timeout(STUCK_AFTER) {
            let now = Some(left.load(Relaxed));
            if now == before {
                self.stuck.push(sweeper);
                return Ok(());
            }
            before = now;
        }
        drop(sweeper.join());
        Ok(())
    }

    /// How many are still in a destructor.
    pub(super) fn stuck(&mut self) -> usize {
        let ended = self.stuck.extract_if(.., |sweeper| sweeper.is_finished());
        ended.for_each(|sweeper| drop(sweeper.join()));
        self.stuck.len()
    }
}

impl Scheduler {
    /// Moves every queued goroutine to where it can be taken singly, and returns their number.
    fn gather(&self) -> usize {
        self.processors.iter().for_each(|it| self.evacuate(it));
        let batches = iter::from_fn(|| self.global.pop_overflow()).take(self.global.len());
        for runnable in batches.flatten() {
            let queued = self.global.inject(runnable);
            queued.expect("only a caller-driven runtime closes it, and has no batches");
        }
        self.global.injected_len()
    }

    /// Cancels goroutines until `left` is used up.
    fn cancel(&self, left: &AtomicUsize) {
        let take_one = |left: usize| left.checked_sub(1);
        while left.fetch_update(Relaxed, Relaxed, take_one).is_ok() {
            self.global.pop_injected().map(goroutine::run);
        }
    }
}
