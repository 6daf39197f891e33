//! The Ms that have no work, and how they are woken.
//!
//! A parked M is a *watcher*, asleep in the netpoller, or a *spare*, asleep on its own parker. An M
//! that is awake and looking for work is *searching*. While one is, new work wakes nobody. Every M
//! is searching from the moment that it is woken.
//!
//! # No lost wake-up
//!
//! - A producer publishes work, fences, and wakes an M if a P is idle and nobody is searching.
//! - An M parks: it takes its place here, releases its P and stops searching. It then fences, and
//!   looks for work once more before it sleeps.
//!
//! The bad interleaving has the producer see a searcher or no idle P, and the M see no work. Both
//! fences are sequentially consistent, so one comes first, and the other side sees its writes.
//! Whoever stops searching for another reason also fences and looks, for the producers that it has
//! silenced. And since an M takes its place before it releases its P, a producer that finds the P
//! finds the M too, and starts no thread.

use std::collections::VecDeque;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::{Machine, ProcSet};
use crate::primitives::Lock;
use crate::primitives::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use crate::primitives::sync::atomic::{AtomicUsize, fence};

/// A *call* is a wake-up that has been sent to the watchers, and that none has claimed yet.
/// `watchers` counts those that are seated in its low half, and the calls to them in its high half.
const CALL: usize = 1 << 16;

type Spares = VecDeque<Arc<Machine>>;

#[derive(Debug)]
pub(crate) struct Sleepers {
    searching: CachePadded<AtomicUsize>,
    /// The kernel chooses which watcher wakes, so a call is for whichever leaves first.
    watchers: CachePadded<AtomicUsize>,
    /// In shards, by the P that each held last. The warmest is at the back.
    spares: Box<[CachePadded<Lock<Spares>>]>,
    /// The shards that are not empty. Each bit changes under its shard's lock.
    has_spares: ProcSet,
}

/// Where a parked M sleeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Watcher,
    Spare { shard: usize },
}

/// How to get going an M that has been counted as searching.
#[derive(Debug)]
pub(crate) enum Wake {
    Spare(Arc<Machine>),
    Watcher,
    /// Nobody is parked. This is the one that can fail.
    NewThread,
}

impl Sleepers {
    pub(crate) fn new(shards: usize) -> Self {
        Self {
            searching: AtomicUsize::new(0).into(),
            watchers: AtomicUsize::new(0).into(),
            spares: (0..shards).map(|_| CachePadded::default()).collect(),
            has_spares: ProcSet::new(),
        }
    }

    #[inline]
    pub(crate) fn searching(&self) -> usize {
        self.searching.load(Relaxed)
    }

    pub(crate) fn start_searching(&self) {
        self.searching.fetch_add(1, Relaxed);
    }

    /// The caller must look for work afterwards.
    pub(crate) fn stop_searching(&self) {
        self.searching.fetch_sub(1, Relaxed);
        fence(SeqCst);
    }

    #[inline]
    pub(crate) fn has_watcher(&self) -> bool {
        self.watchers.load(Relaxed) != 0
    }

    pub(crate) fn watcher_count(&self) -> usize {
        self.watchers.load(Relaxed) % CALL
    }

    pub(crate) fn has_spare(&self) -> bool {
        !self.has_spares.is_empty()
    }

    /// Whether a watcher has been called and has not yet left.
    pub(crate) fn has_calls(&self) -> bool {
        self.watchers.load(Relaxed) >= CALL
    }

    /// Whether an M could be woken without starting a thread.
    pub(crate) fn has_any(&self) -> bool {
        uncalled(self.watchers.load(Relaxed)) > 0 || self.has_spare()
    }

    /// How many are parked and have not been woken.
    pub(crate) fn len(&self) -> usize {
        let spares = self.spares.iter().map(|shard| shard.lock().len());
        spares.sum::<usize>() + uncalled(self.watchers.load(Acquire))
    }

