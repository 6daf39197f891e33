//! Windows cannot be asked whether a socket blocks, so there is nothing to put back.

use std::io;
use std::os::windows::io::AsSocket;

use socket2::SockRef;

#[derive(Debug, Default)]
pub(in crate::io) struct Mode(());

impl Mode {
    pub(in crate::io) fn set(io: &impl AsSocket) -> io::Result<Self> {
        SockRef::from(io).set_nonblocking(true).map(Self)
    }

    pub(in crate::io) fn share(_: &impl AsSocket) -> io::Result<Self> {
        Ok(Self(()))
    }

    pub(in crate::io) fn restore(&self) {}
}
