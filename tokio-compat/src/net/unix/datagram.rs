use std::path::Path;

use super::{SocketAddr, convert};
use crate::net::prelude::*;

socket_type! {
    /// A Unix datagram socket. Any number of tasks may use it at once.
    UnixDatagram, std::os::unix::net::UnixDatagram
}

impl UnixDatagram {
    /// Opens a socket at `path`.
    #[track_caller]
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        let socket = layer::open(Domain::UNIX, Type::DGRAM)?;
        socket.bind(&SockAddr::unix(path)?)?;
        Watched::new(socket).map(Self)
    }

    /// Opens a socket that has no address.
    #[track_caller]
    pub fn unbound() -> io::Result<Self> {
        Watched::new(layer::open(Domain::UNIX, Type::DGRAM)?).map(Self)
    }

    /// Two sockets that are connected to each other.
    #[track_caller]
    pub fn pair() -> io::Result<(Self, Self)> {
        Watched::pair(Type::DGRAM).map(|(one, other)| (Self(one), Self(other)))
    }

    /// Chooses the peer for [`send`](Self::send).
    pub fn connect<P: AsRef<Path>>(&self, path: P) -> io::Result<()> {
        self.socket().connect(&SockAddr::unix(path)?)
    }

    /// Ends reading, writing or both.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.socket().shutdown(how)
    }

    datagram_methods!();

    /// Sends a datagram to `target`.
    pub async fn send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> io::Result<usize> {
        let target = SockAddr::unix(target)?;
        self.0
            .async_io(WRITE, |socket| socket.send_to(buf, &target))
            .await
    }

    /// The polling form of [`send_to`](Self::send_to).
    pub fn poll_send_to<P: AsRef<Path>>(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: P,
    ) -> Poll<io::Result<usize>> {
        let target = SockAddr::unix(target)?;
        self.0
            .poll_io(cx, WRITE, |socket| socket.send_to(buf, &target))
    }

    /// [`send_to`](Self::send_to), without waiting.
    pub fn try_send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> io::Result<usize> {
        let target = SockAddr::unix(target)?;
        self.0.try_io(WRITE, |socket| socket.send_to(buf, &target))
    }
}
