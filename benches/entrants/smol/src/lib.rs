//! smol's executor, timers, channels, locks and sockets.

use std::marker::PhantomData;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::ops::{Deref, DerefMut};
use std::time::Duration;
use std::{io, thread};

use smol::future::{self, FutureExt, race};
use smol::io::{AsyncReadExt, AsyncWriteExt};
use smol::lock::{Mutex, RwLock};
use smol::{Async, Task, Timer, channel};
use workloads::adapter::*;
use workloads::{blocking, channels, compute, foreign, net, sync, tasks, timers};

/// An executor in a `static`, as behind `smol::spawn`.
pub trait Global: 'static {
    /// Starts a task on it.
    fn spawn<T: Portable>(task: impl Future<Output = T> + Portable) -> Task<T>;
    /// Runs its tasks for ever.
    fn work() -> impl Future<Output = ()>;
}

/// The entrant's `main`. smol has no contexts and no blocking in place.
pub fn main<E: Global>() -> ! {
    workloads::main::<Smol<E>>(&[
        tasks::run,
        timers::run,
        foreign::run,
        blocking::run,
        compute::run,
        compute::pipeline::<_, AsyncChannel>,
        channels::one_to_one::<_, AsyncChannel>,
        channels::many_to_one::<_, AsyncChannel>,
        channels::many_to_many::<_, AsyncChannel>,
        channels::select::<_, AsyncChannel>,
        channels::oneshot,
        sync::locks,
        sync::wait_groups,
        net::run,
    ])
}

struct Smol<E>(PhantomData<E>);

impl<E: Global> Runtime for Smol<E> {
    type Join<T: Portable> = Task<T>;

    fn start(workers: usize) -> Self {
        for _ in 0..workers {
            thread::spawn(|| smol::block_on(E::work()));
        }
        Self(PhantomData)
    }

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        // `smol::block_on` would make this thread one more that drives the reactor.
        future::block_on(future)
    }

    fn go_remote(&self, task: impl Future<Output = ()> + Portable) {
        Self::go(task);
    }

    fn spawn_remote<T: Portable>(&self, task: impl Future<Output = T> + Portable) -> Task<T> {
        E::spawn(task)
    }

    fn go(task: impl Future<Output = ()> + Portable) {
        E::spawn(task).detach();
    }

    fn spawn<T: Portable>(task: impl Future<Output = T> + Portable) -> Task<T> {
        E::spawn(task)
    }

    fn spawn_blocking<T: Portable>(call: impl FnOnce() -> T + Portable) -> Task<T> {
        smol::unblock(call)
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        future::yield_now()
    }

    fn sleep(time: Duration) -> impl Future + Send {
        Timer::after(time)
    }

    fn timeout(
        time: Duration,
        future: impl Future<Output = ()> + Send,
    ) -> impl Future<Output: Maybe<()>> + Send {
        let in_time = async {
            future.await;
            Some(())
        };
        in_time.or(async move {
            Timer::after(time).await;
            None
        })
    }
}

struct AsyncChannel;

impl<T: Portable> Channel<T> for AsyncChannel {
    type Sender = channel::Sender<T>;
    type Receiver = channel::Receiver<T>;

    fn bounded(capacity: usize) -> (Self::Sender, Self::Receiver) {
        channel::bounded(capacity)
    }

    fn send(tx: &mut Self::Sender, value: T) -> impl Future<Output: Maybe<()>> + Send {
        tx.send(value)
    }

    fn recv(rx: &mut Self::Receiver) -> impl Future<Output: Maybe<T>> + Send {
        rx.recv()
    }
}

impl Select<2> for AsyncChannel {
    fn select([a, b]: &mut [Self::Receiver; 2]) -> impl Future<Output: Maybe<u64>> + Send {
        race(a.recv(), b.recv())
    }
}

impl Select<4> for AsyncChannel {
    fn select(from: &mut [Self::Receiver; 4]) -> impl Future<Output: Maybe<u64>> + Send {
        race_four(|i| from[i].recv())
    }
}

impl Select<16> for AsyncChannel {
    fn select(from: &mut [Self::Receiver; 16]) -> impl Future<Output: Maybe<u64>> + Send {
        race_four(|i| race_four(|j| from[4 * i + j].recv()))
    }
}

/// A balanced tree of races gives each case the same chance.
fn race_four<F: Future>(case: impl Fn(usize) -> F) -> Race<Race<F>> {
    race(race(case(0), case(1)), race(case(2), case(3)))
}

type Race<F> = future::Race<F, F>;

impl<E: Global> Oneshot for Smol<E> {
    fn oneshot() -> (
        impl FnOnce(u64) + Portable,
        impl Future<Output: Maybe<u64>> + Portable,
    ) {
        let (tx, rx) = channel::bounded(1);
        (move |value| tx.try_send(value).expect("room"), async move {
            rx.recv().await
        })
    }
}

impl<E: Global> Locks for Smol<E> {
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

impl<E: Global> WaitGroups for Smol<E> {
    type Group = Vec<Task<()>>;

    fn go_in(group: &mut Self::Group, task: impl Future<Output = ()> + Portable) {
        group.push(E::spawn(task));
    }

    async fn wait(group: Self::Group) {
        for task in group {
            task.await;
        }
    }
}

impl<E: Global> Tcp for Smol<E> {
    type Listener = Async<TcpListener>;
    type Stream = Async<TcpStream>;

    async fn bind(address: SocketAddr) -> io::Result<(Self::Listener, SocketAddr)> {
        let listener = Self::Listener::bind(address)?;
        listener
            .get_ref()
            .local_addr()
            .map(|address| (listener, address))
    }

    async fn accept(listener: &Self::Listener) -> io::Result<Self::Stream> {
        let (stream, _) = listener.accept().await?;
        stream.get_ref().set_nodelay(true).map(|()| stream)
    }

    async fn connect(address: SocketAddr) -> io::Result<Self::Stream> {
        let stream = Self::Stream::connect(address).await?;
        stream.get_ref().set_nodelay(true).map(|()| stream)
    }

    fn receive<'a>(
        stream: &'a mut Self::Stream,
        buffer: &'a mut [u8],
    ) -> impl Future<Output = io::Result<usize>> + Send {
        stream.read(buffer)
    }

    fn transmit<'a>(
        stream: &'a mut Self::Stream,
        bytes: &'a [u8],
    ) -> impl Future<Output = io::Result<()>> + Send {
        stream.write_all(bytes)
    }
}
