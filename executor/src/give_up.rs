//! Giving up on a future so that what it was waiting for does not happen.
//!
//! A send that waits is completed by a receiver, at any moment. So it could be delivered after a
//! timeout's last look at it, and be reported as timed out. To prevent that, such a future gets a
//! *last poll*, in which each of its operations either finishes or stops waiting.
//!
//! That applies to the operations that are polled with the combinator's own waker. Others belong to
//! some nested executor or set of futures, which would never poll them again.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use crate::budget;

thread_local! {
    /// The waker of the last poll in progress.
    static LAST_POLL: Cell<Option<*const ()>> = const { Cell::new(None) };
    /// Whether an operation has asked [`may_wait`].
    static ASKED: Cell<bool> = const { Cell::new(false) };
}

/// An operation that a peer could complete asks this before it returns `Pending`. If the answer is
/// no, it must first withdraw, and need not arrange a wake-up.
#[inline]
pub fn may_wait(waker: &Waker) -> bool {
    ASKED.replace(true);
    LAST_POLL.get() != Some(waker.data())
}

/// Runs `poll`, and says whether it involved an operation that a peer could complete.
#[inline]
pub fn involves_peers<R>(poll: impl FnOnce() -> R) -> (R, bool) {
    let outer = ASKED.replace(false);
    let result = poll();
    let asked = ASKED.get();
    ASKED.replace(outer | asked);
    (result, asked)
}

/// Polls `future` so that, if it is pending, no peer can complete any of its operations.
#[inline]
pub fn last_poll<F: Future>(future: Pin<&mut F>, cx: &mut Context<'_>) -> Poll<F::Output> {
    struct Restore(Option<*const ()>);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            LAST_POLL.replace(self.0);
        }
    }

    let _restore = Restore(LAST_POLL.replace(Some(cx.waker().data())));
    budget::nested(|| future.poll(cx))
}

/// Polls `future`, and if it is pending, `limit`. An error means that the future's operations did not
/// happen, and will not unless it is polled again.
#[inline]
pub fn poll_until<F: Future, E>(
    mut future: Pin<&mut F>,
    cx: &mut Context<'_>,
    limit: impl FnOnce(&mut Context<'_>) -> Poll<E>,
) -> Poll<Result<F::Output, E>> {
    // With a spent budget a ready future would look pending, and its result could be lost.
    let (poll, has_peers) = involves_peers(|| budget::nested(|| future.as_mut().poll(cx)));
    if poll.is_ready() {
        return poll.map(Ok);
    }
    let error = ready!(limit(cx));
    match has_peers.then(|| last_poll(future, cx)) {
        Some(Poll::Ready(output)) => Poll::Ready(Ok(output)),
        _ => Poll::Ready(Err(error)),
    }
}
