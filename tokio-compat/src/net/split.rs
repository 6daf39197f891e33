//! The halves of a stream, which are the same for TCP and Unix sockets.

/// Declares the four halves of `$stream`, and gives it and them their reads and writes.
macro_rules! stream_with_halves {
    ($stream:ident, $read:expr) => {
        use std::sync::Arc;

        /// The reading half of a borrowed stream.
        #[derive(Debug)]
        pub struct ReadHalf<'a>(&'a $stream);

        /// The writing half of a borrowed stream.
        #[derive(Debug)]
        pub struct WriteHalf<'a>(&'a $stream);

        /// The reading half of a stream that its halves own.
        #[derive(Debug)]
        pub struct OwnedReadHalf(Arc<$stream>);

        /// The writing half of a stream that its halves own. Dropping it ends the writing side.
        #[derive(Debug)]
        pub struct OwnedWriteHalf(Arc<$stream>, OnDrop);

        #[derive(Debug)]
        enum OnDrop {
            Shutdown,
            Nothing,
        }

        /// Two halves came from different streams.
        #[derive(Debug)]
        pub struct ReuniteError(pub OwnedReadHalf, pub OwnedWriteHalf);

        impl std::fmt::Display for ReuniteError {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("the two halves belong to different streams")
            }
        }

        impl std::error::Error for ReuniteError {}

        impl $stream {
            readiness_methods!(poll_read_ready, poll_write_ready);
            read_methods!();
            write_methods!();

            /// Borrows the stream as two halves that can be used at once.
            pub fn split(&mut self) -> (ReadHalf<'_>, WriteHalf<'_>) {
                (ReadHalf(self), WriteHalf(self))
            }

            /// Divides the stream into halves that can go to different tasks.
            pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
                let stream = Arc::new(self);
                (
                    OwnedReadHalf(stream.clone()),
                    OwnedWriteHalf(stream, OnDrop::Shutdown),
                )
            }
        }

        impl AsRef<Self> for $stream {
            fn as_ref(&self) -> &Self {
                self
            }
        }

        impl OwnedReadHalf {
            /// Undoes `into_split`.
            pub fn reunite(self, other: OwnedWriteHalf) -> Result<$stream, ReuniteError> {
                if !Arc::ptr_eq(&self.0, &other.0) {
                    return Err(ReuniteError(self, other));
                }
                other.forget();
                Ok(Arc::into_inner(self.0).expect("a stream has only two halves"))
            }
        }

        impl OwnedWriteHalf {
            /// Undoes `into_split`.
            pub fn reunite(self, other: OwnedReadHalf) -> Result<$stream, ReuniteError> {
                other.reunite(self)
            }

            /// Drops this half, and leaves the writing side open.
            pub fn forget(mut self) {
                self.1 = OnDrop::Nothing;
            }
        }

        impl Drop for OwnedWriteHalf {
            fn drop(&mut self) {
                if let OnDrop::Shutdown = self.1 {
                    _ = self.watched().shutdown_write();
                }
            }
        }

        half!($stream, ReadHalf<'_>, read_methods);
        half!($stream, OwnedReadHalf, read_methods);
        half!($stream, WriteHalf<'_>, write_methods);
        half!($stream, OwnedWriteHalf, write_methods);
        impl_async_read!($stream, $read);
        impl_async_read!(ReadHalf<'_>, $read);
        impl_async_read!(OwnedReadHalf, $read);
        impl_async_write!($stream);
        impl_async_write!(WriteHalf<'_>);
        impl_async_write!(OwnedWriteHalf);
    };
}

macro_rules! half {
    ($stream:ident, $half:ty, $methods:ident) => {
        impl $half {
            connection_methods!();
            $methods!();

            /// The address of this end.
            pub fn local_addr(&self) -> io::Result<SocketAddr> {
                self.0.local_addr()
            }

            #[inline]
            fn watched(&self) -> &Watched {
                self.0.watched()
            }
        }

        impl AsRef<$stream> for $half {
            fn as_ref(&self) -> &$stream {
                &self.0
            }
        }
    };
}
