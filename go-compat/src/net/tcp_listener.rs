//! [`TcpListener`].

use std::io;
use std::net::{self, SocketAddr};

use socket2::{SockRef, Socket};

use super::layer::{ACCEPTED, accept_tcp};
use super::listen::listener_methods;
use super::lookup::try_each;
use super::socket::{adopt, forward, watch};
use super::{TcpSocket, TcpStream, ToSocketAddrs};
use crate::io::{Async, Interest, Ready};

/// A TCP socket that accepts connections.
///
/// ```no_run
/// use gosched::{go, io, net::TcpListener};
///
/// # gosched::block_on(async {
/// let listener = TcpListener::bind("127.0.0.1:7000").await?;
/// while let Some((stream, _peer)) = listener.next_connection().await {
///     go(async move { _ = io::copy(&stream, &mut &stream).await });
/// }
/// # std::io::Result::Ok(())
/// # }).unwrap();
/// ```
pub struct TcpListener {
    io: Async<net::TcpListener>,
    /// Whether connections inherit `TCP_NODELAY`, which saves a system call for each.
    passes_on_nodelay: bool,
}

impl TcpListener {
    /// Listens on the first of `address`'s addresses that can be bound. Port 0 picks a free port.
    ///
    /// The backlog is the longest that the system allows, and a restarted server can take its port
    /// back at once. [`TcpSocket`] offers other choices.
    pub async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        try_each("listen on", address, |address| {
            let socket = TcpSocket::for_address(address)?;
            // On Windows the option means something else: it lets one steal a port.
            if cfg!(unix) {
                socket.set_reuse_address(true)?;
            }
            if address.is_ipv6() && address.ip().is_unspecified() {
                socket.set_only_v6(false)?;
            }
            socket.bind(address)?;
            socket.listen(u32::MAX)
        })
        .await
    }

    /// Makes `listener` non-blocking and hands it to the current runtime.
    pub fn from_std(listener: net::TcpListener) -> io::Result<Self> {
        Ok(Self {
            io: adopt(listener, Ready::READABLE)?,
            passes_on_nodelay: false,
        })
    }

    pub(super) fn new(listener: Socket, passes_on_nodelay: bool) -> io::Result<Self> {
        Ok(Self {
            io: watch(listener, Ready::READABLE)?,
            passes_on_nodelay,
        })
    }

    /// Waits for a connection, and returns it with the peer's address. One that died before it
    /// could be accepted is skipped.
    #[track_caller]
    pub fn accept(&self) -> impl Future<Output = io::Result<(TcpStream, SocketAddr)>> {
        self.io.io(Interest::READABLE, |listener| {
            let (socket, peer) = accept_tcp(&SockRef::from(listener))?;
            if !self.passes_on_nodelay {
                // It fails if the peer has reset the connection, which the first read will report.
                _ = socket.set_tcp_nodelay(true);
            }
            let io = watch(socket, ACCEPTED)?;
            Ok((TcpStream { io }, peer))
        })
    }
}

listener_methods!(TcpListener, net::TcpListener, TcpStream, SocketAddr);

forward! { TcpListener:
    /// The time to live of outgoing packets, `IP_TTL`.
    fn ttl() -> u32;
    /// Sets `IP_TTL`.
    fn set_ttl(ttl: u32) -> ();
}
