//! Where goroutines that are known to compute for long take turns.
//!
//! They run on Ms that hold no P, one for each P at most, and the kernel shares the cores between
//! those and the Ps. So they use every core, and never stand in front of a short goroutine.
//!
//! While the queue is not empty an M is serving it, or a goroutine is on its way to a P, whose M
//! will bring it back here.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Scheduler;
use super::quota::Quota;
use crate::clock::Nanos;
use crate::goroutine::{Goroutine, Runnable};
use crate::primitives::Lock;
use crate::queue::Machine;

#[derive(Debug, Default)]
pub(crate) struct Background(Lock<State>);

#[derive(Debug, Default)]
struct State {
    queue: VecDeque<Runnable>,
    servers: Quota,
}

impl Background {
    /// Whether a thread can be spared for it. The last ones are for the Ps.
    pub(super) fn is_open(scheduler: &Scheduler) -> bool {
        scheduler.threads.can_grow(scheduler) && !scheduler.is_closing()
    }

    /// Queues `queued`, if given, and returns a goroutine for `machine` to run, if it may.
    pub(super) fn exchange(
        &self,
        scheduler: &Scheduler,
        machine: &Arc<Machine>,
        queued: Option<Runnable>,
    ) -> Option<Runnable> {
        let (limit, now) = (scheduler.processors.procs(), Nanos::now());
        let mut state = self.0.lock();
        state.servers.remove(machine);
        state.queue.extend(queued);
        if state.queue.is_empty() {
            // Memory follows what is alive.
            state.queue = VecDeque::new();
            None
        } else if Self::is_open(scheduler) {
            (state.servers.admit(machine, limit, now)).then(|| state.queue.pop_front())?
        } else {
            drop(state);
            self.send_back(scheduler, usize::MAX);
            None
        }
    }

    /// The monitor's part. A server that has gone to sleep makes way for another.
    pub(super) fn review(&self, scheduler: &Scheduler, now: Nanos) {
        let servers = self.0.lock().servers.members().to_vec();
        let asleep = scheduler.rescue.find_asleep(scheduler, servers, now);
        let mut state = self.0.lock();
        asleep.iter().for_each(|it| state.servers.remove(it));
        let room = state.servers.room(scheduler.processors.procs(), now);
        drop(state);
        // Those behind a sleeper may be like it, so the Ps judge them all again.
        let count = if asleep.is_empty() { room } else { usize::MAX };
        self.send_back(scheduler, count);
    }

    /// Moves up to `count` from the front to the global queue. That is done under the lock, so that
    /// whoever looks here first and there next misses none.
    pub(super) fn send_back(&self, scheduler: &Scheduler, count: usize) {
        let mut state = self.0.lock();
        let count = count.min(state.queue.len());
        (state.queue.drain(..count)).for_each(|it| scheduler.global.injected.push(it));
        drop(state);
        if count > 0 {
            scheduler.notify_work();
        }
    }

    pub(super) fn is_served(&self) -> bool {
        !self.0.lock().servers.members().is_empty()
    }

    pub(crate) fn queued(&self) -> usize {
        self.0.lock().queue.len()
    }

    /// Shows each queued goroutine to `visit`, under the lock.
    pub(super) fn for_each(&self, visit: impl FnMut(&Goroutine)) {
        (self.0.lock().queue.iter().map(Runnable::metadata)).for_each(visit);
    }
}
