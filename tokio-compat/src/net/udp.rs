use std::future::ready;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use gosched::net::layer::ip_address as convert;

use super::address::{first_that_works, none_found};
use super::prelude::*;
use super::{ToSocketAddrs, lookup_host};

socket_type! {
    /// A UDP socket. Any number of tasks may use it at once.
    UdpSocket, std::net::UdpSocket
}

fn next_sender(socket: &Socket) -> io::Result<SocketAddr> {
    socket.peek_sender().and_then(convert)
}

impl UdpSocket {
    /// Opens a socket on the first of the addresses that can be bound.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<Self> {
        first_that_works(addr, |address| async move {
            let socket = layer::open(Domain::for_address(address), Type::DGRAM)?;
            socket.bind(&address.into())?;
            Watched::new(socket).map(Self)
        })
        .await
    }

    /// Chooses the peer for [`send`](Self::send), and ignores datagrams from any other.
    pub async fn connect<A: ToSocketAddrs>(&self, addr: A) -> io::Result<()> {
        first_that_works(addr, |address| {
            ready(self.socket().connect(&address.into()))
        })
        .await
    }

    datagram_methods!();
    datagram_reads!(PEEK: peek, try_peek, poll_peek; peek_from, try_peek_from, poll_peek_from);

    /// Sends a datagram to the first of the addresses.
    pub async fn send_to<A: ToSocketAddrs>(&self, buf: &[u8], addr: A) -> io::Result<usize> {
        let target = lookup_host(addr).await?.next().ok_or_else(none_found)?;
        self.0
            .async_io(WRITE, |socket| socket.send_to(buf, &target.into()))
            .await
    }

    /// The polling form of [`send_to`](Self::send_to).
    pub fn poll_send_to(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: SocketAddr,
    ) -> Poll<io::Result<usize>> {
        self.0
            .poll_io(cx, WRITE, |socket| socket.send_to(buf, &target.into()))
    }

    /// [`send_to`](Self::send_to), without waiting.
    pub fn try_send_to(&self, buf: &[u8], target: SocketAddr) -> io::Result<usize> {
        self.0
            .try_io(WRITE, |socket| socket.send_to(buf, &target.into()))
    }

    /// Waits for a datagram, and names its sender without consuming it.
    pub async fn peek_sender(&self) -> io::Result<SocketAddr> {
        self.0.async_io(READ, next_sender).await
    }

    /// The polling form of [`peek_sender`](Self::peek_sender).
    pub fn poll_peek_sender(&self, cx: &mut Context<'_>) -> Poll<io::Result<SocketAddr>> {
        self.0.poll_io(cx, READ, next_sender)
    }

    /// [`peek_sender`](Self::peek_sender), without waiting.
    pub fn try_peek_sender(&self) -> io::Result<SocketAddr> {
        self.0.try_io(READ, next_sender)
    }

    /// Joins an IPv4 multicast group.
    pub fn join_multicast_v4(&self, group: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.socket().join_multicast_v4(&group, &interface)
    }

    /// Leaves an IPv4 multicast group.
    pub fn leave_multicast_v4(&self, group: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.socket().leave_multicast_v4(&group, &interface)
    }

    /// Joins an IPv6 multicast group.
    pub fn join_multicast_v6(&self, group: &Ipv6Addr, interface: u32) -> io::Result<()> {
        self.socket().join_multicast_v6(group, interface)
    }

    /// Leaves an IPv6 multicast group.
    pub fn leave_multicast_v6(&self, group: &Ipv6Addr, interface: u32) -> io::Result<()> {
        self.socket().leave_multicast_v6(group, interface)
    }

    options! {
        "SO_BROADCAST": bool, broadcast = broadcast, set_broadcast = set_broadcast;
        "IP_TTL": u32, ttl = ttl_v4, set_ttl = set_ttl_v4;
        "IP_MULTICAST_TTL": u32, multicast_ttl_v4 = multicast_ttl_v4, set_multicast_ttl_v4 = set_multicast_ttl_v4;
        "IP_MULTICAST_LOOP": bool, multicast_loop_v4 = multicast_loop_v4, set_multicast_loop_v4 = set_multicast_loop_v4;
        "IPV6_MULTICAST_LOOP": bool, multicast_loop_v6 = multicast_loop_v6, set_multicast_loop_v6 = set_multicast_loop_v6;
    }
    routing_options!();
}
