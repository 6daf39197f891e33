//! A soft limit on the threads that compute without a P.
//!
//! More of them would only slow each other down. But what they wait for may be queued behind them,
//! so a quota that is full and stays full doubles, until one of its polls ends.

use std::sync::Arc;

use crate::clock::Nanos;
use crate::policy::PATIENCE;
use crate::queue::Machine;

#[derive(Debug, Default)]
pub(super) struct Quota {
    members: Vec<Arc<Machine>>,
    /// What it has grown by.
    extra: usize,
    /// When a member last came or went, or it grew.
    changed: Nanos,
}

impl Quota {
    /// How many more it would admit, for a caller that wants some.
    pub(super) fn room(&mut self, limit: usize, now: Nanos) -> usize {
        if self.members.len() >= limit + self.extra && now.since(self.changed) >= PATIENCE {
            self.extra = 2 * self.members.len() - limit;
            self.changed = now;
        }
        (limit + self.extra).saturating_sub(self.members.len())
    }

    /// Returns whether `machine` is now a member.
    pub(super) fn admit(&mut self, machine: &Arc<Machine>, limit: usize, now: Nanos) -> bool {
        self.position(machine).is_some()
            || self.room(limit, now) > 0 && {
                self.members.push(machine.clone());
                self.changed = now;
                true
            }
    }

    /// For a member whose poll has ended, or gone to sleep.
    pub(super) fn remove(&mut self, machine: &Machine) {
        if let Some(position) = self.position(machine) {
            self.members.swap_remove(position);
            (self.extra, self.changed) = (0, Nanos::now());
        }
    }

    pub(super) fn members(&self) -> &[Arc<Machine>] {
        &self.members
    }

    fn position(&self, machine: &Machine) -> Option<usize> {
        self.members.iter().position(|it| it.id == machine.id)
    }
}
