//! A *host* polls futures and knows when each of its polls ends: a goroutine, or a `block_on`.
//!
//! A lock or a channel *offers* a turn to a waiting future, and wakes it. That future may never be
//! polled again, so the offer is also noted with its host. If the note is still there when a poll
//! ends, the host has the offer's source review it. So a waiter that is only queued keeps its turn
//! for as long as that takes, and one that has been passed over loses it at once.
//!
//! # Protocol
//!
//! A note is one of two things. The usual one is a [`Link`] in the host's one slot, which costs a
//! compare-and-swap to leave and a store to remove. Any other is a counted [`Review`] on a stack.
//!
//! The slot keeps nothing alive. Its source counts the links that it has left, and is not freed
//! before each has been [removed](Host::unlink) or [resolved](Link::new). The host marks the
//! slot [`BUSY`] while it resolves one, so exactly one of the two happens.
//!
//! A host that will not poll marks the slot [`AWAY`] and then empties the stack. Whoever pushes
//! reads the slot afterwards. So a note is either reviewed or refused.
#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomPinned;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use crate::panic;
use crate::primitives::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::primitives::sync::atomic::{AtomicPtr, fence};

const EMPTY: *mut Link = ptr::null_mut();
/// The host is resolving the link that was here.
const BUSY: *mut Link = ptr::without_provenance_mut(1);
/// The host has ended, or waits in a nested call.
const AWAY: *mut Link = ptr::without_provenance_mut(2);

/// Why a host asks for a review.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// A poll has ended.
    Polled,
    /// No poll will come, or not soon.
    Away,
}

/// A source of offers, as a host sees it.
pub trait Review: Send + Sync {
    /// Judges the open offers to the futures of `host`. Returns whether it has left any open, in
    /// which case the host polls again, and asks again.
    fn review(&self, host: &Host, occasion: Occasion) -> bool;
}

/// The part of a source that a host's slot points to.
#[derive(Debug)]
pub struct Link {
    resolve: unsafe fn(NonNull<Link>, &Host) -> Arc<dyn Review>,
    _pinned: PhantomPinned,
}

impl Link {
    /// `resolve` is given a link that a host has taken from its slot, and trades it for a count.
    pub const fn new(resolve: unsafe fn(NonNull<Link>, &Host) -> Arc<dyn Review>) -> Self {
        Self {
            resolve,
            _pinned: PhantomPinned,
        }
    }
}

struct Note {
    source: Arc<dyn Review>,
    next: *mut Note,
}

/// Where offers to the futures of one goroutine, or one `block_on`, are noted.
pub struct Host {
    slot: AtomicPtr<Link>,
    stack: AtomicPtr<Note>,
}

