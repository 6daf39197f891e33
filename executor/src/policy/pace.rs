//! How often a worker reads the clock, and whether it offers run-next to other Ps.
//!
//! Reading the clock costs as much as a short poll, so a worker does it only at checkpoints, and
//! spaces those by how long its recent polls took.
//!
//! A goroutine in run-next waits for the rest of the poll that woke it. Goroutines that talk in
//! short polls are fastest on one core, and a pipeline whose stages compute needs two. So the
//! worker times that wait now and then, and offers run-next only while it is long.

use std::cell::Cell;

use super::{CHECKPOINT_INTERVAL, GLOBAL_TURN, WAKE_COST};
use crate::clock::Nanos;

#[derive(Debug)]
pub(crate) struct Pace {
    /// Turns left until the next checkpoint, out of `stride`.
    countdown: Cell<u32>,
    stride: Cell<u32>,
    last_checkpoint: Cell<Nanos>,
    /// Whether the latest wait in run-next that was timed was long.
    wait_is_long: Cell<bool>,
    last_sample: Cell<Nanos>,
    sample: Cell<Sample>,
}

/// Timing the wait from a poll's first wake-up to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sample {
    Off,
    Wanted,
    Since(Nanos),
}

impl Pace {
    pub(crate) fn new() -> Self {
        Self {
            countdown: Cell::new(1),
            stride: Cell::new(1),
            last_checkpoint: Cell::new(Nanos::ZERO),
            wait_is_long: Cell::new(true),
            last_sample: Cell::new(Nanos::ZERO),
            sample: Cell::new(Sample::Wanted),
        }
    }

    /// Counts a turn, and returns whether a checkpoint is due.
    #[inline]
    pub(crate) fn turn(&self) -> bool {
        let left = self.countdown.get() - 1;
        self.countdown.set(left);
        left == 0
    }

    pub(crate) fn last_checkpoint(&self) -> Nanos {
        self.last_checkpoint.get()
    }

    /// Plans the next checkpoint, and returns the time since the last.
    pub(crate) fn checkpoint(&self, now: Nanos) -> u64 {
        let elapsed = now.since(self.last_checkpoint.replace(now));
        let mut stride = self.stride.get();
        if let Sample::Since(woke) = self.sample.get() {
            self.wait_is_long.set(now.since(woke) >= WAKE_COST);
            self.last_sample.set(now);
            self.sample.set(Sample::Off);
        } else if elapsed < CHECKPOINT_INTERVAL / 2 {
            // Growing by steps keeps one quick poll from hiding many slow ones.
            stride = GLOBAL_TURN.min(2 * stride);
        }
        if elapsed > CHECKPOINT_INTERVAL {
            stride = (u64::from(stride) * CHECKPOINT_INTERVAL / elapsed).max(1) as u32;
        }
        self.set_stride(stride);
        if self.offers_next() || now.since(self.last_sample.get()) >= CHECKPOINT_INTERVAL {
            self.sample.set(Sample::Wanted);
        }
        elapsed
    }

    /// Starts afresh after a time without work, which says nothing about polls.
    pub(crate) fn resume(&self, now: Nanos) {
        self.last_checkpoint.set(now);
        self.set_stride(1);
    }

    fn set_stride(&self, stride: u32) {
        self.stride.set(stride);
        self.countdown.set(stride);
    }

    /// Notes that the poll in progress has put a goroutine in run-next.
    #[inline]
    pub(crate) fn note_wake(&self, now: impl FnOnce() -> Nanos) {
        if matches!(self.sample.get(), Sample::Wanted) {
            self.begin_sample(now);
        }
    }

    #[cold]
    fn begin_sample(&self, now: impl FnOnce() -> Nanos) {
        self.sample.set(Sample::Since(now()));
        self.hurry();
    }

    /// Makes the current turn end in a checkpoint.
    pub(crate) fn hurry(&self) {
        self.countdown.set(1);
    }

    /// Whether a goroutine in run-next is likely to wait longer than another thread takes to wake.
    #[inline]
    pub(crate) fn offers_next(&self) -> bool {
        self.wait_is_long.get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs polls of `length` that each wake a goroutine `wait` before they end, if given.
    /// Returns the number of checkpoints.
    fn run(pace: &Pace, polls: u64, length: u64, wait: Option<u64>) -> usize {
        let start = pace.last_checkpoint().get();
        let ends = (1..=polls).map(|poll| start + poll * length);
        let checkpoints = ends.filter(|&end| {
            wait.inspect(|wait| pace.note_wake(|| Nanos::new(end - wait)));
            pace.turn() && pace.checkpoint(Nanos::new(end)) > 0
        });
        checkpoints.count()
    }

    #[test]
    fn checkpoints_are_rare_among_short_polls_and_follow_each_long_one() {
        let pace = Pace::new();
        assert!(run(&pace, 6100, 50, None) < 110);
        assert!(run(&pace, 1000, 50_000, None) > 930);
    }

    #[test]
    fn run_next_is_offered_only_while_its_wait_is_long() {
        let pace = Pace::new();
        run(&pace, 100, 100, Some(10));
        assert!(!pace.offers_next());
        run(&pace, 100, 30_000, Some(20_000));
        assert!(pace.offers_next());
        run(&pace, 100, 30_000, Some(10));
        assert!(!pace.offers_next());
    }
}
