//! The system calls under every socket, for layers such as the drop-in for tokio. Programs have no
//! use for it.
//!
//! Nothing here waits. A call that fails with `WouldBlock` is repeated by the netpoller's
//! [`Attempt`](gosched_netpoll::Attempt).

mod accept;
mod connect;
#[cfg(unix)]
mod unix;

use std::io::{self, ErrorKind, IoSlice};
use std::net::{Shutdown, SocketAddr};

pub use accept::{ACCEPTED, accept_tcp};
pub use connect::{dialable, finish_connect, retry_port_clash, start_connect};
use socket2::{Domain, SockAddr, Socket, Type};
#[cfg(unix)]
pub use unix::{accept_unix, unix_address};

/// `IOV_MAX` on Linux, macOS and the BSDs. A call with more buffers fails outright.
pub const MOST_BUFFERS: usize = 1024;

#[cfg(all(unix, not(target_vendor = "apple")))]
const NO_SIGPIPE: i32 = libc::MSG_NOSIGNAL;
/// Apple's systems have an option instead, which is set on each new socket.
#[cfg(not(all(unix, not(target_vendor = "apple"))))]
const NO_SIGPIPE: i32 = 0;

/// Opens a non-blocking socket.
pub fn open(domain: Domain, kind: Type) -> io::Result<Socket> {
    #[cfg(target_os = "linux")]
    let socket = Socket::new(domain, kind.nonblocking(), None)?;
    #[cfg(not(target_os = "linux"))]
    let socket = Socket::new(domain, kind, None).and_then(nonblocking)?;
    Ok(socket)
}

/// Makes `socket` non-blocking.
pub fn nonblocking(socket: impl Into<Socket>) -> io::Result<Socket> {
    let socket = socket.into();
    socket.set_nonblocking(true)?;
    Ok(socket)
}

/// Starts to listen. Every system cuts `backlog` down to its own limit.
pub fn listen(socket: &Socket, backlog: u32) -> io::Result<()> {
    socket.listen(backlog.try_into().unwrap_or(i32::MAX))
}

/// Sends, and raises no `SIGPIPE`.
#[inline]
pub fn send(socket: &Socket, bytes: &[u8]) -> io::Result<usize> {
    socket.send_with_flags(bytes, NO_SIGPIPE)
}

/// [`send`] from several buffers. Unlike `writev`, it skips the file layer.
#[inline]
pub fn send_vectored(socket: &Socket, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
    match buffers {
        [only] => send(socket, only),
        _ => {
            let buffers = &buffers[..buffers.len().min(MOST_BUFFERS)];
            socket.send_vectored_with_flags(buffers, NO_SIGPIPE)
        }
    }
}

/// Ends writing. A peer that has gone already is no error.
pub fn shutdown_write(socket: &Socket) -> io::Result<()> {
    match socket.shutdown(Shutdown::Write) {
        Err(error) if error.kind() == ErrorKind::NotConnected => Ok(()),
        outcome => outcome,
    }
}

/// The address of a TCP or UDP socket.
pub fn ip_address(address: SockAddr) -> io::Result<SocketAddr> {
    let wrong_family = || io::Error::new(ErrorKind::InvalidInput, "not an IP socket");
    address.as_socket().ok_or_else(wrong_family)
}
