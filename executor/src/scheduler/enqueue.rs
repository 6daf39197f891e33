//! How a worker adds goroutines to its own P's queue.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::Worker;
use super::processor::Offer;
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
        let alone = self.latest().queue.is_empty();
        if alone && !(self.scheduler.global.is_empty() && self.latest().overflow.is_empty()) {
            self.push_all(self.take_from_global().into_iter().chain([runnable]));
            return;
        }
        self.push_back(&queue, runnable);
        // Alone, it runs next here.
        if !alone {
            self.advertise();
        }
    }

    #[inline]
    pub(super) fn spawned(&self, runnable: Runnable, kind: Kind) {
        self.machine.counters.spawns.add(1);
        if kind == Kind::Detached {
            self.poll.mixed.set(true);
        }
        self.ready(runnable, true);
    }

    #[inline]
    pub(super) fn woken(&self, runnable: Runnable) {
        self.poll.mixed.set(true);
        self.ready(runnable, false);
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
    fn ready(&self, runnable: Runnable, is_new: bool) {
        let placement = self.placement.get();
        let queued = self.machine.status.pinned(runnable, |runnable| {
            // SAFETY: while the status is pinned the P is ours and cannot be taken.
            let queue = unsafe { self.latest().queue.owner() };
            let surplus = if placement == Placement::Back {
                Some(runnable)
            } else {
                queue.replace_next(runnable)
            };
            if let Some(surplus) = surplus {
                self.push_back(&queue, surplus);
                self.poll.pushed.set(self.poll.pushed.get() + 1);
                if is_new || placement != Placement::Next {
                    self.pace.note_unknown_work();
                }
            }
        });
        if let Err(runnable) = queued {
            return self.scheduler.requeue(runnable);
        }
        match placement {
            Placement::Next => self.pace.note_wake(Nanos::now),
            // It runs as soon as the dispatch is over.
            Placement::NextThenBack if self.poll.pushed.get() == 0 => {
                return self.placement.set(Placement::Back);
            }
            Placement::NextThenBack | Placement::Back => self.placement.set(Placement::Back),
        }
        self.advertise();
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
        let ring_len = processor.queue.len();
        let offer = self.pace.offer(ring_len);
        if offer == Offer::RingAndNext && processor.queue.has_next()
            || offer >= Offer::Ring && ring_len > 0
        {
            processor.set_offer(offer);
            if !processor.shunned.load(Relaxed) {
                self.scheduler.wake(self.scheduler.idle.wake_for_work());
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
