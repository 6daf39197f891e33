//! [`TcpSocket`].

use std::io;
use std::net::SocketAddr;

use socket2::{Domain, Socket, Type};

use super::connect::connect;
use super::layer::{dialable, listen, open};
use super::socket::descriptor_traits;
use super::{TcpListener, TcpStream};

/// A TCP socket that is not yet listening or connected, for options that must be set first.
///
/// It lends its descriptor, so `socket2::SockRef::from(&socket)` reaches every other option.
///
/// ```
/// # gosched::block_on(async {
/// let socket = gosched::net::TcpSocket::new_v4()?;
/// socket.set_recv_buffer_size(1 << 20)?;
/// socket.bind(([127, 0, 0, 1], 0).into())?;
/// let listener = socket.listen(1024)?;
/// # std::io::Result::Ok(())
/// # }).unwrap();
/// ```
#[derive(Debug)]
pub struct TcpSocket(Socket);

impl TcpSocket {
    /// An IPv4 socket.
    pub fn new_v4() -> io::Result<Self> {
        open(Domain::IPV4, Type::STREAM).map(Self)
    }

    /// An IPv6 socket.
    pub fn new_v6() -> io::Result<Self> {
        open(Domain::IPV6, Type::STREAM).map(Self)
    }

    /// A socket of the same family as `address`.
    pub fn for_address(address: SocketAddr) -> io::Result<Self> {
        open(Domain::for_address(address), Type::STREAM).map(Self)
    }

    /// Sets `SO_REUSEADDR`.
    pub fn set_reuse_address(&self, reuse: bool) -> io::Result<()> {
        self.0.set_reuse_address(reuse)
    }

    /// Sets `SO_REUSEPORT`, which lets several listeners share a port.
    #[cfg(all(unix, not(any(target_os = "solaris", target_os = "illumos"))))]
    pub fn set_reuse_port(&self, reuse: bool) -> io::Result<()> {
        self.0.set_reuse_port(reuse)
    }

    /// Sets `IPV6_V6ONLY`. Without it an IPv6 listener takes IPv4 connections too.
    pub fn set_only_v6(&self, only_v6: bool) -> io::Result<()> {
        self.0.set_only_v6(only_v6)
    }

    /// Sets `SO_RCVBUF`.
    pub fn set_recv_buffer_size(&self, bytes: usize) -> io::Result<()> {
        self.0.set_recv_buffer_size(bytes.min(i32::MAX as usize))
    }

    /// Sets `SO_SNDBUF`.
    pub fn set_send_buffer_size(&self, bytes: usize) -> io::Result<()> {
        self.0.set_send_buffer_size(bytes.min(i32::MAX as usize))
    }

    /// Gives the socket its local address.
    pub fn bind(&self, address: SocketAddr) -> io::Result<()> {
        self.0.bind(&address.into())
    }

    /// The address that the socket is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        let address = self.0.local_addr()?.as_socket();
        Ok(address.expect("a TCP socket has an IP address"))
    }

    /// Starts to listen, with room for `backlog` connections that have not been accepted.
    pub fn listen(self, backlog: u32) -> io::Result<TcpListener> {
        self.0.set_tcp_nodelay(true)?;
        listen(&self.0, backlog)?;
        TcpListener::new(self.0, cfg!(target_os = "linux"))
    }

    /// Connects to `address`. A connection to itself is refused.
    pub async fn connect(self, address: SocketAddr) -> io::Result<TcpStream> {
        self.0.set_tcp_nodelay(true)?;
        let io = connect(self.0, dialable(address).into()).await?;
        Ok(TcpStream { io })
    }
}

descriptor_traits!(TcpSocket, 0);
