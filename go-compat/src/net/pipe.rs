//! Two connected streams in memory.
//!
//! Each direction is a rendezvous. A reader that has to wait says how much room it has, and a write
//! moves that much. The bytes wait for the next read, so a cancelled one loses nothing.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Instant;
use std::{fmt, mem};

use super::socket::ANYTHING;
use crate::io::{Async, AsyncRead, AsyncWrite, Interest, Ready};

/// Two streams that are connected to each other in memory, like Go's `net.Pipe`.
///
/// As in Go there is no buffer: a write waits for a reader. They need no descriptor and belong to
/// no runtime, and their deadlines follow the clock of a test in virtual time.
///
/// ```
/// use gosched::{go, io::AsyncReadExt, net};
///
/// # gosched::block_on(async {
/// let (client, mut server) = net::pipe();
/// go(async move { _ = client.write_all(b"hello").await });
/// let mut greeting = String::new();
/// server.read_to_string(&mut greeting).await?;
/// assert_eq!(greeting, "hello");
/// # std::io::Result::Ok(())
/// # }).unwrap();
/// ```
#[must_use]
pub fn pipe() -> (PipeStream, PipeStream) {
    let [left, right] = [(); 2].map(|()| {
        let end = Async::in_memory(Mutex::default());
        end.assume_ready(ANYTHING);
        Arc::new(end)
    });
    let stream = |own: &Arc<End>, peer: &Arc<End>| PipeStream {
        own: own.clone(),
        peer: peer.clone(),
    };
    (stream(&left, &right), stream(&right, &left))
}

/// One end of a [`pipe`]. It reads and writes like a [`TcpStream`](super::TcpStream).
pub struct PipeStream {
    own: Arc<End>,
    peer: Arc<End>,
}

type End = Async<Mutex<Inbox>>;

/// What flows towards one end.
#[derive(Default)]
struct Inbox {
    bytes: VecDeque<u8>,
    /// How much a waiting reader can take.
    room: usize,
    /// The writer has finished, or the reader has gone.
    has_ended: bool,
}

fn inbox(end: &End) -> MutexGuard<'_, Inbox> {
    end.get_ref().lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes back the room that a read offered, if that read ends with no bytes.
struct Offer<'a>(&'a End);

impl Drop for Offer<'_> {
    fn drop(&mut self) {
        let room = mem::take(&mut inbox(self.0).room);
        if room > 0 {
            // Any other reader makes its offer again.
            self.0.assume_ready(Ready::READABLE);
        }
    }
}

impl PipeStream {
    /// Waits for data, reads some into `buffer`, and returns how much: 0 at the end of the stream.
    #[track_caller]
    pub fn read(&self, buffer: &mut [u8]) -> impl Future<Output = io::Result<usize>> {
        let mut read = self.own.io(Interest::READABLE, |_| self.read_now(buffer));
        let mut offer = Some(Offer(&self.own));
        std::future::poll_fn(move |cx| {
            let poll = Pin::new(&mut read).poll(cx);
            offer.take_if(|_| poll.is_ready());
            poll
        })
    }

    /// Waits for a reader, gives it as much of `buffer` as it has room for, and returns how much.
    #[track_caller]
    pub fn write(&self, buffer: &[u8]) -> impl Future<Output = io::Result<usize>> {
        self.own.write_with(|_| self.write_now(buffer))
    }

    /// Writes all of `message`, with no other goroutine's bytes inside it.
    #[track_caller]
    pub fn write_all(&self, message: &[u8]) -> impl Future<Output = io::Result<()>> {
        (self.own).write_all_with(message, |_, bytes| self.write_now(bytes))
    }

    /// Closes this end, as dropping it does. Its calls fail with `NotConnected`. At the other end
    /// the stream ends, and writes fail with `BrokenPipe`.
    pub fn close(&self) {
        self.own.close();
        inbox(&self.own).has_ended = true;
        inbox(&self.peer).has_ended = true;
        self.peer.assume_ready(ANYTHING);
    }

    /// From `deadline` on, reads fail with `TimedOut`, those already waiting too.
    /// A later deadline, or `None`, makes the stream usable again.
    pub fn set_read_deadline(&self, deadline: Option<Instant>) {
        self.own.set_read_deadline(deadline);
    }

    /// The same for writes.
    pub fn set_write_deadline(&self, deadline: Option<Instant>) {
        self.own.set_write_deadline(deadline);
    }

    /// Sets both deadlines.
    pub fn set_deadline(&self, deadline: Option<Instant>) {
        self.set_read_deadline(deadline);
        self.set_write_deadline(deadline);
    }

    fn read_now(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut inbox = inbox(&self.own);
        if !inbox.bytes.is_empty() || inbox.has_ended || buffer.is_empty() {
            return inbox.bytes.read(buffer);
        }
        inbox.room = buffer.len();
        drop(inbox);
        self.peer.assume_ready(Ready::WRITABLE);
        Err(ErrorKind::WouldBlock.into())
    }

    fn write_now(&self, bytes: &[u8]) -> io::Result<usize> {
        let mut inbox = inbox(&self.peer);
        if inbox.has_ended {
            return Err(ErrorKind::BrokenPipe.into());
        } else if bytes.is_empty() {
            return Ok(0);
        } else if inbox.room == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        let count = bytes.len().min(mem::take(&mut inbox.room));
        inbox.bytes = bytes[..count].to_vec().into();
        drop(inbox);
        self.peer.assume_ready(Ready::READABLE);
        Ok(count)
    }
}

impl Drop for PipeStream {
    fn drop(&mut self) {
        self.close();
        // The other end may live on, and must not keep these timers.
        self.set_deadline(None);
    }
}

impl fmt::Debug for PipeStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PipeStream").finish_non_exhaustive()
    }
}

/// Implements the stream traits for `$stream`, which is or points to a `PipeStream`.
macro_rules! stream_traits {
    ($stream:ty) => {
        impl AsyncRead for $stream {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buffer: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                let read = |_: &_| self.read_now(buffer);
                let poll = self.own.poll_io(cx, Interest::READABLE, read);
                if poll.is_ready() {
                    drop(Offer(&self.own));
                }
                poll
            }
        }

        impl AsyncWrite for $stream {
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buffer: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.own.poll_write_with(cx, |_| self.write_now(buffer))
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            /// Ends writing. Reading goes on.
            fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                inbox(&self.peer).has_ended = true;
                self.peer.assume_ready(Ready::READABLE);
                self.own.assume_ready(Ready::WRITABLE);
                Poll::Ready(Ok(()))
            }
        }
    };
}

stream_traits!(PipeStream);
stream_traits!(&PipeStream);
