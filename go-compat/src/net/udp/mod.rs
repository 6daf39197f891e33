//! [`UdpSocket`].

#[cfg(windows)]
mod windows;

use std::io;
use std::net::{self, Ipv4Addr, Ipv6Addr, SocketAddr};

use socket2::{Domain, Type};
#[cfg(windows)]
use windows as Receive;

use super::layer::{dialable, open};
use super::lookup::{all_failed, try_each};
use super::socket::{ANYTHING, forward, forward_when_ready, transfer_methods, watch};
use super::{ToSocketAddrs, lookup_host};
use crate::io::{Async, Interest};

/// A UDP socket. A datagram longer than the buffer that receives it is cut short.
///
/// ```
/// use gosched::net::UdpSocket;
///
/// # gosched::block_on(async {
/// let server = UdpSocket::bind("127.0.0.1:0").await?;
/// let client = UdpSocket::bind("127.0.0.1:0").await?;
/// client.send_to(b"ping", server.local_addr()?).await?;
/// assert_eq!(server.recv_from(&mut [0; 16]).await?, (4, client.local_addr()?));
/// # std::io::Result::Ok(())
/// # }).unwrap();
/// ```
pub struct UdpSocket {
    io: Async<net::UdpSocket>,
}

impl UdpSocket {
    /// Binds to the first of `address`'s addresses that can be bound. Port 0 picks a free port.
    pub async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        try_each("bind to", address, |address| {
            let socket = open(Domain::for_address(address), Type::DGRAM)?;
            if address.is_ipv6() && address.ip().is_unspecified() {
                socket.set_only_v6(false)?;
            }
            #[cfg(windows)]
            windows::ignore_undelivered(&socket);
            socket.bind(&address.into())?;
            watch(socket, ANYTHING).map(|io| Self { io })
        })
        .await
    }

    /// Fixes the peer for [`send`](Self::send), and receives from no other.
    pub async fn connect(&self, address: impl ToSocketAddrs) -> io::Result<()> {
        try_each("connect to", address, |address| {
            self.std()?.connect(self.route_to(address)?)
        })
        .await
    }

    /// Sends one datagram to `address`. Of several addresses, it takes the first in this socket's
    /// family.
    pub async fn send_to(&self, buffer: &[u8], address: impl ToSocketAddrs) -> io::Result<usize> {
        let address = match *lookup_host(address).await?.as_slice() {
            [] => return Err(all_failed("send to", &[])),
            [only] => only,
            ref several => {
                let is_ipv4 = self.local_addr()?.is_ipv4();
                let suitable = several.iter().find(|address| address.is_ipv4() == is_ipv4);
                *suitable.unwrap_or(&several[0])
            }
        };
        let address = self.route_to(address)?;
        let send = |socket: &net::UdpSocket| socket.send_to(buffer, address);
        self.io.io(Interest::WRITABLE, send).await
    }

    /// `peer` as this socket must write it. Only Linux lets an IPv6 socket take an IPv4 address.
    fn route_to(&self, peer: SocketAddr) -> io::Result<SocketAddr> {
        Ok(match dialable(peer) {
            SocketAddr::V4(peer)
                if cfg!(not(target_os = "linux")) && self.local_addr()?.is_ipv6() =>
            {
                (peer.ip().to_ipv6_mapped(), peer.port()).into()
            }
            peer => peer,
        })
    }
}

transfer_methods!(UdpSocket, net::UdpSocket, SocketAddr);

type Std = net::UdpSocket;
#[cfg(unix)]
type Receive = Std;

forward_when_ready! { UdpSocket to Std:
    /// Sends one datagram to the connected peer.
    WRITABLE fn send(&[u8]) -> usize;
}

forward_when_ready! { UdpSocket to Receive:
    /// Receives one datagram, and returns its length.
    READABLE fn recv(&mut [u8]) -> usize;
    /// Receives one datagram, and returns its length and sender.
    READABLE fn recv_from(&mut [u8]) -> (usize, SocketAddr);
    /// Like [`recv`](Self::recv), and leaves the datagram to be received again.
    READABLE fn peek(&mut [u8]) -> usize;
    /// Like [`recv_from`](Self::recv_from), and leaves the datagram to be received again.
    READABLE fn peek_from(&mut [u8]) -> (usize, SocketAddr);
}

forward! { UdpSocket:
    /// Whether the socket may send to a broadcast address, `SO_BROADCAST`.
    fn broadcast() -> bool;
    /// Sets `SO_BROADCAST`.
    fn set_broadcast(broadcast: bool) -> ();
    /// The time to live of outgoing packets, `IP_TTL`.
    fn ttl() -> u32;
    /// Sets `IP_TTL`.
    fn set_ttl(ttl: u32) -> ();
    /// Whether IPv4 multicasts come back to this host, `IP_MULTICAST_LOOP`.
    fn multicast_loop_v4() -> bool;
    /// Sets `IP_MULTICAST_LOOP`.
    fn set_multicast_loop_v4(enabled: bool) -> ();
    /// Whether IPv6 multicasts come back to this host, `IPV6_MULTICAST_LOOP`.
    fn multicast_loop_v6() -> bool;
    /// Sets `IPV6_MULTICAST_LOOP`.
    fn set_multicast_loop_v6(enabled: bool) -> ();
    /// The time to live of IPv4 multicasts, `IP_MULTICAST_TTL`.
    fn multicast_ttl_v4() -> u32;
    /// Sets `IP_MULTICAST_TTL`.
    fn set_multicast_ttl_v4(ttl: u32) -> ();
    /// Joins an IPv4 multicast group on the interface with that address.
    fn join_multicast_v4(group: &Ipv4Addr, interface: &Ipv4Addr) -> ();
    /// Leaves an IPv4 multicast group.
    fn leave_multicast_v4(group: &Ipv4Addr, interface: &Ipv4Addr) -> ();
    /// Joins an IPv6 multicast group on the interface with that index, or any for 0.
    fn join_multicast_v6(group: &Ipv6Addr, interface: u32) -> ();
    /// Leaves an IPv6 multicast group.
    fn leave_multicast_v6(group: &Ipv6Addr, interface: u32) -> ();
}
