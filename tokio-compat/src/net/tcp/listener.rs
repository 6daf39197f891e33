use std::net::SocketAddr;

use gosched::net::layer::ip_address as convert;

use crate::net::address::first_that_works;
use crate::net::prelude::*;
use crate::net::{TcpSocket, TcpStream, ToSocketAddrs};

/// As in tokio and `std`. [`TcpSocket::listen`] takes any other.
const BACKLOG: u32 = 128;

socket_type! {
    /// A socket that accepts TCP connections.
    TcpListener, std::net::TcpListener
}

impl TcpListener {
    /// Listens on the first of the addresses that can be bound, with `SO_REUSEADDR`.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<Self> {
        first_that_works(addr, |address| async move {
            let socket = TcpSocket::for_address(address)?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        })
        .await
    }

    listener_methods!(TcpStream, layer::accept_tcp);
    options!("IP_TTL": u32, ttl = ttl_v4, set_ttl = set_ttl_v4;);
}
