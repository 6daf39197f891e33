//! Sockets, descriptors and signals, against peers on loopback.

#[cfg(target_os = "linux")]
mod accepting;
mod closing;
mod datagrams;
mod deadlines;
#[cfg(unix)]
mod descriptors;
mod dialing;
mod in_memory;
#[cfg(target_os = "linux")]
mod resources;
mod runtimes;
mod sharing;
#[cfg(unix)]
mod signals;
mod standard_input;
mod streams;
#[cfg(unix)]
mod unix;

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::pin;

use futures::channel::oneshot;
use gosched::net::{TcpListener, TcpStream};
use gosched::{JoinHandle, spawn};

#[global_allocator]
static ALLOCATOR: testkit::CountingAllocator = testkit::CountingAllocator;

const ANY_PORT: &str = "127.0.0.1:0";

/// More than the buffers of a loopback connection hold.
const FLOOD: usize = 16 << 20;

/// The two ends of a new connection.
async fn tcp_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind(ANY_PORT).await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await;
    (client.unwrap(), listener.accept().await.unwrap().0)
}

/// Spawns `future`, and returns once it has had to wait.
async fn spawn_waiting<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let (is_waiting, waiting) = oneshot::channel();
    let handle = spawn(async move {
        let (mut future, mut is_waiting) = (pin!(future), Some(is_waiting));
        poll_fn(|cx| {
            let poll = future.as_mut().poll(cx);
            if let Some(sender) = is_waiting.take_if(|_| poll.is_pending()) {
                _ = sender.send(());
            }
            poll
        })
        .await
    });
    waiting.await.expect("the future finished without waiting");
    handle
}

/// Asserts that `outcome` is an error of this `kind` whose message has these `words`.
#[track_caller]
fn assert_fails<T>(outcome: io::Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = outcome else {
        panic!("succeeded, where {kind:?} was expected");
    };
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}
