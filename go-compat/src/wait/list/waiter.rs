//! One wait, which lives inside the waiting future.
//!
//! A [`Waiter`] belongs to its future, except while it [is listed](Status::is_listed): then all of
//! it belongs to whoever holds the list. The store that ends that is the list's last touch, so a
//! future that reads another status may use or free its waiter without taking the lock.
//!
//! A waiter is pinned, so its memory stays valid if its future is forgotten. It must therefore
//! *own* its value: what it only borrowed could be freed.

use std::fmt;
use std::marker::PhantomPinned;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::Waker;

use gosched_executor::wait::Poller;

use super::Offer;
use crate::primitives::UnsafeCell;
use crate::primitives::atomic::AtomicU32;
use crate::primitives::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::wait::Claim;

/// Where a [`Waiter`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    /// In no list.
    Idle,
    /// Completed by a peer, and so in no list.
    Done,
    /// Waiting in a list.
    Queued,
    /// Woken to take a turn, and in the list of its [`Offers`](crate::wait::Offers) until it does.
    Offered,
}

impl Status {
    #[inline]
    pub(crate) fn is_listed(self) -> bool {
        matches!(self, Self::Queued | Self::Offered)
    }
}

pub(super) type Link<T> = Option<NonNull<Waiter<T>>>;

/// One wait, with a value that its future and the list's holder pass to each other.
// In this order, and with these sizes, or the compiler copies a block of zeros into each new one.
#[repr(C)]
pub(crate) struct Waiter<T> {
    pub(super) status: AtomicU32,
    /// How many turns it has let lapse. Only a list's holder uses it.
    pub(super) lapses: AtomicU32,
    pub(super) value: UnsafeCell<T>,
    /// Initialised while listed. Most operations never wait, and should not pay to write it.
    pub(super) place: UnsafeCell<MaybeUninit<Place<T>>>,
    _pinned: PhantomPinned,
}

pub(super) struct Place<T> {
    pub(super) previous: Link<T>,
    pub(super) next: Link<T>,
    pub(super) owner: Owner,
    pub(super) poller: Poller,
}

/// Who is waiting.
pub(super) enum Owner {
    Future(Waker),
    Select(NonNull<Claim>),
    /// It has been woken already.
    Offered(Offer),
}

impl Owner {
    #[inline]
    pub(super) fn into_waker(self) -> Option<Waker> {
        match self {
            Self::Future(waker) => Some(waker),
            Self::Select(_) | Self::Offered(_) => None,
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
            status: AtomicU32::new(Status::Idle as u32),
            lapses: AtomicU32::new(0),
            place: UnsafeCell::new(MaybeUninit::uninit()),
            value: UnsafeCell::new(value),
            _pinned: PhantomPinned,
        }
    }

    #[inline]
    pub(crate) fn status(&self) -> Status {
        // Acquires the waiter from `release`.
        match self.status.load(Acquire) {
            status if status == Status::Idle as u32 => Status::Idle,
            status if status == Status::Queued as u32 => Status::Queued,
            status if status == Status::Done as u32 => Status::Done,
            _ => Status::Offered,
        }
    }

    /// The value of a waiter that is not listed.
    #[inline]
    pub(crate) fn value(self: Pin<&mut Self>) -> &mut T {
        assert!(!self.status().is_listed(), "the list owns the value");
        // SAFETY: no list has the waiter, and it is borrowed exclusively.
        self.value.with_mut(|value| unsafe { &mut *value })
    }

    /// The value, if the waiter is idle.
    #[inline]
    pub(crate) fn idle_value(self: Pin<&mut Self>) -> Option<&mut T> {
        // SAFETY: no list has an idle waiter, and it is borrowed exclusively.
        (self.status() == Status::Idle).then(|| self.value.with_mut(|value| unsafe { &mut *value }))
    }

    /// Makes a waiter that is not listed idle, and returns its value.
    #[inline]
    pub(crate) fn reset(self: Pin<&mut Self>) -> &mut T {
        assert!(!self.status().is_listed(), "the list owns the value");
        self.status.store(Status::Idle as u32, Relaxed);
        // SAFETY: no list has the waiter, and it is borrowed exclusively.
        self.value.with_mut(|value| unsafe { &mut *value })
    }

    /// Gives a waiter that has left its list back to its future, which may free it at once.
    ///
    /// # Safety
    ///
    /// Its status still says that it is listed.
    #[inline]
    pub(super) unsafe fn release(waiter: NonNull<Self>, status: Status) {
        // SAFETY: its future cannot have freed it. Release, with the Acquire in `status`.
        unsafe { (*waiter.as_ptr()).status.store(status as u32, Release) };
    }
}

impl<T> fmt::Debug for Waiter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Waiter").field(&self.status()).finish()
    }
}
