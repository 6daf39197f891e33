//! From what the user wrote to socket addresses.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};
use std::vec;

use super::resolver;
use sealed::{Sealed, Target};

/// An address, several addresses, or a name and port to look up.
///
/// It is implemented for the same types as [`std::net::ToSocketAddrs`]. As in Go, an empty host,
/// `":8080"`, means every local address.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a socket address",
    label = "expected \"host:port\", `(host, port)` or a `SocketAddr`"
)]
pub trait ToSocketAddrs: Sealed {}

#[diagnostic::do_not_recommend]
impl<T: Sealed + ?Sized> ToSocketAddrs for T {}

/// Looks up `"host:port"`, or any other [`ToSocketAddrs`].
///
/// The system's resolver runs in a blocking goroutine of its own, so it holds no P and the caller
/// can give up on it. Callers of one name share a lookup, and at most 256 run at once. A literal
/// address is only parsed.
///
/// ```
/// # gosched::block_on(async {
/// for address in gosched::net::lookup_host("localhost:80").await? {
///     assert!(address.ip().is_loopback());
/// }
/// # std::io::Result::Ok(())
/// # }).unwrap();
/// ```
pub async fn lookup_host(host: impl ToSocketAddrs) -> io::Result<vec::IntoIter<SocketAddr>> {
    let addresses = match host.target()? {
        Target::Known(addresses) => addresses,
        // Boxed, so that a future which is given an address is not sized for a lookup.
        Target::Name(name, port) => Box::pin(resolver::SYSTEM.resolve(name, port)).await?,
    };
    Ok(addresses.into_iter())
}

/// Calls `attempt` with each address until it succeeds.
pub(super) async fn try_each<T>(
    action: &str,
    addresses: impl ToSocketAddrs,
    mut attempt: impl FnMut(SocketAddr) -> io::Result<T>,
) -> io::Result<T> {
    let mut failures = Vec::new();
    for address in lookup_host(addresses).await? {
        match attempt(address) {
            Ok(value) => return Ok(value),
            // The next address would only hide that this port has an owner.
            Err(error) if error.kind() == ErrorKind::AddrInUse && address.ip().is_unspecified() => {
                return Err(all_failed(action, &[(address, error)]));
            }
            Err(error) => failures.push((address, error)),
        }
    }
    Err(all_failed(action, &failures))
}

/// One error that names every address tried, and has the kind of the last failure.
pub(super) fn all_failed(action: &str, failures: &[(SocketAddr, io::Error)]) -> io::Error {
    let Some((_, last)) = failures.last() else {
        return invalid(format!("cannot {action} an empty list of addresses"));
    };
    let describe = |(address, error): &(SocketAddr, io::Error)| format!("{address}: {error}");
    let causes: Vec<_> = failures.iter().map(describe).collect();
    io::Error::new(
        last.kind(),
        format!("cannot {action} {}", causes.join("; ")),
    )
}

fn invalid(message: String) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, message)
}

mod sealed {
    use super::{SocketAddr, io};

    #[derive(Debug)]
    pub enum Target {
        Known(Vec<SocketAddr>),
        Name(String, u16),
    }

    pub trait Sealed {
        fn target(&self) -> io::Result<Target>;
    }
}

macro_rules! literal {
    ($($address:ty),*) => {$(
        impl Sealed for $address {
            fn target(&self) -> io::Result<Target> {
                Ok(Target::Known(vec![SocketAddr::from(*self)]))
            }
        }
    )*};
}

literal!(SocketAddr, SocketAddrV4, SocketAddrV6);
literal!((IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16));

impl Sealed for (&str, u16) {
    fn target(&self) -> io::Result<Target> {
        let (host, port) = *self;
        Ok(match host.parse::<IpAddr>() {
            Ok(ip) => Target::Known(vec![(ip, port).into()]),
            Err(_) if host.is_empty() => Target::Known(vec![
                (Ipv6Addr::UNSPECIFIED, port).into(),
                (Ipv4Addr::UNSPECIFIED, port).into(),
            ]),
            Err(_) => Target::Name(host.to_owned(), port),
        })
    }
}

impl Sealed for str {
    fn target(&self) -> io::Result<Target> {
        if let Ok(address) = self.parse::<SocketAddr>() {
            return address.target();
        }
        let malformed = |flaw| invalid(format!("the address {self:?} {flaw}"));
        let parts = self.rsplit_once(':').filter(|_| !self.ends_with(']'));
        let (host, port) = parts.ok_or_else(|| malformed("has no port: write \"host:port\""))?;
        let Ok(port) = port.parse::<u16>() else {
            return Err(malformed("needs a port from 0 to 65535"));
        };
        match host
            .strip_prefix('[')
            .and_then(|host| host.strip_suffix(']'))
        {
            Some(bracketed) => (bracketed, port).target(),
            None if host.contains(':') => Err(malformed(
                "has too many colons: write \"host:port\", or \"[::1]:port\" for IPv6",
            )),
            None => (host, port).target(),
        }
    }
}

impl Sealed for (String, u16) {
    fn target(&self) -> io::Result<Target> {
        (self.0.as_str(), self.1).target()
    }
}

impl Sealed for String {
    fn target(&self) -> io::Result<Target> {
        self.as_str().target()
    }
}

impl Sealed for [SocketAddr] {
    fn target(&self) -> io::Result<Target> {
        Ok(Target::Known(self.to_vec()))
    }
}

impl<T: Sealed + ?Sized> Sealed for &T {
    fn target(&self) -> io::Result<Target> {
        T::target(self)
    }
}
