//! Taking connections from a listener. One that died in the queue is skipped, since a server that
//! stopped at the error could be ended by any client.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use gosched_netpoll::Ready;
use socket2::{SockAddr, Socket};

use super::ip_address;

/// What to assume of a new connection: its request has usually arrived already.
pub const ACCEPTED: Ready = Ready::READABLE.union(Ready::WRITABLE);

/// After this many failures in a row the fault may be the listener's, and the caller is told.
const MOST_SKIPPED: usize = 128;

/// Takes a waiting TCP connection, non-blocking.
pub fn accept_tcp(listener: &Socket) -> io::Result<(Socket, SocketAddr)> {
    skip_dead(|| {
        let (socket, peer) = accept(listener)?;
        let Some(peer) = peer.as_socket() else {
            // macOS gives no address for a peer that has reset the connection.
            ip_address(listener.local_addr()?)?;
            return Err(ErrorKind::ConnectionAborted.into());
        };
        Ok((socket, peer))
    })
}

pub(super) fn skip_dead<T>(mut accept: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for _ in 0..MOST_SKIPPED {
        match accept() {
            Err(error) if is_about_the_connection(&error) => {}
            outcome => return outcome,
        }
    }
    accept()
}

#[cfg(target_os = "linux")]
pub(super) fn accept(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
    listener.accept4(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn accept(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
    // socket2's `accept` sets an option, which on macOS fails for a connection that was reset, with
    // the error that means "not listening".
    #[cfg(target_vendor = "apple")]
    let (socket, peer) = {
        let (socket, peer) = listener.accept_raw()?;
        socket.set_cloexec(true)?;
        (socket.set_nosigpipe(true)).map_err(|_| ErrorKind::ConnectionAborted)?;
        (socket, peer)
    };
    #[cfg(not(target_vendor = "apple"))]
    let (socket, peer) = listener.accept()?;
    Ok((super::nonblocking(socket)?, peer))
}

/// Linux passes a new connection's pending error on through `accept`, and its manual lists them.
fn is_about_the_connection(error: &io::Error) -> bool {
    #[cfg(target_os = "linux")]
    if let Some(libc::EPROTO | libc::ENOPROTOOPT | libc::EHOSTDOWN | libc::ENONET) =
        error.raw_os_error()
    {
        return true;
    }
    matches!(
        error.kind(),
        ErrorKind::ConnectionAborted
            | ErrorKind::ConnectionReset
            | ErrorKind::TimedOut
            | ErrorKind::HostUnreachable
            | ErrorKind::NetworkUnreachable
            | ErrorKind::NetworkDown
            | ErrorKind::Interrupted
    )
}
