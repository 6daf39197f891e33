//! Turns the many spellings of an address into socket addresses.

use std::io::{self, ErrorKind};
use std::net::{self, IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use sealed::{Sealed, Target};

use crate::task::spawn_blocking;

/// An address, or a name to look up. It has the implementations of `std`'s trait, and no others.
pub trait ToSocketAddrs: Sealed {}

impl<T: Sealed + ?Sized> ToSocketAddrs for T {}

mod sealed {
    #[derive(Debug)]
    pub enum Target {
        One(std::net::SocketAddr),
        Many(Vec<std::net::SocketAddr>),
        /// `host:port`
        Text(String),
        Host(String, u16),
    }

    pub trait Sealed {
        fn target(&self) -> Target;
    }
}

macro_rules! targets {
    ($($type:ty: |$address:ident| $target:expr;)*) => {$(
        impl Sealed for $type {
            fn target(&self) -> Target {
                let $address = self;
                $target
            }
        }
    )*};
}

targets! {
    SocketAddr: |address| Target::One(*address);
    SocketAddrV4: |address| Target::One((*address).into());
    SocketAddrV6: |address| Target::One((*address).into());
    (IpAddr, u16): |pair| Target::One((*pair).into());
    (Ipv4Addr, u16): |pair| Target::One((*pair).into());
    (Ipv6Addr, u16): |pair| Target::One((*pair).into());
    [SocketAddr]: |addresses| Target::Many(addresses.to_vec());
    str: |text| text.parse().map_or_else(|_| Target::Text(text.to_owned()), Target::One);
    String: |text| text.as_str().target();
    (&str, u16): |pair| match pair.0.parse::<IpAddr>() {
        Ok(ip) => (ip, pair.1).target(),
        Err(_) => Target::Host(pair.0.to_owned(), pair.1),
    };
    (String, u16): |pair| (pair.0.as_str(), pair.1).target();
}

impl<T: Sealed + ?Sized> Sealed for &T {
    fn target(&self) -> Target {
        (**self).target()
    }
}

/// Resolves `host`. A name is looked up in a blocking task.
pub async fn lookup_host<T: ToSocketAddrs>(
    host: T,
) -> io::Result<impl Iterator<Item = SocketAddr>> {
    use net::ToSocketAddrs as _;

    let (one, many) = match host.target() {
        Target::One(address) => (Some(address), Vec::new().into_iter()),
        Target::Many(addresses) => (None, addresses.into_iter()),
        Target::Text(text) => (None, spawn_blocking(move || text.to_socket_addrs()).await??),
        Target::Host(host, port) => (
            None,
            spawn_blocking(move || (host, port).to_socket_addrs()).await??,
        ),
    };
    Ok(one.into_iter().chain(many))
}

/// Tries each address of `host` in turn. If all fail, the error is the last one's.
pub(super) async fn first_that_works<T, F: Future<Output = io::Result<T>>>(
    host: impl ToSocketAddrs,
    attempt: impl Fn(SocketAddr) -> F,
) -> io::Result<T> {
    let mut failure = None;
    for address in lookup_host(host).await? {
        match attempt(address).await {
            Err(error) => failure = Some(error),
            success => return success,
        }
    }
    Err(failure.unwrap_or_else(none_found))
}

pub(super) fn none_found() -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, "the name has no addresses")
}
