//! Every P of a runtime, and who may have which.
//!
//! The [`Permit`] of a P that no thread holds is a bit in one of three sets, and whoever clears that
//! bit has the permit. So acquiring and releasing take no shared lock, and visit no other P.
//!
//! | Set | Its Ps |
//! |---|---|
//! | `idle` | have no queued goroutines |
//! | `orphaned` | were taken from their M with goroutines queued, and another M is on its way |
//! | `retired` | are beyond `GOMAXPROCS` |
#![allow(unsafe_code)]

use std::sync::{Arc, OnceLock};

use crossbeam_utils::CachePadded;

use super::{Machine, Permit, ProcSet, Processor};
use crate::clock::Nanos;
use crate::primitives::Lock;
use crate::primitives::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::primitives::sync::atomic::{AtomicUsize, fence};

#[derive(Debug)]
pub(crate) struct Processors {
    /// Every P that there has ever been. It only grows, so it is read without a lock.
    slots: Box<[OnceLock<Box<Processor>>]>,
    len: AtomicUsize,
    /// `GOMAXPROCS`.
    procs: AtomicUsize,
    resizing: Lock<()>,
    idle: CachePadded<ProcSet>,
    orphaned: ProcSet,
    retired: ProcSet,
    /// The Ps that are held or orphaned. No other has goroutines to steal.
    busy: CachePadded<ProcSet>,
    /// The idle Ps that are not to be woken to steal.
    backed_off: ProcSet,
}

impl Processors {
    pub(crate) fn new(procs: usize, capacity: usize) -> Self {
        let processors = Self {
            slots: (0..capacity).map(|_| OnceLock::new()).collect(),
            len: AtomicUsize::new(0),
            procs: AtomicUsize::new(0),
            resizing: Lock::new(()),
            idle: ProcSet::new().into(),
            orphaned: ProcSet::new(),
            retired: ProcSet::new(),
            busy: ProcSet::new().into(),
            backed_off: ProcSet::new(),
        };
        processors.resize(procs);
        processors
    }

    /// Sets `GOMAXPROCS`, and returns what it was. A P that is held retires when it is released.
    pub(crate) fn resize(&self, procs: usize) -> usize {
        let _resizing = self.resizing.lock();
        for index in self.len.load(Relaxed)..procs {
            self.slots[index].get_or_init(|| Box::new(Processor::new(index)));
            // Release, with the Acquire in `all`.
            self.len.store(index + 1, Release);
            self.retired.insert(index);
        }
        // Release, with the Acquire in `procs`: every P below it exists.
        let previous = self.procs.swap(procs, Release);
        // With the fence in `file`: a P that is being filed meanwhile is moved by us or by its filer.
        fence(SeqCst);
        (0..self.len.load(Relaxed)).for_each(|index| self.refile(index));
        previous
    }

    #[inline]
    pub(crate) fn procs(&self) -> usize {
        self.procs.load(Acquire)
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> &Processor {
        self.slots[index]
            .get()
            .expect("a P exists before its index is handed out")
    }

    /// Those that have retired too, since they keep their timers and their parked goroutines.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Processor> {
        (0..self.len.load(Acquire)).map(|index| self.get(index))
    }

    pub(crate) fn busy(&self) -> impl Iterator<Item = &Processor> {
        self.busy.iter().map(|index| self.get(index))
    }

    pub(crate) fn busy_count(&self) -> usize {
        self.busy.len()
    }

    pub(crate) fn is_busy(&self, index: usize) -> bool {
        self.busy.contains(index)
    }

    pub(crate) fn idle_count(&self) -> usize {
        self.idle.len()
    }

    #[inline]
    pub(crate) fn has_idle(&self) -> bool {
        !self.idle.is_empty()
    }

    pub(crate) fn has_orphans(&self) -> bool {
        !self.orphaned.is_empty()
    }

    /// Whether an idle P may be woken to steal.
    #[inline]
    pub(crate) fn has_p_for_stealing(&self) -> bool {
        self.idle.exceeds(&self.backed_off)
    }

    /// How many may.
    pub(crate) fn ps_for_stealing(&self) -> usize {
        self.idle.len().saturating_sub(self.backed_off.len())
    }

    /// Takes an orphan, or else an idle P: `preferred` if it can, and one that has backed off last.
    pub(crate) fn acquire(&self, preferred: usize) -> Option<Permit<'_>> {
        let eager = || {
            let mut candidates = [preferred].into_iter().chain(self.idle.iter());
            candidates.find(|&index| !self.backed_off.contains(index) && self.idle.remove(index))
        };
        let index = (self.orphaned.pop().or_else(eager)).or_else(|| self.idle.pop())?;
        self.backed_off.remove(index);
        self.busy.insert(index);
        // SAFETY: we have cleared the bit that stood for the permit.
        Some(unsafe { Permit::new(self.get(index)) })
    }

    /// Takes an orphan.
    pub(crate) fn adopt(&self) -> Option<Permit<'_>> {
        // SAFETY: as in `acquire`.
        (self.orphaned.pop()).map(|index| unsafe { Permit::new(self.get(index)) })
    }

    /// Records who holds a P, so that others can take it if a poll lasts.
    pub(crate) fn assign(&self, permit: &Permit<'_>, machine: &Arc<Machine>, now: Nanos) {
        permit.heartbeat.set(now);
        *permit.holder.lock() = Some(machine.clone());
    }

    /// Gives up a P that has goroutines queued. The caller wakes an M for it.
    pub(crate) fn orphan(&self, permit: Permit<'_>) {
        permit.holder.lock().take();
        self.orphaned.insert(permit.index);
    }

    /// Gives up a P that has none, and fences.
    pub(crate) fn release(&self, permit: Permit<'_>) {
        permit.holder.lock().take();
        self.busy.remove(permit.index);
        self.file(permit.index);
    }

    pub(crate) fn backed_off_count(&self) -> usize {
        self.backed_off.len()
    }

    /// Keeps a P that is about to be released from being woken to steal.
    pub(crate) fn back_off(&self, permit: &Permit<'_>, until: Nanos) {
        permit.backs_off_until.set(until);
        self.backed_off.insert(permit.index);
    }

    pub(crate) fn end_all_back_offs(&self) {
        self.end_back_offs(Nanos::NEVER);
    }

    /// Ends the back-offs that have lasted long enough by `now`.
    pub(crate) fn end_back_offs(&self, now: Nanos) {
        for index in self.backed_off.iter() {
            if self.get(index).backs_off_until.get() <= now {
                self.backed_off.remove(index);
            }
        }
    }

    /// Puts a permit in the set where it belongs.
    fn file(&self, index: usize) {
        self.sets(index).0.insert(index);
        fence(SeqCst);
        self.refile(index);
    }

    /// Moves a permit that a resize has left in the wrong set.
    fn refile(&self, index: usize) {
        if self.sets(index).1.remove(index) {
            self.file(index);
        }
    }

    /// The right set and the wrong one for a P without work.
    fn sets(&self, index: usize) -> (&ProcSet, &ProcSet) {
        if index < self.procs() {
            (&self.idle, &self.retired)
        } else {
            (&self.retired, &self.idle)
        }
    }
}
