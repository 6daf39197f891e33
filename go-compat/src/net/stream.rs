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
                self.io.io(Interest::WRITABLE, |mut stream| stream.write(buffer))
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
                self.io.poll_io(cx, Interest::WRITABLE, |mut stream| stream.write(buffer))
            }

            #[inline]
            fn poll_write_vectored(
                self: std::pin::Pin<&mut Self>,
                cx: &mut Context<'_>,
                buffers: &[io::IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.io.poll_io(cx, Interest::WRITABLE, |stream| {
                    super::stream::send_vectored(&socket2::SockRef::from(stream), buffers)
                })
            }

            #[inline]
            fn poll_flush(self: std::pin::Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            /// Ends writing. Reading goes on.
            fn poll_close(self: std::pin::Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(match self.shutdown(std::net::Shutdown::Write) {
                    Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(()),
                    outcome => outcome,
                })
            }
        }
    };
}

pub(super) use stream_methods;

/// `sendmsg`, which unlike `writev` can be told to raise no `SIGPIPE`, and skips the file layer.
#[inline]
pub(super) fn send_vectored(
    socket: &socket2::Socket,
    buffers: &[std::io::IoSlice<'_>],
) -> std::io::Result<usize> {
    /// `IOV_MAX` on Linux, macOS and the BSDs. More is an error.
    const MOST_BUFFERS: usize = 1024;
    #[cfg(target_os = "linux")]
    const FLAGS: i32 = libc::MSG_NOSIGNAL;
    #[cfg(not(target_os = "linux"))]
    const FLAGS: i32 = 0;

    match buffers {
        [only] => socket.send_with_flags(only, FLAGS),
        _ => socket.send_vectored_with_flags(&buffers[..buffers.len().min(MOST_BUFFERS)], FLAGS),
    }
}
