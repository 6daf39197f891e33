//! What the workloads ask of a runtime.
//!
//! The signatures are loose enough for an adapter to return the library's own future, so that
//! after inlining a workload is the code one would write against that library directly.

use std::fmt::Debug;
use std::io;
use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

/// What may move between tasks.
pub trait Portable: Send + 'static {}
impl<T: Send + 'static> Portable for T {}

/// `Option<T>` or `Result<T, _>`: libraries differ in how they say "closed" or "too late".
pub trait Maybe<T>: Send {
    /// The value, if there is one.
    fn value(self) -> Option<T>;
}

impl<T: Send> Maybe<T> for Option<T> {
    fn value(self) -> Option<T> {
        self
    }
}

impl<T: Send, E: Send> Maybe<T> for Result<T, E> {
    fn value(self) -> Option<T> {
        self.ok()
    }
}

/// Unwraps the result of a join handle, and is no larger than the handle.
pub struct Joined<H>(pub H);

impl<T, E: Debug, H: Future<Output = Result<T, E>> + Unpin> Future for Joined<H> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        Pin::new(&mut self.0)
            .poll(cx)
            .map(|result| result.expect("a task failed"))
    }
}

/// Tasks and timers. The functions without `self` are called from tasks.
pub trait Runtime: Sized + 'static {
    /// A handle that yields a task's output.
    type Join<T: Portable>: Future<Output = T> + Portable;

    /// Starts a runtime with this many workers.
    fn start(workers: usize) -> Self;
    /// Waits for a future from a thread that is not the runtime's.
    fn block_on<T>(&self, future: impl Future<Output = T>) -> T;
    /// [`Self::go`] from a thread that is not the runtime's.
    fn go_remote(&self, task: impl Future<Output = ()> + Portable);
    /// [`Self::spawn`] from a thread that is not the runtime's.
    fn spawn_remote<T: Portable>(&self, task: impl Future<Output = T> + Portable) -> Self::Join<T>;

    /// Starts a detached task.
    fn go(task: impl Future<Output = ()> + Portable);
    /// Starts a task to be joined.
    fn spawn<T: Portable>(task: impl Future<Output = T> + Portable) -> Self::Join<T>;
    /// Runs a function where it may block.
    fn spawn_blocking<T: Portable>(call: impl FnOnce() -> T + Portable) -> Self::Join<T>;
    /// Lets other tasks run.
    fn yield_now() -> impl Future<Output = ()> + Send;
    /// Waits for at least `time`.
    fn sleep(time: Duration) -> impl Future + Send;
    /// Gives up on `future` after `time`.
    fn timeout(
        time: Duration,
        future: impl Future<Output = ()> + Send,
    ) -> impl Future<Output: Maybe<()>> + Send;

    /// Runs a workload as a spawned task, which every runtime serves better than its `block_on`.
    fn run<T: Portable>(&self, workload: impl Future<Output = T> + Portable) -> T {
        self.block_on(self.spawn_remote(workload))
    }

    /// Runs a future the way the runtime's `main` attribute would.
    fn run_as_main(&self, main: impl Future<Output = f64> + Portable) -> f64 {
        self.block_on(main)
    }
}

/// A runtime that can be told of a blocking call made in place.
pub trait BlockInPlace: Runtime {
    /// Announces and makes the call.
    fn block_in_place<T>(call: impl FnOnce() -> T) -> T;
}

/// One kind of bounded channel.
pub trait Channel<T: Portable>: 'static {
    /// Whether a capacity of 0 makes a rendezvous.
    const RENDEZVOUS: bool = false;
    /// The sending end.
    type Sender: Portable;
    /// The receiving end.
    type Receiver: Portable;

    /// Makes a channel.
    fn bounded(capacity: usize) -> (Self::Sender, Self::Receiver);
    /// Sends a value, or fails if no receiver is left.
    fn send(tx: &mut Self::Sender, value: T) -> impl Future<Output: Maybe<()>> + Send;
    /// Receives a value, or nothing once the channel is closed and empty.
    fn recv(rx: &mut Self::Receiver) -> impl Future<Output: Maybe<T>> + Send;
}

