//! A socket registered with the netpoller.

use std::io::{self, ErrorKind, IoSlice};
use std::net::Shutdown;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::task::{Context, Poll};

use gosched_netpoll::{self as netpoll, Registration, Source};
use socket2::{Domain, SockAddr, Socket, Type};

use super::receive::{self, TAKE};
use crate::io::{Interest, ReadBuf, Ready};
use crate::readiness;

/// A pending error ends a read too. On a datagram socket it comes with no other readiness.
pub(super) const READ: Interest = Interest::READABLE.add(Interest::ERROR);
pub(super) const WRITE: Interest = Interest::WRITABLE;

/// `IOV_MAX` on Linux, macOS and the BSDs. A call with more buffers fails outright.
pub(super) const MAX_BUFFERS: usize = 1024;
/// The kernel cuts a read near 2 GiB, so one this long does not show that the socket is empty.
const LONG_READ: usize = 1 << 30;

/// On Apple's systems socket2 sets `SO_NOSIGPIPE` instead.
#[cfg(target_vendor = "apple")]
const NO_SIGPIPE: i32 = 0;
#[cfg(not(target_vendor = "apple"))]
const NO_SIGPIPE: i32 = libc::MSG_NOSIGNAL;

/// Opens a non-blocking socket.
pub(super) fn open(domain: Domain, kind: Type) -> io::Result<Socket> {
    #[cfg(target_os = "linux")]
    return Socket::new(domain, kind.nonblocking(), None);
    #[cfg(not(target_os = "linux"))]
    Socket::new(domain, kind, None).and_then(nonblocking)
}

fn nonblocking(socket: Socket) -> io::Result<Socket> {
    socket.set_nonblocking(true).map(|()| socket)
}

pub(super) struct Watched(Source<Socket>);

// The netpoller runs no user code under its locks, so a panic cannot leave it half changed.
impl UnwindSafe for Watched {}
impl RefUnwindSafe for Watched {}

impl Watched {
    /// Registers a non-blocking socket with the current runtime.
    #[track_caller]
    pub(super) fn new(socket: Socket) -> io::Result<Self> {
        Ok(Self(readiness::register(
            socket,
            Interest::READABLE | WRITE,
        )?))
    }

    #[track_caller]
    pub(super) fn from_std(socket: Socket) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        debug_assert!(
            socket.nonblocking()?,
            "call `set_nonblocking(true)` before `from_std`"
        );
        Self::new(socket)
    }

    #[track_caller]
    pub(super) fn pair(kind: Type) -> io::Result<(Self, Self)> {
        let (one, other) = Socket::pair(Domain::UNIX, kind, None)?;
        let (one, other) = (
            Self::new(nonblocking(one)?)?,
            Self::new(nonblocking(other)?)?,
        );
        for end in [&one, &other] {
            end.registration().assume(netpoll::Ready::WRITABLE);
        }
        Ok((one, other))
    }

    #[track_caller]
    pub(super) fn listen(socket: Socket, backlog: u32) -> io::Result<Self> {
        socket.listen(backlog.try_into().unwrap_or(i32::MAX))?;
        Self::new(socket)
    }

    pub(super) async fn connect(socket: Socket, peer: &SockAddr) -> io::Result<Self> {
        match socket.connect(peer) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Err(error),
            _ => {}
        }
        let watched = Self::new(socket)?;
        watched.ready(WRITE).await?;
        watched.socket().take_error()?.map_or(Ok(watched), Err)
    }

    /// Registers a connection that [`accept`] returned.
    pub(super) fn accepted(socket: Socket) -> io::Result<Self> {
        let watched = Self::new(socket)?;
        // The request has usually arrived already.
        watched
            .registration()
            .assume(netpoll::Ready::READABLE | netpoll::Ready::WRITABLE);
        Ok(watched)
    }

    #[inline]
    pub(super) fn socket(&self) -> &Socket {
        self.0.get_ref()
    }

    pub(super) fn into_socket(self) -> Socket {
        self.0.into_inner()
    }

    #[inline]
    fn registration(&self) -> &Registration {
        self.0.registration()
    }

    pub(super) async fn ready(&self, interest: Interest) -> io::Result<Ready> {
        let event = readiness::wait(self.registration(), interest).await?;
        Ok(readiness::to_upstream(event.ready()))
    }

    pub(super) fn poll_ready(
        &self,
        cx: &mut Context<'_>,
        interest: Interest,
    ) -> Poll<io::Result<()>> {
        self.poll_io(cx, interest, |_| Ok(()))
    }

    /// Makes `call` once, unless it is known that it would block.
    pub(super) fn try_io<R>(
        &self,
        interest: Interest,
        call: impl FnOnce(&Socket) -> io::Result<R>,
    ) -> io::Result<R> {
        readiness::try_io(self.registration(), interest, || call(self.socket()))
    }

    #[inline]
    pub(super) fn poll_io<R>(
        &self,
        cx: &mut Context<'_>,
        interest: Interest,
        mut call: impl FnMut(&Socket) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        readiness::poll_io(self.registration(), cx, interest, |_| call(self.socket()))
    }

    pub(super) async fn async_io<R>(
        &self,
        interest: Interest,
        mut call: impl FnMut(&Socket) -> io::Result<R>,
    ) -> io::Result<R> {
        readiness::async_io(self.registration(), interest, || call(self.socket())).await
    }

    /// Reads from a TCP stream, where a short read saves the call that would only block.
    #[inline]
    pub(super) fn poll_read_tcp(
        &self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        readiness::poll_io(self.registration(), cx, READ, |event| {
            let room = buf.remaining().min(LONG_READ);
            if (1..room).contains(&receive::bytes(self.socket(), buf, TAKE)?) {
                self.registration().clear_after_short_read(event);
            }
            Ok(())
        })
    }

    /// Ends the writing side. A peer that has gone already is no error.
    pub(super) fn shutdown_write(&self) -> io::Result<()> {
        match self.socket().shutdown(Shutdown::Write) {
            Err(error) if error.kind() == ErrorKind::NotConnected => Ok(()),
            outcome => outcome,
        }
    }
}

pub(super) fn accept(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
    #[cfg(target_os = "linux")]
    return listener.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK);
    #[cfg(not(target_os = "linux"))]
    listener
        .accept()
        .and_then(|(socket, peer)| Ok((nonblocking(socket)?, peer)))
}

#[inline]
pub(super) fn send(socket: &Socket, buf: &[u8]) -> io::Result<usize> {
    socket.send_with_flags(buf, NO_SIGPIPE)
}

#[inline]
pub(super) fn send_vectored(socket: &Socket, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
    match bufs {
        [only] => send(socket, only),
        _ => socket.send_vectored_with_flags(&bufs[..bufs.len().min(MAX_BUFFERS)], NO_SIGPIPE),
    }
}
