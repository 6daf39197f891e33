//! Making connections.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;
use std::{io, iter};

use futures::stream::{FuturesUnordered, StreamExt};
use gosched_executor::time::timeout;
use socket2::{SockAddr, SockRef, Socket};

use super::layer::{finish_connect, start_connect};
use super::lookup::all_failed;
use super::socket::watch;
use crate::io::{AsDescriptor, Async, Interest, Ready};

/// How long one address has to itself before the next is tried beside it: Go's value.
const HEAD_START: Duration = Duration::from_millis(300);

/// Connects a non-blocking stream socket.
pub(super) async fn connect<T>(socket: Socket, address: SockAddr) -> io::Result<Async<T>>
where
    T: AsDescriptor + From<Socket> + 'static,
{
    start_connect(&socket, &address)?;
    // Linux has usually finished a local connection by now, and says truly whether it has.
    let mut likely = Ready::empty();
    likely.set(Ready::WRITABLE, cfg!(target_os = "linux"));
    let io = watch::<T>(socket, likely)?;
    let finish = |socket: &T| finish_connect(&SockRef::from(socket));
    io.io(Interest::WRITABLE, finish).await?;
    Ok(io)
}

/// The order in which to dial `addresses`: as given, but IPv6 and IPv4 by turns, so that a family
/// with no route costs one head start however many addresses it has.
pub(super) fn dialling_order(mut addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    // A listener on `[::]` gives that as its address even where IPv6 has no loopback.
    if let [SocketAddr::V6(only)] = *addresses
        && only.ip().is_unspecified()
    {
        addresses.push((Ipv4Addr::UNSPECIFIED, only.port()).into());
    }
    let [first, _, _, ..] = *addresses else {
        return addresses;
    };
    let is_like_first = |address: &SocketAddr| address.is_ipv4() == first.is_ipv4();
    let (mut now, mut next): (VecDeque<_>, _) = addresses.into_iter().partition(is_like_first);
    iter::from_fn(|| {
        let address = now.pop_front().or_else(|| next.pop_front());
        std::mem::swap(&mut now, &mut next);
        address
    })
    .collect()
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

#[cfg(test)]
mod tests {
    use super::dialling_order;

    #[test]
    fn the_families_take_turns_and_the_ipv6_wildcard_falls_back() {
        for (given, expected) in [
            ("", ""),
            ("[::1]:1", "[::1]:1"),
            ("[::]:1", "[::]:1 0.0.0.0:1"),
            (
                "[::1]:1 [::1]:2 [::1]:3 [::1]:4 127.0.0.1:5 127.0.0.1:6",
                "[::1]:1 127.0.0.1:5 [::1]:2 127.0.0.1:6 [::1]:3 [::1]:4",
            ),
        ] {
            let parse = |text: &str| {
                text.split_whitespace()
                    .map(|it| it.parse().unwrap())
                    .collect()
            };
            assert_eq!(dialling_order(parse(given)), parse(expected));
        }
    }
}
