//! The cheapest way to wait for detached tasks, and the same on every runtime.

use std::future::poll_fn;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::Poll;

use atomic_waker::AtomicWaker;

/// A countdown with one waiter.
#[derive(Default)]
pub(crate) struct Latch {
    remaining: AtomicU64,
    waiter: AtomicWaker,
}

impl Latch {
    /// Leaked, so that tasks share it as Go's do: without a reference count.
    pub(crate) fn new() -> &'static Self {
        Box::leak(Box::default())
    }

    pub(crate) fn add(&self, count: u64) {
        self.remaining.fetch_add(count, Relaxed);
    }

    pub(crate) fn done(&self) {
        // Pairs with the load in `wait`.
        match self.remaining.fetch_sub(1, Release) {
            0 => panic!("more tasks finished than were started"),
            1 => self.waiter.wake(),
            _ => {}
        }
    }

    pub(crate) fn wait(&self) -> impl Future<Output = ()> {
        poll_fn(|cx| {
            self.waiter.register(cx.waker());
            match self.remaining.load(Acquire) {
                0 => Poll::Ready(()),
                _ => Poll::Pending,
            }
        })
    }
}
