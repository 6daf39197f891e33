//! Turns a hang into a failure.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{panic, thread};

/// Far longer than any test needs, even on a loaded machine.
pub const DEADLINE: Duration = Duration::from_secs(120);

/// Runs `test` on a thread of its own, and fails if it outlasts [`DEADLINE`].
#[track_caller]
pub fn deadline<T: Send + 'static>(test: impl FnOnce() -> T + Send + 'static) -> T {
    let (running, finished) = mpsc::channel::<()>();
    // `child` finds the test by the name of its thread.
    let name = thread::current().name().unwrap_or("test").to_owned();
    let runner = thread::Builder::new().name(name).spawn(move || {
        let _running = running;
        test()
    });
    let runner = runner.expect("a thread for the test");
    let hung = finished.recv_timeout(DEADLINE) == Err(RecvTimeoutError::Timeout);
    assert!(!hung, "the test did not finish within {DEADLINE:?}");
    runner
        .join()
        .unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Blocks the thread until `condition` holds, and fails after [`DEADLINE`].
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < DEADLINE, "the condition never held");
        thread::sleep(Duration::from_micros(200));
    }
}
