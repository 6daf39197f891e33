//! The waiters of a `Cond` or a `WaitGroup`, to be woken one at a time or all at once.
//!
//! The lock's summary counts the broadcasts, and each waiter holds the count that it joined at. So
//! a broadcast, which wakes outside the lock, can tell its own waiters from those who came since.
//!
//! A signal is an [offer](Offers). If that lapses the signal goes to the next waiter as well.
//!
//! `event-listener` would not do here. It wakes under its lock, so a waker that panics strands the
//! waiters behind it, and one that waits again deadlocks. It also slows the benchmark rows
//! `broadcast`, `notify` and `group-waiters` by well over a tenth.
#![allow(unsafe_code)]

use std::pin::Pin;
use std::task::{Poll, Waker};
use std::{iter, mem};

use gosched_executor::wait::{Link, Poller};
use gosched_netpoll::wake_every;
use pin_project_lite::pin_project;

use crate::wait::{self, Guard, Lock, Offers, Source, Status, WaitList, Waiter, wake_each};

/// It must not move once it has been signalled.
#[repr(C)]
pub(super) struct NotifyList {
    link: Link,
    state: Lock<State>,
}

struct State {
    waiters: WaitList<usize>,
    signals: Offers<usize>,
}

impl NotifyList {
    pub(super) fn new() -> Self {
        let (waiters, signals) = (WaitList::new(), Offers::new());
        Self {
            link: wait::link::<Self>(),
            state: Lock::new(State { waiters, signals }),
        }
    }

    /// A listener that joins the list when it is first polled.
    #[inline]
    pub(super) fn listener(&self) -> Listener<'_> {
        Listener {
            list: self,
            waiter: Waiter::new(0),
            has_joined: false,
            has_signal: false,
        }
    }

    /// Wakes the listener that has waited longest.
    ///
    /// # Safety
    ///
    /// The list never moves again.
    pub(super) unsafe fn signal(&self) {
        let mut state = self.state.lock();
        let mut woken = Vec::from_iter(iter::from_fn(|| Self::next_of_broadcast(&mut state)));
        let State { waiters, signals } = &mut *state;
        let next = signals.offer_first(self, waiters, |_| ());
        let needs_passing_on = state.signals.has_overdue() || state.needs_timing();
        drop(state);
        if needs_passing_on {
            self.pass_on(&mut woken);
        }
        wake_every(woken.into_iter().chain(next));
    }

    /// Wakes every listener that has joined.
    pub(super) fn broadcast(&self) {
        let mut state = self.state.lock();
        let broadcasts = state.summary() + 1;
        state.set_summary(broadcasts);
        if !state.waiters.is_empty() {
            drop(state);
            wake_each(|| Self::next_of_broadcast(&mut self.state.lock()));
        }
    }

    /// Unlocks, and keeps time for the oldest signal if that needs it.
    fn unlock(&self, mut state: Guard<'_, State>) {
        let watch = (state.needs_timing()).then(|| state.signals.start_timing(self));
        drop(state);
        if let Some(watch) = watch {
            watch.arm();
        }
    }

    /// Completes a listener whom a broadcast has yet to reach, so that no signal is spent on it.
    #[inline]
    fn next_of_broadcast(state: &mut Guard<'_, State>) -> Option<Waker> {
        let is_due = *state.waiters.front()? != state.summary();
        is_due.then(|| state.waiters.complete_first(|_| ()))?
    }
}

impl State {
    fn needs_timing(&mut self) -> bool {
        !self.waiters.is_empty() && self.signals.oldest_needs_timing()
    }
}

// SAFETY: `link` is its first field, only `signal` makes offers, and it detaches below.
unsafe impl Source for NotifyList {
    type Slot = usize;

    /// A second. A second waiter may then wake for nothing.
    const FOREIGN_TICKS: u16 = 100;

    fn with_offers<R>(&self, body: impl FnOnce(&mut Offers<usize>) -> R) -> R {
        body(&mut self.state.lock().signals)
    }

    fn pass_on(&self, woken: &mut Vec<Waker>) {
        let mut state = self.state.lock();
        let broadcasts = state.summary();
        while state.signals.has_overdue() {
            // A broadcast has reached everybody who could have had an earlier signal instead.
            let mut owed = 0;
            (state.signals).take_overdue(self, |joined| owed += usize::from(*joined == broadcasts));
            woken.extend(iter::from_fn(|| Self::next_of_broadcast(&mut state)));
            let State { waiters, signals } = &mut *state;
            woken.extend((0..owed).map_while(|_| signals.offer_first(self, waiters, |_| ())));
        }
        self.unlock(state);
    }
}

impl Drop for NotifyList {
    fn drop(&mut self) {
        self.detach();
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
        has_joined: bool,
        has_signal: bool,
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
    pub(super) fn poll(mut self: Pin<&mut Self>, waker: &Waker) -> Poll<()> {
        if (!self.has_joined || self.waiter.status() == Status::Queued) && self.as_mut().join(waker)
        {
            return Poll::Pending;
        }
        self.leave();
        Poll::Ready(())
    }

    /// Returns whether it is queued.
    fn join(self: Pin<&mut Self>, waker: &Waker) -> bool {
        let (mut this, enlisted) = (self.project(), Poller::enlist(waker));
        let mut state = this.list.state.lock();
        if !mem::replace(this.has_joined, true) {
            *this.waiter.as_mut().value() = state.summary();
        } else if this.waiter.status() != Status::Queued {
            return false;
        }
        // SAFETY: this is the waiter's only list, and dropping `self` takes it out.
        let _old = unsafe { state.waiters.push_for(this.waiter.as_ref(), enlisted) };
        drop(state);
        true
    }

    /// Leaves the list, and gives a signal that it had received to the next listener.
    pub(super) fn pass_on(mut self: Pin<&mut Self>) {
        self.as_mut().leave();
        let this = self.project();
        // A broadcast has reached everybody who could have had the signal instead.
        if mem::take(this.has_signal) && *this.waiter.value() == this.list.state.summary() {
            // SAFETY: it has been signalled before.
            unsafe { this.list.signal() };
        }
    }

    #[inline]
    fn leave(self: Pin<&mut Self>) {
        let this = self.project();
        if this.waiter.status().is_listed() {
            let mut state = this.list.state.lock();
            // SAFETY: this is the waiter's only list.
            let _waker = unsafe {
                *this.has_signal = state.signals.close(*this.list, &this.waiter);
                state.waiters.remove(&this.waiter)
            };
            // The next offer is now the oldest.
            this.list.unlock(state);
        }
    }
}
