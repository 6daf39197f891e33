//! The netpoller's readiness loop, with what a goroutine adds: the budget, deadlines and dumps.

use std::io::{self, ErrorKind};
use std::panic::Location;
use std::task::{Context, Poll, Waker, ready};

use gosched_executor::budget;
use gosched_executor::wait::{self, WaitReason};
use gosched_netpoll::{self as netpoll, Interest, Ready, ReadyEvent, Registration, Rules};

use super::deadline::Deadlines;

/// An I/O call in progress.
pub(super) struct Attempt<'a> {
    inner: netpoll::Attempt<'a>,
    deadlines: &'a Deadlines,
    site: &'static Location<'static>,
}

/// How a goroutine waits.
struct Native<'a> {
    deadlines: &'a Deadlines,
    interest: Interest,
    site: &'static Location<'static>,
}

impl Native<'_> {
    /// Call it after leaving a waker, so that no change of deadline is missed.
    #[inline]
    fn park<T>(&self) -> Poll<io::Result<T>> {
        self.deadlines.arm(self.interest)?;
        wait::note(WaitReason::Io, self.site);
        Poll::Pending
    }
}

impl Rules for Native<'_> {
    /// A hang-up can end, as when a named pipe gets a new writer, and a call that blocks shows it.
    const STAYS: Ready = Ready::empty();

    #[inline]
    fn poll_ready(
        &self,
        cx: &mut Context<'_>,
        readiness: impl FnOnce(&Waker) -> Poll<io::Result<ReadyEvent>>,
    ) -> Poll<io::Result<ReadyEvent>> {
        match readiness(cx.waker()) {
            Poll::Pending => self.park(),
            ready => ready,
        }
    }
}

impl<'a> Attempt<'a> {
    /// An attempt that lasts for one poll.
    #[inline]
    #[track_caller]
    pub(super) fn new(
        registration: &'a Registration,
        deadlines: &'a Deadlines,
        interest: Interest,
    ) -> Self {
        Self {
            inner: netpoll::Attempt::new(registration, interest),
            deadlines,
            site: Location::caller(),
        }
    }

    /// Makes it the state of a future: dropping it withdraws the waker.
    #[inline]
    pub(super) fn lasting(mut self) -> Self {
        self.inner = self.inner.lasting();
        self
    }

    /// Another attempt at the same call, for one poll.
    pub(super) fn sibling(&self) -> Self {
        Self {
            inner: netpoll::Attempt::new(self.registration(), self.inner.interest()),
            ..*self
        }
    }

    #[inline]
    pub(super) fn registration(&self) -> &'a Registration {
        self.inner.registration()
    }

    /// Repeats `call` until it says something other than "would block" or "interrupted".
    #[inline]
    pub(super) fn poll<R>(
        &mut self,
        cx: &mut Context<'_>,
        mut call: impl FnMut(ReadyEvent) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        let rules = ready!(self.begin(cx))?;
        let call = |seen| uninterrupted(|| call(seen));
        (self.inner.poll(cx, &rules, call)).map_err(|error| self.cause_of(error))
    }

    /// [`poll`](Self::poll) for a `read` from a TCP stream into `capacity` bytes.
    #[inline]
    pub(super) fn poll_tcp_read(
        &mut self,
        cx: &mut Context<'_>,
        capacity: usize,
        mut read: impl FnMut() -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        let rules = ready!(self.begin(cx))?;
        let read = || uninterrupted(&mut read);
        (self.inner.poll_tcp_read(cx, &rules, capacity, read)).map_err(|error| self.cause_of(error))
    }

    /// Like [`poll`](Self::poll), for a call that may need no readiness: it is tried first.
    pub(super) fn poll_eagerly<R>(
        &mut self,
        cx: &mut Context<'_>,
        mut call: impl FnMut() -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        ready!(self.begin(cx))?;
        // Fails if the descriptor is closed.
        self.registration().readiness(self.inner.interest())?;
        match uninterrupted(&mut call) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                budget::nested(|| self.poll(cx, |_| call()))
            }
            outcome => Poll::Ready(outcome),
        }
    }

    /// Waits until a call is worth trying. If it is already, that costs no budget.
    #[inline]
    pub(super) fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let known = self.registration().readiness(self.inner.interest())?;
        if known.ready().is_empty() {
            return self.poll(cx, |_| Ok(()));
        }
        Poll::Ready(Ok(()))
    }

    /// Makes `call` once if it may succeed, and otherwise fails with `WouldBlock`.
    #[inline]
    pub(super) fn once<R>(self, call: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
        self.deadlines.check(self.inner.interest())?;
        self.inner.once::<Native<'_>, R>(call)
    }

    /// Waits for an interrupt, while the caller waits for something other than readiness. It is
    /// ready only with an error: the deadline has passed, or the descriptor is closed.
    pub(super) fn poll_failure<T>(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<T>> {
        self.deadlines.check(self.inner.interest())?;
        self.inner.listen(cx.waker())?;
        self.rules().park()
    }

    /// What a poll does before any call.
    #[inline(always)]
    fn begin(&self, cx: &mut Context<'_>) -> Poll<io::Result<Native<'a>>> {
        ready!(budget::spend(cx));
        self.deadlines.check(self.inner.interest())?;
        Poll::Ready(Ok(self.rules()))
    }

    #[inline]
    fn rules(&self) -> Native<'a> {
        Native {
            deadlines: self.deadlines,
            interest: self.inner.interest(),
            site: self.site,
        }
    }

    /// If the descriptor was closed during a call, that is why the call failed.
    #[cold]
    fn cause_of(&self, error: io::Error) -> io::Error {
        let state = self.registration().readiness(Interest::empty());
        state.err().unwrap_or(error)
    }
}

#[inline]
fn uninterrupted<R>(mut call: impl FnMut() -> io::Result<R>) -> io::Result<R> {
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}