    /// Gives `machine` a place: as a watcher if fewer than `seats` are, and else as a spare near P `near`.
    /// `release` gives up its P and stops its search. The caller then looks for work, and sleeps.
    pub(crate) fn enter(
        &self,
        machine: &Arc<Machine>,
        near: usize,
        seats: usize,
        release: impl FnOnce(),
    ) -> Place {
        let sit = |watchers| (watchers % CALL < seats).then_some(watchers + 1);
        let place = if self.watchers.fetch_update(AcqRel, Relaxed, sit).is_ok() {
            Place::Watcher
        } else {
            let shard = near % self.spares.len();
            let mut spares = self.spares[shard].lock();
            if spares.is_empty() {
                self.has_spares.insert(shard);
            }
            spares.push_back(machine.clone());
            Place::Spare { shard }
        };
        release();
        fence(SeqCst);
        place
    }

    /// For an M that has woken: makes it a searcher. Returns whether somebody had woken it for that.
    pub(crate) fn leave(&self, machine: &Machine, place: Place) -> bool {
        // First, so that a producer which finds it gone finds it searching, and starts no thread.
        self.start_searching();
        let was_woken = match place {
            Place::Watcher => {
                let answered = |watchers| if watchers >= CALL { CALL } else { 0 };
                let leave = |watchers| Some(watchers - 1 - answered(watchers));
                let (Ok(before) | Err(before)) = self.watchers.fetch_update(AcqRel, Relaxed, leave);
                before >= CALL
            }
            Place::Spare { shard } => {
                let is_it = |spare: &Arc<Machine>| spare.id == machine.id;
                let find = |spares: &Spares| spares.iter().rposition(is_it);
                self.take_spare(shard, find).is_none()
            }
        };
        if was_woken {
            // Its waker has counted it too.
            self.searching.fetch_sub(1, Relaxed);
        }
        was_woken
    }

    /// The producer's side: wakes an M if `is_wanted` after a fence, and nobody is searching.
    #[inline]
    pub(crate) fn wake_unless_searching(
        &self,
        is_wanted: impl FnOnce() -> bool,
        deliver: impl FnMut(Wake) -> bool,
    ) {
        fence(SeqCst);
        if is_wanted()
            && self.searching() == 0
            && (self.searching.compare_exchange(0, 1, Relaxed, Relaxed)).is_ok()
        {
            self.wake_searcher(deliver);
        }
    }

    /// Wakes one more M. Returns false if none is parked and no thread could be started.
    pub(crate) fn wake(&self, deliver: impl FnMut(Wake) -> bool) -> bool {
        self.start_searching();
        self.wake_searcher(deliver)
    }

    #[cold]
    fn wake_searcher(&self, mut deliver: impl FnMut(Wake) -> bool) -> bool {
        // Orders what we have seen of the Ps before what we see of the Ms that released them.
        fence(Acquire);
        while !deliver(self.choose()) {
            // An M that has parked meanwhile may have missed work whose producer we silenced.
            self.stop_searching();
            if !self.has_any() {
                return false;
            }
            self.start_searching();
        }
        true
    }

    /// A spare before a watcher, so that the netpoller stays watched.
    fn choose(&self) -> Wake {
        let warmest = |spares: &Spares| spares.len().checked_sub(1);
        while let Some(shard) = self.has_spares.iter().next() {
            if let Some(spare) = self.take_spare(shard, warmest) {
                return Wake::Spare(spare);
            }
        }
        let call = |watchers| (uncalled(watchers) > 0).then_some(watchers + CALL);
        match self.watchers.fetch_update(AcqRel, Relaxed, call) {
            Ok(_) => Wake::Watcher,
            Err(_) => Wake::NewThread,
        }
    }

    fn take_spare(
        &self,
        shard: usize,
        find: impl FnOnce(&Spares) -> Option<usize>,
    ) -> Option<Arc<Machine>> {
        let mut spares = self.spares[shard].lock();
        let position = find(&spares)?;
        if spares.len() == 1 {
            self.has_spares.remove(shard);
        }
        spares.remove(position)
    }

    /// Has every spare look again at whether it should retire.
    pub(crate) fn interrupt_spares(&self) {
        for shard in &self.spares {
            shard.lock().iter().for_each(|spare| spare.parker.unpark());
        }
    }
}

fn uncalled(watchers: usize) -> usize {
    watchers % CALL - watchers / CALL
}
