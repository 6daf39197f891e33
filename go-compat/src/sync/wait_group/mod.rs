//! Waiting for a number of goroutines.
//!
//! One word holds the count, a flag that somebody waits, and the number of the round. Whoever
//! sees the flag beside a count of zero ends the round and wakes the waiters. A waiter leaves
//! when its round has ended, so reusing the group neither strands it nor releases it early.

#[cfg(all(test, gosched_loom))]
mod loom_models;

use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use gosched_executor::layer::is_too_large;
use gosched_executor::wait::{self, WaitReason};
use gosched_executor::{budget, go};
use pin_project_lite::pin_project;

use super::notify_list::{Listener, NotifyList};
use crate::primitives::atomic::AtomicU64;
use crate::primitives::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

const WATCHED: u64 = 1;
const ROUND: u64 = (ONE - 1) & !WATCHED;
/// The count fills the top of the word, so that it can go negative and spoil nothing else.
const ONE: u64 = 1 << COUNT_SHIFT;
const COUNT_SHIFT: u32 = 24;
const MAX_COUNT: i64 = i64::MAX >> COUNT_SHIFT;

fn count(state: u64) -> i64 {
    state.cast_signed() >> COUNT_SHIFT
}

/// Waits for a number of goroutines to finish. Clones share one count.
///
/// The group can be used again once the count has reached zero.
///
/// ```
/// use gosched::sync::WaitGroup;
/// use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
///
/// static SUM: AtomicU32 = AtomicU32::new(0);
///
/// # gosched::block_on(async {
/// let wg = WaitGroup::new();
/// for n in 1..=4 {
///     wg.go(async move { _ = SUM.fetch_add(n, Relaxed) });
/// }
/// wg.wait().await;
/// assert_eq!(SUM.load(Relaxed), 10);
/// # });
/// ```
#[derive(Clone, Default)]
pub struct WaitGroup(Arc<Counter>);

#[derive(Default)]
struct Counter {
    state: AtomicU64,
    waiters: NotifyList,
}

impl WaitGroup {
    /// A group whose count is zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// Raises the count by `n`. Call it before starting the work that will call [`done`].
    ///
    /// # Panics
    ///
    /// If the count would reach 2<sup>39</sup>.
    ///
    /// [`done`]: Self::done
    #[inline]
    #[track_caller]
    pub fn add(&self, n: usize) {
        const OVERFLOW: &str = "WaitGroup counter overflow";
        assert!(n as u64 <= MAX_COUNT as u64, "{OVERFLOW}");
        let step = n as u64 * ONE;
        if count(self.0.state.fetch_add(step, Relaxed)) + n as i64 > MAX_COUNT {
            self.0.state.fetch_sub(step, Relaxed);
            panic!("{OVERFLOW}");
        }
    }

    /// Lowers the count by one, and releases the waiters if that makes it zero.
    ///
    /// # Panics
    ///
    /// If the count is already zero.
    #[inline]
    #[track_caller]
    pub fn done(&self) {
        // Publishes the caller's work to the `Acquire` reads in `Wait::poll_release`.
        let state = self.0.state.fetch_sub(ONE, Release).wrapping_sub(ONE);
        if count(state) < 0 {
            self.0.state.fetch_add(ONE, Relaxed);
            panic!("negative WaitGroup counter: `done` was called more often than `add` allows");
        }
        if count(state) == 0 && state & WATCHED != 0 {
            self.0.end_round(state);
        }
    }

    /// Starts a goroutine that is counted until it has finished and its future is dropped.
    #[inline]
    #[track_caller]
    pub fn go<F: Future<Output = ()> + Send + 'static>(&self, future: F) {
        if const { is_too_large::<F>() } {
            go(self.counting(Box::pin(future)));
        } else {
            go(self.counting(future));
        }
    }

    /// Counts `future` until it is dropped.
    #[track_caller]
    pub(super) fn counting<F>(&self, future: F) -> Counted<F> {
        self.add(1);
        Counted {
            future,
            member: Member(self.clone()),
        }
    }

    /// Waits until the count is zero.
    #[track_caller]
    pub fn wait(&self) -> Wait<'_> {
        Wait {
            counter: &self.0,
            round: None,
            listener: self.0.waiters.listener(),
            site: Location::caller(),
        }
    }

    /// Like [`wait`](Self::wait), for synchronous code.
    #[track_caller]
    pub fn wait_blocking(&self) {
        gosched_executor::block_on(self.wait());
    }
}

impl fmt::Debug for WaitGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = count(self.0.state.load(Relaxed));
        f.debug_struct("WaitGroup").field("count", &count).finish()
    }
}

impl Counter {
    /// Ends the round of `state`, in which the count was zero and somebody waited.
    #[cold]
    fn end_round(&self, state: u64) {
        let next = (state + (WATCHED << 1)) & ROUND;
        // On failure somebody else has ended it, or has added before it could end.
        // Acquires, from those who set the flag, their places in the list.
        if (self.state.compare_exchange(state, next, Acquire, Relaxed)).is_ok() {
            self.waiters.broadcast();
        }
    }

    /// Whether `state` ends a wait that began in `round`, or that has yet to begin.
    #[inline]
    fn releases(&self, state: u64, round: Option<u64>) -> bool {
        // The caller may add at once, which must not hide this zero from other waiters.
        if count(state) == 0 && state & WATCHED != 0 {
            self.end_round(state);
        }
        count(state) == 0 || round.is_some_and(|round| round != state & ROUND)
    }
}

pin_project! {
    /// The future of [`WaitGroup::wait`].
    #[must_use = "futures do nothing unless awaited"]
    pub struct Wait<'a> {
        counter: &'a Counter,
        round: Option<u64>,
        #[pin]
        listener: Listener<'a>,
        site: &'static Location<'static>,
    }
}

impl Wait<'_> {
    /// Polls without spending the budget or noting a wait.
    fn poll_release(self: Pin<&mut Self>, waker: &Waker) -> Poll<()> {
        let mut this = self.project();
        let counter = *this.counter;
        if counter.releases(counter.state.load(Acquire), *this.round) {
            return Poll::Ready(());
        }
        // The broadcast that ended an earlier round may have come late.
        while this.listener.as_mut().poll(waker).is_ready() {
            this.listener.set(counter.waiters.listener());
        }
        // Listen first: `end_round` then finds the listener behind the flag.
        let state = counter.state.fetch_or(WATCHED, AcqRel) | WATCHED;
        this.round.get_or_insert(state & ROUND);
        if counter.releases(state, *this.round) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }
}

impl Future for Wait<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        ready!(budget::spend(cx));
        let released = self.as_mut().poll_release(cx.waker());
        if released.is_pending() {
            wait::note(WaitReason::WaitGroup, self.site);
        }
        released
    }
}

impl fmt::Debug for Wait<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wait").finish_non_exhaustive()
    }
}

pin_project! {
    /// A future and its share of the count. An `async` block would hold the future twice.
    pub(super) struct Counted<F> {
        #[pin]
        future: F,
        // Declared last, so that what the future owns is gone before a waiter is released.
        member: Member,
    }
}

impl<F: Future> Future for Counted<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.project().future.poll(cx)
    }
}

struct Member(WaitGroup);

impl Drop for Member {
    #[inline]
    fn drop(&mut self) {
        self.0.done();
    }
}
