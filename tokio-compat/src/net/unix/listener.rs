use std::path::Path;

use super::{SocketAddr, convert, to_socket2};
use crate::net::UnixStream;
use crate::net::prelude::*;

socket_type! {
    /// A socket that accepts Unix stream connections.
    UnixListener, std::os::unix::net::UnixListener
}

impl UnixListener {
    /// Listens at `path`. On Linux, a path that starts with a zero byte is an abstract name.
    #[track_caller]
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        Self::listen_at(&SockAddr::unix(path)?)
    }

    /// Listens at `address`.
    #[track_caller]
    pub fn bind_addr(address: &SocketAddr) -> io::Result<Self> {
        Self::listen_at(&to_socket2(address)?)
    }

    #[track_caller]
    fn listen_at(address: &SockAddr) -> io::Result<Self> {
        let socket = layer::open(Domain::UNIX, Type::STREAM)?;
        socket.bind(address)?;
        // The kernel lowers this to its limit.
        Watched::listen(socket, u32::MAX).map(Self)
    }

    listener_methods!(UnixStream, layer::accept_unix);
}
