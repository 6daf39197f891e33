//! Who has which P, who sleeps, and who wakes them.
//!
//! An M without a P is in user code, or is *spare* (parked), or is *the watcher*: the one M that
//! blocks in the netpoller until the next timer. An M takes that seat if it is vacant and a P is
//! idle, so if every P is idle there is a watcher.
//!
//! An M that has a P and no work is *searching*. While one is, new work wakes nobody. (One that
//! naps, for the reasons in [`super::thief`], keeps its P and stops searching meanwhile.)
//!
//! # No lost wake-up
//!
//! - A producer publishes work, fences, and wakes an M if a P is idle and nobody is searching.
//! - An M gives up its P and stops searching, fences, and looks for work once more.
//!
//! The bad interleaving has the producer see a searcher or no idle P, and the M see no work. Both
//! fences are sequentially consistent, so one comes first, and the other side sees its writes.
//! A searcher that finds work does the same on behalf of the producers that it silenced.
//!
//! A P that adds to its own queue will run that work itself, so with a monitor it may skip the
//! fence.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::machine::{Counters, Machine};
use super::status::PollId;
use crate::primitives::Lock;
use crate::primitives::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::primitives::sync::atomic::{AtomicUsize, fence};

#[derive(Debug)]
pub(crate) struct Idle {
    searching: CachePadded<AtomicUsize>,
    /// The length of `Roster::idle`, for readers without the lock.
    idle_procs: AtomicUsize,
    /// `GOMAXPROCS`. It changes only under the lock.
    procs: AtomicUsize,
    max_threads: usize,
    roster: CachePadded<Lock<Roster>>,
}

#[derive(Debug, Default)]
struct Roster {
    /// A stack, so that the warmest P runs next.
    idle: Vec<usize>,
    owners: Vec<Option<Arc<Machine>>>,
    /// The warmest at the back. Those at the front retire.
    spare: VecDeque<Arc<Machine>>,
    watcher: Option<Arc<Machine>>,
    machines: BTreeMap<u64, Arc<Machine>>,
    started: u64,
    peak: usize,
    /// What the Ms that have gone did.
    retired: Counters,
    /// Whether a P has been taken up since the monitor last asked.
    active: bool,
    /// The monitor, while it waits for a P to be taken up.
    resting_monitor: Option<std::thread::Thread>,
}

/// An M that has been granted a P as a searcher, and how to get it going.
#[must_use]
pub(super) enum Wake {
    Spare(Arc<Machine>),
    Watcher,
    New(Arc<Machine>),
}

/// A P that has been taken from its M.
pub(super) struct HandOff {
    pub(super) index: usize,
    pub(super) wake: Option<Wake>,
    /// Whether no M was found for it, or `gomaxprocs` has retired it.
    pub(super) unattended: bool,
}

/// Where an M without a P goes.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Rest {
    Spare,
    Watcher,
}

/// How many Ms there are, and in which roles.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Census {
    pub(crate) threads: usize,
    pub(crate) peak: usize,
    /// The spare ones and the watcher.
    pub(crate) resting: usize,
}

impl Idle {
    pub(super) fn new(procs: usize, max_threads: usize) -> Self {
        let roster = Roster {
            idle: (0..procs).rev().collect(),
            owners: vec![None; procs],
            ..Roster::default()
        };
        Self {
            searching: AtomicUsize::new(0).into(),
            idle_procs: AtomicUsize::new(procs),
            procs: AtomicUsize::new(procs),
            max_threads,
            roster: Lock::new(roster).into(),
        }
    }

    #[inline]
    pub(crate) fn procs(&self) -> usize {
        self.procs.load(Relaxed)
    }

    #[inline]
    pub(crate) fn idle_procs(&self) -> usize {
        self.idle_procs.load(Relaxed)
    }

    /// The producer's side: call it after publishing work.
    #[inline]
    pub(super) fn wake_for_work(&self) -> Option<Wake> {
        fence(SeqCst);
        self.seems_to_want_work()
            .then(|| self.wake_unless_searching())?
    }

    /// Whether a P is idle and nobody searches. Without a fence before it, this may be stale.
    #[inline]
    pub(super) fn seems_to_want_work(&self) -> bool {
        self.idle_procs() != 0 && self.searching.load(Relaxed) == 0
    }

    #[cold]
    fn wake_unless_searching(&self) -> Option<Wake> {
        let mut roster = self.roster.lock();
        if self.searching.load(Relaxed) != 0 {
            return None;
        }
        self.grant_idle(&mut roster)
    }

