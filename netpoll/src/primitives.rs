//! The one switch between `std`'s primitives and loom's.

#[cfg(all(test, gosched_loom))]
pub(crate) use loom::sync::{Mutex, MutexGuard, atomic};
#[cfg(not(all(test, gosched_loom)))]
pub(crate) use std::sync::{Mutex, MutexGuard, atomic};

/// Locks `mutex`. No user code runs under this crate's locks, so poisoning carries no news.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
