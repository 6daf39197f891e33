//! What a worker learns by reading the clock now and then, and what it decides from that.
//!
//! Moving a goroutine to another core costs a thread's wake-up and a few cache misses, which is
//! more than many polls take. Goroutines that talk in short polls are fastest on one core, and a
//! pipeline whose stages compute needs two. So a P offers its goroutines to others only when they
//! would otherwise wait long enough to pay for the move. If it guesses wrong and sticks in a poll,
//! the monitor makes the offer for it.
//!
//! Nothing here reads a clock or touches shared state.

use std::cell::Cell;

use super::processor::Offer;
use crate::time::Nanos;

/// The most turns between checkpoints. Prime, so that sampling does not lock on to a cycle.
const MAX_STRIDE: u32 = 61;
/// The time between checkpoints that the stride aims at, in nanoseconds.
const CHECKPOINT_INTERVAL: u64 = 20_000;
/// A wait, in nanoseconds, that is worth another core: about what waking a thread costs.
const WORTH_SHARING: u64 = 8_000;
/// Nanoseconds of work in the ring that are worth offering. Less than a wake-up costs, because a
/// thief that has come stays while there is more, and one that finds too little backs off.
const WORTH_STEALING: u64 = 1_000;
/// So many waiting goroutines are unlikely all to talk to each other, however short their polls.
const LONG_BACKLOG: usize = 16;
/// Turns for which the ring stays on offer after goroutines of unknown cost joined it: enough to
/// run a full ring.
const UNKNOWN_TURNS: u32 = 256;
/// Short samples that it takes to outweigh a long one.
const LONG_LAG_WEIGHT: u8 = 8;
/// The least time between samples, in nanoseconds, which keeps their cost under one percent.
const SAMPLE_INTERVAL: u64 = 20_000;
/// How long a run-next chain may keep the ring waiting, in nanoseconds.
const CHAIN_SLICE: u64 = 100_000;
/// The same for a depth-first descent, which is costly to abandon. Go's time slice.
const DESCENT_SLICE: u64 = 10_000_000;

#[derive(Debug)]
pub(super) struct Pace {
    /// Turns left until the next checkpoint, out of `stride`.
    countdown: Cell<u32>,
    stride: Cell<u32>,
    last_checkpoint: Cell<Nanos>,
    /// Nanoseconds. It rises at once and falls by halves.
    mean_poll: Cell<u64>,
    unknown_turns: Cell<u32>,
    /// Above zero while polls are seen to go on for long after they wake someone.
    long_lag: Cell<u8>,
    last_sample: Cell<Nanos>,
    sample: Cell<Sample>,
    /// When the front of the ring last had a turn, or `None` if that was since the last checkpoint.
    slice_start: Cell<Option<Nanos>>,
    /// With the monitor off, nobody would put a wrong guess right.
    always_share: bool,
}

/// Measuring the lag from a poll's first wake-up to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sample {
    Off,
    Wanted,
    Since(Nanos),
}

impl Pace {
    pub(super) fn new(always_share: bool) -> Self {
        Self {
            countdown: Cell::new(1),
            stride: Cell::new(1),
            last_checkpoint: Cell::new(Nanos::ZERO),
            mean_poll: Cell::new(0),
            unknown_turns: Cell::new(UNKNOWN_TURNS),
            long_lag: Cell::new(LONG_LAG_WEIGHT),
            last_sample: Cell::new(Nanos::ZERO),
            sample: Cell::new(Sample::Wanted),
            slice_start: Cell::new(None),
            always_share,
        }
    }

    /// Counts a turn, and returns whether a checkpoint is due.
    #[inline]
    pub(super) fn turn(&self) -> bool {
        let left = self.countdown.get() - 1;
        self.countdown.set(left);
        left == 0
    }

    /// Makes the current turn end in a checkpoint.
    pub(super) fn hurry(&self) {
        self.stride
            .set(self.stride.get() - self.countdown.get() + 1);
        self.countdown.set(1);
    }

