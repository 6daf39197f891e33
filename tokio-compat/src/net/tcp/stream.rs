use std::net::SocketAddr;

use gosched::net::layer::ip_address as convert;

use crate::net::address::first_that_works;
use crate::net::prelude::*;
use crate::net::{TcpSocket, ToSocketAddrs};

socket_type! {
    /// A TCP connection. As in tokio, `TCP_NODELAY` starts off.
    TcpStream, std::net::TcpStream
}

stream_with_halves!(TcpStream, Watched::poll_read_tcp);

/// The halves peek through `&mut self`, and the stream through `&self`.
macro_rules! peek_methods {
    ($receiver:ty) => {
        /// Waits for data, and copies it without consuming it.
        pub async fn peek(self: $receiver, buf: &mut [u8]) -> io::Result<usize> {
            self.watched()
                .async_io(READ, |socket| receive::into_slice(socket, buf, PEEK))
                .await
        }

        /// The polling form of [`peek`](Self::peek).
        pub fn poll_peek(
            self: $receiver,
            cx: &mut Context<'_>,
            buf: &mut ReadBuf<'_>,
        ) -> Poll<io::Result<usize>> {
            self.watched()
                .poll_io(cx, READ, |socket| receive::bytes(socket, buf, PEEK))
        }
    };
}

impl TcpStream {
    /// Connects to the first of the addresses that answers.
    pub async fn connect<A: ToSocketAddrs>(addr: A) -> io::Result<Self> {
        let connect = |address| {
            layer::retry_port_clash(move || async move {
                TcpSocket::for_address(address)?.connect(address).await
            })
        };
        first_that_works(addr, connect).await
    }

    peek_methods!(&Self);
    options! {
        "IP_TTL": u32, ttl = ttl_v4, set_ttl = set_ttl_v4;
        "TCP_NODELAY": bool, nodelay = tcp_nodelay, set_nodelay = set_tcp_nodelay;
        #[cfg(target_os = "linux")]
        "TCP_QUICKACK": bool, quickack = tcp_quickack, set_quickack = set_tcp_quickack;
    }
    linger_options!();
}

impl ReadHalf<'_> {
    peek_methods!(&mut Self);
}

impl OwnedReadHalf {
    peek_methods!(&mut Self);
}
