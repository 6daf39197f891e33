//! The methods of listeners, and of the streams that they accept.

macro_rules! listener_methods {
    ($stream:ident, $accept:expr) => {
        /// Waits for a connection.
        pub async fn accept(&self) -> io::Result<($stream, SocketAddr)> {
            Self::admit(self.watched().async_io(READ, $accept).await?)
        }

        /// The polling form of [`accept`](Self::accept).
        pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<($stream, SocketAddr)>> {
            self.watched()
                .poll_io(cx, READ, $accept)
                .map(|accepted| Self::admit(accepted?))
        }

        fn admit(
            (socket, peer): (Socket, impl Into<SocketAddr>),
        ) -> io::Result<($stream, SocketAddr)> {
            Ok(($stream(Watched::accepted(socket)?), peer.into()))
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
                .try_io(WRITE, |socket| layer::send(socket, buf))
        }

        /// Writes as much as fits from several buffers.
        pub fn try_write_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
            self.watched()
                .try_io(WRITE, |socket| layer::send_vectored(socket, bufs))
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
                    .poll_io(cx, WRITE, |socket| layer::send(socket, buf))
            }

            #[inline]
            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.watched()
                    .poll_io(cx, WRITE, |socket| layer::send_vectored(socket, bufs))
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