impl Host {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self {
            slot: AtomicPtr::new(EMPTY),
            stack: AtomicPtr::new(ptr::null_mut()),
        }
    }

    /// Puts `link` in the slot, if that is free. Wake the host afterwards.
    ///
    /// # Safety
    ///
    /// `link` stays valid until it has been unlinked or resolved.
    #[inline]
    pub unsafe fn link(&self, link: NonNull<Link>) -> bool {
        // Release, with the Acquire in `take_link`.
        (self.slot)
            .compare_exchange(EMPTY, link.as_ptr(), Release, Relaxed)
            .is_ok()
    }

    /// Removes `link`, or returns false if the host is resolving it.
    #[cold]
    pub fn unlink(&self, link: NonNull<Link>) -> bool {
        // Release, with the Acquire in `take_link`: the host may be freed next.
        (self.slot)
            .compare_exchange(link.as_ptr(), EMPTY, Release, Relaxed)
            .is_ok()
    }

    /// Whether the slot holds `link`.
    #[inline]
    pub fn is_linked_to(&self, link: NonNull<Link>) -> bool {
        self.slot.load(Relaxed) == link.as_ptr()
    }

    /// Removes the link that the slot holds, from inside the host's own poll.
    #[inline]
    pub fn unlink_in_poll(&self) {
        self.slot.store(EMPTY, Relaxed);
    }

    /// Asks for a review of `source` when a poll ends. Returns false if none will. Wake the host
    /// afterwards.
    pub fn note(&self, source: Arc<dyn Review>) -> bool {
        let next = self.stack.load(Relaxed);
        let note = Box::into_raw(Box::new(Note { source, next }));
        // SAFETY: the note is ours until the swap succeeds.
        let next = || unsafe { &mut (*note).next };
        // Release, with the Acquire in `take_stack`.
        while let Err(top) = (self.stack).compare_exchange_weak(*next(), note, Release, Relaxed) {
            *next() = top;
        }
        // With the fence in `leave`.
        fence(SeqCst);
        self.slot.load(Relaxed) != AWAY
    }

    #[inline(always)]
    pub(crate) fn has_notes(&self) -> bool {
        self.slot.load(Relaxed).addr() | self.stack.load(Relaxed).addr() != 0
    }

    /// Call when a poll has ended with notes. Returns whether to poll again.
    #[cold]
    pub(crate) fn end_poll(&self) -> bool {
        let linked = self.take_link(EMPTY);
        self.review(linked, Occasion::Polled)
    }

    /// Gives up every turn, and refuses new ones until [`Self::come_back`]. Returns false if it was
    /// away already.
    #[inline]
    pub(crate) fn leave(&self) -> bool {
        if self.slot.load(Relaxed) == AWAY {
            return false;
        }
        let linked = self.take_link(AWAY);
        // With the fence in `note`.
        fence(SeqCst);
        if linked.is_some() || !self.stack.load(Relaxed).is_null() {
            self.review(linked, Occasion::Away);
        }
        true
    }

    pub(crate) fn come_back(&self) {
        self.slot.store(EMPTY, Relaxed);
    }

    /// Resolves the link in the slot, if there is one, and leaves `next` there.
    #[inline]
    fn take_link(&self, next: *mut Link) -> Option<Arc<dyn Review>> {
        loop {
            let held = self.slot.load(Relaxed);
            let mark = if held == EMPTY { next } else { BUSY };
            // Acquire, with the Release in `link` and `unlink`.
            if (self.slot.compare_exchange(held, mark, Acquire, Relaxed)).is_ok() {
                let link = NonNull::new(held)?;
                // SAFETY: only the host writes the marks, so this is a link. See `link`.
                let source = unsafe { (link.as_ref().resolve)(link, self) };
                self.slot.store(next, Relaxed);
                return Some(source);
            }
        }
    }

    #[cold]
    fn review(&self, linked: Option<Arc<dyn Review>>, occasion: Occasion) -> bool {
        let mut sources = self.take_stack();
        sources.extend(linked);
        // One poll counts once. The order is kept, so that a seed replays.
        let mut seen = std::collections::HashSet::new();
        sources.retain(|source| seen.insert(Arc::as_ptr(source).addr()));
        let mut again = false;
        for source in sources {
            let mut is_open = true;
            // It wakes other waiters, and a waker is user code.
            panic::contain(|| is_open = source.review(self, occasion));
            again |= is_open && self.note(source);
        }
        again
    }

    fn take_stack(&self) -> Vec<Arc<dyn Review>> {
        let mut sources = Vec::new();
        // Acquire, with the Release in `note`.
        let mut top = self.stack.swap(ptr::null_mut(), Acquire);
        while !top.is_null() {
            // SAFETY: `note` boxed it, and the swap has made the whole stack ours.
            let note = unsafe { Box::from_raw(top) };
            top = note.next;
            sources.push(note.source);
        }
        sources
    }
}

impl Drop for Host {
    /// Frees the notes that were refused.
    #[inline]
    fn drop(&mut self) {
        if !self.stack.load(Relaxed).is_null() {
            self.take_stack();
        }
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").finish_non_exhaustive()
    }
}

#[cfg(all(test, gosched_loom))]
mod loom_models {
    use super::*;
    use crate::primitives::sync::atomic::AtomicUsize;

    #[repr(C)]
    struct Source {
        link: Link,
        reviews: Arc<Reviews>,
    }

    #[derive(Default)]
    struct Reviews(AtomicUsize);

    impl Review for Reviews {
        fn review(&self, _: &Host, _: Occasion) -> bool {
            self.0.fetch_add(1, Relaxed);
            false
        }
    }

    /// Runs `offer` beside a host that leaves. It returns how many reviews it is owed.
    fn beside_a_host_that_leaves(offer: fn(&Host, &Source) -> Option<usize>) {
        loom::model(move || {
            // SAFETY: the link is the first field of a `Source`, which outlives both threads.
            let link =
                Link::new(|link, _| unsafe { link.cast::<Source>().as_ref() }.reviews.clone());
            let reviews = Arc::<Reviews>::default();
            let shared = Arc::new((Host::new(), Source { link, reviews }));
            let other = shared.clone();
            let offering = loom::thread::spawn(move || offer(&other.0, &other.1));
            shared.0.leave();
            if let Some(owed) = offering.join().unwrap() {
                assert_eq!(shared.1.reviews.0.load(Relaxed), owed);
            }
        });
    }

    /// Fails without the fence in `note`, or the one in `leave`.
    #[test]
    fn a_note_is_reviewed_or_refused() {
        beside_a_host_that_leaves(|host, source| host.note(source.reviews.clone()).then_some(1));
    }

    #[test]
    fn a_link_is_removed_or_resolved_and_never_both() {
        beside_a_host_that_leaves(|host, source| {
            let link = NonNull::from(source).cast();
            // SAFETY: the source outlives both threads.
            Some(usize::from(
                unsafe { host.link(link) } && !host.unlink(link),
            ))
        });
    }
}
