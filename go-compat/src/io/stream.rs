//! An [`Async`] as a stream of bytes.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::io::{AsyncRead, AsyncWrite};
use gosched_netpoll::{AsDescriptor, Interest};
use socket2::SockRef;

use super::Async;
use crate::net::layer::shutdown_write;

impl<T> Async<T>
where
    for<'any> &'any T: Write,
{
    /// Writes all of `message`, with no other goroutine's bytes inside it.
    ///
    /// If it fails or is dropped, it may have written a part.
    #[track_caller]
    pub fn write_all(&self, message: &[u8]) -> impl Future<Output = io::Result<()>> {
        self.write_all_with(message, |mut io, bytes| io.write(bytes))
    }
}

impl<T: AsDescriptor> Async<T> {
    /// Lets whoever reads the other end see the end of the stream.
    fn end_writing(&self) -> io::Result<()> {
        #[cfg(unix)]
        {
            use rustix::fs::{FileType, OFlags, fcntl_getfl, fstat};

            if !FileType::from_raw_mode(fstat(self)?.st_mode).is_socket() {
                // Only closing ends it, and a descriptor that reads too must go on reading.
                if fcntl_getfl(self)? & OFlags::RWMODE == OFlags::WRONLY {
                    self.release_writer()?;
                }
                return Ok(());
            }
        }
        shutdown_write(&SockRef::from(self))
    }
}

/// Implements the stream traits for `$stream`, which is or points to an `Async<T>`.
macro_rules! stream_traits {
    ($stream:ty) => {
        impl<T> AsyncRead for $stream
        where
            for<'any> &'any T: Read,
        {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buffer: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                self.poll_io(cx, Interest::READABLE, |mut io| io.read(buffer))
            }

            fn poll_read_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buffers: &mut [IoSliceMut<'_>],
            ) -> Poll<io::Result<usize>> {
                self.poll_io(cx, Interest::READABLE, |mut io| io.read_vectored(buffers))
            }
        }

        impl<T: AsDescriptor> AsyncWrite for $stream
        where
            for<'any> &'any T: Write,
        {
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buffer: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.poll_write_with(cx, |mut io| io.write(buffer))
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buffers: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.poll_write_with(cx, |mut io| io.write_vectored(buffers))
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                // With nothing to flush, it needs no room.
                (self.attempt(Interest::WRITABLE)).poll_eagerly(cx, || self.get_ref().flush())
            }

            /// Flushes, and ends writing: a socket is shut down, and a pipe is closed.
            fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                if !self.is_closed() {
                    ready!(self.as_mut().poll_flush(cx))?;
                }
                Poll::Ready(self.end_writing())
            }
        }
    };
}

stream_traits!(Async<T>);
stream_traits!(&Async<T>);