    pub(super) fn last_checkpoint(&self) -> Nanos {
        self.last_checkpoint.get()
    }

    /// Learns from the turns since the last checkpoint.
    pub(super) fn checkpoint(&self, now: Nanos) {
        let turns = self.stride.get();
        let mean = now.since(self.last_checkpoint.replace(now)) / u64::from(turns);
        self.mean_poll.set(mean.max(self.mean_poll.get() / 2));
        self.unknown_turns
            .set(self.unknown_turns.get().saturating_sub(turns));
        let fitting = (CHECKPOINT_INTERVAL / mean.max(1)).min(MAX_STRIDE.into()) as u32;
        // Growing by steps keeps one quick poll from hiding many slow ones.
        self.set_stride(fitting.clamp(1, 4 * turns));

        if let Sample::Since(woke) = self.sample.get() {
            let long = now.since(woke) >= WORTH_SHARING;
            self.long_lag.set(if long {
                LONG_LAG_WEIGHT
            } else {
                self.long_lag.get().saturating_sub(1)
            });
            self.last_sample.set(now);
            self.sample.set(Sample::Off);
        }
        if self.long_lag.get() > 0 || now.since(self.last_sample.get()) >= SAMPLE_INTERVAL {
            self.sample.set(Sample::Wanted);
        }
    }

    /// Starts afresh after a time without work, which says nothing about polls.
    pub(super) fn resume(&self, now: Nanos) {
        self.last_checkpoint.set(now);
        self.slice_start.set(None);
        self.set_stride(1);
    }

    fn set_stride(&self, stride: u32) {
        self.stride.set(stride);
        self.countdown.set(stride);
    }

    /// Notes that the poll in progress has woken a goroutine.
    #[inline]
    pub(super) fn note_wake(&self, now: impl FnOnce() -> Nanos) {
        if matches!(self.sample.get(), Sample::Wanted) {
            self.begin_sample(now);
        }
    }

    #[cold]
    fn begin_sample(&self, now: impl FnOnce() -> Nanos) {
        self.sample.set(Sample::Since(now()));
        self.hurry();
    }

    /// Notes goroutines whose cost the recent polls do not predict.
    #[inline]
    pub(super) fn note_unknown_work(&self) {
        self.unknown_turns.set(UNKNOWN_TURNS);
    }

    /// Whether a goroutine in run-next is likely to wait long for its waker to finish.
    #[inline]
    pub(super) fn offers_next(&self) -> bool {
        self.always_share || self.long_lag.get() > 0
    }

    #[inline]
    pub(super) fn offer(&self, backlog: usize) -> Offer {
        if self.offers_next() {
            Offer::RingAndNext
        } else if self.unknown_turns.get() > 0
            || backlog >= LONG_BACKLOG
            || self.mean_poll.get() * backlog as u64 >= WORTH_STEALING
        {
            Offer::Ring
        } else {
            Offer::Nothing
        }
    }

    /// Whether a poll keeps new I/O waiting for longer than a thread takes to wake.
    pub(super) fn polls_are_slow(&self) -> bool {
        self.always_share || self.mean_poll.get() >= CHAIN_SLICE
    }

    #[inline]
    pub(super) fn start_slice(&self) {
        self.slice_start.set(None);
    }

    /// Whether run-next, or the descent, has kept the front of the ring waiting for a whole slice.
    pub(super) fn slice_is_over(&self, now: Nanos, descending: bool) -> bool {
        let start = self.slice_start.get().unwrap_or(now);
        self.slice_start.set(Some(start));
        // However short the polls, whoever is in the ring has now waited long enough to move.
        if now.since(start) >= WORTH_SHARING {
            self.unknown_turns.set(UNKNOWN_TURNS);
        }
        now.since(start)
            >= if descending {
                DESCENT_SLICE
            } else {
                CHAIN_SLICE
            }
    }
}
