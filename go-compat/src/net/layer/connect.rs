//! Making a connection: start it, wait until the socket is writable, and finish it.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use socket2::{SockAddr, Socket};

/// Go's number.
const PORT_RETRIES: usize = 2;

/// The address to dial for `address`. The wildcard means this host, which some systems do not know.
pub fn dialable(mut address: SocketAddr) -> SocketAddr {
    if cfg!(any(windows, target_os = "openbsd")) && address.ip().is_unspecified() {
        address.set_ip(match address.ip() {
            IpAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
        });
    }
    address
}

/// Starts to connect a non-blocking stream socket.
pub fn start_connect(socket: &Socket, address: &SockAddr) -> io::Result<()> {
    match socket.connect(address) {
        #[cfg(unix)]
        Err(error) if matches!(error.raw_os_error(), Some(libc::EINPROGRESS | libc::EINTR)) => {
            Ok(())
        }
        #[cfg(windows)]
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(()),
        outcome => outcome,
    }
}

/// Says how connecting ended, or fails with `WouldBlock` if it has not.
pub fn finish_connect(socket: &Socket) -> io::Result<()> {
    // Readiness can be spurious, so only having a peer proves success. But Windows names one too
    // soon, and a Unix socket keeps one whose listener closed before accepting it.
    let peer = match socket.peer_addr() {
        Ok(peer) if cfg!(unix) && !peer.is_unix() => peer,
        _ => match (socket.take_error()?, socket.peer_addr()) {
            (Some(error), _) => return Err(error),
            (None, Err(error)) if error.kind() == ErrorKind::NotConnected => {
                return Err(ErrorKind::WouldBlock.into());
            }
            (None, peer) => peer?,
        },
    };
    refuse_itself(socket, &peer)
}

/// A socket that dials a closed local port can be given that very port, and TCP then connects it to
/// itself. Nobody was listening, so that is a refusal.
fn refuse_itself(socket: &Socket, peer: &SockAddr) -> io::Result<()> {
    let Some(peer) = peer.as_socket() else {
        return Ok(());
    };
    let is_peer = |local: SocketAddr| (local.ip(), local.port()) == (peer.ip(), peer.port());
    if !socket.local_addr()?.as_socket().is_some_and(is_peer) {
        return Ok(());
    }
    // A reset leaves nothing in `TIME_WAIT` to keep the real server from its port.
    socket.set_linger(Some(Duration::ZERO))?;
    let message = "nobody is listening, and the socket connected to itself";
    Err(io::Error::new(ErrorKind::ConnectionRefused, message))
}

/// Repeats `dial`, which opens a socket and connects it, if the system picked a port that is in use.
pub async fn retry_port_clash<T, F>(dial: impl Fn() -> F) -> io::Result<T>
where
    F: Future<Output = io::Result<T>>,
{
    let mut retries = 0..PORT_RETRIES;
    loop {
        match dial().await {
            Err(error)
                if error.kind() == ErrorKind::AddrNotAvailable && retries.next().is_some() => {}
            outcome => return outcome,
        }
    }
}
