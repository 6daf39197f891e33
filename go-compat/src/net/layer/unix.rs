//! What only Unix sockets need.

use std::io;
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::SocketAddr;

use socket2::{SockAddr, Socket};

use super::accept::{accept, skip_dead};

/// Takes a waiting Unix connection, non-blocking.
pub fn accept_unix(listener: &Socket) -> io::Result<(Socket, SocketAddr)> {
    let (socket, peer) = skip_dead(|| accept(listener))?;
    // A client can bind to a path that is one byte too long for `std`.
    let peer = unix_address(peer).or_else(|_| SocketAddr::from_pathname(""))?;
    Ok((socket, peer))
}

/// The address of a Unix socket.
pub fn unix_address(address: SockAddr) -> io::Result<SocketAddr> {
    #[cfg(target_os = "linux")]
    if let Some(name) = address.as_abstract_namespace() {
        return SocketAddr::from_abstract_name(name);
    }
    // The empty path makes an unnamed address.
    SocketAddr::from_pathname(address.as_pathname().unwrap_or("".as_ref()))
}
