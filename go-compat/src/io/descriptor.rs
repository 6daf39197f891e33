//! [`Async`]: a descriptor whose calls park the goroutine instead of the thread.

use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use futures::io::{AsyncRead, AsyncWrite};
use gosched_executor::{Handle, layer};
use gosched_netpoll::{
    AsDescriptor, Interest, Netpoller, Ready, ReadyEvent, RegisterError, Source,
};
use socket2::SockRef;

use super::attempt::Attempt;
use super::deadline::Deadlines;

/// A socket, pipe, terminal or other descriptor, watched by a runtime's netpoller.
///
/// Any number of goroutines may wait on it at once, from any runtime or executor. Its calls fail
/// once it is [closed](Self::close), or the runtime that watches it has shut down.
///
/// The descriptor is only ever lent as `&T`. Through `&mut T` it could be closed while watched, and
/// its number reused by another socket. So reading needs `&T: Read`: convert a `ChildStdout` with
/// `PipeReader::from(OwnedFd::from(stdout))`.
///
/// ```
/// # #[cfg(unix)]
/// # gosched::block_on(async {
/// use gosched::io::{Async, AsyncReadExt, AsyncWriteExt};
///
/// let (reader, writer) = std::io::pipe()?;
/// let (mut reader, mut writer) = (Async::new(reader)?, Async::new(writer)?);
/// writer.write_all(b"through a pipe").await?;
/// drop(writer);
///
/// let mut text = String::new();
/// reader.read_to_string(&mut text).await?;
/// assert_eq!(text, "through a pipe");
/// # std::io::Result::Ok(())
/// # }).unwrap();
/// ```
#[derive(Debug)]
pub struct Async<T> {
    source: Source<T>,
    deadlines: Deadlines,
}

impl<T: AsDescriptor> Async<T> {
    /// Makes `io` non-blocking, and registers it with the current runtime.
    ///
    /// A regular file is always ready, and Linux refuses to watch one. Use `blocking` for files.
    pub fn new(io: T) -> io::Result<Self> {
        SockRef::from(&io).set_nonblocking(true)?;
        let interest = Interest::READABLE | Interest::WRITABLE;
        Self::register_here(io, interest).map_err(|RegisterError { error, .. }| {
            if error.kind() != ErrorKind::PermissionDenied {
                return error;
            }
            let cause = "this kind of descriptor cannot be waited for; read files in `blocking`";
            io::Error::new(error.kind(), format!("{cause}: {error}"))
        })
    }

    /// Registers `io`, which must be non-blocking already, with `runtime`, for `interest` alone.
    ///
    /// Nothing is ready until the kernel says so.
    pub fn register(runtime: &Handle, io: T, interest: Interest) -> Result<Self, RegisterError<T>> {
        Self::register_with(layer::netpoller(runtime), io, interest)
    }

    /// The same with the current runtime.
    pub(crate) fn register_here(io: T, interest: Interest) -> Result<Self, RegisterError<T>> {
        layer::with_netpoller(|netpoller| Self::register_with(netpoller, io, interest))
    }

    fn register_with(
        netpoller: &Arc<Netpoller>,
        io: T,
        interest: Interest,
    ) -> Result<Self, RegisterError<T>> {
        Ok(Self {
            source: Source::new(netpoller, io, interest)?,
            deadlines: Deadlines::default(),
        })
    }
}

impl<T> Async<T> {
    /// The descriptor.
    #[inline]
    pub fn get_ref(&self) -> &T {
        self.source.get_ref()
    }

    /// Stops watching the descriptor and returns it, still non-blocking.
    pub fn into_inner(self) -> T {
        self.source.into_inner()
    }

    /// Fails every call, waiting or yet to come. The descriptor stays open until it is dropped.
    pub fn close(&self) {
        self.source.registration().close();
    }

    /// From `deadline` on, reads fail with `TimedOut`, those already waiting too.
    pub fn set_read_deadline(&self, deadline: Option<Instant>) {
        let registration = self.source.registration();
        self.deadlines
            .set(registration, Interest::READABLE, deadline);
    }

    /// From `deadline` on, writes fail with `TimedOut`, those already waiting too.
    pub fn set_write_deadline(&self, deadline: Option<Instant>) {
        let registration = self.source.registration();
        self.deadlines
            .set(registration, Interest::WRITABLE, deadline);
    }

