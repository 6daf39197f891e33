//! The methods that several socket types share.
//!
//! Each macro expands in a module that imports the [prelude](super::prelude), for a type that has
//! `fn watched(&self) -> &Watched`. That module also names its `SocketAddr`, and has a function
//! `convert` that makes one from socket2's.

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

macro_rules! listener_methods {
    ($stream:ident) => {
        /// Waits for a connection.
        pub async fn accept(&self) -> io::Result<($stream, SocketAddr)> {
            Self::admit(self.watched().async_io(READ, watched::accept).await?)
        }

        /// The polling form of [`accept`](Self::accept).
        pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<($stream, SocketAddr)>> {
            self.watched()
                .poll_io(cx, READ, watched::accept)
                .map(|accepted| Self::admit(accepted?))
        }

        fn admit((socket, peer): (Socket, SockAddr)) -> io::Result<($stream, SocketAddr)> {
            Ok(($stream(Watched::accepted(socket)?), convert(peer)?))
        }
    };
}

/// For anything that has a peer, a half of a stream included.
macro_rules! connection_methods {
    () => {
        /// The address of the other end.
        pub fn peer_addr(&self) -> io::Result<SocketAddr> {
            self.watched().socket().peer_addr().and_then(convert)
        }

        /// Waits for any readiness in `interest`. A call may block all the same.
        pub async fn ready(&self, interest: Interest) -> io::Result<Ready> {
            self.watched().ready(interest).await
        }
    };
}

macro_rules! readable_method {
    () => {
        /// Waits until a read is worth trying.
        pub async fn readable(&self) -> io::Result<()> {
            self.watched().ready(Interest::READABLE).await.map(drop)
        }
    };
}

macro_rules! writable_method {
    () => {
        /// Waits until a write is worth trying.
        pub async fn writable(&self) -> io::Result<()> {
            self.watched().ready(WRITE).await.map(drop)
        }
    };
}

/// For a whole socket, stream or datagram.
macro_rules! readiness_methods {
    ($poll_readable:ident, $poll_writable:ident) => {
        connection_methods!();

        /// The polling form of [`readable`](Self::readable).
        pub fn $poll_readable(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
            self.watched().poll_ready(cx, Interest::READABLE)
        }

        /// The polling form of [`writable`](Self::writable).
        pub fn $poll_writable(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
            self.watched().poll_ready(cx, WRITE)
        }

        /// Makes your own call on the socket if it is ready. `WouldBlock` clears the readiness.
        pub fn try_io<R>(
            &self,
            interest: Interest,
            call: impl FnOnce() -> io::Result<R>,
        ) -> io::Result<R> {
            self.watched().try_io(interest, |_| call())
        }

        /// Repeats your own call, whenever the socket is ready, until it does not block.
        pub async fn async_io<R>(
            &self,
            interest: Interest,
            mut call: impl FnMut() -> io::Result<R>,
        ) -> io::Result<R> {
            self.watched().async_io(interest, |_| call()).await
        }
    };
}

macro_rules! read_methods {
    () => {
        readable_method!();

        /// Reads what has arrived.
        pub fn try_read(&self, buf: &mut [u8]) -> io::Result<usize> {
            self.watched()
                .try_io(READ, |socket| receive::into_slice(socket, buf, TAKE))
        }

        /// Reads what has arrived into several buffers.
        pub fn try_read_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
            self.watched()
                .try_io(READ, |socket| receive::into_slices(socket, bufs))
        }

        /// Appends what has arrived to `buf`.
        pub fn try_read_buf<B: BufMut>(&self, buf: &mut B) -> io::Result<usize> {
            self.watched().try_io(READ, |socket| {
                receive::into_buf(buf, |buf| receive::bytes(socket, buf, TAKE))
            })
        }
    };
}

macro_rules! write_methods {
    () => {
        writable_method!();

        /// Writes as much as fits.
        pub fn try_write(&self, buf: &[u8]) -> io::Result<usize> {
            self.watched()
                .try_io(WRITE, |socket| watched::send(socket, buf))
        }

        /// Writes as much as fits from several buffers.
        pub fn try_write_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
            self.watched()
                .try_io(WRITE, |socket| watched::send_vectored(socket, bufs))
        }
    };
}

/// `$read` is a function of `Watched`, because TCP reads in its own way.
macro_rules! impl_async_read {
    ($type:ty, $read:expr) => {
        impl AsyncRead for $type {
            #[inline]
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                $read(self.watched(), cx, buf)
            }
        }
    };
}

macro_rules! impl_async_write {
    ($type:ty) => {
        impl AsyncWrite for $type {
            #[inline]
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.watched()
                    .poll_io(cx, WRITE, |socket| watched::send(socket, buf))
            }

            #[inline]
            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.watched()
                    .poll_io(cx, WRITE, |socket| watched::send_vectored(socket, bufs))
            }

            fn is_write_vectored(&self) -> bool {
                true
            }

            #[inline]
            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(self.watched().shutdown_write())
            }
        }
    };
}

