//! tokio's rules for blocking tasks: only so many run at once, and one that is under that limit
//! runs even if the runtime is dropped straight afterwards.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use gosched_executor::{JoinHandle, blocking};
use upstream::sync::Semaphore;

use super::{Handle, RuntimeFlavor, context};
use crate::scoped;

/// How long even a shutdown that waits for nothing gives admitted tasks to find a thread.
const GRACE: Duration = Duration::from_millis(100);
const RECHECK: Duration = Duration::from_micros(100);

#[derive(Debug)]
pub(super) struct BlockingTasks {
    slots: Semaphore,
    /// The tasks that have a slot and have not begun.
    starting: AtomicUsize,
}

/// A slot that was free when its task was spawned.
struct Admission {
    tasks: Arc<BlockingTasks>,
    begun: bool,
}

impl Admission {
    fn begin(&mut self) {
        if !std::mem::replace(&mut self.begun, true) {
            self.tasks.starting.fetch_sub(1, Relaxed);
        }
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        self.begin();
        self.tasks.slots.add_permits(1);
    }
}

impl BlockingTasks {
    pub(super) fn new(limit: usize) -> Arc<Self> {
        let slots = Semaphore::new(limit.min(Semaphore::MAX_PERMITS));
        Arc::new(Self {
            slots,
            starting: AtomicUsize::new(0),
        })
    }

    #[track_caller]
    pub(super) fn spawn<R: Send + 'static>(
        self: &Arc<Self>,
        runtime: &Handle,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> JoinHandle<R> {
        let work = || {
            let _no_worker = scoped::set(&context::WORKER_INDEX, None);
            work()
        };
        let tasks = self.clone();
        if let Ok(slot) = self.slots.try_acquire() {
            slot.forget();
            self.starting.fetch_add(1, Relaxed);
            let admission = Admission {
                tasks,
                begun: false,
            };
            runtime.0.spawn_blocking(move || {
                let mut admission = admission;
                admission.begin();
                work()
            })
        } else if runtime.runtime_flavor() == RuntimeFlavor::CurrentThread {
            // Its threads serve blocking tasks alone, and the builder has capped them.
            runtime.0.spawn_blocking(work)
        } else {
            runtime.0.spawn(async move {
                let _slot = tasks.slots.acquire().await;
                blocking(work)
            })
        }
    }

    /// Waits for the admitted tasks to begin, because a shutdown cancels those that have not.
    pub(super) fn let_begin(&self, patience: Duration) {
        let start = Instant::now();
        while self.starting.load(Relaxed) > 0 && start.elapsed() < patience.max(GRACE) {
            blocking(|| thread::sleep(RECHECK));
        }
    }
}
