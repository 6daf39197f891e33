//! The work that is in no ring.
//!
//! Go has one global queue. Ours is in parts, so that a wake-up from another thread never waits
//! behind a million spawns, and so that what a P spills comes back to the cache that holds it.

use concurrent_queue::{ConcurrentQueue, PushError};

use super::run_queue::HALF;
use crate::goroutine::Runnable;

/// The parts that belong to no P.
#[derive(Debug)]
pub(crate) struct GlobalQueue {
    /// Goroutines started or woken by a thread that has no P.
    injected: ConcurrentQueue<Runnable>,
    /// The queues of Ps that were left without an M, or whose M has stood aside.
    orphaned: Overflow,
}

impl GlobalQueue {
    pub(crate) fn new() -> Self {
        Self {
            injected: ConcurrentQueue::unbounded(),
            orphaned: Overflow::new(),
        }
    }

    /// Gives the goroutine back if the queue is closed.
    #[inline]
    pub(crate) fn inject(&self, runnable: Runnable) -> Result<(), Runnable> {
        self.injected.push(runnable).map_err(PushError::into_inner)
    }

    pub(crate) fn spill(&self, batch: Vec<Runnable>) {
        self.orphaned.push(batch);
    }

    #[inline]
    pub(crate) fn pop_injected(&self) -> Option<Runnable> {
        pop(&self.injected)
    }

    #[inline]
    pub(crate) fn pop_overflow(&self) -> Option<Vec<Runnable>> {
        self.orphaned.pop()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.injected.is_empty() && self.orphaned.is_empty()
    }

    pub(crate) fn injected_len(&self) -> usize {
        self.injected.len()
    }

    pub(crate) fn len(&self) -> usize {
        self.injected.len() + self.orphaned.len()
    }

    pub(crate) fn close(&self) {
        self.injected.close();
    }
}

/// Halves of rings that were full. Each P has one.
#[derive(Debug)]
pub(crate) struct Overflow(ConcurrentQueue<Vec<Runnable>>);

impl Overflow {
    pub(super) fn new() -> Self {
        Self(ConcurrentQueue::unbounded())
    }

    pub(super) fn push(&self, batch: Vec<Runnable>) {
        if !batch.is_empty() {
            self.0
                .push(batch)
                .expect("an overflow is unbounded and never closed");
        }
    }

    #[inline]
    pub(super) fn pop(&self) -> Option<Vec<Runnable>> {
        pop(&self.0)
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// About how many goroutines wait: every batch counts as a full one.
    pub(crate) fn len(&self) -> usize {
        self.0.len() * HALF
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
