//! [`TcpStream`].

use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::net::{self, SocketAddr};
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};

use super::connect::{dialling_order, first_to_answer};
use super::layer::retry_port_clash;
use super::lookup::all_failed;
use super::socket::{forward, forward_when_ready, transfer_methods};
use super::stream::stream_methods;
use super::{TcpSocket, ToSocketAddrs, lookup_host};
use crate::io::Async;

/// A TCP connection, with `TCP_NODELAY` on.
///
/// It implements [`AsyncRead`](crate::io::AsyncRead) and [`AsyncWrite`](crate::io::AsyncWrite),
/// and so does a reference to it.
///
/// ```
/// use gosched::net::{TcpListener, TcpStream};
/// use std::io::ErrorKind;
/// use std::time::{Duration, Instant};
///
/// # gosched::block_on(async {
/// let silent = TcpListener::bind("127.0.0.1:0").await?;
/// let stream = TcpStream::connect(silent.local_addr()?).await?;
/// stream.set_read_deadline(Some(Instant::now() + Duration::from_millis(10)));
/// let error = stream.read(&mut [0; 64]).await.unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::TimedOut);
/// # std::io::Result::Ok(())
/// # }).unwrap();
/// ```
pub struct TcpStream {
    pub(super) io: Async<net::TcpStream>,
}

impl TcpStream {
    /// Connects to the first of `address`'s addresses that answers.
    ///
    /// They are tried in order, IPv6 and IPv4 by turns, and one that is silent for 300 ms no longer
    /// holds up the next. The error names each address with its failure.
    pub async fn connect(address: impl ToSocketAddrs) -> io::Result<Self> {
        let dial = |address| {
            retry_port_clash(move || async move {
                TcpSocket::for_address(address)?.connect(address).await
            })
        };
        let addresses = dialling_order(lookup_host(address).await?.collect());
        match *addresses {
            [only] => {
                (dial(only).await).map_err(|error| all_failed("connect to", &[(only, error)]))
            }
            // Boxed, so that the usual connection's goroutine is not sized for a race.
            _ => Box::pin(first_to_answer(addresses.into_iter(), dial)).await,
        }
    }

    /// Waits for data, reads some into `buffer`, and returns how much: 0 at the end of the stream.
    #[inline]
    #[track_caller]
    pub fn read(&self, buffer: &mut [u8]) -> impl Future<Output = io::Result<usize>> {
        self.io
            .tcp_read(buffer.len(), |mut stream| stream.read(buffer))
    }

    /// `poll_read` into memory that need not be initialised, as hyper offers.
    /// The bytes that it counts have been written.
    #[inline]
    #[track_caller]
    pub fn poll_read_uninit(
        &self,
        cx: &mut Context<'_>,
        buffer: &mut [MaybeUninit<u8>],
    ) -> Poll<io::Result<usize>> {
        self.io.poll_tcp_read(cx, buffer.len(), |stream| {
            SockRef::from(stream).recv(buffer)
        })
    }

    /// Probes a peer that has been silent for `idle`, so that a vanished one is noticed.
    /// `None`, the default, turns that off. Systems count whole seconds, and Linux at most 32,767.
    pub fn set_keepalive(&self, idle: Option<Duration>) -> io::Result<()> {
        let socket = SockRef::from(self.std()?);
        let Some(idle) = idle else {
            return socket.set_keepalive(false);
        };
        let idle = idle.clamp(Duration::from_secs(1), Duration::from_secs(32_767));
        socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(idle))
    }

    #[inline]
    fn poll_read_with(
        &self,
        cx: &mut Context<'_>,
        capacity: usize,
        read: impl FnMut(&net::TcpStream) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        self.io.poll_tcp_read(cx, capacity, read)
    }
}

transfer_methods!(TcpStream, net::TcpStream, SocketAddr);
stream_methods!(TcpStream);

type Std = net::TcpStream;

forward_when_ready! { TcpStream to Std:
    /// Reads like [`read`](Self::read), and leaves the data to be read again.
    READABLE fn peek(&mut [u8]) -> usize;
}

forward! { TcpStream:
    /// Whether small writes are sent at once, `TCP_NODELAY`.
    fn nodelay() -> bool;
    /// Sets `TCP_NODELAY`.
    fn set_nodelay(nodelay: bool) -> ();
    /// The time to live of outgoing packets, `IP_TTL`.
    fn ttl() -> u32;
    /// Sets `IP_TTL`.
    fn set_ttl(ttl: u32) -> ();
}
