use std::path::Path;

use super::convert;
use crate::net::prelude::*;
use crate::net::{UnixDatagram, UnixListener, UnixStream};

unregistered_socket_type! {
    /// A Unix socket to configure before it is used.
    UnixSocket
}

impl UnixSocket {
    /// Opens a datagram socket.
    pub fn new_datagram() -> io::Result<Self> {
        layer::open(Domain::UNIX, Type::DGRAM).map(Self)
    }

    /// Opens a stream socket.
    pub fn new_stream() -> io::Result<Self> {
        layer::open(Domain::UNIX, Type::STREAM).map(Self)
    }

    /// Gives the socket its own address.
    pub fn bind(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.0.bind(&SockAddr::unix(path)?)
    }

    /// Listens on a stream socket, with room for `backlog` connections that have not been accepted.
    #[track_caller]
    pub fn listen(self, backlog: u32) -> io::Result<UnixListener> {
        Watched::listen(self.unless(Type::DGRAM, "listen")?, backlog).map(UnixListener)
    }

    /// Connects a stream socket to `path`.
    pub async fn connect(self, path: impl AsRef<Path>) -> io::Result<UnixStream> {
        let socket = self.unless(Type::DGRAM, "connect")?;
        Watched::connect(socket, &SockAddr::unix(path)?)
            .await
            .map(UnixStream)
    }

    /// Finishes setting up a datagram socket.
    #[track_caller]
    pub fn datagram(self) -> io::Result<UnixDatagram> {
        Watched::new(self.unless(Type::STREAM, "datagram")?).map(UnixDatagram)
    }

    /// Sets the mode of the file that [`bind`](Self::bind) will create.
    #[cfg(target_os = "linux")]
    pub fn set_permissions(&self, permissions: super::Permissions) -> io::Result<()> {
        use std::fs::{File, Permissions};
        use std::os::unix::fs::PermissionsExt;

        if self.0.local_addr()?.as_pathname().is_some() {
            return Err(misuse("set_permissions", "bound"));
        }
        let inode = File::from(self.as_fd().try_clone_to_owned()?);
        inode.set_permissions(Permissions::from_mode(permissions.mode()))
    }

    fn unless(self, wrong: Type, method: &str) -> io::Result<Socket> {
        if self.0.r#type()? == wrong {
            return Err(misuse(
                method,
                if wrong == Type::DGRAM {
                    "datagram"
                } else {
                    "stream"
                },
            ));
        }
        Ok(self.0)
    }
}

fn misuse(method: &str, kind: &str) -> io::Error {
    io::Error::other(format!("{method} cannot be called on a {kind} socket"))
}
