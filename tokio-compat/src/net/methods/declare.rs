//! The socket types themselves.

/// Declares a registered socket, with its conversions to and from the `std` type.
macro_rules! socket_type {
    ($(#[$doc:meta])* $name:ident, $std:ty) => {
        $(#[$doc])*
        pub struct $name(pub(in crate::net) Watched);

        impl $name {
            /// Registers a socket with the current runtime. It must be non-blocking already.
            #[track_caller]
            pub fn from_std(socket: $std) -> io::Result<Self> {
                Watched::from_std(socket.into()).map(Self)
            }

            /// Takes the socket from the runtime. It stays non-blocking.
            pub fn into_std(self) -> io::Result<$std> {
                Ok(self.0.into_socket().into())
            }

            /// The address of this end.
            pub fn local_addr(&self) -> io::Result<SocketAddr> {
                self.socket().local_addr().and_then(convert)
            }

            /// Takes the pending error, `SO_ERROR`.
            pub fn take_error(&self) -> io::Result<Option<io::Error>> {
                self.socket().take_error()
            }

            #[inline]
            fn watched(&self) -> &Watched {
                &self.0
            }

            fn socket(&self) -> &Socket {
                self.0.socket()
            }
        }

        impl TryFrom<$std> for $name {
            type Error = io::Error;

            #[track_caller]
            fn try_from(socket: $std) -> io::Result<Self> {
                Self::from_std(socket)
            }
        }

        descriptor_traits!($name);
    };
}

/// Declares a socket that is still being set up, and that no runtime watches yet.
macro_rules! unregistered_socket_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        pub struct $name(Socket);

        impl $name {
            fn socket(&self) -> &Socket {
                &self.0
            }
        }

        #[allow(unsafe_code)]
        impl std::os::fd::FromRawFd for $name {
            unsafe fn from_raw_fd(fd: RawFd) -> Self {
                // SAFETY: the caller gives up an open descriptor, which is all that this asks.
                Self(unsafe { Socket::from_raw_fd(fd) })
            }
        }

        impl std::os::fd::IntoRawFd for $name {
            fn into_raw_fd(self) -> RawFd {
                self.0.into_raw_fd()
            }
        }

        descriptor_traits!($name);
    };
}

macro_rules! descriptor_traits {
    ($name:ident) => {
        impl AsFd for $name {
            fn as_fd(&self) -> BorrowedFd<'_> {
                self.socket().as_fd()
            }
        }

        impl AsRawFd for $name {
            fn as_raw_fd(&self) -> RawFd {
                self.socket().as_raw_fd()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let mut fields = f.debug_struct(stringify!($name));
                let ends = [
                    ("addr", self.socket().local_addr()),
                    ("peer", self.socket().peer_addr()),
                ];
                for (name, address) in ends {
                    if let Ok(address) = address.and_then(convert) {
                        fields.field(name, &address);
                    }
                }
                fields.field("fd", &self.as_raw_fd()).finish()
            }
        }
    };
}