    /// Pairs the warmest idle P with an M, if there are both.
    fn grant_idle(&self, roster: &mut Roster) -> Option<Wake> {
        roster.idle.last()?;
        let (machine, wake) = if let Some(spare) = roster.spare.pop_back() {
            (spare.clone(), Wake::Spare(spare))
        } else if let Some(watcher) = roster
            .watcher
            .as_ref()
            .filter(|watcher| !roster.owns(watcher))
        {
            (watcher.clone(), Wake::Watcher)
        } else if roster.machines.len() < self.max_threads {
            let machine = roster.enrol();
            (machine.clone(), Wake::New(machine))
        } else {
            return None;
        };
        self.searching.fetch_add(1, Relaxed);
        machine.grant(self.take_up(roster, &machine)?);
        Some(wake)
    }

    fn take_up(&self, roster: &mut Roster, machine: &Arc<Machine>) -> Option<usize> {
        let index = roster.idle.pop()?;
        self.idle_procs.store(roster.idle.len(), Relaxed);
        roster.owners[index] = Some(machine.clone());
        roster.active = true;
        if let Some(monitor) = roster.resting_monitor.take() {
            monitor.unpark();
        }
        Some(index)
    }

    fn put_down(&self, roster: &mut Roster, index: usize) {
        roster.owners[index] = None;
        if index < self.procs() {
            roster.idle.push(index);
            self.idle_procs.store(roster.idle.len(), Relaxed);
        }
    }

    /// Becomes a searcher, unless half of the busy Ps have one already (Go's limit).
    pub(super) fn start_searching(&self) -> bool {
        let busy = self.procs().saturating_sub(self.idle_procs());
        let allowed = 2 * self.searching.load(Relaxed) < busy;
        if allowed {
            self.searching.fetch_add(1, Relaxed);
        }
        allowed
    }

    /// For a searcher that has found work: wakes another M if there is more.
    pub(super) fn stop_searching(&self, has_work: impl FnOnce() -> bool) -> Option<Wake> {
        self.searching.fetch_sub(1, Relaxed);
        fence(SeqCst);
        if has_work() {
            self.wake_for_work()
        } else {
            None
        }
    }

    /// Gives up the M's P, if it has one, and finds it a place to rest. Or, if there is work after
    /// all and a P for it, returns that P; the M is then a searcher.
    pub(super) fn rest(
        &self,
        machine: &Arc<Machine>,
        held: Option<usize>,
        searching: bool,
        has_work: impl FnOnce() -> bool,
    ) -> Result<Rest, usize> {
        // All under the lock, so that a producer which finds an idle P finds this M too.
        let mut roster = self.roster.lock();
        if let Some(index) = held {
            self.put_down(&mut roster, index);
        }
        if searching {
            self.searching.fetch_sub(1, Relaxed);
        }
        fence(SeqCst);
        if has_work()
            && let Some(index) = self.take_up(&mut roster, machine)
        {
            self.searching.fetch_add(1, Relaxed);
            return Err(index);
        }
        if roster.watcher.is_none() && !roster.idle.is_empty() {
            roster.watcher = Some(machine.clone());
            Ok(Rest::Watcher)
        } else {
            roster.spare.push_back(machine.clone());
            Ok(Rest::Spare)
        }
    }

    /// Leaves the watcher's seat. Returns the P that was granted meanwhile or else any idle one,
    /// and whether the M is a searcher.
    pub(super) fn stop_watching(&self, machine: &Arc<Machine>) -> (Option<usize>, bool) {
        let mut roster = self.roster.lock();
        roster.watcher = None;
        match machine.take_grant() {
            Some(index) => (Some(index), true),
            None => (self.take_up(&mut roster, machine), false),
        }
    }

    /// Takes an idle P for an M that has lost its own.
    pub(super) fn acquire(&self, machine: &Arc<Machine>) -> Option<usize> {
        self.take_up(&mut self.roster.lock(), machine)
    }

    pub(super) fn release(&self, index: usize) {
        self.put_down(&mut self.roster.lock(), index);
    }

    /// Takes the P from an M that is still in `poll`.
    pub(super) fn hand_off(&self, machine: &Arc<Machine>, poll: PollId) -> Option<HandOff> {
        let mut roster = self.roster.lock();
        let index = roster
            .owned_by(machine)
            .filter(|_| machine.status.detach(poll))?;
        self.put_down(&mut roster, index);
        let wake = self.grant_idle(&mut roster);
        Some(HandOff {
            index,
            unattended: wake.is_none() || index >= self.procs(),
            wake,
        })
    }