/// A channel whose receives can race without losing a value.
pub trait Select<const N: usize>: Channel<u64> {
    /// Receives from whichever channel is ready, favouring none.
    fn select(from: &mut [Self::Receiver; N]) -> impl Future<Output: Maybe<u64>> + Send;
}

/// Implements [`Select`] over 2, 4 and 16 channels with a library's `select!` macro.
#[macro_export]
macro_rules! impl_select {
    ($channel:ty, $library:ident) => {
        $crate::impl_select!($channel, $library, 2: a b);
        $crate::impl_select!($channel, $library, 4: a b c d);
        $crate::impl_select!($channel, $library, 16: a b c d e f g h i j k l m n o p);
    };
    ($channel:ty, $library:ident, $count:literal: $($rx:ident)+) => {
        impl $crate::adapter::Select<$count> for $channel {
            fn select(
                [$($rx),+]: &mut [Self::Receiver; $count],
            ) -> impl Future<Output: $crate::adapter::Maybe<u64>> + Send {
                async move { $library::select! { $(value = $rx.recv() => value,)+ } }
            }
        }
    };
}

/// The library's best channel for a single value.
pub trait Oneshot: 'static {
    /// Makes a channel: a function that sends, and a future that receives.
    fn oneshot() -> (
        impl FnOnce(u64) + Portable,
        impl Future<Output: Maybe<u64>> + Portable,
    );
}

/// Locks that a task can wait for.
pub trait Locks: Runtime {
    /// A mutex around a counter.
    type Mutex: Default + Sync + Portable;
    /// A reader-writer lock around two counters.
    type RwLock: Default + Sync + Portable;

    /// Takes the mutex.
    fn lock(mutex: &Self::Mutex) -> impl Future<Output: DerefMut<Target = u64> + Send> + Send;
    /// Takes a share of the lock.
    fn read(lock: &Self::RwLock) -> impl Future<Output: Deref<Target = [u64; 2]>> + Send;
    /// Takes all of the lock.
    fn write(lock: &Self::RwLock)
    -> impl Future<Output: DerefMut<Target = [u64; 2]> + Send> + Send;
}

/// The library's nearest thing to Go's `WaitGroup`.
pub trait WaitGroups: Runtime {
    /// A group of tasks.
    type Group: Default + Send;

    /// Starts a task in the group.
    fn go_in(group: &mut Self::Group, task: impl Future<Output = ()> + Portable);
    /// Waits for all the group's tasks.
    fn wait(group: Self::Group) -> impl Future<Output = ()> + Send;
}

/// The library's nearest thing to Go's `context`.
pub trait Contexts: Runtime {
    /// A context, with the means to cancel it.
    type Context: Send;

    /// A context without a parent.
    fn root() -> Self::Context;
    /// A context that its parent would cancel.
    fn child(parent: &Self::Context) -> Self::Context;
    /// Cancels a context.
    fn cancel(context: &Self::Context);
    /// Whether it has been cancelled.
    fn is_cancelled(context: &Self::Context) -> bool;
}

/// TCP, with Nagle's algorithm off as it is in Go.
pub trait Tcp: Runtime {
    /// A listening socket.
    type Listener: Portable;
    /// A connection.
    type Stream: Portable;

    /// Listens, and says on which address.
    fn bind(
        address: SocketAddr,
    ) -> impl Future<Output = io::Result<(Self::Listener, SocketAddr)>> + Send;
    /// Takes the next connection.
    fn accept(listener: &Self::Listener) -> impl Future<Output = io::Result<Self::Stream>> + Send;
    /// Makes a connection.
    fn connect(address: SocketAddr) -> impl Future<Output = io::Result<Self::Stream>> + Send;
    /// Reads some bytes.
    fn receive<'a>(
        stream: &'a mut Self::Stream,
        buffer: &'a mut [u8],
    ) -> impl Future<Output = io::Result<usize>> + Send;
    /// Writes all the bytes.
    fn transmit<'a>(
        stream: &'a mut Self::Stream,
        bytes: &'a [u8],
    ) -> impl Future<Output = io::Result<()>> + Send;
}
