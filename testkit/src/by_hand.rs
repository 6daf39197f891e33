//! Polling without a runtime, so that a test decides the order of every step.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use gosched_executor::budget;

use crate::WakeCounter;

/// A future that gets a new waker at each poll.
pub struct Manual<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + 'a>>,
    wakes: Arc<WakeCounter>,
}

impl<'a, T> Manual<'a, T> {
    /// Does not poll it yet.
    pub fn new(future: impl Future<Output = T> + 'a) -> Self {
        Self {
            future: Box::pin(future),
            wakes: Arc::default(),
        }
    }

    /// Polls it once, on a full budget.
    pub fn poll(&mut self) -> Poll<T> {
        let (wakes, waker) = WakeCounter::with_waker();
        self.wakes = wakes;
        budget::nested(|| self.future.as_mut().poll(&mut Context::from_waker(&waker)))
    }

    /// Whether the latest poll's waker has been woken.
    pub fn is_woken(&self) -> bool {
        self.wakes.count() > 0
    }

    /// Asserts that it was not woken, and is still pending.
    #[track_caller]
    pub fn still_waits(&mut self) {
        assert!(!self.is_woken(), "woken for nothing");
        assert!(self.poll().is_pending(), "expected to wait");
    }

    /// Asserts that it was woken, and returns its output.
    #[track_caller]
    pub fn finish(self) -> T {
        assert!(self.is_woken(), "not woken");
        self.ready()
    }

    #[track_caller]
    fn ready(mut self) -> T {
        match self.poll() {
            Poll::Ready(output) => output,
            Poll::Pending => panic!("expected to be ready"),
        }
    }
}

impl<T> fmt::Debug for Manual<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manual").finish_non_exhaustive()
    }
}

/// Polls `future` once, and asserts that it waits.
#[track_caller]
pub fn waiting<'a, T>(future: impl Future<Output = T> + 'a) -> Manual<'a, T> {
    let mut manual = Manual::new(future);
    manual.still_waits();
    manual
}

/// Polls `future` once, and asserts that it is ready.
#[track_caller]
pub fn now<T>(future: impl Future<Output = T>) -> T {
    Manual::new(future).ready()
}
