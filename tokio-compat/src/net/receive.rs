//! Receives into buffers that may be uninitialised.
#![allow(unsafe_code)]

use std::io::{self, IoSliceMut, Read};

use bytes::BufMut;
use gosched::net::layer::MOST_BUFFERS;
use socket2::{SockAddr, Socket};

use crate::io::ReadBuf;

/// Whether the data leaves the socket's queue.
#[derive(Clone, Copy)]
pub(super) struct Mode(i32);

pub(super) const TAKE: Mode = Mode(0);
pub(super) const PEEK: Mode = Mode(libc::MSG_PEEK);

/// Appends to `buf`, and says how many bytes came.
#[inline]
pub(super) fn bytes(socket: &Socket, buf: &mut ReadBuf<'_>, mode: Mode) -> io::Result<usize> {
    // SAFETY: socket2 writes only initialised bytes, and the kernel has written `count` of them:
    // no `Mode` has `MSG_TRUNC`, which would count bytes that did not fit.
    let count = unsafe {
        let count = socket.recv_with_flags(buf.unfilled_mut(), mode.0)?;
        buf.assume_init(count);
        count
    };
    buf.advance(count);
    Ok(count)
}

/// [`bytes`], with the sender.
pub(super) fn bytes_from(
    socket: &Socket,
    buf: &mut ReadBuf<'_>,
    mode: Mode,
) -> io::Result<(usize, SockAddr)> {
    // SAFETY: as in `bytes`.
    let (count, sender) = unsafe {
        let (count, sender) = socket.recv_from_with_flags(buf.unfilled_mut(), mode.0)?;
        buf.assume_init(count);
        (count, sender)
    };
    buf.advance(count);
    Ok((count, sender))
}

pub(super) fn into_slice(socket: &Socket, buf: &mut [u8], mode: Mode) -> io::Result<usize> {
    bytes(socket, &mut ReadBuf::new(buf), mode)
}

pub(super) fn into_slices(mut socket: &Socket, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
    let count = bufs.len().min(MOST_BUFFERS);
    socket.read_vectored(&mut bufs[..count])
}

/// Lends the spare room of `buf` to `receive`, and keeps what that fills.
pub(super) fn into_buf<R>(
    buf: &mut impl BufMut,
    receive: impl FnOnce(&mut ReadBuf<'_>) -> io::Result<R>,
) -> io::Result<R> {
    // SAFETY: a `ReadBuf` never writes uninitialised bytes.
    let mut room = ReadBuf::uninit(unsafe { buf.chunk_mut().as_uninit_slice_mut() });
    let start = room.filled().as_ptr();
    let output = receive(&mut room)?;
    assert_eq!(start, room.filled().as_ptr(), "the buffer was replaced");
    let count = room.filled().len();
    // SAFETY: the filled part of `room` is initialised, and is the start of the spare room.
    unsafe { buf.advance_mut(count) };
    Ok(output)
}
