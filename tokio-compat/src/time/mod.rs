//! Sleeps, timeouts and intervals, on gosched's timers. Only a paused clock rounds deadlines.

#[cfg_attr(not(feature = "test-util"), path = "real_clock.rs")]
mod clock;
pub mod error;
mod instant;
mod interval;
mod sleep;
mod timeout;

pub use std::time::Duration;

#[cfg(feature = "test-util")]
pub(crate) use clock::start_paused;
#[cfg(feature = "test-util")]
pub use clock::{advance, pause, resume};
pub use instant::Instant;
pub use interval::{Interval, interval, interval_at};
pub use sleep::{Sleep, sleep, sleep_until};
pub use timeout::{Timeout, timeout, timeout_at};
pub use upstream::time::MissedTickBehavior;

/// Longer delays are cut to this century, which a paused clock can still jump across.
const LONGEST: Duration = Duration::from_hours(100 * 365 * 24);
