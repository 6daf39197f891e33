//! Making connections.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use futures::stream::{FuturesUnordered, StreamExt};
use gosched_executor::time::timeout;
use socket2::{SockAddr, SockRef, Socket};

use super::lookup::all_failed;
use super::socket::{ANYTHING, watch};
use crate::io::{AsDescriptor, Async, Interest, Ready};

/// How long one address has to itself before the next is tried beside it: Go's value.
const HEAD_START: Duration = Duration::from_millis(300);

/// Connects a non-blocking stream socket.
pub(super) async fn connect<T>(socket: Socket, address: SockAddr) -> io::Result<Async<T>>
where
    T: AsDescriptor + From<Socket>,
{
    match socket.connect(&address) {
        Ok(()) => return watch(socket, ANYTHING),
        Err(error) if is_in_progress(&error) => {}
        Err(error) => return Err(error),
    }
    // Linux has usually finished a local connection by now, and says truly whether it has.
    let mut likely = Ready::empty();
    likely.set(Ready::WRITABLE, cfg!(target_os = "linux"));
    let io = watch::<T>(socket, likely)?;
    io.io(Interest::WRITABLE, |socket| outcome(&SockRef::from(socket)))
        .await?;
    Ok(io)
}

fn is_in_progress(error: &io::Error) -> bool {
    #[cfg(unix)]
    let is_in_progress = matches!(error.raw_os_error(), Some(libc::EINPROGRESS | libc::EINTR));
    #[cfg(windows)]
    let is_in_progress = error.kind() == ErrorKind::WouldBlock;
    is_in_progress
}

/// Readiness can be spurious, so only having a peer proves success.
fn outcome(socket: &Socket) -> io::Result<()> {
    if cfg!(unix) && socket.peer_addr().is_ok() {
        return Ok(());
    }
    if let Some(error) = socket.take_error()? {
        return Err(error);
    }
    match socket.peer_addr() {
        Err(error) if error.kind() == ErrorKind::NotConnected => Err(ErrorKind::WouldBlock.into()),
        peer => peer.map(drop),
    }
}

/// Returns the first connection that `dial` makes. Each address is tried when another has failed,
/// or the one before has had its head start, so a silent address delays the rest only briefly.
pub(super) async fn first_to_answer<T, F>(
    mut addresses: impl Iterator<Item = SocketAddr>,
    dial: impl Fn(SocketAddr) -> F,
) -> io::Result<T>
where
    F: Future<Output = io::Result<T>>,
{
    let mut attempts = FuturesUnordered::new();
    let mut failures = Vec::new();
    loop {
        let finished = match addresses.next() {
            Some(address) => {
                let attempt = dial(address);
                attempts.push(async move { (address, attempt.await) });
                match timeout(HEAD_START, attempts.next()).await {
                    Ok(finished) => finished,
                    Err(_) => continue,
                }
            }
            None => attempts.next().await,
        };
        match finished {
            Some((_, Ok(connection))) => return Ok(connection),
            Some((address, Err(error))) => failures.push((address, error)),
            None => return Err(all_failed("connect to", &failures)),
        }
    }
}
