//! The one readiness loop: make a call while it may succeed, and otherwise wait.

use std::io::{self, ErrorKind};
use std::task::{Context, Poll, Waker, ready};

use crate::{Interest, Ready, ReadyEvent, Registration, Waiter};

/// What an API adds to the loop: budgets, deadlines, and its own form of errors.
pub trait Rules {
    /// Readiness that stays even after a call has blocked.
    const STAYS: Ready;

    /// Runs before each call. `readiness` gives what is ready, or else keeps the waker.
    fn poll_ready(
        &self,
        cx: &mut Context<'_>,
        readiness: impl FnOnce(&Waker) -> Poll<io::Result<ReadyEvent>>,
    ) -> Poll<io::Result<ReadyEvent>>;
}

/// A non-blocking call in progress.
#[derive(Debug)]
pub struct Attempt<'a> {
    registration: &'a Registration,
    interest: Interest,
    /// `None` for a `poll_` method, which cannot keep a place from one poll to the next.
    waiter: Option<Waiter<'a>>,
}

impl<'a> Attempt<'a> {
    /// An attempt that lasts for one poll.
    #[inline]
    pub fn new(registration: &'a Registration, interest: Interest) -> Self {
        Self {
            registration,
            interest,
            waiter: None,
        }
    }

    /// Makes it the state of a future: dropping it withdraws the waker.
    #[inline(always)]
    #[must_use]
    pub fn lasting(self) -> Self {
        let waiter = Some(self.registration.waiter(self.interest));
        Self { waiter, ..self }
    }

    /// What it waits on.
    #[inline]
    pub fn registration(&self) -> &'a Registration {
        self.registration
    }

    /// What it waits for.
    #[inline]
    pub fn interest(&self) -> Interest {
        self.interest
    }

    /// Repeats `call` until it says something other than "would block".
    #[inline]
    pub fn poll<R: Rules, T>(
        &mut self,
        cx: &mut Context<'_>,
        rules: &R,
        mut call: impl FnMut(ReadyEvent) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        loop {
            let seen = ready!(rules.poll_ready(cx, |waker| match &mut self.waiter {
                Some(waiter) => waiter.poll(waker),
                None => self.registration.poll_ready(waker, self.interest),
            }))?;
            let outcome = call(seen);
            if !self.clear_if_blocked::<R, T>(seen, &outcome) {
                return Poll::Ready(outcome);
            }
        }
    }

    /// [`poll`](Self::poll) for a `read` from a TCP stream into `capacity` bytes. One that leaves
    /// room has drained the socket, which saves the call that would find out.
    #[inline]
    pub fn poll_tcp_read(
        &mut self,
        cx: &mut Context<'_>,
        rules: &impl Rules,
        capacity: usize,
        mut read: impl FnMut() -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        /// Systems cut a single read off at about 2 GiB, so a read that long proves nothing.
        const LONGEST: usize = 1 << 30;

        let registration = self.registration;
        self.poll(cx, rules, |seen| {
            let count = read()?;
            if 0 < count && count < capacity.min(LONGEST) {
                registration.clear_after_short_read(seen);
            }
            Ok(count)
        })
    }

    /// Makes `call` once if it may succeed, and otherwise fails with `WouldBlock`.
    #[inline]
    pub fn once<R: Rules, T>(self, call: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let seen = self.registration.readiness(self.interest)?;
        if seen.ready().is_empty() {
            return Err(ErrorKind::WouldBlock.into());
        }
        let outcome = call();
        self.clear_if_blocked::<R, T>(seen, &outcome);
        outcome
    }

    /// Has `waker` woken by an [interrupt](Registration::interrupt) or the registration's end, and
    /// not by readiness, for a caller that waits for something else. An attempt that listens must
    /// not also be polled.
    pub fn listen(&mut self, waker: &Waker) -> io::Result<()> {
        match &mut self.waiter {
            Some(waiter) => waiter.listen(waker),
            None => self.registration.listen(waker, self.interest),
        }
    }

    #[inline]
    fn clear_if_blocked<R: Rules, T>(&self, seen: ReadyEvent, outcome: &io::Result<T>) -> bool {
        let blocked = matches!(outcome, Err(error) if error.kind() == ErrorKind::WouldBlock);
        if blocked {
            self.registration.clear(seen.only(R::STAYS.complement()));
        }
        blocked
    }
}
