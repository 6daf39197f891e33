//! What hyper asks of a runtime: a way to spawn, timers, and streams.
#![allow(unsafe_code)]

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use gosched::io::AsyncWrite;
use gosched::net::TcpStream;
use gosched::time;
use hyper::rt::{self, ReadBufCursor};

#[derive(Clone, Copy)]
pub(crate) struct Gosched;

impl<F: Future<Output: Send> + Send + 'static> rt::Executor<F> for Gosched {
    fn execute(&self, future: F) {
        // Unlike `go`, `spawn` keeps a panic in one request from ending the process.
        drop(gosched::spawn(future));
    }
}

impl rt::Timer for Gosched {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(Sleep(Box::pin(time::sleep(duration))))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(Sleep(Box::pin(time::sleep_until(deadline))))
    }
}

struct Sleep(Pin<Box<time::Sleep>>);

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().poll(cx)
    }
}

impl rt::Sleep for Sleep {}

pub(crate) struct Connection(pub(crate) TcpStream);

impl rt::Read for Connection {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        // SAFETY: a read only ever writes to the buffer.
        let count = ready!(self.0.poll_read_uninit(cx, unsafe { cursor.as_mut() }))?;
        // SAFETY: it has written that many bytes.
        unsafe { cursor.advance(count) };
        Poll::Ready(Ok(()))
    }
}

impl rt::Write for Connection {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &self.0).poll_write(cx, buffer)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &self.0).poll_write_vectored(cx, buffers)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut &self.0).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut &self.0).poll_close(cx)
    }
}
