//! Closes a descriptor that is still borrowed.
//!
//! Other threads may be about to use it, so its number must not be given to another file. Putting
//! an idle descriptor in its place closes the real one and keeps the number taken.
#![allow(unsafe_code)]

use std::io;
use std::net::Shutdown;
#[cfg(unix)]
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use socket2::Socket;

pub(super) fn release_socket(socket: &Socket) {
    if replace_socket(socket).is_err() {
        // The peer still sees the end of the stream. The rest waits for the drop.
        _ = socket.shutdown(Shutdown::Both);
    }
}

#[cfg(unix)]
fn replace_socket(socket: &Socket) -> io::Result<()> {
    // A read that is in flight must fail on it, and not find an end of stream.
    let idle = std::os::unix::net::UnixDatagram::unbound()?;
    idle.set_nonblocking(true)?;
    replace(socket.as_fd(), idle.as_fd())
}

#[cfg(windows)]
fn replace_socket(_: &Socket) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Closes a descriptor that is only written to. Writes then fail as on any closed one.
#[cfg(unix)]
pub(super) fn release_writer(writer: BorrowedFd<'_>) -> io::Result<()> {
    let (idle, _) = io::pipe()?;
    replace(writer, idle.as_fd())
}

#[cfg(unix)]
fn replace(descriptor: BorrowedFd<'_>, idle: BorrowedFd<'_>) -> io::Result<()> {
    let (from, to) = (idle.as_raw_fd(), descriptor.as_raw_fd());
    // SAFETY: both descriptors are ours and open, and both are still open afterwards.
    let outcome = unsafe {
        #[cfg(target_os = "linux")]
        let outcome = libc::dup3(from, to, libc::O_CLOEXEC);
        #[cfg(not(target_os = "linux"))]
        let outcome = libc::dup2(from, to);
        outcome
    };
    if outcome < 0 {
        return Err(io::Error::last_os_error());
    }
    if cfg!(not(target_os = "linux")) {
        rustix::io::fcntl_setfd(descriptor, rustix::io::FdFlags::CLOEXEC)?;
    }
    Ok(())
}
