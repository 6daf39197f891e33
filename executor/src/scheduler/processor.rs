//! P: the right to run goroutines, with the queue and the timers that go with it.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use crossbeam_utils::CachePadded;

use super::global_queue::Overflow;
use super::run_queue::{HALF, RunQueue};
use crate::goroutine::Registry;
use crate::primitives::sync::atomic::AtomicU8;
use crate::time::Timers;

/// The most Ps that a runtime can have.
pub(crate) const MAX_PROCS: usize = 1024;

/// Which of a P's goroutines others may take. See [`super::pace`] for why not always all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Offer {
    Nothing,
    Ring,
    RingAndNext,
}

#[derive(Debug)]
pub(crate) struct Processor {
    pub(crate) index: usize,
    pub(crate) queue: CachePadded<RunQueue>,
    /// On a line of its own, so that searching Ms can watch it without slowing the owner.
    offer: CachePadded<AtomicU8>,
    /// How many workers have found that its goroutines are best left together. See [`super::thief`].
    pub(super) shunned_by: AtomicUsize,
    /// When its goroutines last collided with another thread.
    pub(super) collided_at: AtomicU64,
    /// Its part of the global queue.
    pub(crate) overflow: Overflow,
    pub(crate) timers: Arc<Timers>,
    pub(crate) parked: CachePadded<Registry>,
}

impl Processor {
    fn new(index: usize) -> Self {
        Self {
            index,
            queue: RunQueue::new().into(),
            offer: AtomicU8::new(Offer::Nothing as u8).into(),
            shunned_by: AtomicUsize::new(0),
            collided_at: AtomicU64::new(0),
            overflow: Overflow::new(),
            timers: Arc::new(Timers::new()),
            parked: CachePadded::default(),
        }
    }

    #[inline]
    pub(super) fn offer(&self) -> Offer {
        match self.offer.load(Ordering::Relaxed) {
            0 => Offer::Nothing,
            1 => Offer::Ring,
            _ => Offer::RingAndNext,
        }
    }

    #[inline]
    pub(crate) fn set_offer(&self, offer: Offer) {
        if self.offer.load(Ordering::Relaxed) != offer as u8 {
            self.offer.store(offer as u8, Ordering::Relaxed);
        }
    }

    /// Whether thieves are welcome.
    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.offer() != Offer::Nothing && !self.is_shunned()
    }

    #[inline]
    pub(super) fn is_shunned(&self) -> bool {
        self.shunned_by.load(Ordering::Relaxed) > 0
    }

    /// Whether a thief would find something.
    #[inline]
    pub(super) fn offers_work(&self) -> bool {
        self.is_open()
            && (self.backlog() > 0 || self.offer() == Offer::RingAndNext && self.queue.has_next())
    }

    /// At least how many goroutines wait, besides run-next.
    #[inline]
    pub(super) fn backlog(&self) -> usize {
        self.queue.len() + if self.overflow.is_empty() { 0 } else { HALF }
    }

    pub(crate) fn has_queued_work(&self) -> bool {
        self.queue.has_next() || self.backlog() > 0
    }
}

/// Every P that a runtime has ever had. It only grows, so it is read without a lock, and the timers
/// of a P that `gomaxprocs` has retired are still found.
#[derive(Debug)]
pub(crate) struct Processors {
    slots: Box<[OnceLock<Box<Processor>>]>,
    len: AtomicUsize,
}

impl Processors {
    pub(super) fn new(len: usize, capacity: usize) -> Self {
        let slots = (0..capacity).map(|_| OnceLock::new()).collect();
        let processors = Self {
            slots,
            len: AtomicUsize::new(0),
        };
        processors.grow(len);
        processors
    }

    pub(super) fn grow(&self, len: usize) {
        for (index, slot) in self.slots[..len].iter().enumerate() {
            slot.get_or_init(|| Box::new(Processor::new(index)));
        }
        // Release, with the Acquire in `len`.
        self.len.fetch_max(len, Ordering::Release);
    }

    pub(crate) fn len(&self) -> usize {
        self.len.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> &Processor {
        self.slots[index]
            .get()
            .expect("a P exists before its index is handed out")
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Processor> {
        self.starting_at(0)
    }

    /// All of them, from any number taken modulo their count.
    pub(super) fn starting_at(&self, start: usize) -> impl Iterator<Item = &Processor> {
        let len = self.len();
        let start = start % len;
        (start..len).chain(0..start).map(|index| self.get(index))
    }
}
