//! Whether a second core pays.
//!
//! A P offers goroutines without knowing what they do, and there are two ways to be wrong.
//!
//! - They are trivial. Moving them slows the P that makes them, since each of their cache lines
//!   crosses between cores twice. So a thief times its loot.
//! - They share a channel or a lock with those that stayed, and the two cores take turns at it. So
//!   a worker adds up the time that it loses in such collisions.
//!
//! Either way the worker leaves the other P alone. It comes back by itself, and soon, in case the
//! work has changed.

use std::cell::Cell;
use std::time::Duration;

use crate::time::Nanos;

/// Nanoseconds that a theft costs the two cores in cache misses, and that each goroutine adds.
const THEFT_COST: u64 = 1_500;
const MOVE_COST: u64 = 500;
/// The most nanoseconds that good thefts save up for bad ones.
const MAX_CREDIT: u64 = 50_000;
/// One core does better than two that each lose one part in so many. Cache misses, which cannot be
/// seen, take the rest of the half.
const TOLERABLE_LOSS: u64 = 3;
/// Nanoseconds that must be lost before a busy worker concludes anything: more than one collision.
const TELLING_LOSS: u64 = 10_000;
/// Nanoseconds for which a collision is remembered.
pub(super) const COLLISION_WINDOW: u64 = 200_000;
/// The first pause, which doubles while thefts stay futile.
const SHORTEST_NAP: Duration = Duration::from_micros(60);
const LONGEST_NAP: Duration = Duration::from_millis(1);

#[derive(Debug, Default)]
pub(super) struct Thief {
    theft: Cell<Option<Theft>>,
    /// Nanoseconds of stolen work, less what moving it cost. One trivial theft may follow a good one.
    credit: Cell<u64>,
    /// Nanoseconds lost in collisions since `counted_from`.
    lost: Cell<u64>,
    counted_from: Cell<Nanos>,
    nap: Cell<Duration>,
}

#[derive(Clone, Copy, Debug)]
struct Theft {
    victim: usize,
    count: usize,
    at: Nanos,
}

impl Thief {
    pub(super) fn note_theft(&self, victim: usize, count: usize, at: Nanos) {
        self.theft.set(Some(Theft { victim, count, at }));
        self.count_from(at);
    }

    pub(super) fn note_collision(&self, start: Nanos, end: Nanos) {
        if start.since(self.counted_from.get()) > COLLISION_WINDOW {
            self.count_from(start);
        }
        self.lost.set(self.lost.get() + end.since(start));
    }

    fn count_from(&self, now: Nanos) {
        self.lost.set(0);
        self.counted_from.set(now);
    }

    pub(super) fn forget(&self) {
        self.theft.set(None);
        self.lost.set(0);
    }

    /// Call on running out of work. If thefts have cost more than they saved, says whom to leave alone.
    pub(super) fn review(&self, now: impl FnOnce() -> Nanos) -> Option<usize> {
        let Theft { victim, count, at } = self.theft.take()?;
        let cost = THEFT_COST + count as u64 * MOVE_COST + self.lost.get() * TOLERABLE_LOSS;
        let credit = (self.credit.get() + now().since(at)).checked_sub(cost);
        self.credit.set(credit.unwrap_or(0).min(MAX_CREDIT));
        if self.credit.get() == MAX_CREDIT {
            self.nap.set(self.nap.get() / 2);
        }
        credit.is_none().then_some(victim)
    }

    /// Whether a worker that still has work would help most by leaving it to another.
    pub(super) fn is_in_the_way(&self, now: Nanos) -> bool {
        let lost = self.lost.get();
        lost >= TELLING_LOSS && lost * TOLERABLE_LOSS > now.since(self.counted_from.get())
    }

    /// How long to stay away this time.
    pub(super) fn next_nap(&self) -> Duration {
        self.forget();
        self.nap
            .set((2 * self.nap.get()).clamp(SHORTEST_NAP, LONGEST_NAP));
        self.nap.get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn futile_thefts_lengthen_the_nap_and_useful_ones_end_it() {
        let thief = Thief::default();
        let steal = |count, nanos| {
            thief.note_theft(3, count, Nanos::ZERO);
            let victim = thief.review(|| Nanos::new(nanos))?;
            Some((victim, thief.next_nap()))
        };
        assert_eq!(steal(100, 10_000), Some((3, SHORTEST_NAP)));
        assert_eq!(steal(100, 10_000), Some((3, 2 * SHORTEST_NAP)));
        assert_eq!(steal(1, 10_000), None);
        assert_eq!(steal(1, 100), None);
        let naps: Vec<_> = (0..20).map(|_| steal(1, 100)).collect();
        assert_eq!(naps[19], Some((3, LONGEST_NAP)));
    }

    #[test]
    fn only_a_large_and_recent_share_of_time_in_collisions_counts() {
        let micros = |count: u64| Nanos::new(1_000_000 + 1000 * count);
        let thief = Thief::default();
        thief.note_collision(micros(0), micros(4));
        assert!(!thief.is_in_the_way(micros(5)));
        thief.note_collision(micros(10), micros(18));
        assert!(thief.is_in_the_way(micros(20)));
        assert!(!thief.is_in_the_way(micros(100)));
        thief.note_collision(micros(500), micros(504));
        assert!(!thief.is_in_the_way(micros(505)));

        thief.note_theft(3, 1, micros(600));
        thief.note_collision(micros(601), micros(609));
        assert_eq!(thief.review(|| micros(620)), Some(3));
    }
}
