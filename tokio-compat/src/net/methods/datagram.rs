//! The methods of datagram sockets.

macro_rules! datagram_methods {
    () => {
        readiness_methods!(poll_recv_ready, poll_send_ready);
        readable_method!();
        writable_method!();

        /// Sends a datagram to the connected peer.
        pub async fn send(&self, buf: &[u8]) -> io::Result<usize> {
            self.watched().async_io(WRITE, |socket| layer::send(socket, buf)).await
        }

        /// The polling form of [`send`](Self::send).
        pub fn poll_send(&self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
            self.watched().poll_io(cx, WRITE, |socket| layer::send(socket, buf))
        }

        /// [`send`](Self::send), without waiting.
        pub fn try_send(&self, buf: &[u8]) -> io::Result<usize> {
            self.watched().try_io(WRITE, |socket| layer::send(socket, buf))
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
