//! How a worker adds goroutines to its own P's queue.
#![allow(unsafe_code)]

use std::cell::Cell;

use super::Worker;
use super::processor::{Offer, Processor};
use super::run_queue::Owner;
use crate::goroutine::{Kind, Runnable};
use crate::time::Nanos;

/// What the poll in progress has done.
#[derive(Default)]
pub(super) struct PollLog {
    /// The goroutines that it has pushed on to the ring.
    pushed: Cell<usize>,
    /// Whether it has queued anything but children that it can join.
    mixed: Cell<bool>,
    joining: Cell<bool>,
    /// The goroutine itself, held until the poll is over, when queueing it needs no pin.
    yielded: Cell<Option<Runnable>>,
}

impl std::fmt::Debug for PollLog {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PollLog").finish_non_exhaustive()
    }
}

/// Where the next goroutine to be woken goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Placement {
    /// Run-next, as always in a goroutine's poll.
    Next,
    /// Run-next, and those after it to the back: the order for timers and I/O.
    NextThenBack,
    Back,
}

/// Whether the recent polls predict how long a goroutine's next one will take.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cost {
    AsUsual,
    Unknown,
}

impl Worker {
    /// Acts on what the user code that has just returned has done.
    #[inline(always)]
    pub(super) fn settle(&self) {
        let log = &self.poll;
        let (pushed, mixed, joining) = (log.pushed.take(), log.mixed.take(), log.joining.take());
        if pushed > 0 {
            self.descent.set(if joining && !mixed {
                self.descent.get() + pushed
            } else {
                0
            });
        }
        if let Some(runnable) = log.yielded.take() {
            self.go_to_the_back(runnable);
        }
    }

    #[inline(always)]
    fn go_to_the_back(&self, runnable: Runnable) {
        let Some(queue) = self.queue() else {
            return self.scheduler.requeue(runnable);
        };
        self.descent.set(0);
        let processor = self.latest();
        let ahead = processor.queue.len();
        if ahead == 0 && !processor.queue.has_next() {
            return self.yield_alone(&queue, runnable);
        }
        self.push_back(&queue, runnable);
        self.offer(processor, ahead + 1);
    }

    /// It runs next here, unless the global queue has something.
    #[inline(never)]
    fn yield_alone(&self, queue: &Owner<'_>, runnable: Runnable) {
        if self.scheduler.global.is_empty() && self.latest().overflow.is_empty() {
            self.push_back(queue, runnable);
        } else {
            self.push_all(self.take_from_global().into_iter().chain([runnable]));
        }
    }

    pub(super) fn spawned(&self, runnable: Runnable, kind: Kind) {
        self.machine.counters.spawns.add(1);
        if kind == Kind::Detached {
            self.poll.mixed.set(true);
        }
        self.ready(runnable, Cost::Unknown);
    }

    #[inline(always)]
    pub(super) fn woken(&self, runnable: Runnable) {
        self.poll.mixed.set(true);
        self.ready(runnable, Cost::AsUsual);
    }

    #[inline]
    pub(super) fn yielded(&self, runnable: Runnable) {
        if let Some(nested) = self.poll.yielded.replace(Some(runnable)) {
            self.scheduler.requeue(nested);
        }
    }

    /// Notes that the poll in progress waits for a `JoinHandle`.
    #[inline]
    pub(crate) fn note_join(&self) {
        self.poll.joining.set(true);
    }

    /// Go's `goready`, from inside user code.
    #[inline(always)]
    fn ready(&self, runnable: Runnable, cost: Cost) {
        if self.placement.get() != Placement::Next {
            return self.ready_in_order(runnable);
        }
        let Some(ring_grew) = self.place(runnable, |queue, it| queue.replace_next(it)) else {
            return;
        };
        if ring_grew && cost == Cost::Unknown {
            self.pace.note_unknown_work();
        }
        self.pace.note_wake(Nanos::now);
        if ring_grew || self.pace.offers_next() {
            self.advertise();
        }
    }

    /// [`Self::ready`] for timers and I/O. The first runs as soon as the dispatch is over.
    #[inline(never)]
    fn ready_in_order(&self, runnable: Runnable) {
        let first = self.placement.replace(Placement::Back) == Placement::NextThenBack;
        let surplus = |queue: &Owner<'_>, it| {
            if first {
                queue.replace_next(it)
            } else {
                Some(it)
            }
        };
        if self.place(runnable, surplus) == Some(true) {
            self.pace.note_unknown_work();
            self.advertise();
        }
    }

    /// Lets `surplus` say what goes to the back of the ring, and returns whether anything did.
    /// If the P has been taken, queues the goroutine globally and returns `None`.
    #[inline(always)]
    fn place(
        &self,
        runnable: Runnable,
        surplus: impl FnOnce(&Owner<'_>, Runnable) -> Option<Runnable>,
    ) -> Option<bool> {
        let placed = self.machine.status.pinned(runnable, |runnable| {
            // SAFETY: while the status is pinned the P is ours and cannot be taken.
            let queue = unsafe { self.latest().queue.owner() };
            let push = |surplus| {
                self.push_back(&queue, surplus);
                self.poll.pushed.set(self.poll.pushed.get() + 1);
            };
            surplus(&queue, runnable).map(push).is_some()
        });
        placed
            .map_err(|runnable| self.scheduler.requeue(runnable))
            .ok()
    }

    #[inline(always)]
    fn push_back(&self, queue: &Owner<'_>, runnable: Runnable) {
        if let Err(runnable) = queue.push_back(runnable) {
            self.overflow(queue, runnable);
        }
    }

    #[cold]
    fn overflow(&self, queue: &Owner<'_>, runnable: Runnable) {
        self.latest()
            .overflow
            .push(self.latest().queue.steal_half().collect());
        queue.push_back(runnable).expect("half of the ring is free");
    }

    /// Adds goroutines to the back of the ring, between polls.
    pub(super) fn push_all(&self, runnables: impl Iterator<Item = Runnable>) {
        let queue = self.queue().expect("only an M with a P takes work");
        let mut any = false;
        for runnable in runnables {
            self.push_back(&queue, runnable);
            any = true;
        }
        if any {
            self.descent.set(0);
            self.advertise();
        }
    }

    /// Takes in goroutines from elsewhere, and returns the first to run now.
    pub(super) fn adopt(&self, mut runnables: impl Iterator<Item = Runnable>) -> Option<Runnable> {
        let first = runnables.next()?;
        self.push_all(runnables);
        Some(first)
    }

    /// Says what others may steal, and wakes one of them if that is anything.
    #[inline(always)]
    pub(super) fn advertise(&self) {
        let processor = self.latest();
        self.offer(processor, processor.queue.len());
    }

    #[inline(always)]
    fn offer(&self, processor: &Processor, ring_len: usize) {
        let offer = self.pace.offer(ring_len);
        if offer >= Offer::Ring && ring_len > 0
            || offer == Offer::RingAndNext && processor.queue.has_next()
        {
            processor.set_offer(offer);
            // An offer may be missed, like any other guess, so long as a monitor would repeat it.
            let scheduler = &self.scheduler;
            let wanted = scheduler.idle.seems_to_want_work() || !scheduler.config.monitor;
            if wanted && !processor.is_shunned() {
                scheduler.announce_work();
            }
        }
    }

    pub(super) fn is_descending(&self) -> bool {
        self.descent.get() > 0
    }

    /// Ends the slice: run-next goes behind the work that it has kept waiting.
    pub(super) fn end_slice(&self) {
        self.descent.set(0);
        self.push_all(self.latest().queue.take_next().into_iter());
    }
}
