//! Stands in for `clock.rs` without the feature `test-util`, when the clock cannot be paused.

use super::{Duration, Instant};

#[inline]
pub(super) fn rounding(_deadline: impl FnOnce() -> Instant) -> Duration {
    Duration::ZERO
}
