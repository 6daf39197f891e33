//! Waiting until a socket is ready.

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
