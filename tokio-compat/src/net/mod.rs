//! TCP, UDP and Unix sockets, on gosched's netpoller.
//!
//! Creating a socket panics outside a runtime that has I/O enabled. A `try_` method never waits:
//! it gives `WouldBlock`. Every `async` read, write and accept can be cancelled without loss.

#[macro_use]
mod methods;
#[macro_use]
mod options;
#[macro_use]
mod split;

mod address;
mod receive;
pub mod tcp;
mod udp;
pub mod unix;
mod watched;

pub use address::{ToSocketAddrs, lookup_host};
pub use tcp::listener::TcpListener;
pub use tcp::socket::TcpSocket;
pub use tcp::stream::TcpStream;
pub use udp::UdpSocket;
pub use unix::datagram::UnixDatagram;
pub use unix::listener::UnixListener;
pub use unix::socket::UnixSocket;
pub use unix::stream::UnixStream;

/// The names that the macros above, and the sockets that use them, have in common.
mod prelude {
    pub(super) use std::io::{self, IoSlice, IoSliceMut};
    pub(super) use std::net::Shutdown;
    pub(super) use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
    pub(super) use std::pin::Pin;
    pub(super) use std::task::{Context, Poll};

    pub(super) use bytes::BufMut;
    pub(super) use gosched::net::layer;
    pub(super) use socket2::{Domain, SockAddr, Socket, Type};

    pub(super) use super::receive::{self, PEEK, TAKE};
    pub(super) use super::watched::{READ, WRITE, Watched};
    pub(super) use crate::io::{AsyncRead, AsyncWrite, Interest, ReadBuf, Ready};
}
