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
use std::mem::{self, MaybeUninit};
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
    /// Initialised while queued. Most operations never wait, and should not pay to write it.
    place: UnsafeCell<MaybeUninit<Place<T>>>,
    value: UnsafeCell<T>,
    _pinned: PhantomPinned,
}

struct Place<T> {
    previous: Link<T>,
    next: Link<T>,
    owner: Owner,
}

/// Who is waiting.
enum Owner {
    Future(Waker),
    Select(NonNull<Claim>),
}

impl Owner {
    #[inline]
    fn into_waker(self) -> Option<Waker> {
        match self {
            Self::Future(waker) => Some(waker),
            Self::Select(_) => None,
        }
    }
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
            place: UnsafeCell::new(MaybeUninit::uninit()),
            value: UnsafeCell::new(value),
            _pinned: PhantomPinned,
        }
    }

    #[inline]
    pub(crate) fn status(&self) -> Status {
        // Acquires the waiter from `WaitList::unlink`.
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
        self.value.with_mut(|value| unsafe { &mut *value })
    }

    /// The value, if the waiter is idle.
    #[inline]
    pub(crate) fn idle_value(self: Pin<&mut Self>) -> Option<&mut T> {
        // SAFETY: no list has an idle waiter, and it is borrowed exclusively.
        (self.status() == Status::Idle).then(|| self.value.with_mut(|value| unsafe { &mut *value }))
    }

    /// Makes a waiter that is not queued idle, and returns its value.
    #[inline]
    pub(crate) fn reset(self: Pin<&mut Self>) -> &mut T {
        assert!(self.status() != Status::Queued, "the list owns the value");
        self.status.store(Status::Idle as u8, Relaxed);
        // SAFETY: no list has the waiter, and it is borrowed exclusively.
        self.value.with_mut(|value| unsafe { &mut *value })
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

// SAFETY: the list owns its waiters, which are `Send` when the values are.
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
        unsafe { self.push_back(waiter, Owner::Future(waker)) }?.into_waker()
    }

    /// Queues `waiter` first, because it has had its turn and could not use it.
    ///
    /// # Safety
    ///
    /// As for [`push`](Self::push), and `waiter` is not queued.
    pub(crate) unsafe fn push_front(&mut self, waiter: Pin<&Waiter<T>>, waker: Waker) {
        // SAFETY: the caller's promise.
        unsafe { self.link(waiter, None, self.first, Owner::Future(waker)) }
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
        unsafe { self.push_back(waiter, Owner::Select(claim.into())) };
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
        unsafe { self.unlink(waiter.into(), Status::Idle) }.into_waker()
    }

    /// The value of the first waiter.
    #[inline]
    pub(crate) fn front(&mut self) -> Option<&mut T> {
        // SAFETY: it is in this list.
        self.first.map(|first| unsafe { self.value(first) })
    }

    /// Completes the first waiter that can be: `fill` gets its value, and it becomes
    /// [`Status::Done`].
    #[inline]
    #[must_use = "wake it after unlocking"]
    pub(crate) fn complete_first(&mut self, fill: impl FnOnce(&mut T)) -> Option<Waker> {
        self.complete_first_if(|_| true, fill)
    }

    /// Like [`complete_first`](Self::complete_first), but a waiter on the way that is not
    /// `wanted` becomes idle, without a wake-up. Only a case of a select may be unwanted.
    #[inline]
    #[must_use = "wake it after unlocking"]
    pub(crate) fn complete_first_if(
        &mut self,
        wanted: impl Fn(&T) -> bool,
        fill: impl FnOnce(&mut T),
    ) -> Option<Waker> {
        let mut cursor = self.first;
        while let Some(waiter) = cursor {
            // SAFETY: `waiter` is in this list until it is unlinked, and a claim outlives its
            // queued waiters.
            unsafe {
                let wanted = wanted(self.value(waiter));
                let place = self.place(waiter);
                cursor = place.next;
                let won = match place.owner {
                    _ if !wanted => Err(Refusal::Decided),
                    Owner::Select(claim) => claim.as_ref().win().map(Some),
                    Owner::Future(_) => Ok(None),
                };
                match won {
                    Ok(selects_waker) => {
                        fill(self.value(waiter));
                        let owner = self.unlink(waiter, Status::Done);
                        return owner.into_waker().or(selects_waker);
                    }
                    Err(Refusal::Decided) => drop(self.unlink(waiter, Status::Idle)),
                    Err(Refusal::Paused) => {}
                }
            }
        }
        None
    }

    /// Whether some waiter could be completed, other than the cases of the select with `own`.
    #[inline]
    pub(crate) fn has_peer(&self, own: Option<&Claim>) -> bool {
        let read = |waiter: NonNull<Waiter<T>>| {
            // SAFETY: the waiter is in this list, which is borrowed.
            unsafe { (waiter.as_ref().place).with(|place| (*place).assume_init_ref()) }
        };
        let mut places = iter::successors(self.first.map(read), |place| place.next.map(read));
        places.any(|place| match place.owner {
            Owner::Future(_) => true,
            Owner::Select(claim) => {
                // SAFETY: a claim outlives its queued waiters.
                let claim = unsafe { claim.as_ref() };
                claim.is_open() && !own.is_some_and(|own| ptr::eq(own, claim))
            }
        })
    }

    /// # Safety
    ///
    /// `waiter` is in this list.
    #[inline]
    unsafe fn place(&mut self, waiter: NonNull<Waiter<T>>) -> &mut Place<T> {
        // SAFETY: a queued waiter is alive, has a place, and belongs to the list.
        unsafe { (waiter.as_ref().place).with_mut(|place| (*place).assume_init_mut()) }
    }

    /// # Safety
    ///
    /// `waiter` is in this list.
    #[inline]
    unsafe fn value(&mut self, waiter: NonNull<Waiter<T>>) -> &mut T {
        // SAFETY: a queued waiter is alive, and belongs to the list.
        unsafe { waiter.as_ref().value.with_mut(|value| &mut *value) }
    }

    /// Returns the old owner of a waiter that was queued.
    ///
    /// # Safety
    ///
    /// As for [`push`](Self::push).
    #[inline]
    unsafe fn push_back(&mut self, waiter: Pin<&Waiter<T>>, owner: Owner) -> Option<Owner> {
        if waiter.status() == Status::Queued {
            // SAFETY: it is queued, and in no other list.
            let place = unsafe { self.place(waiter.get_ref().into()) };
            return Some(mem::replace(&mut place.owner, owner));
        }
        // SAFETY: the caller's promise.
        unsafe { self.link(waiter, self.last, None, owner) };
        None
    }

    /// # Safety
    ///
    /// As for [`push_front`](Self::push_front), and `previous` and `next` are adjacent here.
    #[inline]
    unsafe fn link(
        &mut self,
        waiter: Pin<&Waiter<T>>,
        previous: Link<T>,
        next: Link<T>,
        owner: Owner,
    ) {
        let new = Some(NonNull::from(waiter.get_ref()));
        let place = MaybeUninit::new(Place {
            previous,
            next,
            owner,
        });
        waiter.status.store(Status::Queued as u8, Relaxed);
        // SAFETY: the waiter now belongs to this list, as its neighbours do.
        unsafe {
            waiter.place.with_mut(|slot| *slot = place);
            *self.after(previous) = new;
            *self.before(next) = new;
        }
    }

    /// # Safety
    ///
    /// `waiter` is in this list. It may be freed as soon as this returns.
    #[inline]
    unsafe fn unlink(&mut self, waiter: NonNull<Waiter<T>>, status: Status) -> Owner {
        // SAFETY: the waiter and its neighbours are in this list. Its place is not read again.
        unsafe {
            let place = ptr::read(self.place(waiter));
            *self.after(place.previous) = place.next;
            *self.before(place.next) = place.previous;
            // Releases the waiter to `Waiter::status`.
            (*waiter.as_ptr()).status.store(status as u8, Release);
            place.owner
        }
    }

    /// The link that follows `waiter`, where `None` is the start.
    ///
    /// # Safety
    ///
    /// `waiter` is in this list.
    #[inline]
    unsafe fn after(&mut self, waiter: Link<T>) -> &mut Link<T> {
        match waiter {
            // SAFETY: the caller's promise.
            Some(waiter) => unsafe { &mut self.place(waiter).next },
            None => &mut self.first,
        }
    }

    /// The link that precedes `waiter`, where `None` is the end.
    ///
    /// # Safety
    ///
    /// `waiter` is in this list.
    #[inline]
    unsafe fn before(&mut self, waiter: Link<T>) -> &mut Link<T> {
        match waiter {
            // SAFETY: the caller's promise.
            Some(waiter) => unsafe { &mut self.place(waiter).previous },
            None => &mut self.last,
        }
    }
}

impl<T> fmt::Debug for WaitList<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitList").finish_non_exhaustive()
    }
}