    pub(super) fn has_extra_threads(&self) -> bool {
        self.roster.lock().machines.len() > self.procs()
    }

    /// Takes a spare M off the list if there are more Ms than Ps, or if `closing`.
    pub(super) fn try_retire(&self, machine: &Arc<Machine>, closing: bool) -> bool {
        let mut roster = self.roster.lock();
        let place = roster
            .spare
            .iter()
            .position(|spare| Arc::ptr_eq(spare, machine));
        let place = place.filter(|_| closing || roster.machines.len() > self.procs());
        place
            .inspect(|&place| {
                roster.spare.remove(place);
                roster.strike(machine);
            })
            .is_some()
    }

    /// Removes the watcher of a runtime that is closing, unless it has been granted a P.
    pub(super) fn try_retire_watcher(&self, machine: &Arc<Machine>) -> bool {
        let mut roster = self.roster.lock();
        let free = !roster.owns(machine);
        if free {
            roster.watcher = None;
            roster.strike(machine);
        }
        free
    }

    /// Undoes a [`Wake::New`] whose thread the OS refused, and returns the P.
    pub(super) fn cancel_start(&self, machine: &Arc<Machine>) -> usize {
        let mut roster = self.roster.lock();
        let index = machine.take_grant().expect("a new M has a grant");
        self.put_down(&mut roster, index);
        self.searching.fetch_sub(1, Relaxed);
        roster.strike(machine);
        index
    }

    /// Sets the number of Ps and returns the old one. Running Ps above it retire by themselves.
    pub(super) fn resize(&self, procs: usize) -> usize {
        let roster = &mut *self.roster.lock();
        let previous = self.procs.swap(procs, Relaxed);
        roster.owners.resize(roster.owners.len().max(procs), None);
        roster.idle = (0..procs)
            .rev()
            .filter(|&index| roster.owners[index].is_none())
            .collect();
        self.idle_procs.store(roster.idle.len(), Relaxed);
        previous
    }

    /// Makes the spare Ms look again at whether they should retire.
    pub(super) fn unpark_spares(&self) {
        self.roster
            .lock()
            .spare
            .iter()
            .for_each(|spare| spare.unpark());
    }

    /// Collects the Ms that have a P, and returns whether any has had one since the last call.
    pub(crate) fn owners(&self, owners: &mut Vec<(usize, Arc<Machine>)>) -> bool {
        let mut roster = self.roster.lock();
        let held = roster.owners.iter().enumerate();
        owners.extend(held.filter_map(|(index, owner)| Some((index, owner.clone()?))));
        std::mem::take(&mut roster.active) || !owners.is_empty()
    }

    /// Arranges for the calling thread to be unparked when a P is next taken up, unless one has
    /// been since [`Self::owners`].
    pub(crate) fn let_monitor_rest(&self) -> bool {
        let mut roster = self.roster.lock();
        roster.resting_monitor = (!roster.active).then(std::thread::current);
        !roster.active
    }

    pub(crate) fn machines(&self) -> Vec<Arc<Machine>> {
        self.roster.lock().machines.values().cloned().collect()
    }

    pub(crate) fn census(&self) -> Census {
        let roster = self.roster.lock();
        Census {
            threads: roster.machines.len(),
            peak: roster.peak,
            resting: roster.resting(),
        }
    }

    /// Adds up one counter over every M that there has been.
    pub(crate) fn total(&self, counter: impl Fn(&Counters) -> u64) -> u64 {
        let roster = self.roster.lock();
        let living = roster
            .machines
            .values()
            .map(|machine| counter(&machine.counters));
        living.sum::<u64>() + counter(&roster.retired)
    }
}

impl Roster {
    fn owned_by(&self, machine: &Arc<Machine>) -> Option<usize> {
        self.owners.iter().position(|owner| {
            owner
                .as_ref()
                .is_some_and(|owner| Arc::ptr_eq(owner, machine))
        })
    }

    fn owns(&self, machine: &Arc<Machine>) -> bool {
        self.owned_by(machine).is_some()
    }

    fn resting(&self) -> usize {
        self.spare.len()
            + usize::from(
                self.watcher
                    .as_ref()
                    .is_some_and(|watcher| !self.owns(watcher)),
            )
    }

    fn enrol(&mut self) -> Arc<Machine> {
        let machine = Arc::new(Machine::new(self.started));
        self.started += 1;
        self.machines.insert(machine.id, machine.clone());
        self.peak = self.peak.max(self.machines.len());
        machine
    }

    fn strike(&mut self, machine: &Machine) {
        self.machines.remove(&machine.id);
        self.retired.absorb(&machine.counters);
    }
}