macro_rules! datagram_methods {
    () => {
        readiness_methods!(poll_recv_ready, poll_send_ready);
        readable_method!();
        writable_method!();

        /// Sends a datagram to the connected peer.
        pub async fn send(&self, buf: &[u8]) -> io::Result<usize> {
            self.watched().async_io(WRITE, |socket| watched::send(socket, buf)).await
        }

        /// The polling form of [`send`](Self::send).
        pub fn poll_send(&self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
            self.watched().poll_io(cx, WRITE, |socket| watched::send(socket, buf))
        }

        /// [`send`](Self::send), without waiting.
        pub fn try_send(&self, buf: &[u8]) -> io::Result<usize> {
            self.watched().try_io(WRITE, |socket| watched::send(socket, buf))
        }

        datagram_reads!(TAKE: recv, try_recv, poll_recv; recv_from, try_recv_from, poll_recv_from);

        /// Appends a datagram to `buf`.
        pub async fn recv_buf<B: BufMut>(&self, buf: &mut B) -> io::Result<usize> {
            self.watched().async_io(READ, |socket| Self::append(socket, buf)).await
        }

        /// [`recv_buf`](Self::recv_buf), without waiting.
        pub fn try_recv_buf<B: BufMut>(&self, buf: &mut B) -> io::Result<usize> {
            self.watched().try_io(READ, |socket| Self::append(socket, buf))
        }

        /// Appends a datagram to `buf`, and names its sender.
        pub async fn recv_buf_from<B: BufMut>(&self, buf: &mut B) -> io::Result<(usize, SocketAddr)> {
            self.watched().async_io(READ, |socket| Self::append_from(socket, buf)).await
        }

        /// [`recv_buf_from`](Self::recv_buf_from), without waiting.
        pub fn try_recv_buf_from<B: BufMut>(&self, buf: &mut B) -> io::Result<(usize, SocketAddr)> {
            self.watched().try_io(READ, |socket| Self::append_from(socket, buf))
        }

        fn append(socket: &Socket, buf: &mut impl BufMut) -> io::Result<usize> {
            receive::into_buf(buf, |buf| receive::bytes(socket, buf, TAKE))
        }

        fn append_from(socket: &Socket, buf: &mut impl BufMut) -> io::Result<(usize, SocketAddr)> {
            receive::into_buf(buf, |buf| Self::read_from(socket, buf, TAKE))
        }

        fn read_from(socket: &Socket, buf: &mut ReadBuf<'_>, mode: receive::Mode) -> io::Result<(usize, SocketAddr)> {
            let (count, sender) = receive::bytes_from(socket, buf, mode)?;
            Ok((count, convert(sender)?))
        }
    };
}

/// The six ways to take a datagram, or to peek at one.
macro_rules! datagram_reads {
    ($mode:ident: $wait:ident, $try:ident, $poll:ident; $wait_from:ident, $try_from:ident, $poll_from:ident) => {
        /// Waits for a datagram, and copies as much of it as fits.
        pub async fn $wait(&self, buf: &mut [u8]) -> io::Result<usize> {
            self.watched()
                .async_io(READ, |socket| receive::into_slice(socket, buf, $mode))
                .await
        }

        #[doc = concat!("`", stringify!($wait), "`, without waiting.")]
        pub fn $try(&self, buf: &mut [u8]) -> io::Result<usize> {
            self.watched()
                .try_io(READ, |socket| receive::into_slice(socket, buf, $mode))
        }

        #[doc = concat!("The polling form of `", stringify!($wait), "`.")]
        pub fn $poll(&self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
            self.watched().poll_io(cx, READ, |socket| {
                receive::bytes(socket, buf, $mode).map(drop)
            })
        }

        #[doc = concat!("`", stringify!($wait), "`, with the sender.")]
        pub async fn $wait_from(&self, buf: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
            self.watched()
                .async_io(READ, |socket| {
                    Self::read_from(socket, &mut ReadBuf::new(buf), $mode)
                })
                .await
        }

        #[doc = concat!("`", stringify!($wait_from), "`, without waiting.")]
        pub fn $try_from(&self, buf: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
            self.watched().try_io(READ, |socket| {
                Self::read_from(socket, &mut ReadBuf::new(buf), $mode)
            })
        }

        #[doc = concat!("The polling form of `", stringify!($wait_from), "`.")]
        pub fn $poll_from(
            &self,
            cx: &mut Context<'_>,
            buf: &mut ReadBuf<'_>,
        ) -> Poll<io::Result<SocketAddr>> {
            self.watched().poll_io(
                cx,
                READ,
                |socket| Ok(Self::read_from(socket, buf, $mode)?.1),
            )
        }
    };
}
