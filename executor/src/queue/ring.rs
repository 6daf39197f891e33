//! A ring of goroutines and a run-next slot. The owner adds and takes; anyone may steal.
//!
//! # Protocol
//!
//! The ring holds the positions `head..tail`. Only the owner writes `tail` and the slots. Whoever
//! takes from the front copies the slots first and then claims them by moving `head`, so a copy
//! that went stale is thrown away with the failed claim.
//!
//! The owner may also take from the back. That alone would let a thief, which read `tail` earlier,
//! claim the same slot. So the owner lowers `tail` and then changes a version that shares a word
//! with `head`: a thief which read the word before the change fails its claim, and one which reads
//! it afterwards sees the lower `tail`.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use crate::goroutine::Runnable;
use crate::policy::RING_CAPACITY as CAPACITY;
use crate::primitives::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::primitives::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

/// The most that a steal or a spill moves.
pub(crate) const HALF: usize = CAPACITY as usize / 2;

/// An owned value that is one pointer.
pub(crate) trait Thin: Send {
    fn into_raw(self) -> NonNull<()>;

    /// # Safety
    ///
    /// `raw` came from `into_raw`, and is used once.
    unsafe fn from_raw(raw: NonNull<()>) -> Self;
}

impl Thin for Runnable {
    #[inline]
    fn into_raw(self) -> NonNull<()> {
        self.into_raw()
    }

    #[inline]
    unsafe fn from_raw(raw: NonNull<()>) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::from_raw(raw) }
    }
}

/// The position of the front in the high half, where it may wrap, and the version in the low half.
#[derive(Clone, Copy)]
struct Head(u64);

impl Head {
    fn position(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// Also clears the version, which no claim needs once the position has moved.
    fn advanced(self, count: u32) -> u64 {
        u64::from(self.position().wrapping_add(count)) << 32
    }

    fn next_version(self) -> u64 {
        self.advanced(0) | u64::from((self.0 as u32).wrapping_add(1))
    }

    /// The owner's `pop_back` can leave `tail` behind the head for a moment.
    fn len(self, tail: u32) -> u32 {
        tail.wrapping_sub(self.position())
            .cast_signed()
            .max(0)
            .cast_unsigned()
    }
}

#[derive(Debug)]
pub(crate) struct Ring<T: Thin = Runnable> {
    head: AtomicU64,
    tail: AtomicU32,
    next: AtomicPtr<()>,
    slots: [AtomicPtr<()>; CAPACITY as usize],
    items: PhantomData<fn(T) -> T>,
}

impl<T: Thin> Ring<T> {
    pub(super) fn new() -> Self {
        Self {
            head: AtomicU64::new(0),
            tail: AtomicU32::new(0),
            next: AtomicPtr::new(ptr::null_mut()),
            slots: std::array::from_fn(|_| AtomicPtr::new(ptr::null_mut())),
            items: PhantomData,
        }
    }

    /// The length of the ring, without run-next.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        Head(self.head.load(Relaxed))
            .len(self.tail.load(Relaxed))
            .min(CAPACITY) as usize
    }

    #[inline]
    pub(crate) fn has_next(&self) -> bool {
        !self.next.load(Relaxed).is_null()
    }

    #[inline]
    pub(crate) fn take_next(&self) -> Option<T> {
        // Never writes to an empty slot, which loom could not order against the owner's store.
        let empty = |raw: *mut ()| (!raw.is_null()).then_some(ptr::null_mut());
        // Acquire, with the Release in `replace_next`.
        let raw = self.next.fetch_update(Acquire, Relaxed, empty).ok()?;
        // SAFETY: emptying the slot made it ours.
        unsafe { own(raw) }
    }

    /// Takes the older half of the ring, rounded up.
    pub(crate) fn steal_half(&self) -> Stolen<T> {
        let mut copy = [ptr::null_mut(); HALF];
        loop {
            // Acquire, with the claim in `pop_back`: the `tail` read next is not older than it.
            let head = Head(self.head.load(Acquire));
            // Acquire, with the Release in `push_back`: the slots are filled.
            let count = head.len(self.tail.load(Acquire)).min(CAPACITY).div_ceil(2);
            for offset in 0..count {
                copy[offset as usize] = self
                    .slot(head.position().wrapping_add(offset))
                    .load(Relaxed);
            }
            if count == 0 || self.claim(head, head.advanced(count)) {
                return Stolen {
                    raw: copy,
                    left: 0..count as usize,
                    items: PhantomData,
                };
            }
        }
    }

