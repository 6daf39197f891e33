//! A virtual clock to test on, and futures that are polled by hand.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use gosched::{Runtime, time};
use gosched_executor::budget;
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use testkit::WakeCounter;

pub(crate) const HOUR: Duration = Duration::from_secs(3600);

pub(crate) fn ms(n: u64) -> Duration {
    Duration::from_millis(n)
}

/// Runs `test` on one thread and a virtual clock, under a deadline.
pub(crate) fn simulated(test: impl AsyncFnOnce() + Send + 'static) {
    testkit::deadline(|| {
        let runtime = Runtime::builder().caller_driven(true).build().unwrap();
        runtime.handle().pause_clock();
        runtime.block_on(test());
    });
}

/// Lets every other goroutine run until it waits. The virtual clock moves only then.
pub(crate) async fn settle() {
    time::sleep(Duration::from_micros(1)).await;
}

/// The message that `action` panics with.
pub(crate) fn panic_message<T>(action: impl FnOnce() -> T) -> String {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(action));
    match outcome.err().expect("a panic").downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast::<&str>().unwrap().to_string(),
    }
}

/// A future that runs only when the test polls it, each time with a new waker.
pub(crate) struct Manual<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + 'a>>,
    wakes: Arc<WakeCounter>,
}

impl<'a, T> Manual<'a, T> {
    pub(crate) fn new(future: impl Future<Output = T> + 'a) -> Self {
        Self {
            future: Box::pin(future),
            wakes: Arc::default(),
        }
    }

    /// Polls `future` once, and checks that it has to wait.
    #[track_caller]
    pub(crate) fn parked(future: impl Future<Output = T> + 'a) -> Self {
        let mut manual = Self::new(future);
        assert!(manual.poll().is_none(), "the future did not wait");
        manual
    }

    pub(crate) fn poll(&mut self) -> Option<T> {
        self.wakes = Arc::default();
        let waker = Waker::from(self.wakes.clone());
        match budget::nested(|| self.future.as_mut().poll(&mut Context::from_waker(&waker))) {
            Poll::Ready(output) => Some(output),
            Poll::Pending => None,
        }
    }

    /// Whether the waker of the latest poll has been woken.
    pub(crate) fn woken(&self) -> bool {
        self.wakes.count() > 0
    }

    /// Checks that the future has been woken and is ready.
    #[track_caller]
    pub(crate) fn finish(mut self) -> T {
        assert!(self.woken(), "the future was not woken");
        self.poll().expect("the future to be ready")
    }
}

/// What goroutines did, in order.
#[derive(Clone, Default)]
pub(crate) struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Log<T> {
    pub(crate) fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    pub(crate) fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// Runs `test` on the same few hundred random inputs every time.
pub(crate) fn check_seeded<S: Strategy>(inputs: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases: 300,
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(1),
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        test(input);
        Ok(())
    });
    outcome.unwrap();
}
