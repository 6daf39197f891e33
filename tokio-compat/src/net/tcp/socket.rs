use std::net::SocketAddr;

use gosched::net::layer::ip_address as convert;

use crate::net::prelude::*;
use crate::net::{TcpListener, TcpStream};

unregistered_socket_type! {
    /// A TCP socket to configure before it connects or listens.
    TcpSocket
}

impl TcpSocket {
    /// Opens an IPv4 socket.
    pub fn new_v4() -> io::Result<Self> {
        layer::open(Domain::IPV4, Type::STREAM).map(Self)
    }

    /// Opens an IPv6 socket.
    pub fn new_v6() -> io::Result<Self> {
        layer::open(Domain::IPV6, Type::STREAM).map(Self)
    }

    pub(super) fn for_address(address: SocketAddr) -> io::Result<Self> {
        layer::open(Domain::for_address(address), Type::STREAM).map(Self)
    }

    /// Adopts a socket that is non-blocking and not yet connected.
    pub fn from_std_stream(stream: std::net::TcpStream) -> Self {
        Self(stream.into())
    }

    /// Gives the socket its own address.
    pub fn bind(&self, addr: SocketAddr) -> io::Result<()> {
        self.0.bind(&addr.into())
    }

    /// Connects to `addr`.
    pub async fn connect(self, addr: SocketAddr) -> io::Result<TcpStream> {
        Watched::connect(self.0, &layer::dialable(addr).into())
            .await
            .map(TcpStream)
    }

    /// Listens, with room for `backlog` connections that have not been accepted.
    #[track_caller]
    pub fn listen(self, backlog: u32) -> io::Result<TcpListener> {
        Watched::listen(self.0, backlog).map(TcpListener)
    }

    /// The address of this end.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr().and_then(convert)
    }

    /// Takes the pending error, `SO_ERROR`.
    pub fn take_error(&self) -> io::Result<Option<io::Error>> {
        self.0.take_error()
    }

    /// Reads `SO_SNDBUF`.
    pub fn send_buffer_size(&self) -> io::Result<u32> {
        self.0.send_buffer_size().map(|size| size as u32)
    }

    /// Sets `SO_SNDBUF`.
    pub fn set_send_buffer_size(&self, size: u32) -> io::Result<()> {
        self.0.set_send_buffer_size(size as usize)
    }

    /// Reads `SO_RCVBUF`.
    pub fn recv_buffer_size(&self) -> io::Result<u32> {
        self.0.recv_buffer_size().map(|size| size as u32)
    }

    /// Sets `SO_RCVBUF`.
    pub fn set_recv_buffer_size(&self, size: u32) -> io::Result<()> {
        self.0.set_recv_buffer_size(size as usize)
    }

    options! {
        "SO_KEEPALIVE": bool, keepalive = keepalive, set_keepalive = set_keepalive;
        "SO_REUSEADDR": bool, reuseaddr = reuse_address, set_reuseaddr = set_reuse_address;
        "SO_REUSEPORT": bool, reuseport = reuse_port, set_reuseport = set_reuse_port;
        "TCP_NODELAY": bool, nodelay = tcp_nodelay, set_nodelay = set_tcp_nodelay;
    }
    linger_options!();
    routing_options!();
}