    /// Takes run-next and then the ring, but no more than a full one however fast the owner adds.
    pub(crate) fn drain(&self) -> impl Iterator<Item = T> {
        let halves = (0..=CAPACITY.ilog2()).flat_map(|_| self.steal_half());
        self.take_next().into_iter().chain(halves)
    }

    /// # Safety
    ///
    /// No other [`Owner`] of this queue is used while this one is, and the previous one's last use
    /// happened before this call.
    #[inline]
    pub(super) unsafe fn owner(&self) -> Owner<'_, T> {
        Owner(self, PhantomData)
    }

    #[inline]
    fn slot(&self, position: u32) -> &AtomicPtr<()> {
        &self.slots[(position % CAPACITY) as usize]
    }

    #[inline]
    fn claim(&self, head: Head, new: u64) -> bool {
        // Release, with the Acquire in `push_back`: our copies precede the reuse of their slots.
        self.head
            .compare_exchange(head.0, new, AcqRel, Relaxed)
            .is_ok()
    }
}

impl<T: Thin> Drop for Ring<T> {
    fn drop(&mut self) {
        self.drain().for_each(drop);
    }
}

/// The owner's side of a [`Ring`].
pub(crate) struct Owner<'a, T: Thin = Runnable>(&'a Ring<T>, PhantomData<*const ()>);

impl<T: Thin> Owner<'_, T> {
    /// Puts `item` in run-next, and returns what was there.
    #[inline]
    pub(crate) fn replace_next(&self, item: T) -> Option<T> {
        // Only the owner fills the slot, so one that it has emptied stays empty.
        let displaced = self.0.take_next();
        self.0.next.store(item.into_raw().as_ptr(), Release);
        displaced
    }

    /// Gives `item` back if the ring is full.
    #[inline]
    pub(crate) fn push_back(&self, item: T) -> Result<(), T> {
        let queue = self.0;
        let tail = queue.tail.load(Relaxed);
        if Head(queue.head.load(Acquire)).len(tail) == CAPACITY {
            return Err(item);
        }
        queue.slot(tail).store(item.into_raw().as_ptr(), Relaxed);
        queue.tail.store(tail.wrapping_add(1), Release);
        Ok(())
    }

    #[inline]
    pub(crate) fn pop_front(&self) -> Option<T> {
        let queue = self.0;
        loop {
            let head = Head(queue.head.load(Relaxed));
            if head.len(queue.tail.load(Relaxed)) == 0 {
                return None;
            }
            if queue.claim(head, head.advanced(1)) {
                // SAFETY: the claim made it ours, and only we could overwrite the slot.
                return unsafe { own(queue.slot(head.position()).load(Relaxed)) };
            }
        }
    }

    #[inline]
    pub(crate) fn pop_back(&self) -> Option<T> {
        let queue = self.0;
        let tail = queue.tail.load(Relaxed);
        let last = tail.wrapping_sub(1);
        // Release, as in `push_back`: a thief may learn of the earlier slots from this value.
        queue.tail.store(last, Release);
        loop {
            let head = Head(queue.head.load(Relaxed));
            if head.len(tail) == 0 {
                queue.tail.store(tail, Release);
                return None;
            }
            if queue.claim(head, head.next_version()) {
                // SAFETY: no thief has claimed it, and none can now; see the protocol.
                return unsafe { own(queue.slot(last).load(Relaxed)) };
            }
        }
    }
}

/// Items taken from a ring at once, oldest first.
pub(crate) struct Stolen<T: Thin = Runnable> {
    raw: [*mut (); HALF],
    left: std::ops::Range<usize>,
    items: PhantomData<T>,
}

impl<T: Thin> Iterator for Stolen<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        // SAFETY: a claim made these ours, and `left` passes each once.
        self.left
            .next()
            .and_then(|index| unsafe { own(self.raw[index]) })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.left.size_hint()
    }
}

impl<T: Thin> Drop for Stolen<T> {
    fn drop(&mut self) {
        self.for_each(drop);
    }
}

/// # Safety
///
/// `raw` is null, or as for [`Thin::from_raw`].
#[inline]
unsafe fn own<T: Thin>(raw: *mut ()) -> Option<T> {
    // SAFETY: the caller's promise.
    NonNull::new(raw).map(|raw| unsafe { T::from_raw(raw) })
}
