//! [`Async`]: a descriptor whose calls park the goroutine instead of the thread.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use gosched_executor::{Handle, layer};
use gosched_netpoll::{
    AsDescriptor, Interest, Netpoller, Ready, ReadyEvent, RegisterError, Source,
};
use socket2::SockRef;

use super::attempt::Attempt;
use super::deadline::Deadlines;
use super::mode::Mode;
use super::release;
use super::writers::Writers;

/// A socket, pipe, terminal or other descriptor, watched by a runtime's netpoller.
///
/// Any number of goroutines may wait on it at once, from any runtime or executor. Its calls fail
/// once it is [closed](Self::close), or the runtime that watches it has shut down.
///
/// The descriptor is only ever lent as `&T`. Through `&mut T` it could be closed while watched, and
/// its number reused by another socket. So reading needs `&T: Read`: convert a `ChildStdout` with
/// `PipeReader::from(OwnedFd::from(stdout))`. For the same reason it must be owned, if only through
/// an `Arc`, and not borrowed.
///
/// ```
/// # #[cfg(unix)]
/// # gosched::block_on(async {
/// use gosched::io::{Async, AsyncReadExt};
///
/// let (reader, writer) = std::io::pipe()?;
/// let (mut reader, writer) = (Async::new(reader)?, Async::new(writer)?);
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
    // Dropped first, while the descriptor is open.
    mode: Mode,
    source: Source<T>,
    deadlines: Deadlines,
    writers: Writers,
}

impl<T: AsDescriptor + 'static> Async<T> {
    /// Makes `io` non-blocking, and registers it with the current runtime.
    ///
    /// Every duplicate of the descriptor becomes non-blocking too, in other processes as well, so
    /// read the standard input with [`stdin`](super::stdin()). On Unix a descriptor that was
    /// blocking is so again once no `Async` watches it.
    ///
    /// A regular file is always ready, and Linux refuses to watch one. Use `blocking` for files.
    pub fn new(io: T) -> io::Result<Self> {
        let interest = Interest::READABLE | Interest::WRITABLE;
        let mut watched = Self::register_here(io, interest).map_err(|failure| {
            let RegisterError { error, .. } = failure;
            if error.kind() != ErrorKind::PermissionDenied {
                return error;
            }
            let cause = "this kind of descriptor cannot be waited for; read files in `blocking`";
            io::Error::new(error.kind(), format!("{cause}: {error}"))
        })?;
        watched.mode = Mode::set(watched.get_ref())?;
        Ok(watched)
    }

    /// Registers `io`, which must be non-blocking already, with `runtime`, for `interest` alone.
    ///
    /// Nothing is ready until the kernel says so.
    pub fn register(runtime: &Handle, io: T, interest: Interest) -> Result<Self, RegisterError<T>> {
        Self::register_with(layer::netpoller(runtime), io, interest)?.adopted()
    }

    /// The same with the current runtime, for a descriptor that has no duplicate.
    pub(crate) fn register_here(io: T, interest: Interest) -> Result<Self, RegisterError<T>> {
        layer::with_netpoller(|netpoller| Self::register_with(netpoller, io, interest))
    }

    fn register_with(
        netpoller: &Arc<Netpoller>,
        io: T,
        interest: Interest,
    ) -> Result<Self, RegisterError<T>> {
        Source::new(netpoller, io, interest).map(Self::from_source)
    }

    /// Keeps a descriptor that a user gave us non-blocking, even if a duplicate's `Async` goes.
    pub(crate) fn adopted(mut self) -> Result<Self, RegisterError<T>> {
        match Mode::share(self.get_ref()) {
            Ok(mode) => {
                self.mode = mode;
                Ok(self)
            }
            Err(error) => {
                let io = self.into_inner();
                Err(RegisterError { io, error })
            }
        }
    }
}

impl<T: AsDescriptor> Async<T> {
    /// [`close`](Self::close), and then closes the socket itself.
    pub(crate) fn release_socket(&self) {
        self.close();
        self.mode.restore();
        release::release_socket(&SockRef::from(self));
    }

    /// The same for a descriptor that is only written to.
    #[cfg(unix)]
    pub(super) fn release_writer(&self) -> io::Result<()> {
        self.close();
        self.mode.restore();
        release::release_writer(self.get_ref().as_fd())
    }
}

impl<T> Async<T> {
    /// Has no descriptor. Its readiness comes from [`assume_ready`](Self::assume_ready) alone.
    pub(crate) fn in_memory(io: T) -> Self {
        Self::from_source(Source::in_memory(io))
    }

    fn from_source(source: Source<T>) -> Self {
        Self {
            mode: Mode::default(),
            source,
            deadlines: Deadlines::default(),
            writers: Writers::default(),
        }
    }

    /// The descriptor.
    #[inline]
    pub fn get_ref(&self) -> &T {
        self.source.get_ref()
    }

    /// Stops watching the descriptor and returns it, blocking if [`new`](Self::new) found it so.
    pub fn into_inner(self) -> T {
        self.mode.restore();
        self.source.into_inner()
    }

    /// Fails every call, waiting or yet to come. The descriptor stays open until it is dropped.
    pub fn close(&self) {
        self.source.registration().close();
    }

    /// Whether it is closed, as opposed to open or without its runtime.
    pub(super) fn is_closed(&self) -> bool {
        self.readiness(Interest::empty()).is_err() && !self.source.registration().is_shut_down()
    }

    /// Fails if every call for `interest` would: it is closed, or the deadline has passed.
    pub(crate) fn check(&self, interest: Interest) -> io::Result<()> {
        self.readiness(interest)?;
        self.deadlines.check(interest)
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

    /// [`io`](Self::io) for a `write` to a stream: it waits for a message that is under way.
    #[inline]
    #[track_caller]
    pub(crate) fn write_with(
        &self,
        mut write: impl FnMut(&T) -> io::Result<usize>,
    ) -> impl Future<Output = io::Result<usize>> {
        let attempt = self.attempt(Interest::WRITABLE).lasting();
        self.writers.write(attempt, move || write(self.get_ref()))
    }

    /// [`write_with`](Self::write_with) for a `poll_` method.
    #[inline]
    #[track_caller]
    pub(crate) fn poll_write_with(
        &self,
        cx: &mut Context<'_>,
        mut write: impl FnMut(&T) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        let attempt = self.attempt(Interest::WRITABLE);
        (self.writers).poll_write(cx, attempt, || write(self.get_ref()))
    }

    /// Repeats `write` until all of `message` has gone, and keeps other writes out meanwhile.
    #[inline]
    #[track_caller]
    pub(crate) fn write_all_with(
        &self,
        message: &[u8],
        mut write: impl FnMut(&T, &[u8]) -> io::Result<usize>,
    ) -> impl Future<Output = io::Result<()>> {
        let attempt = self.attempt(Interest::WRITABLE).lasting();
        (self.writers).write_all(attempt, message, move |bytes| write(self.get_ref(), bytes))
    }

    /// Makes `call` once if `interest` is ready, and otherwise fails with `WouldBlock`.
    #[inline]
    pub fn try_io<R>(
        &self,
        interest: Interest,
        call: impl FnOnce(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.attempt(interest).once(|| call(self.get_ref()))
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
    pub(super) fn attempt(&self, interest: Interest) -> Attempt<'_> {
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
