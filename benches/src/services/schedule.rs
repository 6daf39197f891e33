//! When each request is due, and whether it is long.

use std::time::Duration;

use super::mix::Mix;

/// One request of the schedule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrival {
    /// The time since the start of the run.
    pub due: Duration,
    pub long: bool,
    /// False during the warm-up.
    pub measured: bool,
}

/// Poisson arrivals. The same seed gives the same ones.
pub struct Schedule {
    mix: Mix,
    warm_up: Duration,
    end: Duration,
    random: u64,
    clock: Duration,
    has_measured_short: bool,
}

impl Schedule {
    pub fn new(mix: Mix, warm_up: Duration, window: Duration, seed: u64) -> Self {
        Self {
            mix,
            warm_up,
            end: warm_up + window,
            // Spread over the word, and odd: xorshift must not start at zero.
            random: (seed + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1,
            clock: Duration::ZERO,
            has_measured_short: false,
        }
    }

    /// A number from 0 up to but not including 1, by xorshift64*.
    fn uniform(&mut self) -> f64 {
        self.random ^= self.random >> 12;
        self.random ^= self.random << 25;
        self.random ^= self.random >> 27;
        (self.random.wrapping_mul(0x2545_f491_4f6c_dd1d) >> 11) as f64 / (1_u64 << 53) as f64
    }
}

impl Iterator for Schedule {
    type Item = Arrival;

    fn next(&mut self) -> Option<Arrival> {
        // However brief the run, it has a long request to check and a short one to measure.
        let first = self.clock.is_zero();
        let gap = -(1.0 - self.uniform()).ln() / self.mix.rate as f64;
        self.clock += Duration::from_secs_f64(gap);
        if self.clock >= self.end && self.has_measured_short {
            return None;
        }
        let long = self.uniform() < self.mix.share || first && self.mix.share > 0.0;
        let measured = self.clock >= self.warm_up;
        self.has_measured_short |= measured && !long;
        Some(Arrival {
            due: self.clock,
            long,
            measured,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arrivals(seed: u64) -> Vec<Arrival> {
        let mix = "rate=10000,share=0.1,compute=500".parse().unwrap();
        Schedule::new(mix, Duration::from_secs(1), Duration::from_secs(9), seed).collect()
    }

    #[test]
    fn arrivals_are_poisson_at_the_rate_and_share() {
        let all = arrivals(1);
        let near = |count: usize, expected: f64| (count as f64 / expected - 1.0).abs() < 0.04;
        assert!(near(all.iter().filter(|a| a.measured).count(), 90_000.0));
        assert!(near(all.iter().filter(|a| a.long).count(), 10_000.0));
        // An exponential gap exceeds its mean once in e times.
        let mean = Duration::from_micros(100);
        let wide = all.windows(2).filter(|two| two[1].due - two[0].due > mean);
        assert!(near(wide.count(), 100_000.0 / std::f64::consts::E));
    }

    #[test]
    fn the_seed_decides_the_arrivals() {
        assert!(arrivals(1) == arrivals(1) && arrivals(1) != arrivals(2));
    }
}
