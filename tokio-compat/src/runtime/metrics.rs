//! tokio's stable metrics. A worker is a P, whichever thread holds it.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::Handle;
use crate::unwind::lock;

/// A live view of a runtime's counters.
///
/// The methods that take a worker panic unless it is one that the runtime was built with.
#[derive(Clone, Debug)]
pub struct RuntimeMetrics(pub(super) Handle);

impl RuntimeMetrics {
    /// The number of Ps.
    pub fn num_workers(&self) -> usize {
        self.0.0.procs()
    }

    /// The tasks and goroutines that have started and not ended.
    pub fn num_alive_tasks(&self) -> usize {
        self.0.0.num_goroutine()
    }

    /// About how many tasks are in the global queue.
    pub fn global_queue_depth(&self) -> usize {
        self.0.0.stats().global_queue
    }

    /// How long the worker has been awake.
    #[track_caller]
    pub fn worker_total_busy_duration(&self, worker: usize) -> Duration {
        let record = self.record(worker);
        let so_far = record.busy_since.map(|since| since.elapsed());
        record.busy + so_far.unwrap_or_default()
    }

    /// How often the worker has run out of tasks.
    #[track_caller]
    pub fn worker_park_count(&self, worker: usize) -> u64 {
        self.worker_park_unpark_count(worker).div_ceil(2)
    }

    /// How often the worker has parked or unparked. It is odd while the worker is parked.
    #[track_caller]
    pub fn worker_park_unpark_count(&self, worker: usize) -> u64 {
        self.record(worker).changes
    }

    #[track_caller]
    pub(super) fn record(&self, worker: usize) -> Record {
        *lock(&self.worker(worker).record)
    }

    #[track_caller]
    pub(super) fn worker(&self, worker: usize) -> &Worker {
        let worker = self.0.state().workers.get(worker);
        worker.expect("the runtime was not built with such a worker")
    }
}

/// What gosched's park hooks have seen of each P.
#[derive(Debug, Default)]
pub(crate) struct Workers(OnceLock<Box<[Worker]>>);

/// Aligned so that no two share a cache line.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(crate) struct Worker {
    record: Mutex<Record>,
    #[cfg(tokio_unstable)]
    pub(super) counters: super::unstable::Counters,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Record {
    /// Parks and unparks.
    changes: u64,
    busy: Duration,
    busy_since: Option<Instant>,
}

impl Worker {
    fn set_busy(&self, record: &mut Record, busy: bool) {
        let now = Instant::now();
        record.busy += record
            .busy_since
            .map_or(Duration::ZERO, |since| now - since);
        record.busy_since = busy.then_some(now);
        #[cfg(tokio_unstable)]
        self.counters.set_busy(busy);
    }

    /// A P that changes hands is unparked twice in a row, which counts once.
    pub(super) fn set_parked(&self, parked: bool) {
        let mut record = lock(&self.record);
        record.changes += u64::from(parked == record.changes.is_multiple_of(2));
        self.set_busy(&mut record, !parked);
    }
}

impl Workers {
    pub(super) fn start(&self, count: usize, parked: bool) {
        let worker = |_| {
            let worker = Worker::default();
            lock(&worker.record).changes = parked.into();
            worker
        };
        self.0.get_or_init(|| (0..count).map(worker).collect());
    }

    /// A runtime that has shut down has no worker that is parked, or busy.
    pub(super) fn stop(&self) {
        for worker in self.0.get().into_iter().flatten() {
            worker.set_parked(false);
            worker.set_busy(&mut lock(&worker.record), false);
        }
    }

    /// A current-thread runtime's one worker is busy only inside `block_on`.
    pub(super) fn drive(&self) -> Driving<'_> {
        let worker = self.get(0).expect("a runtime has a worker");
        worker.set_busy(&mut lock(&worker.record), true);
        Driving(worker)
    }

    pub(super) fn get(&self, index: usize) -> Option<&Worker> {
        self.0.get()?.get(index)
    }
}

/// See [`Workers::drive`].
pub(super) struct Driving<'a>(&'a Worker);

impl Drop for Driving<'_> {
    fn drop(&mut self) {
        self.0.set_busy(&mut lock(&self.0.record), false);
    }
}
