//! Closes a socket that is still borrowed.
//!
//! Other threads may be about to use the descriptor, so its number must not be given to another
//! file. Putting an idle socket in its place closes the real one and keeps the number taken.
#![allow(unsafe_code)]

use std::io;
use std::net::Shutdown;

use socket2::Socket;

pub(super) fn release(socket: &Socket) {
    if replace(socket).is_err() {
        // The peer still sees the end of the stream. The rest waits for the drop.
        _ = socket.shutdown(Shutdown::Both);
    }
}

#[cfg(unix)]
fn replace(socket: &Socket) -> io::Result<()> {
    use std::os::fd::AsRawFd;
    use std::os::unix::net::UnixDatagram;

    let idle = UnixDatagram::unbound()?;
    idle.set_nonblocking(true)?;
    let (from, to) = (idle.as_raw_fd(), socket.as_raw_fd());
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
        socket.set_cloexec(true)?;
    }
    Ok(())
}

#[cfg(windows)]
fn replace(_: &Socket) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
