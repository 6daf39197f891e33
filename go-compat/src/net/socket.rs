//! What every socket type has in common.

use std::{fmt, io};

use socket2::Socket;

use super::layer::nonblocking;
use crate::io::{AsDescriptor, Async, Interest, Ready};

/// Registers a non-blocking socket with the current runtime. Calls that `likely` allows are tried
/// without waiting for the first event.
pub(super) fn watch<T>(socket: Socket, likely: Ready) -> io::Result<Async<T>>
where
    T: AsDescriptor + From<Socket> + 'static,
{
    let interest = Interest::READABLE | Interest::WRITABLE;
    let io = Async::register_here(T::from(socket), interest)?;
    io.assume_ready(likely);
    Ok(io)
}

/// [`watch`] for a socket from `std`.
pub(super) fn adopt<T>(socket: T, likely: Ready) -> io::Result<Async<T>>
where
    T: AsDescriptor + From<Socket> + Into<Socket> + 'static,
{
    Ok(watch::<T>(nonblocking(socket)?, likely)?.adopted()?)
}

/// For [`watch`]: try everything once.
pub(super) const ANYTHING: Ready = Ready::READABLE.union(Ready::WRITABLE);

/// Says what was being done when `error` happened, and keeps its kind.
pub(super) fn failed_to(action: impl fmt::Display, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {action}: {error}"))
}

/// Gives `$socket`, whose field `io` is an `Async<$std>`, the methods that all sockets share.
macro_rules! socket_methods {
    ($socket:ident, $std:ty, $address:ty) => {
        impl $socket {
            /// Returns the socket to `std`, in blocking mode.
            pub fn into_std(self) -> std::io::Result<$std> {
                self.std()?.set_nonblocking(false)?;
                Ok(self.io.into_inner())
            }

            /// The socket as an [`Async`](crate::io::Async), for its readiness calls.
            pub fn as_async(&self) -> &crate::io::Async<$std> {
                &self.io
            }

            /// Closes the socket now. Calls that are waiting, and all later ones, fail with
            /// `NotConnected`.
            ///
            /// Dropping the socket closes it too. On Windows its port stays taken until then.
            pub fn close(&self) {
                self.io.release_socket();
            }

            #[inline]
            fn std(&self) -> std::io::Result<&$std> {
                self.io.readiness(crate::io::Interest::empty())?;
                Ok(self.io.get_ref())
            }
        }

        super::socket::forward! { $socket:
            /// The address that this socket is bound to.
            fn local_addr() -> $address;
            /// Takes the socket's pending error, `SO_ERROR`.
            fn take_error() -> Option<std::io::Error>;
        }

        super::socket::descriptor_traits!($socket, io);

        impl std::fmt::Debug for $socket {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.std() {
                    Ok(socket) => socket.fmt(f),
                    Err(_) => write!(f, "{}(closed)", stringify!($socket)),
                }
            }
        }
    };
}

/// Gives a socket that carries data its constructor from `std`, and its deadlines.
macro_rules! transfer_methods {
    ($socket:ident, $std:ty, $address:ty) => {
        super::socket::socket_methods!($socket, $std, $address);

        super::socket::forward! { $socket:
            /// The address that this socket is connected to.
            fn peer_addr() -> $address;
        }

        impl $socket {
            /// Makes `socket` non-blocking and hands it to the current runtime. Its other options
            /// stay as they are.
            pub fn from_std(socket: $std) -> std::io::Result<Self> {
                super::socket::adopt(socket, super::socket::ANYTHING).map(|io| Self { io })
            }

            /// From `deadline` on, reads fail with `TimedOut`, those already waiting too.
            /// A later deadline, or `None`, makes the socket usable again.
            pub fn set_read_deadline(&self, deadline: Option<std::time::Instant>) {
                self.io.set_read_deadline(deadline);
            }

            /// The same for writes.
            pub fn set_write_deadline(&self, deadline: Option<std::time::Instant>) {
                self.io.set_write_deadline(deadline);
            }

            /// Sets both deadlines.
            pub fn set_deadline(&self, deadline: Option<std::time::Instant>) {
                self.set_read_deadline(deadline);
                self.set_write_deadline(deadline);
            }
        }
    };
}

/// Passes calls that never wait to the `std` socket.
macro_rules! forward {
    ($socket:ident: $($(#[$doc:meta])* fn $name:ident($($arg:ident: $type:ty),*) -> $output:ty;)*) => {
        impl $socket {$(
            $(#[$doc])*
            pub fn $name(&self, $($arg: $type),*) -> std::io::Result<$output> {
                self.std()?.$name($($arg),*)
            }
        )*}
    };
}

/// Passes calls that may wait to the functions of `$calls`, each when its interest is ready.
macro_rules! forward_when_ready {
    ($socket:ident to $calls:ident: $(
        $(#[$doc:meta])* $interest:ident fn $name:ident($buffer:ty) -> $output:ty;
    )*) => {
        impl $socket {$(
            $(#[$doc])*
            #[inline]
            #[track_caller]
            pub fn $name(&self, buffer: $buffer) -> impl Future<Output = std::io::Result<$output>> {
                self.io.io(crate::io::Interest::$interest, move |socket| $calls::$name(socket, buffer))
            }
        )*}
    };
}

/// Lends out the descriptor of `$socket`, which its `$field` owns.
macro_rules! descriptor_traits {
    ($socket:ident, $field:tt) => {
        #[cfg(unix)]
        const _: () = {
            use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};

            impl AsFd for $socket {
                fn as_fd(&self) -> BorrowedFd<'_> {
                    self.$field.as_fd()
                }
            }

            impl AsRawFd for $socket {
                fn as_raw_fd(&self) -> RawFd {
                    self.as_fd().as_raw_fd()
                }
            }
        };

        #[cfg(windows)]
        const _: () = {
            use std::os::windows::io::{AsRawSocket, AsSocket, BorrowedSocket, RawSocket};

            impl AsSocket for $socket {
                fn as_socket(&self) -> BorrowedSocket<'_> {
                    self.$field.as_socket()
                }
            }

            impl AsRawSocket for $socket {
                fn as_raw_socket(&self) -> RawSocket {
                    self.as_socket().as_raw_socket()
                }
            }
        };
    };
}

pub(super) use {descriptor_traits, forward, forward_when_ready, socket_methods, transfer_methods};
