//! Counting for the unstable metrics. A worker writes only to its own counters.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, ThreadId};
use std::time::Instant;

use gosched_executor::layer;

use crate::runtime::context::State;
use crate::runtime::worker_index;
use crate::unwind::lock;

#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub(super) polls: AtomicU64,
    pub(super) spawns: AtomicU64,
    pub(super) registrations: AtomicU64,
    /// The times that the worker woke, and polled no task.
    pub(super) idle_wakes: AtomicU64,
    /// One more than `polls` was when it woke, or zero while it is not busy.
    polls_at_wake: AtomicU64,
    pub(super) thread: Mutex<Option<ThreadId>>,
    /// Made by the first poll that is timed.
    pub(super) histogram: OnceLock<Box<[AtomicU64]>>,
}

impl Counters {
    pub(crate) fn set_busy(&self, busy: bool) {
        let mark = self.polls.load(Relaxed) + 1;
        let earlier = self
            .polls_at_wake
            .swap(if busy { mark } else { 0 }, Relaxed);
        if busy {
            *lock(&self.thread) = Some(thread::current().id());
        } else if earlier == mark {
            self.idle_wakes.fetch_add(1, Relaxed);
        }
    }
}

impl State {
    /// Those of the worker that is running the caller, if this is the current runtime.
    fn own_counters(&self) -> Option<&Counters> {
        Some(&self.workers.get(worker_index()?)?.counters)
    }

    pub(crate) fn count_spawn(&self, is_current: bool) {
        let own = self.own_counters().filter(|_| is_current);
        let counter = own.map_or(&self.unstable.remote_spawns, |own| &own.spawns);
        counter.fetch_add(1, Relaxed);
    }

    pub(crate) fn count_registration(&self) {
        let remote = &self.unstable.remote_registrations;
        let counter = self.own_counters().map_or(remote, |own| &own.registrations);
        counter.fetch_add(1, Relaxed);
    }
}

/// Counts a poll, which ends when the result is dropped.
#[inline]
pub(crate) fn count_poll() -> Option<Timing> {
    layer::with_extension(|state: &State| {
        state.own_counters()?.polls.fetch_add(1, Relaxed);
        let is_timed = !state.unstable.buckets.is_empty();
        is_timed.then(|| Timing(Instant::now()))
    })?
}

/// Adds a poll to the histogram when it is dropped.
pub(crate) struct Timing(Instant);

impl Drop for Timing {
    fn drop(&mut self) {
        let time = self.0.elapsed();
        layer::with_extension(|state: &State| {
            let starts = &state.unstable.buckets;
            let empty = || starts.iter().map(|_| AtomicU64::new(0)).collect();
            let histogram = state.own_counters()?.histogram.get_or_init(empty);
            let bucket = starts.partition_point(|&start| start <= time);
            Some(histogram[bucket.checked_sub(1)?].fetch_add(1, Relaxed))
        });
    }
}
