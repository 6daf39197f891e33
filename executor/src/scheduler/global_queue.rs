//! The work that belongs to no P.

use concurrent_queue::{ConcurrentQueue, PushError};

use crate::goroutine::Runnable;

/// Two queues, so that a wake-up from another thread never waits behind a million spawns.
#[derive(Debug)]
pub(crate) struct GlobalQueue {
    /// Goroutines started or woken by a thread that has no P.
    injected: ConcurrentQueue<Runnable>,
    /// Halves of rings that were full.
    overflow: ConcurrentQueue<Vec<Runnable>>,
}

impl GlobalQueue {
    pub(crate) fn new() -> Self {
        Self {
            injected: ConcurrentQueue::unbounded(),
            overflow: ConcurrentQueue::unbounded(),
        }
    }

    /// Gives the goroutine back if the queue is closed.
    #[inline]
    pub(crate) fn inject(&self, runnable: Runnable) -> Result<(), Runnable> {
        self.injected.push(runnable).map_err(PushError::into_inner)
    }

    pub(crate) fn spill(&self, batch: Vec<Runnable>) {
        if !batch.is_empty() {
            self.overflow
                .push(batch)
                .expect("the overflow is unbounded and never closed");
        }
    }

    #[inline]
    pub(crate) fn pop_injected(&self) -> Option<Runnable> {
        pop(&self.injected)
    }

    #[inline]
    pub(crate) fn pop_overflow(&self) -> Option<Vec<Runnable>> {
        pop(&self.overflow)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.injected.is_empty() && self.overflow.is_empty()
    }

    pub(crate) fn injected_len(&self) -> usize {
        self.injected.len()
    }

    /// About how many goroutines wait: a batch counts as a full one.
    pub(crate) fn len(&self) -> usize {
        self.injected.len() + self.overflow.len() * super::run_queue::HALF
    }

    pub(crate) fn close(&self) {
        self.injected.close();
    }
}

/// Looks first, since an empty `pop` costs a fence.
#[inline]
fn pop<T>(queue: &ConcurrentQueue<T>) -> Option<T> {
    if queue.is_empty() {
        None
    } else {
        queue.pop().ok()
    }
}
