//! What TCP and Unix streams have in common.

/// Gives `$stream` its writes, its halves and the `futures` traits, by value and by reference.
/// It reads through its own method `poll_read_with`.
macro_rules! stream_methods {
    ($stream:ident) => {
        impl $stream {
            /// Writes some of `buffer`, and returns how much.
            #[inline]
            #[track_caller]
            pub fn write(&self, buffer: &[u8]) -> impl Future<Output = io::Result<usize>> {
                self.io.write_with(|stream| super::layer::send(&SockRef::from(stream), buffer))
            }

            /// Writes all of `message`, with no other goroutine's bytes inside it, as Go's `Write`
            /// does.
            ///
            /// If it fails or is dropped, it may have written a part. Other writes wait from its
            /// first byte until it ends or is dropped.
            #[inline]
            #[track_caller]
            pub fn write_all(&self, message: &[u8]) -> impl Future<Output = io::Result<()>> {
                self.io.write_all_with(message, |stream, bytes| {
                    super::layer::send(&SockRef::from(stream), bytes)
                })
            }

            /// Splits the stream into halves that can move to different goroutines.
            ///
            /// Sharing a reference or an `Arc` does as well, since `&Self` reads and writes.
            pub fn into_split(self) -> (super::ReadHalf<Self>, super::WriteHalf<Self>) {
                super::halves::split(self)
            }
        }

        super::socket::forward! { $stream:
            /// Ends reading, writing or both. After `Write` the peer sees the end of the stream,
            /// and can still answer.
            fn shutdown(how: std::net::Shutdown) -> ();
        }

        super::stream::stream_methods!(@traits $stream);
        super::stream::stream_methods!(@traits &$stream);
    };

    (@traits $stream:ty) => {
        impl crate::io::AsyncRead for $stream {
            #[inline]
            fn poll_read(
                self: std::pin::Pin<&mut Self>,
                cx: &mut Context<'_>,
                buffer: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                self.poll_read_with(cx, buffer.len(), |mut stream| stream.read(buffer))
            }

            fn poll_read_vectored(
                self: std::pin::Pin<&mut Self>,
                cx: &mut Context<'_>,
                buffers: &mut [io::IoSliceMut<'_>],
            ) -> Poll<io::Result<usize>> {
                // Every system takes this many buffers in one call. It may ignore the rest.
                const SURELY_USED: usize = 16;
                let capacity = buffers.iter().take(SURELY_USED).map(|b| b.len()).sum();
                self.poll_read_with(cx, capacity, |mut stream| stream.read_vectored(buffers))
            }
        }

        impl crate::io::AsyncWrite for $stream {
            #[inline]
            fn poll_write(
                self: std::pin::Pin<&mut Self>,
                cx: &mut Context<'_>,
                buffer: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.io.poll_write_with(cx, |stream| {
                    super::layer::send(&SockRef::from(stream), buffer)
                })
            }

            #[inline]
            fn poll_write_vectored(
                self: std::pin::Pin<&mut Self>,
                cx: &mut Context<'_>,
                buffers: &[io::IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.io.poll_write_with(cx, |stream| {
                    super::layer::send_vectored(&SockRef::from(stream), buffers)
                })
            }

            #[inline]
            fn poll_flush(self: std::pin::Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            /// Ends writing. Reading goes on.
            fn poll_close(self: std::pin::Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(match self.std() {
                    Ok(stream) => super::layer::shutdown_write(&SockRef::from(stream)),
                    Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(()),
                    Err(error) => Err(error),
                })
            }
        }
    };
}

pub(super) use stream_methods;
