//! Between gosched's streams and hyper's.
#![allow(unsafe_code)]

use std::any::Any;
use std::io::{self, IoSlice, Write as _};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use gosched::io::{AsyncRead, AsyncWrite};
use gosched::net::TcpStream;
use hyper::rt::{self, ReadBuf, ReadBufCursor};

/// [`AsyncRead`] needs its buffer zeroed before each attempt, so it gets no more than this.
const LONGEST_ZEROED_READ: usize = 64 << 10;
/// A short head and body are copied into one buffer, since `send` is cheaper than `sendmsg`. That
/// saves 4% of the CPU time on the benchmark row `http-cpu`.
const LONGEST_JOINED_WRITE: usize = 1 << 10;

/// Makes a gosched stream into one of hyper's, or the reverse.
///
/// The reverse is for a connection that has been upgraded:
///
/// ```
/// use gosched::io::AsyncWriteExt;
/// use gosched_hyper::{Io, hyper};
///
/// async fn greet(upgrade: hyper::upgrade::OnUpgrade) -> std::io::Result<()> {
///     let mut stream = Io::new(upgrade.await.map_err(std::io::Error::other)?);
///     stream.write_all(b"no longer HTTP\n").await
/// }
/// ```
#[derive(Debug)]
pub struct Io<T>(T);

impl<T> Io<T> {
    /// Wraps `stream`.
    pub fn new(stream: T) -> Self {
        Self(stream)
    }

    /// The stream.
    pub fn get_ref(&self) -> &T {
        &self.0
    }

    /// Unwraps the stream.
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T: Unpin> Io<T> {
    fn stream(self: Pin<&mut Self>) -> Pin<&mut T> {
        Pin::new(&mut self.get_mut().0)
    }
}

impl<T: AsyncRead + Unpin + 'static> rt::Read for Io<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        // The compiler decides this.
        let count = if let Some(tcp) = <dyn Any>::downcast_ref::<TcpStream>(&self.0) {
            // SAFETY: the kernel writes only initialised bytes.
            ready!(tcp.poll_read_uninit(cx, unsafe { cursor.as_mut() }))?
        } else {
            let room = cursor.remaining().min(LONGEST_ZEROED_READ);
            let buffer = cursor.initialize_unfilled_to(room);
            let count = ready!(self.stream().poll_read(cx, buffer))?;
            assert!(count <= room, "a stream read more than its buffer holds");
            count
        };
        // SAFETY: that many bytes have been received or zeroed.
        unsafe { cursor.advance(count) };
        Poll::Ready(Ok(()))
    }
}

impl<T: AsyncWrite + Unpin> rt::Write for Io<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write(cx, buffer)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let length: usize = buffers.iter().map(|buffer| buffer.len()).sum();
        if buffers.len() < 2 || length > LONGEST_JOINED_WRITE {
            return self.stream().poll_write_vectored(cx, buffers);
        }
        let mut joined = [0; LONGEST_JOINED_WRITE];
        let length = (&mut joined[..]).write_vectored(buffers)?;
        self.stream().poll_write(cx, &joined[..length])
    }

    /// [`AsyncWrite`] cannot be asked. Sockets and TLS streams are, and it is harmless for the rest.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_close(cx)
    }
}

impl<T: rt::Read + Unpin> AsyncRead for Io<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut buffer = ReadBuf::new(buffer);
        ready!(self.stream().poll_read(cx, buffer.unfilled()))?;
        Poll::Ready(Ok(buffer.filled().len()))
    }
}

impl<T: rt::Write + Unpin> AsyncWrite for Io<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write(cx, buffer)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write_vectored(cx, buffers)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_flush(cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(cx)
    }
}
