//! The polls that have lost their P while computing, or while waiting for a lock.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::decision::Crowd;
use crate::scheduler::{Machine, PollId};

/// What the members of a crowd compete for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cause {
    Cpu,
    Lock(usize),
}

#[derive(Default)]
pub(super) struct Crowds {
    by_cause: HashMap<Cause, Record>,
    /// The number of crowds at which those that have dispersed are next swept away.
    sweep_at: usize,
}

struct Record {
    members: Vec<Member>,
    progressed: Instant,
    grew: Instant,
    last_poll: Duration,
}

struct Member {
    machine: Arc<Machine>,
    poll: PollId,
    since: Instant,
}

impl Record {
    fn drop_finished(&mut self, now: Instant) {
        for member in self.members.extract_if(.., |member| {
            member.machine.status.poll() != Some(member.poll)
        }) {
            self.progressed = now;
            self.last_poll = now - member.since;
        }
    }
}

impl Crowds {
    pub(super) fn observe(&mut self, cause: Cause, now: Instant) -> Option<Crowd> {
        let record = self.by_cause.get_mut(&cause)?;
        record.drop_finished(now);
        Some(Crowd {
            size: record.members.len(),
            stalled: now - record.progressed,
            last_poll: record.last_poll,
            since_growth: now - record.grew,
        })
    }

    pub(super) fn members(&self, cause: Cause) -> impl Iterator<Item = &Machine> {
        let members = self
            .by_cause
            .get(&cause)
            .into_iter()
            .flat_map(|record| &record.members);
        members.map(|member| &*member.machine)
    }

    /// Adds a poll that was first seen at `since`. Joining a full crowd is not progress.
    pub(super) fn join(
        &mut self,
        cause: Cause,
        machine: Arc<Machine>,
        poll: PollId,
        since: Instant,
        was_full: bool,
    ) {
        let now = Instant::now();
        let new = || Record {
            members: Vec::new(),
            progressed: now,
            grew: now,
            last_poll: Duration::ZERO,
        };
        let record = self.by_cause.entry(cause).or_insert_with(new);
        record.members.push(Member {
            machine,
            poll,
            since,
        });
        record.grew = now;
        if !was_full {
            record.progressed = now;
        }
        if self.by_cause.len() >= self.sweep_at {
            self.sweep(now);
        }
    }

    /// Forgets the polls that have ended.
    pub(super) fn sweep(&mut self, now: Instant) {
        self.by_cause.retain(|_, record| {
            record.drop_finished(now);
            !record.members.is_empty()
        });
        self.sweep_at = 2 * self.by_cause.len() + 8;
    }
}
