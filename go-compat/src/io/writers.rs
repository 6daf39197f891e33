//! Keeps the messages of goroutines that share a stream apart.
//!
//! Every write is made with the [`Turn`]. A message that was written only in part keeps it until
//! the rest has gone. Nobody else holds it while waiting, so a write that has sent nothing can be
//! left unpolled without holding up the others.
//!
//! The turn goes to whoever asks first, so a goroutine that writes in a loop could keep it for
//! ever. Futures therefore queue for it at a `Mutex`, which is fair. A `poll_write` has nowhere to
//! keep a place there, and asks for the turn directly.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use gosched_netpoll::{Interest, Registration};

use super::attempt::Attempt;
use super::turn::Turn;
use crate::sync::{Mutex, MutexGuard};

/// Those who write to one descriptor.
#[derive(Debug, Default)]
pub(super) struct Writers {
    turn: Turn,
    queue: Mutex<()>,
}

/// Releases the turn when it is dropped.
struct Taken<'a> {
    turn: &'a Turn,
    registration: &'a Registration,
}

impl Drop for Taken<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.turn.release() {
            self.registration.interrupt(Interest::WRITABLE);
        }
    }
}

/// The place at the head of the queue.
type Head<'a> = MutexGuard<'a, ()>;
type Queueing<'a> = Pin<Box<dyn Future<Output = io::Result<Head<'a>>> + Send + Sync + 'a>>;

impl Writers {
    /// One write for a `poll_` method.
    #[inline]
    pub(super) fn poll_write<'a>(
        &'a self,
        cx: &mut Context<'_>,
        mut attempt: Attempt<'a>,
        mut write: impl FnMut() -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        let _turn = ready!(self.poll_turn(cx, &mut attempt))?;
        attempt.poll(cx, |_| write())
    }

    /// One write for a future.
    #[inline]
    pub(super) fn write<'a>(
        &'a self,
        mut attempt: Attempt<'a>,
        mut write: impl FnMut() -> io::Result<usize>,
    ) -> impl Future<Output = io::Result<usize>> {
        let mut queueing = None;
        poll_fn(move |cx| {
            let _head = ready!(self.poll_queue(cx, &attempt, &mut queueing))?;
            let _turn = ready!(self.poll_turn(cx, &mut attempt))?;
            attempt.poll(cx, |_| write())
        })
    }

    /// Writes all of `message`, with nobody else's bytes inside it.
    #[inline]
    pub(super) fn write_all<'a>(
        &'a self,
        mut attempt: Attempt<'a>,
        mut message: &[u8],
        mut write: impl FnMut(&[u8]) -> io::Result<usize>,
    ) -> impl Future<Output = io::Result<()>> {
        let (mut queueing, mut kept) = (None, None);
        poll_fn(move |cx| {
            if message.is_empty() {
                return Poll::Ready(Ok(()));
            }
            let mut has_begun = kept.is_some();
            let rights = match kept.take() {
                Some(rights) => rights,
                None => {
                    let head = ready!(self.poll_queue(cx, &attempt, &mut queueing))?;
                    (ready!(self.poll_turn(cx, &mut attempt))?, head)
                }
            };
            while let Poll::Ready(count) = attempt.poll(cx, |_| write(message))? {
                message = &message[count..];
                if message.is_empty() {
                    return Poll::Ready(Ok(()));
                } else if count == 0 {
                    return Poll::Ready(Err(ErrorKind::WriteZero.into()));
                }
                has_begun = true;
            }
            kept = has_begun.then_some(rights);
            Poll::Pending
        })
    }

    #[inline]
    fn poll_queue<'a>(
        &'a self,
        cx: &mut Context<'_>,
        attempt: &Attempt<'a>,
        queueing: &mut Option<Queueing<'a>>,
    ) -> Poll<io::Result<Head<'a>>> {
        if queueing.is_none()
            && let Some(head) = self.queue.try_lock()
        {
            return Poll::Ready(Ok(head));
        }
        let waiting = queueing.get_or_insert_with(|| self.join_queue(attempt.sibling()));
        let head = ready!(waiting.as_mut().poll(cx));
        *queueing = None;
        Poll::Ready(head)
    }

    /// Boxed, so that the usual write is small and `Unpin`.
    #[cold]
    fn join_queue<'a>(&'a self, attempt: Attempt<'a>) -> Queueing<'a> {
        Box::pin(async move {
            let (mut lock, mut attempt) = (pin!(self.queue.lock()), attempt.lasting());
            poll_fn(|cx| match lock.as_mut().poll(cx) {
                Poll::Ready(head) => Poll::Ready(Ok(head)),
                Poll::Pending => attempt.poll_failure(cx),
            })
            .await
        })
    }

    #[inline]
    fn poll_turn<'a>(
        &'a self,
        cx: &mut Context<'_>,
        attempt: &mut Attempt<'a>,
    ) -> Poll<io::Result<Taken<'a>>> {
        // Writers who took turns at a full descriptor would wake one another for ever.
        ready!(attempt.poll_ready(cx))?;
        if !self.turn.try_take() {
            let failure = attempt.sibling().poll_failure(cx);
            if failure.is_ready() || !self.turn.take_or_ask() {
                return failure;
            }
        }
        Poll::Ready(Ok(Taken {
            turn: &self.turn,
            registration: attempt.registration(),
        }))
    }
}
