//! Time: the clock, and the two futures on which every other timer is built.

mod sleep;
mod timeout;

use std::time::Instant;

pub use self::sleep::{Sleep, sleep, sleep_until};
pub use self::timeout::{Elapsed, Timeout, timeout, timeout_at};
use crate::clock::Nanos;
use crate::scheduler::context;

/// The current time. It follows the virtual clock of a runtime that has one.
#[inline]
pub fn now() -> Instant {
    context::virtual_now().map_or_else(Instant::now, Nanos::instant)
}

/// [`now`] as one word.
#[inline]
fn current() -> Nanos {
    context::virtual_now().unwrap_or_else(Nanos::now)
}

/// A time at or before [`current`]. On a worker it costs nothing, and is from just before the poll.
#[inline]
fn recent() -> Nanos {
    context::with_current_local(|local| local.map_or_else(current, |it| it.last_checkpoint()))
}