    /// Repeats a non-blocking `call` until it no longer fails with `WouldBlock`, and waits for
    /// `interest` in between.
    #[inline]
    #[track_caller]
    pub fn io<R>(
        &self,
        interest: Interest,
        mut call: impl FnMut(&T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        let mut attempt = self.attempt(interest).lasting();
        poll_fn(move |cx| attempt.poll(cx, |_| call(self.get_ref())))
    }

    /// [`io`](Self::io) for a hand-written future. Every waker that it is given is woken.
    #[inline]
    #[track_caller]
    pub fn poll_io<R>(
        &self,
        cx: &mut Context<'_>,
        interest: Interest,
        mut call: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.attempt(interest).poll(cx, |_| call(self.get_ref()))
    }

    /// [`poll_io`](Self::poll_io) for a `read` from a TCP stream into `capacity` bytes.
    ///
    /// A read that leaves room has drained the socket, which saves the call that would find out.
    /// That is not true of datagrams, terminals, or Unix streams that carry descriptors.
    #[inline]
    #[track_caller]
    pub fn poll_tcp_read(
        &self,
        cx: &mut Context<'_>,
        capacity: usize,
        mut read: impl FnMut(&T) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        self.attempt(Interest::READABLE)
            .poll_tcp_read(cx, capacity, || read(self.get_ref()))
    }

    /// [`poll_tcp_read`](Self::poll_tcp_read) as a future.
    #[inline]
    #[track_caller]
    pub(crate) fn tcp_read(
        &self,
        capacity: usize,
        mut read: impl FnMut(&T) -> io::Result<usize>,
    ) -> impl Future<Output = io::Result<usize>> {
        let mut attempt = self.attempt(Interest::READABLE).lasting();
        poll_fn(move |cx| attempt.poll_tcp_read(cx, capacity, || read(self.get_ref())))
    }

    /// Makes `call` once if `interest` is ready, and otherwise fails with `WouldBlock`.
    #[inline]
    pub fn try_io<R>(
        &self,
        interest: Interest,
        call: impl FnOnce(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.deadlines.check(interest)?;
        let seen = self.readiness(interest)?;
        if seen.ready().is_empty() {
            return Err(ErrorKind::WouldBlock.into());
        }
        call(self.get_ref()).inspect_err(|error| {
            if error.kind() == ErrorKind::WouldBlock {
                self.clear_ready(seen);
            }
        })
    }

    /// Waits until any of `interest` is ready. It stays so until it is
    /// [cleared](Self::clear_ready).
    #[inline]
    #[track_caller]
    pub fn ready(&self, interest: Interest) -> impl Future<Output = io::Result<ReadyEvent>> {
        let mut attempt = self.attempt(interest).lasting();
        poll_fn(move |cx| attempt.poll(cx, Ok))
    }

    /// [`ready`](Self::ready) for a hand-written future. Every waker that it is given is woken.
    #[inline]
    #[track_caller]
    pub fn poll_ready(
        &self,
        cx: &mut Context<'_>,
        interest: Interest,
    ) -> Poll<io::Result<ReadyEvent>> {
        self.attempt(interest).poll(cx, Ok)
    }

    /// What is known to be ready of `interest`, which may be nothing. Never waits.
    #[inline]
    pub fn readiness(&self, interest: Interest) -> io::Result<ReadyEvent> {
        self.source.registration().readiness(interest)
    }

    /// Forgets `seen`. Call it only when a call made after seeing it failed with `WouldBlock`.
    #[inline]
    pub fn clear_ready(&self, seen: ReadyEvent) {
        self.source.registration().clear(seen);
    }

    /// Marks `ready` without word from the kernel, so that the next call is tried at once.
    pub fn assume_ready(&self, ready: Ready) {
        self.source.registration().assume(ready);
    }

    #[inline]
    #[track_caller]
    fn attempt(&self, interest: Interest) -> Attempt<'_> {
        Attempt::new(self.source.registration(), &self.deadlines, interest)
    }
}

// The descriptor is never pinned.
impl<T> Unpin for Async<T> {}

#[cfg(unix)]
impl<T: AsDescriptor> std::os::fd::AsFd for Async<T> {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.get_ref().as_fd()
    }
}

#[cfg(windows)]
impl<T: AsDescriptor> std::os::windows::io::AsSocket for Async<T> {
    fn as_socket(&self) -> std::os::windows::io::BorrowedSocket<'_> {
        self.get_ref().as_socket()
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

        impl<T> AsyncWrite for $stream
        where
            for<'any> &'any T: Write,
        {
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buffer: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.poll_io(cx, Interest::WRITABLE, |mut io| io.write(buffer))
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buffers: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.poll_io(cx, Interest::WRITABLE, |mut io| io.write_vectored(buffers))
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                // With nothing to flush, it needs no room.
                (self.attempt(Interest::WRITABLE)).poll_eagerly(cx, || self.get_ref().flush())
            }

            fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.poll_flush(cx)
            }
        }
    };
}

stream_traits!(Async<T>);
stream_traits!(&Async<T>);
