//! The goroutines that are in no ring.
//!
//! Go has one global queue. Ours is in parts, so that a wake-up from another thread never waits
//! behind a million spawns, and so that what a P spills comes back to the cache that holds it.

use std::iter;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use concurrent_queue::{ConcurrentQueue, PushError};

use super::HALF;
use crate::goroutine::Runnable;

/// The parts that belong to no P.
#[derive(Debug, Default)]
pub(crate) struct GlobalQueue {
    /// Arrivals whose M had no P or no room, or whose P was evacuated.
    pub(crate) arrivals: SharedQueue,
    /// Other goroutines started or woken without a P, or sent back from the background.
    pub(crate) injected: SharedQueue,
    /// The queues of Ps that were left without an M.
    pub(crate) evacuated: Overflow,
}

impl GlobalQueue {
    /// Whether it has goroutines for which even a P that has backed off is woken.
    #[inline]
    pub(crate) fn has_new_work(&self) -> bool {
        !(self.injected.is_empty() && self.arrivals.is_empty())
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        !self.has_new_work() && self.evacuated.is_empty()
    }

    pub(crate) fn len(&self) -> usize {
        self.arrivals.len() + self.injected.len() + self.evacuated.len()
    }

    /// Takes what it holds now, and no more however fast others add.
    pub(crate) fn drain(&self) -> impl Iterator<Item = Runnable> {
        let singles = [&self.arrivals, &self.injected].map(|it| it.take(it.len()));
        let batches = self.evacuated.drain().flat_map(|batch| batch.runnables);
        singles.into_iter().flatten().chain(batches)
    }
}

/// Goroutines in order of arrival.
#[derive(Debug)]
pub(crate) struct SharedQueue(ConcurrentQueue<Runnable>);

impl Default for SharedQueue {
    fn default() -> Self {
        Self(ConcurrentQueue::unbounded())
    }
}

impl SharedQueue {
    /// Gives the goroutine back if the queue is closed.
    #[inline]
    pub(crate) fn try_push(&self, runnable: Runnable) -> Result<(), Runnable> {
        self.0.push(runnable).map_err(PushError::into_inner)
    }

    /// For a goroutine that has been counted. A queue closes only after the last of those has ended.
    #[inline]
    pub(crate) fn push(&self, runnable: Runnable) {
        self.try_push(runnable)
            .expect("the queue is open while a goroutine can be woken");
    }

    #[inline]
    pub(crate) fn pop(&self) -> Option<Runnable> {
        pop(&self.0)
    }

    /// Takes one P's share, and at most half a ring.
    pub(crate) fn take_share(&self, procs: usize) -> impl Iterator<Item = Runnable> {
        let share = if self.is_empty() {
            0
        } else {
            (self.len() / procs + 1).min(HALF)
        };
        self.take(share)
    }

    fn take(&self, most: usize) -> impl Iterator<Item = Runnable> {
        (0..most).map_while(|_| self.pop())
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn close(&self) {
        self.0.close();
    }
}

/// Goroutines that left a ring together, oldest first.
#[derive(Debug)]
pub(crate) struct Batch {
    pub(crate) runnables: Vec<Runnable>,
    /// Whether they are a depth-first descent that ran out of time, to be resumed newest first.
    pub(crate) is_descent: bool,
}

impl FromIterator<Runnable> for Batch {
    fn from_iter<I: IntoIterator<Item = Runnable>>(runnables: I) -> Self {
        Self {
            runnables: runnables.into_iter().collect(),
            is_descent: false,
        }
    }
}

/// Batches in order of arrival. Descents take turns with the rest, since each runs for a whole
/// slice and there may be very many.
#[derive(Debug)]
pub(crate) struct Overflow {
    /// Indexed by whether they are descents.
    batches: [ConcurrentQueue<Batch>; 2],
    gave_descent: AtomicBool,
    /// The goroutines in them. It is raised first and lowered last, so it is never too low.
    len: AtomicUsize,
}

impl Default for Overflow {
    fn default() -> Self {
        Self {
            batches: [(); 2].map(|()| ConcurrentQueue::unbounded()),
            gave_descent: AtomicBool::new(true),
            len: AtomicUsize::new(0),
        }
    }
}

impl Overflow {
    pub(crate) fn push(&self, batch: Batch) {
        if !batch.runnables.is_empty() {
            self.len.fetch_add(batch.runnables.len(), Relaxed);
            self.batches[usize::from(batch.is_descent)]
                .push(batch)
                .expect("an overflow is unbounded and never closed");
        }
    }

    #[inline]
    pub(crate) fn pop(&self) -> Option<Batch> {
        if self.is_empty() {
            return None;
        }
        let last = usize::from(self.gave_descent.load(Relaxed));
        let batch = pop(&self.batches[1 - last]).or_else(|| pop(&self.batches[last]))?;
        self.gave_descent.store(batch.is_descent, Relaxed);
        self.len.fetch_sub(batch.runnables.len(), Relaxed);
        Some(batch)
    }

    /// Takes what it holds now, and no more however fast others add.
    pub(super) fn drain(&self) -> impl Iterator<Item = Batch> {
        iter::from_fn(|| self.pop()).take(self.batches.iter().map(ConcurrentQueue::len).sum())
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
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
