//! Makes Windows treat datagrams as other systems do.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::net::{SocketAddr, UdpSocket};
use std::os::windows::io::AsRawSocket;
use std::{io, ptr};

use socket2::{MaybeUninitSlice, SockRef, Socket};
use windows_sys::Win32::Networking::WinSock::{
    MSG_PEEK, SIO_UDP_CONNRESET, SIO_UDP_NETRESET, SOCKET, WSAIoctl,
};

use crate::net::layer::ip_address;

/// By default, a datagram that could not be delivered fails the next receive, whoever that is from.
/// One client that has gone would then end a server's loop.
pub(super) fn ignore_undelivered(socket: &Socket) {
    for report in [SIO_UDP_CONNRESET, SIO_UDP_NETRESET] {
        let (enabled, mut returned) = (0_u32, 0);
        // It fails only on a network stack that has no such report.
        // SAFETY: the call reads four bytes of `enabled`, writes `returned`, and keeps neither.
        unsafe {
            WSAIoctl(
                socket.as_raw_socket() as SOCKET,
                report,
                (&raw const enabled).cast(),
                size_of_val(&enabled) as u32,
                ptr::null_mut(),
                0,
                &mut returned,
                ptr::null_mut(),
                None,
            );
        }
    }
}

pub(super) fn recv_from(socket: &UdpSocket, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
    receive(socket, buffer, 0)
}

pub(super) fn peek_from(socket: &UdpSocket, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
    receive(socket, buffer, MSG_PEEK)
}

pub(super) fn recv(socket: &UdpSocket, buffer: &mut [u8]) -> io::Result<usize> {
    Ok(recv_from(socket, buffer)?.0)
}

pub(super) fn peek(socket: &UdpSocket, buffer: &mut [u8]) -> io::Result<usize> {
    Ok(peek_from(socket, buffer)?.0)
}

/// Windows fills the buffer from a datagram that is too long, and calls that an error. `std` then
/// loses the sender, and socket2's vectored call does not.
fn receive(socket: &UdpSocket, buffer: &mut [u8], flags: i32) -> io::Result<(usize, SocketAddr)> {
    let capacity = buffer.len();
    // SAFETY: the two types have one layout, and socket2 writes only initialised bytes.
    let buffer = unsafe { &mut *(ptr::from_mut(buffer) as *mut [MaybeUninit<u8>]) };
    let (count, outcome, sender) = SockRef::from(socket)
        .recv_from_vectored_with_flags(&mut [MaybeUninitSlice::new(buffer)], flags)?;
    let count = if outcome.is_truncated() {
        capacity
    } else {
        count
    };
    Ok((count, ip_address(sender)?))
}
