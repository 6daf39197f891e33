//! Where a server's connections come from.

use std::net::SocketAddr;
use std::time::Duration;

use gosched::chan::Receiver;
use gosched::io::{AsyncRead, AsyncWrite};
use gosched::net::{TcpListener, TcpStream};
#[cfg(unix)]
use gosched::net::{UnixListener, UnixStream};
use socket2::{SockRef, TcpKeepalive};

/// A source of connections: a TCP or Unix listener, or a channel of streams.
pub trait Listener: Send {
    /// A connection.
    type Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static;
    /// Who is at its other end. Every request has one among its extensions.
    type Peer: Clone + Send + Sync + 'static;

    /// Called once, before the first connection is taken.
    fn prepare(&mut self) {}

    /// Waits for a connection, past any passing error. `None` means that no more will come.
    fn next_client(&mut self) -> impl Future<Output = Option<(Self::Stream, Self::Peer)>> + Send;
}

impl Listener for TcpListener {
    type Stream = TcpStream;
    type Peer = SocketAddr;

    /// Turns on keep-alive probes, so that a client which vanishes is noticed. Connections inherit
    /// them from the listener.
    fn prepare(&mut self) {
        /// Go's value.
        const SILENCE: Duration = Duration::from_secs(15);

        let socket = SockRef::from(&*self);
        if socket.keepalive().is_ok_and(|is_on| !is_on) {
            let probes = TcpKeepalive::new().with_time(SILENCE);
            // A system that refuses can still serve.
            _ = socket.set_tcp_keepalive(&probes.with_interval(SILENCE));
        }
    }

    fn next_client(&mut self) -> impl Future<Output = Option<(TcpStream, SocketAddr)>> {
        self.next_connection()
    }
}

#[cfg(unix)]
impl Listener for UnixListener {
    type Stream = UnixStream;
    type Peer = std::os::unix::net::SocketAddr;

    fn next_client(&mut self) -> impl Future<Output = Option<(UnixStream, Self::Peer)>> {
        self.next_connection()
    }
}

/// For connections that were made elsewhere, such as the pipes of a test in virtual time.
impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Listener for Receiver<S> {
    type Stream = S;
    type Peer = ();

    async fn next_client(&mut self) -> Option<(S, ())> {
        Some((self.recv().await?, ()))
    }
}
