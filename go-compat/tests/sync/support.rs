//! A virtual clock to test on, and what else these tests share.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use gosched::{Runtime, time};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};
pub(crate) use testkit::{Manual, waiting};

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
