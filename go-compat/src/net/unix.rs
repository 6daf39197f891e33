//! Unix domain sockets.

use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::os::unix::net::{self, SocketAddr};
use std::path::Path;
use std::task::{Context, Poll};
use std::time::Duration;

use gosched_executor::time::sleep;
use rustix::net::{RecvFlags, recv};
use socket2::{Domain, SockAddr, SockRef, Type};

use super::connect::connect;
use super::layer::{ACCEPTED, accept_unix, open};
use super::listen::listener_methods;
use super::socket::{adopt, failed_to, forward, forward_when_ready, transfer_methods, watch};
use super::stream::stream_methods;
use crate::io::{Async, Interest, Ready};

/// The kernel has no event for "that socket has room again" unless we are connected to it.
const RETRY_PAUSE: Duration = Duration::from_millis(1);

/// Repeats `attempt`, with pauses, while the socket at the other end is full.
async fn when_there_is_room<T, F>(attempt: impl Fn() -> F) -> io::Result<T>
where
    F: Future<Output = io::Result<T>>,
{
    let mut pause = RETRY_PAUSE;
    loop {
        match attempt().await {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            outcome => return outcome,
        }
        sleep(pause).await;
        pause = (pause * 2).min(RETRY_PAUSE * 32);
    }
}

/// Adds the action and the path to an error.
fn at(action: &str, path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| failed_to(format_args!("{action} {}", path.display()), &error)
}

/// `std`'s `peek` is not stable for Unix sockets.
fn peek(socket: impl AsFd, buffer: &mut [u8]) -> io::Result<usize> {
    let (copied, _) = recv(socket, buffer, RecvFlags::PEEK)?;
    Ok(copied)
}

/// A Unix socket that accepts connections.
///
/// ```
/// use gosched::net::{UnixListener, UnixStream};
///
/// # gosched::block_on(async {
/// let directory = tempfile::tempdir()?;
/// let path = directory.path().join("control.sock");
/// let listener = UnixListener::bind(&path)?;
/// let client = UnixStream::connect(&path).await?;
/// let (server, _) = listener.accept().await?;
/// client.write(b"reload").await?;
/// assert_eq!(server.read(&mut [0; 16]).await?, 6);
/// # std::io::Result::Ok(())
/// # }).unwrap();
/// ```
pub struct UnixListener {
    io: Async<net::UnixListener>,
}

impl UnixListener {
    /// Listens at `path`, which must not exist. Closing the listener does not remove the file.
    pub fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        Self::from_std(net::UnixListener::bind(path).map_err(at("listen on", path))?)
    }

    /// Makes `listener` non-blocking and hands it to the current runtime.
    pub fn from_std(listener: net::UnixListener) -> io::Result<Self> {
        adopt(listener, Ready::READABLE).map(|io| Self { io })
    }

    /// Waits for a connection, and returns it with the peer's address.
    #[track_caller]
    pub fn accept(&self) -> impl Future<Output = io::Result<(UnixStream, SocketAddr)>> {
        self.io.io(Interest::READABLE, |listener| {
            let (stream, peer) = accept_unix(&SockRef::from(listener))?;
            let io = watch(stream, ACCEPTED)?;
            Ok((UnixStream { io }, peer))
        })
    }
}

listener_methods!(UnixListener, net::UnixListener, UnixStream, SocketAddr);

/// A Unix stream socket. It reads and writes like a [`TcpStream`](super::TcpStream).
///
/// ```
/// # gosched::block_on(async {
/// let (left, right) = gosched::net::UnixStream::pair()?;
/// left.write(b"hi").await?;
/// assert_eq!(right.read(&mut [0; 16]).await?, 2);
/// # std::io::Result::Ok(())
/// # }).unwrap();
/// ```
pub struct UnixStream {
    io: Async<net::UnixStream>,
}

impl UnixStream {
    /// Connects to the listener at `path`. On Linux it waits while that one's backlog is full.
    pub async fn connect(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let dial =
            || async { connect(open(Domain::UNIX, Type::STREAM)?, SockAddr::unix(path)?).await };
        let io = when_there_is_room(dial)
            .await
            .map_err(at("connect to", path))?;
        Ok(Self { io })
    }

    /// Two streams that are connected to each other.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (left, right) = net::UnixStream::pair()?;
        Ok((Self::from_std(left)?, Self::from_std(right)?))
    }

    /// Waits for data, reads some into `buffer`, and returns how much: 0 at the end of the stream.
    #[track_caller]
    pub fn read(&self, buffer: &mut [u8]) -> impl Future<Output = io::Result<usize>> {
        self.io
            .io(Interest::READABLE, |mut stream| stream.read(buffer))
    }

    /// Reads like [`read`](Self::read), and leaves the data to be read again.
    #[track_caller]
    pub fn peek(&self, buffer: &mut [u8]) -> impl Future<Output = io::Result<usize>> {
        self.io
            .io(Interest::READABLE, |stream| peek(stream, buffer))
    }

    /// A read stops short at a message that carries descriptors, so its length proves nothing.
    fn poll_read_with(
        &self,
        cx: &mut Context<'_>,
        _capacity: usize,
        read: impl FnMut(&net::UnixStream) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        self.io.poll_io(cx, Interest::READABLE, read)
    }
}

transfer_methods!(UnixStream, net::UnixStream, SocketAddr);
stream_methods!(UnixStream);

/// A Unix datagram socket.
pub struct UnixDatagram {
    io: Async<net::UnixDatagram>,
}

impl UnixDatagram {
    /// Binds to `path`, which must not exist. Closing the socket does not remove the file.
    pub fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        Self::from_std(net::UnixDatagram::bind(path).map_err(at("bind to", path))?)
    }

    /// A socket with no address, which can send but not be answered.
    pub fn unbound() -> io::Result<Self> {
        Self::from_std(net::UnixDatagram::unbound()?)
    }

    /// Two sockets that are connected to each other.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (left, right) = net::UnixDatagram::pair()?;
        Ok((Self::from_std(left)?, Self::from_std(right)?))
    }

    /// Fixes the peer for [`send`](Self::send), and receives from no other.
    pub fn connect(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        self.std()?.connect(path).map_err(at("connect to", path))
    }

    /// Sends one datagram to the socket at `path`, and waits while that one is full.
    pub async fn send_to(&self, buffer: &[u8], path: impl AsRef<Path>) -> io::Result<usize> {
        let path = path.as_ref();
        // "Would block" may speak of the receiver, so it must not clear our own readiness.
        let send = |socket: &net::UnixDatagram| Ok(socket.send_to(buffer, path));
        when_there_is_room(|| async { self.io.io(Interest::WRITABLE, send).await? }).await
    }

    /// Like [`recv`](Self::recv), and leaves the datagram to be received again.
    #[track_caller]
    pub fn peek(&self, buffer: &mut [u8]) -> impl Future<Output = io::Result<usize>> {
        self.io
            .io(Interest::READABLE, |socket| peek(socket, buffer))
    }
}

transfer_methods!(UnixDatagram, net::UnixDatagram, SocketAddr);

type Std = net::UnixDatagram;

forward_when_ready! { UnixDatagram to Std:
    /// Sends one datagram to the connected peer.
    WRITABLE fn send(&[u8]) -> usize;
    /// Receives one datagram, and returns its length.
    READABLE fn recv(&mut [u8]) -> usize;
    /// Receives one datagram, and returns its length and sender.
    READABLE fn recv_from(&mut [u8]) -> (usize, SocketAddr);
}

forward! { UnixDatagram:
    /// Ends receiving, sending or both.
    fn shutdown(how: std::net::Shutdown) -> ();
}
