//! tokio's unstable metrics. Where gosched counts something else, the method says what.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::ThreadId;
use std::time::Duration;

use super::Counters;
use crate::runtime::RuntimeMetrics;
use crate::unwind::lock;

impl RuntimeMetrics {
    /// The threads for blocking tasks and file operations.
    pub fn num_blocking_threads(&self) -> usize {
        self.helper().num_blocking_threads()
    }

    /// Those of them that are asleep.
    pub fn num_idle_blocking_threads(&self) -> usize {
        self.helper().num_idle_blocking_threads()
    }

    /// About how many blocking tasks and file operations wait for a thread.
    pub fn blocking_queue_depth(&self) -> usize {
        let (jobs, runners) = self.0.state().blocking.backlog();
        jobs + self.helper().blocking_queue_depth().saturating_sub(runners)
    }

    /// The tasks and goroutines that have been started.
    pub fn spawned_tasks_count(&self) -> u64 {
        self.0.0.stats().spawns
    }

    /// The tasks spawned from outside the runtime. Unlike tokio's count, it leaves out wake-ups.
    pub fn remote_schedule_count(&self) -> u64 {
        self.0.state().unstable.remote_spawns.load(Relaxed)
    }

    /// The tasks that the worker has spawned. Unlike tokio's count, it leaves out wake-ups.
    #[track_caller]
    pub fn worker_local_schedule_count(&self, worker: usize) -> u64 {
        self.counters(worker).spawns.load(Relaxed)
    }

    /// How often a task has spent its whole budget.
    pub fn budget_forced_yield_count(&self) -> u64 {
        self.helper().budget_forced_yield_count()
    }

    /// The thread that took up the worker last.
    #[track_caller]
    pub fn worker_thread_id(&self, worker: usize) -> Option<ThreadId> {
        *lock(&self.counters(worker).thread)
    }

    /// The tasks and goroutines in the worker's own queue.
    #[track_caller]
    pub fn worker_local_queue_depth(&self, worker: usize) -> usize {
        self.counters(worker);
        let queues = self.0.0.stats().local_queues;
        queues.get(worker).copied().unwrap_or(0)
    }

    /// How often the worker has woken, and polled no task.
    #[track_caller]
    pub fn worker_noop_count(&self, worker: usize) -> u64 {
        self.counters(worker).idle_wakes.load(Relaxed)
    }

    /// How often any worker has stolen from another. gosched keeps one count, which is worker 0's.
    #[track_caller]
    pub fn worker_steal_operations(&self, worker: usize) -> u64 {
        self.counters(worker);
        if worker == 0 {
            self.0.0.stats().steals
        } else {
            0
        }
    }

    /// A lower bound: gosched counts [thefts](Self::worker_steal_operations), and not their sizes.
    #[track_caller]
    pub fn worker_steal_count(&self, worker: usize) -> u64 {
        self.worker_steal_operations(worker)
    }

    /// Zero: a worker's full ring spills into an overflow of its own, and not the global queue.
    #[track_caller]
    pub fn worker_overflow_count(&self, worker: usize) -> u64 {
        self.counters(worker);
        0
    }

    /// The worker's polls of tasks.
    #[track_caller]
    pub fn worker_poll_count(&self, worker: usize) -> u64 {
        self.counters(worker).polls.load(Relaxed)
    }

    /// The worker's busy time for each poll, since the runtime began. tokio's favours recent polls.
    #[track_caller]
    pub fn worker_mean_poll_time(&self, worker: usize) -> Duration {
        let busy = self.worker_total_busy_duration(worker).as_nanos();
        let mean = busy.checked_div(self.worker_poll_count(worker).into());
        Duration::from_nanos_u128(mean.unwrap_or(0))
    }

    /// Whether polls are timed.
    pub fn poll_time_histogram_enabled(&self) -> bool {
        self.helper().poll_time_histogram_enabled()
    }

    /// The number of buckets, or zero if polls are not timed.
    pub fn poll_time_histogram_num_buckets(&self) -> usize {
        self.helper().poll_time_histogram_num_buckets()
    }

    /// The times that a bucket covers.
    #[track_caller]
    pub fn poll_time_histogram_bucket_range(&self, bucket: usize) -> Range<Duration> {
        self.helper().poll_time_histogram_bucket_range(bucket)
    }

    /// How many of the worker's polls fell in a bucket.
    #[track_caller]
    pub fn poll_time_histogram_bucket_count(&self, worker: usize, bucket: usize) -> u64 {
        let histogram = self.counters(worker).histogram.get();
        histogram.map_or(0, |histogram| histogram[bucket].load(Relaxed))
    }

    /// The sockets, pipes and other descriptors that have been registered.
    pub fn io_driver_fd_registered_count(&self) -> u64 {
        let state = self.0.state();
        let by_workers: u64 = (0..)
            .map_while(|index| state.workers.get(index))
            .map(|worker| worker.counters.registrations.load(Relaxed))
            .sum();
        let by_others = state.unstable.remote_registrations.load(Relaxed);
        by_workers + by_others + self.helper().io_driver_fd_registered_count()
    }

    /// The helper's descriptors that have been deregistered. gosched does not count sockets.
    pub fn io_driver_fd_deregistered_count(&self) -> u64 {
        self.helper().io_driver_fd_deregistered_count()
    }

    /// The events of the helper's descriptors. gosched does not count those of sockets.
    pub fn io_driver_ready_count(&self) -> u64 {
        self.helper().io_driver_ready_count()
    }

    fn helper(&self) -> upstream::runtime::RuntimeMetrics {
        self.0.state().helper.metrics()
    }

    #[track_caller]
    fn counters(&self, worker: usize) -> &Counters {
        &self.worker(worker).counters
    }
}

macro_rules! renamed {
    ($($old:ident => $new:ident($($argument:ident),*) -> $output:ty;)*) => {
        impl RuntimeMetrics {$(
            #[doc = concat!("The old name of [`Self::", stringify!($new), "`].")]
            #[deprecated = "it has been renamed"]
            #[track_caller]
            pub fn $old(&self $(, $argument: usize)*) -> $output {
                self.$new($($argument),*)
            }
        )*}
    };
}

renamed! {
    active_tasks_count => num_alive_tasks() -> usize;
    injection_queue_depth => global_queue_depth() -> usize;
    poll_count_histogram_enabled => poll_time_histogram_enabled() -> bool;
    poll_count_histogram_num_buckets => poll_time_histogram_num_buckets() -> usize;
    poll_count_histogram_bucket_range => poll_time_histogram_bucket_range(bucket) -> Range<Duration>;
    poll_count_histogram_bucket_count => poll_time_histogram_bucket_count(worker, bucket) -> u64;
}
