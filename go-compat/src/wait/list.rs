//! A first-come list of waiters that live inside the waiting futures.
//!
//! A [`Waiter`] belongs to its future, except while it is [`Status::Queued`]: then all of it
//! belongs to whoever holds the list. The store that ends that status is the list's last touch, so
//! a future that reads another status may use or free its waiter without taking the lock.
//!
//! A waiter is pinned, so its memory stays valid if its future is forgotten. It must therefore
//! *own* its value: what it only borrowed could be freed.
#![allow(unsafe_code)]

use std::marker::PhantomPinned;
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::task::Waker;
use std::{fmt, iter};

use super::claim::{Claim, Refusal};
use crate::primitives::atomic::AtomicU8;
use crate::primitives::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::primitives::{UnsafeCell, const_fn};

/// Where a [`Waiter`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    /// In no list.
    Idle,
    /// In a list.
    Queued,
    /// Completed by a peer, and so in no list.
    Done,
}

type Link<T> = Option<NonNull<Waiter<T>>>;

/// One wait, with a value that its future and the list's holder pass to each other.
pub(crate) struct Waiter<T> {
    status: AtomicU8,
    entry: UnsafeCell<Entry<T>>,
    _pinned: PhantomPinned,
}

struct Entry<T> {
    previous: Link<T>,
    next: Link<T>,
    /// A queued waiter has either a waker or, if it is a case of a select, a claim.
    waker: Option<Waker>,
    claim: Option<NonNull<Claim>>,
    value: T,
}

// SAFETY: the pointers are followed only by the list's holder, and a `Claim` is `Sync`.
unsafe impl<T: Send> Send for Waiter<T> {}
// SAFETY: a shared waiter gives out nothing but its status.
unsafe impl<T: Send> Sync for Waiter<T> {}

impl<T> Waiter<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self {
            status: AtomicU8::new(Status::Idle as u8),
            entry: UnsafeCell::new(Entry {
                previous: None,
                next: None,
                waker: None,
                claim: None,
                value,
            }),
            _pinned: PhantomPinned,
        }
    }

    #[inline]
    pub(crate) fn status(&self) -> Status {
        // Acquires the entry from `WaitList::unlink`.
        match self.status.load(Acquire) {
            status if status == Status::Idle as u8 => Status::Idle,
            status if status == Status::Queued as u8 => Status::Queued,
            _ => Status::Done,
        }
    }

    /// The value of a waiter that is not queued.
    #[inline]
    pub(crate) fn value(self: Pin<&mut Self>) -> &mut T {
        assert!(self.status() != Status::Queued, "the list owns the value");
        // SAFETY: no list has the waiter, and it is borrowed exclusively.
        self.entry.with_mut(|entry| unsafe { &mut (*entry).value })
    }

    /// Makes a waiter that is not queued idle, and returns its value.
    #[inline]
    pub(crate) fn reset(self: Pin<&mut Self>) -> &mut T {
        assert!(self.status() != Status::Queued, "the list owns the value");
        self.status.store(Status::Idle as u8, Relaxed);
        // SAFETY: no list has the waiter, and it is borrowed exclusively.
        self.entry.with_mut(|entry| unsafe { &mut (*entry).value })
    }
}

impl<T> fmt::Debug for Waiter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Waiter").field(&self.status()).finish()
    }
}

/// Waiters in order of arrival. Keep it in a [`Lock`](super::Lock).
pub(crate) struct WaitList<T> {
    first: Link<T>,
    last: Link<T>,
}

// SAFETY: the list owns its waiters' entries, which are `Send` when the values are.
unsafe impl<T: Send> Send for WaitList<T> {}

