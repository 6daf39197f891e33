//! The waiters of a `Cond` or a `WaitGroup`, to be woken one at a time or all at once.
//!
//! The lock's summary counts the broadcasts, and each waiter holds the count that it joined at. So
//! a broadcast, which wakes outside the lock, can tell its own waiters from those who came since.
//!
//! `event-listener` would not do here. It wakes under its lock, so a waker that panics strands the
//! waiters behind it, and one that waits again deadlocks. It also slows the benchmark rows
//! `broadcast`, `notify` and `group-waiters` by well over a tenth.
#![allow(unsafe_code)]

use std::mem;
use std::pin::Pin;
use std::task::{Poll, Waker};

use pin_project_lite::pin_project;

use crate::primitives::const_fn;
use crate::wait::{Lock, Status, WaitList, Waiter, wake_each};

pub(super) struct NotifyList(Lock<WaitList<usize>>);

impl NotifyList {
    const_fn! {
        pub(super) fn new() -> Self {
            Self(Lock::new(WaitList::new()))
        }
    }

    /// A listener that joins the list when it is first polled.
    #[inline]
    pub(super) fn listener(&self) -> Listener<'_> {
        Listener {
            list: self,
            waiter: Waiter::new(0),
        }
    }

    /// Wakes the listener that has waited longest.
    pub(super) fn signal(&self) {
        self.wake(true);
    }

    /// Wakes every listener that has joined.
    pub(super) fn broadcast(&self) {
        let mut waiters = self.0.lock();
        let broadcasts = waiters.summary() + 1;
        waiters.set_summary(broadcasts);
        if !waiters.is_empty() {
            drop(waiters);
            self.wake(false);
        }
    }

    /// Wakes those whom a broadcast has yet to reach, so that no signal is spent on one of them.
    fn wake(&self, mut one_more: bool) {
        wake_each(|| {
            let mut waiters = self.0.lock();
            let due = *waiters.front()? != waiters.summary() || mem::take(&mut one_more);
            due.then(|| waiters.complete_first(|_| ()))?
        });
    }
}

impl Default for NotifyList {
    fn default() -> Self {
        Self::new()
    }
}

pin_project! {
    /// A place in a [`NotifyList`].
    pub(super) struct Listener<'a> {
        list: &'a NotifyList,
        #[pin]
        waiter: Waiter<usize>,
    }

    impl PinnedDrop for Listener<'_> {
        #[inline]
        fn drop(this: Pin<&mut Self>) {
            this.leave();
        }
    }
}

impl Listener<'_> {
    /// Joins the list or changes its waker, unless it has been notified.
    pub(super) fn poll(self: Pin<&mut Self>, waker: &Waker) -> Poll<()> {
        if self.waiter.status() == Status::Done {
            return Poll::Ready(());
        }
        let mut this = self.project();
        let waker = waker.clone();
        let mut waiters = this.list.0.lock();
        match this.waiter.status() {
            Status::Idle => *this.waiter.as_mut().value() = waiters.summary(),
            Status::Queued => {}
            Status::Done => return Poll::Ready(()),
        }
        // SAFETY: this is the waiter's only list, and dropping `self` takes it out.
        let _old = unsafe { waiters.push(this.waiter.as_ref(), waker) };
        drop(waiters);
        Poll::Pending
    }

    /// Leaves the list, and gives a signal that it had received to the next listener.
    pub(super) fn pass_on(self: Pin<&mut Self>) {
        self.leave();
        let this = self.project();
        // A broadcast has reached everybody who could have had the signal instead.
        if this.waiter.status() == Status::Done && *this.waiter.reset() == this.list.0.summary() {
            this.list.signal();
        }
    }

    #[inline]
    fn leave(&self) {
        if self.waiter.status() == Status::Queued {
            // SAFETY: this is the waiter's only list.
            let _waker = unsafe { self.list.0.lock().remove(&self.waiter) };
        }
    }
}
