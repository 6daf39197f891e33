//! Whether a second core pays.
//!
//! A thief does not know what the goroutines that it steals do, and there are two ways to be wrong.
//!
//! - They are trivial. Moving them slows the P that makes them, since each of their cache lines
//!   crosses between cores twice. So a thief times what it has stolen.
//! - They share a channel or a lock with those that stayed, and the two cores take turns at it. So
//!   a worker adds up the time that it loses in such collisions.
//!
//! Either way the worker backs off: it parks, and its P is not woken to steal for a while. The
//! verdict is about that P alone, and events still wake it.

use super::{BACK_OFF, COLLISION_WEIGHT, MAX_BALANCE, MOVE_COST};
use crate::clock::Nanos;

/// How long to back off while `others` Ps do so too. It grows with them, so that many disturb the
/// busy Ps no more often than one would.
pub(crate) fn back_off(others: usize) -> u64 {
    BACK_OFF * (others as u64 + 1)
}

/// What one worker has gained and lost by working beside others.
#[derive(Debug, Default)]
pub(crate) struct Ledger {
    /// The latest theft, until its goroutines have run.
    theft: Option<Theft>,
    /// The stolen work, less what moving it cost. One trivial theft may follow a good one.
    credit: u64,
    /// The cost of recent collisions, less the time that has passed.
    debt: u64,
}

#[derive(Debug)]
struct Theft {
    at: Nanos,
    cost: u64,
}

impl Ledger {
    pub(crate) fn note_theft(&mut self, count: usize, at: Nanos) {
        // The head, the tail and the slots of the victim's ring move too.
        let cost = (count as u64 + 3) * MOVE_COST;
        self.theft = Some(Theft { at, cost });
    }

    /// Notes that `lost` of `elapsed` went in collisions. Returns whether a worker that still has
    /// work would help most by leaving it to another.
    pub(crate) fn note_collisions(&mut self, lost: u64, elapsed: u64) -> bool {
        let cost = lost * COLLISION_WEIGHT;
        if let Some(theft) = &mut self.theft {
            theft.cost += cost;
        }
        // One long wait is a thread that was descheduled, and says nothing about sharing.
        self.debt = (self.debt + cost.saturating_sub(elapsed).min(MAX_BALANCE / 2))
            .saturating_sub(elapsed.saturating_sub(cost));
        let too_much = self.debt > MAX_BALANCE / 2;
        if too_much {
            *self = Self::default();
        }
        too_much
    }

    /// Whether the latest theft has by now paid so well that more thieves may pay too.
    pub(crate) fn has_paid_well(&mut self, now: Nanos) -> bool {
        let has_paid = |theft: &mut Theft| now.since(theft.at) > theft.cost + MAX_BALANCE;
        (self.theft.take_if(has_paid)).is_some_and(|_| {
            self.credit = MAX_BALANCE;
            true
        })
    }

    /// Call on running out of work. Returns whether thefts have cost more than they saved.
    pub(crate) fn should_back_off(&mut self, now: impl FnOnce() -> Nanos) -> bool {
        self.theft.take().is_some_and(|Theft { at, cost }| {
            let credit = (self.credit + now().since(at)).checked_sub(cost);
            self.credit = credit.unwrap_or(0).min(MAX_BALANCE);

            credit.is_none()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_good_theft_pays_for_a_few_trivial_ones() {
        let mut ledger = Ledger::default();
        let mut is_futile = |count, nanos| {
            ledger.note_theft(count, Nanos::ZERO);
            ledger.should_back_off(|| Nanos::new(nanos))
        };
        assert!(is_futile(100, 10_000));
        assert!(!is_futile(1, 10_000));
        assert!(!is_futile(1, 100));
        assert!((0..10).any(|_| is_futile(1, 100)));
    }

    #[test]
    fn only_a_large_and_lasting_share_of_time_in_collisions_counts() {
        let mut ledger = Ledger::default();
        assert!(!(0..100).any(|_| ledger.note_collisions(2_000, 10_000)));
        assert!(!ledger.note_collisions(4_000_000, 4_000_000));
        assert!(!ledger.note_collisions(0, 100_000));
        assert!((0..5).any(|_| ledger.note_collisions(6_000, 10_000)));
    }
}
