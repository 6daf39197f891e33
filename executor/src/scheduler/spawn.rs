//! How a goroutine gets on to a queue: when it starts, and when it is woken.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::{Scheduler, Worker};
use crate::goroutine::{self, Goroutine, Home, JoinHandle, Kind, Registry, Runnable, Site};
use crate::panic::Panic;
use crate::{Handle, context};

/// Futures larger than this are boxed, or moving them through a few frames could overflow a stack.
const LARGEST_INLINE_FUTURE: usize = if cfg!(debug_assertions) {
    2 << 10
} else {
    16 << 10
};

/// Starts a goroutine on `scheduler`, or else on the current one. `keep` gets the handle before
/// the goroutine is queued, when dropping it is cheapest.
#[inline(always)]
pub(crate) fn start<F, R>(
    scheduler: Option<&Arc<Scheduler>>,
    future: F,
    site: Site,
    kind: Kind,
    keep: impl FnOnce(JoinHandle<F::Output>) -> R,
) -> R
where
    F: Future<Output: Send> + Send + 'static,
{
    // SAFETY: the future and its output are `'static`.
    unsafe {
        if const { size_of::<F>() > LARGEST_INLINE_FUTURE } {
            Scheduler::start_borrowing(scheduler, Box::pin(future), site, kind, keep)
        } else {
            Scheduler::start_borrowing(scheduler, future, site, kind, keep)
        }
    }
}

impl Scheduler {
    /// # Safety
    ///
    /// The goroutine is joined before anything that it borrows goes away.
    #[inline(always)]
    pub(crate) unsafe fn start_borrowing<F: Future<Output: Send> + Send, R>(
        scheduler: Option<&Arc<Self>>,
        future: F,
        site: Site,
        kind: Kind,
        keep: impl FnOnce(JoinHandle<F::Output>) -> R,
    ) -> R {
        context::with_worker(|worker| {
            let wanted = scheduler.map_or_else(context::scheduler_address, Arc::as_ptr);
            let worker = worker.filter(|worker| worker.serves(wanted));
            let mut current = None;
            let scheduler = scheduler.or(worker.map(|worker| &worker.scheduler));
            let scheduler =
                scheduler.unwrap_or_else(|| &current.insert(Handle::current()).scheduler);
            // SAFETY: a scheduler is shut down before it is dropped, the future is `Send`, and the
            // caller answers for its borrows.
            let (runnable, handle) =
                unsafe { goroutine::create(Arc::as_ptr(scheduler), future, site, kind) };
            let kept = keep(handle);
            match worker {
                Some(worker) => worker.spawned(runnable, kind),
                None => scheduler.spawned_elsewhere(runnable),
            }
            kept
        })
    }

    fn spawned_elsewhere(self: &Arc<Self>, runnable: Runnable) {
        self.foreign.spawns.fetch_add(1, Relaxed);
        let queued = if self.is_closing() {
            Err(runnable)
        } else {
            self.inject(runnable)
        };
        // On a runtime that is closing, running a goroutine cancels it.
        if let Err(runnable) = queued {
            goroutine::run(runnable);
        }
    }

    /// Queues a goroutine that has been counted already, from a thread without a P.
    #[inline(never)]
    pub(super) fn requeue(self: &Arc<Self>, runnable: Runnable) {
        self.inject(runnable)
            .expect("the queue is open while a goroutine can be woken");
    }
}

impl Home for Scheduler {
    unsafe fn wake(home: *const Self, runnable: Runnable, yielded: bool) {
        context::with_worker(|worker| match worker.filter(|worker| worker.serves(home)) {
            Some(worker) if yielded => worker.yielded(runnable),
            Some(worker) => worker.woken(runnable),
            // SAFETY: the caller's promise, and we hold the `Runnable`.
            None => unsafe { goroutine::retain(home) }.requeue(runnable),
        });
    }

    #[inline]
    fn is_closing(&self) -> bool {
        self.is_closing()
    }

    #[inline]
    fn nearest_shard(&self) -> u16 {
        context::with_worker(|worker| {
            worker
                .filter(|worker| worker.serves(self))
                .map_or(0, Worker::latest_index)
        })
    }

    #[inline]
    fn registry(&self, shard: u16) -> &Registry {
        &self.processors.get(shard.into()).parked
    }

    #[inline]
    fn count_end(&self) {
        context::with_worker(|worker| match worker.filter(|worker| worker.serves(self)) {
            Some(worker) => worker.machine.counters.ends.add(1),
            // Release, as in `Counter::add`.
            None => _ = self.foreign.ends.fetch_add(1, Release),
        });
    }

    fn unrecovered(&self, goroutine: &Goroutine, panic: Panic) {
        self.config
            .panic_policy
            .apply(goroutine.id, goroutine.site, panic);
    }
}
