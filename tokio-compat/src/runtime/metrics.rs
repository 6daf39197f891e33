//! tokio's stable metrics. A worker is a P, whichever thread holds it.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::Handle;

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
        record.busy
            + record
                .busy_since
                .map_or(Duration::ZERO, |since| since.elapsed())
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
    fn record(&self, worker: usize) -> Record {
        *self
            .0
            .state()
            .workers
            .get(worker)
            .expect("the runtime was not built with such a worker")
    }
}

/// What gosched's park hooks have seen of each P.
#[derive(Debug, Default)]
pub(crate) struct Workers(OnceLock<Box<[OwnCacheLine]>>);

#[derive(Debug)]
#[repr(align(128))]
struct OwnCacheLine(Mutex<Record>);

#[derive(Clone, Copy, Debug, Default)]
struct Record {
    changes: u64,
    busy: Duration,
    busy_since: Option<Instant>,
}

impl Record {
    fn set_busy(&mut self, busy: bool) {
        let now = Instant::now();
        self.busy += self.busy_since.map_or(Duration::ZERO, |since| now - since);
        self.busy_since = busy.then_some(now);
    }

    /// A P that changes hands is unparked twice in a row, which counts once.
    fn set_parked(&mut self, parked: bool) {
        self.changes += u64::from(parked == self.changes.is_multiple_of(2));
        self.set_busy(!parked);
    }
}

impl Workers {
    pub(super) fn start(&self, count: usize, parked: bool) {
        let record = Record {
            changes: parked.into(),
            ..Record::default()
        };
        self.0.get_or_init(|| {
            (0..count)
                .map(|_| OwnCacheLine(Mutex::new(record)))
                .collect()
        });
    }

    pub(super) fn park(&self, index: usize) {
        self.change(index, |record| record.set_parked(true));
    }

    pub(super) fn unpark(&self, index: usize) {
        self.change(index, |record| record.set_parked(false));
    }

    /// A current-thread runtime's one worker is busy only inside `block_on`.
    pub(super) fn set_driving(&self, driving: bool) {
        self.change(0, |record| record.set_busy(driving));
    }

    fn change(&self, index: usize, change: impl FnOnce(&mut Record)) {
        if let Some(mut record) = self.get(index) {
            change(&mut record);
        }
    }

    fn get(&self, index: usize) -> Option<MutexGuard<'_, Record>> {
        Some(
            self.0
                .get()?
                .get(index)?
                .0
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        )
    }
}
