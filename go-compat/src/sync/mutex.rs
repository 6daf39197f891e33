//! Mutual exclusion: one holder takes all the [`Permits`].
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::panic::Location;

use gosched_executor::wait::WaitReason;

use super::permits::{Permits, Request};
use crate::primitives::const_fn;

/// A lock that owns its data and may be held across an `.await`.
///
/// As in Go, a newcomer may take a free lock ahead of the waiters, which keeps a busy lock fast,
/// and a waiter that has been kept out for a millisecond has the lock reserved for it. The
/// reservation lapses if that waiter is no longer polled.
///
/// ```
/// use gosched::sync::{Mutex, WaitGroup};
/// use std::sync::Arc;
///
/// # gosched::block_on(async {
/// let total = Arc::new(Mutex::new(0));
/// let wg = WaitGroup::new();
/// for _ in 0..10 {
///     let total = total.clone();
///     wg.go(async move { *total.lock().await += 1 });
/// }
/// wg.wait().await;
/// assert_eq!(*total.lock().await, 10);
/// # });
/// ```
#[derive(Default)]
pub struct Mutex<T: ?Sized> {
    permits: Permits,
    data: UnsafeCell<T>,
}

// SAFETY: only the one guard reaches the data, so sharing the lock amounts to sending the data.
unsafe impl<T: ?Sized + Send> Sync for Mutex<T> {}

impl<T> Mutex<T> {
    const_fn! {
        /// An unlocked mutex.
        pub fn new(value: T) -> Self {
            Self {
                permits: Permits::new(),
                data: UnsafeCell::new(value),
            }
        }
    }

    /// Gives up the lock for its data.
    pub fn into_inner(self) -> T {
        self.data.into_inner()
    }
}

impl<T: ?Sized> Mutex<T> {
    /// Waits for the lock. Dropping the guard unlocks it.
    #[inline]
    #[track_caller]
    pub fn lock(&self) -> impl Future<Output = MutexGuard<'_, T>> {
        self.lock_at(Location::caller())
    }

    #[inline]
    pub(super) fn lock_at(
        &self,
        site: &'static Location<'static>,
    ) -> impl Future<Output = MutexGuard<'_, T>> {
        (self.permits)
            .take(Request::EXCLUSIVE, WaitReason::Mutex, || self.guard())
            .at(site)
    }

    /// Like [`lock`](Self::lock), for synchronous code.
    #[track_caller]
    pub fn lock_blocking(&self) -> MutexGuard<'_, T> {
        match self.try_lock() {
            Some(guard) => guard,
            None => gosched_executor::block_on(self.lock()),
        }
    }

    /// Takes the lock unless it is held, or reserved for a waiter.
    #[inline]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        (self.permits.try_take(Request::EXCLUSIVE)).then(|| self.guard())
    }

    /// The data, which needs no locking because the borrow is exclusive.
    pub fn get_mut(&mut self) -> &mut T {
        self.data.get_mut()
    }

    /// The guard for permits that the caller has just taken.
    fn guard(&self) -> MutexGuard<'_, T> {
        MutexGuard {
            mutex: self,
            borrow: PhantomData,
        }
    }
}

impl<T> From<T> for Mutex<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Mutex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.try_lock() {
            Some(guard) => f.debug_tuple("Mutex").field(&guard).finish(),
            None => f.write_str("Mutex(<locked>)"),
        }
    }
}

/// Access to the data of a [`Mutex`], which is unlocked when this is dropped.
///
/// It can be shared between threads only if the data can:
///
/// ```compile_fail,E0277
/// fn share(_: impl Sync) {}
/// share(gosched::sync::Mutex::new(std::cell::Cell::new(0)).try_lock());
/// ```
#[must_use = "the mutex is unlocked as soon as its guard is dropped"]
pub struct MutexGuard<'a, T: ?Sized> {
    mutex: &'a Mutex<T>,
    /// Makes the guard `Sync` only if `T` is.
    borrow: PhantomData<&'a mut T>,
}

impl<'a, T: ?Sized> MutexGuard<'a, T> {
    /// The mutex that `guard` holds.
    pub fn mutex(guard: &Self) -> &'a Mutex<T> {
        guard.mutex
    }
}

impl<T: ?Sized> Drop for MutexGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.mutex.permits.give_back(Request::EXCLUSIVE);
    }
}

impl<T: ?Sized> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this guard holds every permit, so there is no other.
        unsafe { &*self.mutex.data.get() }
    }
}

impl<T: ?Sized> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: there is no other guard, and this one is borrowed exclusively.
        unsafe { &mut *self.mutex.data.get() }
    }
}

format_as_target!(MutexGuard);
