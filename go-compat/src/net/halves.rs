//! The two owned halves of a stream.

use std::io::{self, IoSlice, IoSliceMut};
use std::net::Shutdown;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use socket2::SockRef;

use crate::io::{AsDescriptor, AsyncRead, AsyncWrite};

/// The reading half of a stream, from `into_split`.
#[derive(Debug)]
pub struct ReadHalf<S>(Arc<S>);

/// The writing half of a stream, from `into_split`. Dropping it ends writing.
#[derive(Debug)]
pub struct WriteHalf<S: AsDescriptor>(Arc<S>);

pub(super) fn split<S: AsDescriptor>(stream: S) -> (ReadHalf<S>, WriteHalf<S>) {
    let stream = Arc::new(stream);
    (ReadHalf(stream.clone()), WriteHalf(stream))
}

impl<S> ReadHalf<S> {
    /// The whole stream, for its addresses, deadlines and options.
    pub fn get_ref(&self) -> &S {
        &self.0
    }
}

impl<S: AsDescriptor> WriteHalf<S> {
    /// The whole stream, for its addresses, deadlines and options.
    pub fn get_ref(&self) -> &S {
        &self.0
    }
}

impl<S: AsDescriptor> Drop for WriteHalf<S> {
    fn drop(&mut self) {
        // It fails only if the stream has ended already.
        _ = SockRef::from(self.get_ref()).shutdown(Shutdown::Write);
    }
}

impl<S> AsyncRead for ReadHalf<S>
where
    for<'a> &'a S: AsyncRead,
{
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &*self.0).poll_read(cx, buffer)
    }

    fn poll_read_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffers: &mut [IoSliceMut<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &*self.0).poll_read_vectored(cx, buffers)
    }
}

impl<S: AsDescriptor> AsyncWrite for WriteHalf<S>
where
    for<'a> &'a S: AsyncWrite,
{
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &*self.0).poll_write(cx, buffer)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &*self.0).poll_write_vectored(cx, buffers)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut &*self.0).poll_flush(cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut &*self.0).poll_close(cx)
    }
}
