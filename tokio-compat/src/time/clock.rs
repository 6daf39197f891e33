//! Control of a current-thread runtime's clock, for tests.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gosched_executor::layer;

use super::{Duration, Instant};
use crate::runtime::Handle;
use crate::runtime::context::State;
use crate::unwind::lock;

/// The resolution of tokio's timers.
const TICK: Duration = Duration::from_millis(1);

/// Spares the timers of a process that never pauses a clock from asking.
static WAS_EVER_PAUSED: AtomicBool = AtomicBool::new(false);

/// Stops the clock. From then on it jumps to the next timer whenever the runtime has nothing to do.
///
/// Panics if it is paused already, or if the runtime is not a current-thread one.
#[track_caller]
pub fn pause() {
    stop_clocks(upstream::time::pause);
}

/// [`pause`] for a new runtime, whose helper has started paused.
#[track_caller]
pub(crate) fn start_paused() {
    stop_clocks(|| {});
}

#[track_caller]
fn stop_clocks(pause_helper: fn()) {
    let runtime = Handle::current().0;
    assert!(!runtime.is_clock_paused(), "the clock is paused already");
    runtime.pause_clock();
    WAS_EVER_PAUSED.store(true, Relaxed);
    set_paused_at(Some(Instant::now()), pause_helper);
}

/// Lets the clock run again. Panics if it is not paused.
#[track_caller]
pub fn resume() {
    let runtime = Handle::current().0;
    assert!(runtime.is_clock_paused(), "the clock is not paused");
    runtime.resume_clock();
    set_paused_at(None, upstream::time::resume);
}

/// Moves the clock on by `duration`, and yields. Panics if it is not paused.
pub async fn advance(duration: Duration) {
    Handle::current().0.advance_clock(duration);
    #[cfg(target_os = "linux")]
    if layer::with_extension(|state: &State| {
        state.outer_loop.get().is_some() && lock(&state.paused_at).is_some()
    }) == Some(true)
    {
        // It yields too.
        return upstream::time::advance(duration).await;
    }
    crate::task::yield_now().await;
}

/// Records a change of our clock, and makes it to the helper's if that follows ours.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn set_paused_at(time: Option<Instant>, change_helper: fn()) {
    layer::with_extension(|state: &State| {
        let earlier = std::mem::replace(&mut *lock(&state.paused_at), time);
        #[cfg(target_os = "linux")]
        if let Some(outer_loop) = state.outer_loop.get() {
            // gosched's own API may have paused or resumed our clock alone.
            if earlier.is_some() != time.is_some() {
                change_helper();
            }
            outer_loop.set_paused_at(time.map(Instant::into_std));
        }
    });
}

/// How long after `deadline` its timer should fire.
///
/// Tests compare the readings of a paused clock exactly, so there timers fire on tokio's ticks.
#[inline]
pub(super) fn rounding(deadline: impl FnOnce() -> Instant) -> Duration {
    let paused_at = WAS_EVER_PAUSED
        .load(Relaxed)
        .then(|| layer::with_extension(|state: &State| *lock(&state.paused_at)));
    let Some(Some(Some(paused_at))) = paused_at else {
        return Duration::ZERO;
    };
    let nanos = (deadline() - paused_at).subsec_nanos();
    Duration::from_nanos((nanos.next_multiple_of(TICK.subsec_nanos()) - nanos).into())
}
