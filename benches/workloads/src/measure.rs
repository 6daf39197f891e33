//! Turning elapsed time into figures.

use std::time::{Duration, Instant};

pub(crate) fn nanos_each(start: Instant, operations: u64) -> f64 {
    start.elapsed().as_nanos() as f64 / operations as f64
}

pub(crate) fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// The smallest sample that is at least as large as `percent` of them. There must be one.
pub fn percentile(mut samples: Vec<Duration>, percent: usize) -> Duration {
    samples.sort_unstable();
    samples[(samples.len() * percent).div_ceil(100) - 1]
}

/// `0 + 1 + … + (n - 1)`: what a receiver of the first `n` numbers must have added up.
pub(crate) fn sum_below(n: u64) -> u64 {
    (0..n).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let seconds = |n| (1..=n).rev().map(Duration::from_secs).collect();
        assert_eq!(percentile(seconds(1), 99).as_secs(), 1);
        assert_eq!(percentile(seconds(5), 50).as_secs(), 3);
        assert_eq!(percentile(seconds(10), 99).as_secs(), 10);
        assert_eq!(percentile(seconds(200), 99).as_secs(), 198);
    }
}
