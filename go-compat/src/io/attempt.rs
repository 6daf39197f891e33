//! The one readiness loop: try the call while it may succeed, and otherwise wait.

use std::io::{self, ErrorKind};
use std::panic::Location;
use std::task::{Context, Poll, ready};

use gosched_executor::budget;
use gosched_executor::wait::{self, WaitReason};
use gosched_netpoll::{Interest, ReadyEvent, Registration, Waiter};

use super::deadline::Deadlines;

/// An I/O call in progress.
pub(super) struct Attempt<'a> {
    registration: &'a Registration,
    deadlines: &'a Deadlines,
    interest: Interest,
    /// `None` for a `poll_` method, which cannot keep a place from one poll to the next.
    waiter: Option<Waiter<'a>>,
    site: &'static Location<'static>,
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
            registration,
            deadlines,
            interest,
            waiter: None,
            site: Location::caller(),
        }
    }

    /// Makes it the state of a future: dropping it withdraws the waker.
    #[inline]
    pub(super) fn lasting(mut self) -> Self {
        self.waiter = Some(self.registration.waiter(self.interest));
        self
    }

    /// Repeats `call` until it says something other than "would block" or "interrupted".
    #[inline]
    pub(super) fn poll<R>(
        &mut self,
        cx: &mut Context<'_>,
        mut call: impl FnMut(ReadyEvent) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        ready!(budget::spend(cx));
        self.deadlines.check(self.interest)?;
        loop {
            let readiness = match &mut self.waiter {
                Some(waiter) => waiter.poll(cx.waker()),
                None => self.registration.poll_ready(cx.waker(), self.interest),
            };
            let Poll::Ready(seen) = readiness? else {
                self.deadlines.arm(self.interest)?;
                wait::note(WaitReason::Io, self.site);
                return Poll::Pending;
            };
            match call(seen) {
                Ok(value) => return Poll::Ready(Ok(value)),
                Err(error) => match error.kind() {
                    ErrorKind::WouldBlock => self.registration.clear(seen),
                    ErrorKind::Interrupted => {}
                    _ => {
                        // If the socket was closed during the call, that is the cause.
                        self.registration.readiness(self.interest)?;
                        return Poll::Ready(Err(error));
                    }
                },
            }
        }
    }

    /// Like [`poll`](Self::poll), for a call that may need no readiness: it is tried first.
    pub(super) fn poll_eagerly<R>(
        &mut self,
        cx: &mut Context<'_>,
        mut call: impl FnMut() -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        ready!(budget::spend(cx));
        self.deadlines.check(self.interest)?;
        // Fails if the descriptor is closed.
        self.registration.readiness(self.interest)?;
        match call() {
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                budget::nested(|| self.poll(cx, |_| call()))
            }
            outcome => Poll::Ready(outcome),
        }
    }

    /// [`poll`](Self::poll) for a `read` from a TCP stream into `capacity` bytes.
    #[inline]
    pub(super) fn poll_tcp_read(
        &mut self,
        cx: &mut Context<'_>,
        capacity: usize,
        mut read: impl FnMut() -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        /// Systems cut a single read off at about 2 GiB, so a read that long proves nothing.
        const LONGEST: usize = 1 << 30;

        let registration = self.registration;
        self.poll(cx, |seen| {
            let count = read()?;
            if 0 < count && count < capacity.min(LONGEST) {
                registration.clear_after_short_read(seen);
            }
            Ok(count)
        })
    }
}
