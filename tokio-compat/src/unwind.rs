//! Carrying on after a panic.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Runs user code whose panic has nowhere to go but the panic hook, which has printed it.
#[inline]
pub(crate) fn contain(work: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(work)) {
        // The payload's destructor is user code too.
        mem::forget(catch_unwind(AssertUnwindSafe(|| drop(payload))));
    }
}

/// No user code runs under our locks, so poison means nothing.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
