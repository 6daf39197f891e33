//! Sleeps, timeouts, timers and tickers, by the rules of Go 1.23.
//!
//! Everything here follows the runtime's clock, which a test can make virtual.

mod after_func;
mod alarm;
mod timer;

use std::time::{Duration, Instant};

pub use after_func::{AfterFunc, after_func};
pub use alarm::Tick;
pub use gosched_executor::time::{
    Elapsed, Sleep, Timeout, now, sleep, sleep_until, timeout, timeout_at,
};
pub use timer::{Ticker, Timer};

/// The time since `earlier`, or zero if that is still to come.
pub fn since(earlier: Instant) -> Duration {
    now().saturating_duration_since(earlier)
}

/// The time until `later`, or zero if that has passed.
pub fn until(later: Instant) -> Duration {
    later.saturating_duration_since(now())
}
