//! Control of a current-thread runtime's clock, for tests.

use super::Duration;
use crate::runtime::Handle;

/// Stops the clock. From then on it jumps to the next timer whenever the runtime has nothing to do.
///
/// Panics if it is paused already, or if the runtime is not a current-thread one.
#[track_caller]
pub fn pause() {
    let runtime = Handle::current().0;
    assert!(!runtime.is_clock_paused(), "the clock is paused already");
    runtime.pause_clock();
}

/// Lets the clock run again. Panics if it is not paused.
#[track_caller]
pub fn resume() {
    let runtime = Handle::current().0;
    assert!(runtime.is_clock_paused(), "the clock is not paused");
    runtime.resume_clock();
}

/// Moves the clock on by `duration`, and yields. Panics if it is not paused.
pub async fn advance(duration: Duration) {
    Handle::current().0.advance_clock(duration);
    crate::task::yield_now().await;
}
