//! tokio, with tokio-util where tokio sends its users there. With no workers, the runtime is the
//! current-thread one.

use std::io;
use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{self, Builder};
use tokio::sync::{Mutex, RwLock, mpsc, oneshot};
use tokio::{task, time};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use workloads::adapter::*;

/// The runtime, and its `mpsc` channel.
pub struct Tokio(runtime::Runtime);

impl Runtime for Tokio {
    type Join<T: Portable> = Joined<task::JoinHandle<T>>;

    fn start(workers: usize) -> Self {
        let built = match workers {
            0 => Builder::new_current_thread().enable_all().build(),
            _ => Builder::new_multi_thread()
                .worker_threads(workers)
                .enable_all()
                .build(),
        };
        Self(built.expect("start tokio"))
    }

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.0.block_on(future)
    }

    fn go_remote(&self, task: impl Future<Output = ()> + Portable) {
        self.0.spawn(task);
    }

    fn spawn_remote<T: Portable>(&self, task: impl Future<Output = T> + Portable) -> Self::Join<T> {
        Joined(self.0.spawn(task))
    }

    fn go(task: impl Future<Output = ()> + Portable) {
        tokio::spawn(task);
    }

    fn spawn<T: Portable>(task: impl Future<Output = T> + Portable) -> Self::Join<T> {
        Joined(tokio::spawn(task))
    }

    fn spawn_blocking<T: Portable>(call: impl FnOnce() -> T + Portable) -> Self::Join<T> {
        Joined(task::spawn_blocking(call))
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        task::yield_now()
    }

    fn sleep(time: Duration) -> impl Future + Send {
        time::sleep(time)
    }

    fn timeout(
        time: Duration,
        future: impl Future<Output = ()> + Send,
    ) -> impl Future<Output: Maybe<()>> + Send {
        time::timeout(time, future)
    }
}

impl BlockInPlace for Tokio {
    fn block_in_place<T>(call: impl FnOnce() -> T) -> T {
        task::block_in_place(call)
    }
}

impl<T: Portable> Channel<T> for Tokio {
    type Sender = mpsc::Sender<T>;
    type Receiver = mpsc::Receiver<T>;

    fn bounded(capacity: usize) -> (Self::Sender, Self::Receiver) {
        mpsc::channel(capacity)
    }

    fn send(tx: &mut Self::Sender, value: T) -> impl Future<Output: Maybe<()>> + Send {
        tx.send(value)
    }

    fn recv(rx: &mut Self::Receiver) -> impl Future<Output: Maybe<T>> + Send {
        rx.recv()
    }
}

workloads::impl_select!(Tokio, tokio);

impl Oneshot for Tokio {
    fn oneshot() -> (
        impl FnOnce(u64) + Portable,
        impl Future<Output: Maybe<u64>> + Portable,
    ) {
        let (tx, rx) = oneshot::channel();
        (move |value| tx.send(value).expect("a receiver"), rx)
    }
}

impl Locks for Tokio {
    type Mutex = Mutex<u64>;
    type RwLock = RwLock<[u64; 2]>;

    fn lock(mutex: &Self::Mutex) -> impl Future<Output: DerefMut<Target = u64> + Send> + Send {
        mutex.lock()
    }

    fn read(lock: &Self::RwLock) -> impl Future<Output: Deref<Target = [u64; 2]>> + Send {
        lock.read()
    }

    fn write(
        lock: &Self::RwLock,
    ) -> impl Future<Output: DerefMut<Target = [u64; 2]> + Send> + Send {
        lock.write()
    }
}

impl WaitGroups for Tokio {
    type Group = TaskTracker;

    fn go_in(group: &mut TaskTracker, task: impl Future<Output = ()> + Portable) {
        group.spawn(task);
    }

    async fn wait(group: TaskTracker) {
        group.close();
        group.wait().await;
    }
}

impl Contexts for Tokio {
    type Context = CancellationToken;

    fn root() -> CancellationToken {
        CancellationToken::new()
    }

    fn child(parent: &CancellationToken) -> CancellationToken {
        parent.child_token()
    }

    fn cancel(context: &CancellationToken) {
        context.cancel();
    }

    fn is_cancelled(context: &CancellationToken) -> bool {
        context.is_cancelled()
    }
}

impl Tcp for Tokio {
    type Listener = TcpListener;
    type Stream = TcpStream;

    async fn bind(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
        let listener = TcpListener::bind(address).await?;
        listener.local_addr().map(|address| (listener, address))
    }

    async fn accept(listener: &TcpListener) -> io::Result<TcpStream> {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true).map(|()| stream)
    }

    async fn connect(address: SocketAddr) -> io::Result<TcpStream> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true).map(|()| stream)
    }

    fn receive<'a>(
        stream: &'a mut TcpStream,
        buffer: &'a mut [u8],
    ) -> impl Future<Output = io::Result<usize>> + Send {
        stream.read(buffer)
    }

    fn transmit<'a>(
        stream: &'a mut TcpStream,
        bytes: &'a [u8],
    ) -> impl Future<Output = io::Result<()>> + Send {
        stream.write_all(bytes)
    }
}
