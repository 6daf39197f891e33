//! The one switch between `std` and loom, for the modules that have a model.

use std::sync::PoisonError;

#[cfg(all(test, gosched_loom))]
pub(crate) use loom::{sync, thread};
#[cfg(not(all(test, gosched_loom)))]
pub(crate) use std::{sync, thread};

/// A mutex without poisoning: no user code runs under ours, so no panic leaves one half done.
#[derive(Debug, Default)]
pub(crate) struct Lock<T>(sync::Mutex<T>);

impl<T> Lock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> sync::MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A statistic that one thread at a time writes, and so needs no read-modify-write.
#[derive(Debug, Default)]
pub(crate) struct Counter(std::sync::atomic::AtomicU64);

impl Counter {
    #[inline]
    pub(crate) fn add(&self, amount: u64) {
        // Release, with the Acquire in `get`: who sees a goroutine's end counted sees its start.
        self.0.store(
            self.0.load(sync::atomic::Ordering::Relaxed) + amount,
            sync::atomic::Ordering::Release,
        );
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(sync::atomic::Ordering::Acquire)
    }
}
