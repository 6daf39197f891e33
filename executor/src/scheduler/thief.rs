//! Whether stealing pays.
//!
//! A P offers new goroutines without knowing what they cost. If they turn out to be trivial, moving
//! them slows the P that makes them: each of their cache lines crosses between cores twice. So a
//! thief times its loot, and backs off from such a P. It comes back by itself, and soon, in case
//! the work has changed.

use std::cell::Cell;
use std::time::Duration;

use crate::time::Nanos;

/// The nanoseconds of work, cache misses included, that make a stolen goroutine worth the move.
const WORTH_MOVING: u64 = 500;
/// The first pause, which doubles while thefts stay futile.
const SHORTEST_NAP: Duration = Duration::from_micros(60);
const LONGEST_NAP: Duration = Duration::from_millis(1);

#[derive(Debug, Default)]
pub(super) struct Thief {
    theft: Cell<Option<Theft>>,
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
    }

    pub(super) fn forget(&self) {
        self.theft.set(None);
    }

    /// Call on running out of work. If the last theft was futile, says whom to leave alone, and
    /// for how long.
    pub(super) fn review(&self, now: impl FnOnce() -> Nanos) -> Option<(usize, Duration)> {
        let Theft { victim, count, at } = self.theft.take()?;
        // The theft itself costs about as much as two goroutines.
        let futile = now().since(at) < (count as u64 + 2) * WORTH_MOVING;
        self.nap.set(if futile {
            (2 * self.nap.get()).clamp(SHORTEST_NAP, LONGEST_NAP)
        } else {
            self.nap.get() / 2
        });
        futile.then(|| (victim, self.nap.get()))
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
            thief.review(|| Nanos::new(nanos))
        };
        assert_eq!(steal(100, 10_000), Some((3, SHORTEST_NAP)));
        assert_eq!(steal(100, 10_000), Some((3, 2 * SHORTEST_NAP)));
        assert_eq!(steal(1, 10_000), None);
        let naps: Vec<_> = (0..20).map(|_| steal(1, 100)).collect();
        assert_eq!(naps[19], Some((3, LONGEST_NAP)));
    }
}
