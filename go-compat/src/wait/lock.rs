//! A lock for critical sections of a few instructions.
//!
//! Locking is one compare-and-swap and unlocking is a plain store. The price of that store is that
//! nobody is woken: a contender polls, with a back-off that ends in sleep.
//!
//! The rest of the lock's word is a *summary* of the data, which the holder may replace and the
//! same store publishes. Others can read it without writing to the cache line.
#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use crate::primitives::atomic::AtomicUsize;
use crate::primitives::atomic::Ordering::{Relaxed, Release, SeqCst};
use crate::primitives::{UnsafeCell, back_off, const_fn, guess};

const LOCKED: usize = 1;

/// Mutual exclusion that never parks a goroutine. Run no user code under it.
pub(crate) struct Lock<T> {
    word: AtomicUsize,
    data: UnsafeCell<T>,
}

// SAFETY: only the one `Guard` reaches the data.
unsafe impl<T: Send> Sync for Lock<T> {}

// No user code runs under the lock, so a user's panic cannot leave the data half changed.
impl<T> std::panic::RefUnwindSafe for Lock<T> {}

impl<T> Lock<T> {
    const_fn! {
        pub(crate) fn new(data: T) -> Self {
            Self::with_summary(data, 0)
        }
    }

    const_fn! {
        pub(crate) fn with_summary(data: T, summary: usize) -> Self {
            Self { word: AtomicUsize::new(summary << 1), data: UnsafeCell::new(data) }
        }
    }

    #[inline]
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        self.lock_after(|| ())
    }

    /// Locks, but first calls `contended` if another thread is in the way.
    #[inline(always)]
    pub(crate) fn lock_after(&self, contended: impl FnOnce()) -> Guard<'_, T> {
        let word = self
            .try_acquire()
            .unwrap_or_else(|| self.acquire(contended));
        Guard {
            lock: self,
            word,
            _data: PhantomData,
        }
    }

    #[inline]
    fn try_acquire(&self) -> Option<usize> {
        let word = guess(&self.word) & !LOCKED;
        // Acquires from the store in `Guard::drop`, and is ordered with the load in `peek`.
        (self
            .word
            .compare_exchange(word, word | LOCKED, SeqCst, Relaxed))
        .ok()
    }

    #[cold]
    fn acquire(&self, contended: impl FnOnce()) -> usize {
        gosched_executor::wait::collide(|| {
            contended();
            retry(|| (guess(&self.word) & LOCKED == 0).then(|| self.try_acquire())?)
        })
    }

    /// A recent summary, good only as a hint.
    #[inline]
    pub(crate) fn hint(&self) -> usize {
        guess(&self.word) >> 1
    }

    /// The summary, or `None` while the lock is held and the summary may be out of date.
    #[inline]
    pub(crate) fn peek(&self) -> Option<usize> {
        // `SeqCst`, as in `try_acquire`: when two threads each change one lock's data and then
        // peek at the other's, one of them must notice.
        let word = self.word.load(SeqCst);
        (word & LOCKED == 0).then_some(word >> 1)
    }

    /// The summary, as soon as the lock is free.
    #[inline]
    pub(crate) fn summary(&self) -> usize {
        self.peek()
            .unwrap_or_else(|| gosched_executor::wait::collide(|| retry(|| self.peek())))
    }
}

#[cold]
fn retry(mut attempt: impl FnMut() -> Option<usize>) -> usize {
    let mut round = 0;
    loop {
        if let Some(word) = attempt() {
            return word;
        }
        back_off(round);
        round = round.saturating_add(1);
    }
}

impl<T> fmt::Debug for Lock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lock").finish_non_exhaustive()
    }
}

/// Holds a [`Lock`].
pub(crate) struct Guard<'a, T> {
    lock: &'a Lock<T>,
    /// What unlocking will store.
    word: usize,
    _data: PhantomData<&'a mut T>,
}

impl<T> Guard<'_, T> {
    #[inline]
    pub(crate) fn summary(&self) -> usize {
        self.word >> 1
    }

    /// Replaces the summary, whose top bit is lost.
    #[inline]
    pub(crate) fn set_summary(&mut self, summary: usize) {
        self.word = summary << 1;
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock.
        self.lock.data.with(|data| unsafe { &*data })
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the lock, and is borrowed exclusively.
        self.lock.data.with_mut(|data| unsafe { &mut *data })
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // Releases to `try_acquire` and `peek`.
        self.lock.word.store(self.word, Release);
    }
}

#[cfg(all(test, gosched_loom))]
mod loom_models {
    use std::sync::Arc;

    use super::{Lock, SeqCst};

    #[test]
    fn of_two_threads_that_change_one_lock_and_peek_at_the_other_one_notices() {
        loom::model(|| {
            let locks = Arc::new([Lock::new(()), Lock::new(())]);
            // loom keeps a `SeqCst` load only from stale values that were stored as `SeqCst`.
            locks.iter().for_each(|lock| lock.word.store(0, SeqCst));
            let notices = move |own: usize| {
                locks[own].lock().set_summary(1);
                locks[1 - own].peek() != Some(0)
            };
            let there = notices.clone();
            let there = loom::thread::spawn(move || there(1));
            assert!(notices(0) | there.join().unwrap());
        });
    }
}