impl<T> WaitList<T> {
    const_fn! {
        pub(crate) fn new() -> Self {
            Self { first: None, last: None }
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    /// Queues `waiter` last or, if it is queued, keeps its place and returns its old waker.
    ///
    /// # Safety
    ///
    /// `waiter` is in no other list, and is not dropped while it is queued.
    #[inline]
    #[must_use = "drop the old waker after unlocking"]
    pub(crate) unsafe fn push(&mut self, waiter: Pin<&Waiter<T>>, waker: Waker) -> Option<Waker> {
        // SAFETY: the caller's promise.
        unsafe { self.link(waiter).waker.replace(waker) }
    }

    /// Queues `waiter` first, because it has had its turn and could not use it.
    ///
    /// # Safety
    ///
    /// As for [`push`](Self::push), and `waiter` is not queued.
    pub(crate) unsafe fn push_front(&mut self, waiter: Pin<&Waiter<T>>, waker: Waker) {
        // Join an empty list, and then put the others back behind it.
        let (first, last) = (self.first.take(), self.last.take());
        // SAFETY: the caller's promise, and `first` is in this list.
        unsafe {
            let entry = self.link(waiter);
            (entry.waker, entry.next) = (Some(waker), first);
            if let Some(first) = first {
                self.entry(first).previous = self.first;
                self.last = last;
            }
        }
    }

    /// Queues `waiter` as a case of the select that owns `claim`, unless it is queued.
    ///
    /// # Safety
    ///
    /// As for [`push`](Self::push), which was never called for `waiter`; and `claim` stays where
    /// it is while `waiter` is queued.
    #[inline]
    pub(crate) unsafe fn push_case(&mut self, waiter: Pin<&Waiter<T>>, claim: &Claim) {
        // SAFETY: the caller's promise.
        unsafe { self.link(waiter).claim = Some(claim.into()) }
    }

    /// Takes `waiter` out if it is still queued, and returns its waker.
    ///
    /// # Safety
    ///
    /// `waiter` is in no other list.
    #[inline]
    #[must_use = "drop the waker after unlocking"]
    pub(crate) unsafe fn remove(&mut self, waiter: &Waiter<T>) -> Option<Waker> {
        if waiter.status() != Status::Queued {
            return None;
        }
        // SAFETY: it is queued, and in no other list.
        unsafe {
            let waker = self.entry(waiter.into()).waker.take();
            self.unlink(waiter.into(), Status::Idle);
            waker
        }
    }

    /// The value of the first waiter.
    #[inline]
    pub(crate) fn front(&mut self) -> Option<&mut T> {
        // SAFETY: it is in this list.
        self.first
            .map(|first| unsafe { &mut self.entry(first).value })
    }

    /// Completes the first waiter that can be: `fill` gets its value, and it becomes
    /// [`Status::Done`].
    #[inline]
    #[must_use = "wake it after unlocking"]
    pub(crate) fn complete_first(&mut self, fill: impl FnOnce(&mut T)) -> Option<Waker> {
        self.complete_first_if(|_| true, fill)
    }

    /// Like [`complete_first`](Self::complete_first), but a waiter on the way that is not
    /// `wanted` becomes idle, without a wake-up.
    #[inline]
    #[must_use = "wake it after unlocking"]
    pub(crate) fn complete_first_if(
        &mut self,
        wanted: impl Fn(&T) -> bool,
        fill: impl FnOnce(&mut T),
    ) -> Option<Waker> {
        let mut cursor = self.first;
        while let Some(waiter) = cursor {
            // SAFETY: it is in this list.
            let entry = unsafe { self.entry(waiter) };
            cursor = entry.next;
            let won = match entry.claim {
                _ if !wanted(&entry.value) => Err(Refusal::Decided),
                // SAFETY: a claim outlives its queued waiters.
                Some(claim) => unsafe { claim.as_ref() }.win(),
                None => entry.waker.take().ok_or(Refusal::Decided),
            };
            match won {
                Ok(waker) => {
                    fill(&mut entry.value);
                    // SAFETY: it is in this list.
                    unsafe { self.unlink(waiter, Status::Done) };
                    return Some(waker);
                }
                // SAFETY: it is in this list.
                Err(Refusal::Decided) => unsafe { self.unlink(waiter, Status::Idle) },
                Err(Refusal::Paused) => {}
            }
        }
        None
    }

    /// Whether some waiter could be completed, other than the cases of the select with `own`.
    #[inline]
    pub(crate) fn has_peer(&self, own: Option<&Claim>) -> bool {
        // SAFETY: each waiter is in this list, which is borrowed.
        let read = |waiter: NonNull<Waiter<T>>| unsafe { waiter.as_ref().entry.with(|e| &*e) };
        iter::successors(self.first.map(read), |entry| entry.next.map(read)).any(|entry| {
            entry.claim.is_none_or(|claim| {
                // SAFETY: a claim outlives its queued waiters.
                let claim = unsafe { claim.as_ref() };
                claim.is_open() && !own.is_some_and(|own| ptr::eq(own, claim))
            })
        })
    }

    /// # Safety
    ///
    /// `waiter` is in this list, or is being put there.
    #[inline]
    unsafe fn entry(&mut self, waiter: NonNull<Waiter<T>>) -> &mut Entry<T> {
        // SAFETY: a queued waiter is alive, and its entry belongs to the list.
        unsafe { waiter.as_ref().entry.with_mut(|entry| &mut *entry) }
    }

    /// # Safety
    ///
    /// As for [`push`](Self::push).
    #[inline]
    unsafe fn link(&mut self, waiter: Pin<&Waiter<T>>) -> &mut Entry<T> {
        let new = NonNull::from(waiter.get_ref());
        // SAFETY: `new` joins this list, and `last` is in it.
        unsafe {
            if waiter.status() != Status::Queued {
                waiter.status.store(Status::Queued as u8, Relaxed);
                let last = self.last.replace(new);
                match last {
                    Some(last) => self.entry(last).next = Some(new),
                    None => self.first = Some(new),
                }
                let entry = self.entry(new);
                (entry.previous, entry.next) = (last, None);
            }
            self.entry(new)
        }
    }

    /// # Safety
    ///
    /// `waiter` is in this list. It may be freed as soon as this returns.
    #[inline]
    unsafe fn unlink(&mut self, waiter: NonNull<Waiter<T>>, status: Status) {
        // SAFETY: the waiter and its neighbours are in this list.
        unsafe {
            let Entry { previous, next, .. } = *self.entry(waiter);
            match previous {
                Some(previous) => self.entry(previous).next = next,
                None => self.first = next,
            }
            match next {
                Some(next) => self.entry(next).previous = previous,
                None => self.last = previous,
            }
            // Releases the entry to `Waiter::status`.
            (*waiter.as_ptr()).status.store(status as u8, Release);
        }
    }
}

impl<T> fmt::Debug for WaitList<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitList").finish_non_exhaustive()
    }
}
