//! Where a worker looks for goroutines when its own queue is empty.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::{iter, thread};

use super::Worker;
use super::enqueue::Placement;
use super::processor::{Offer, Processor};
use super::run_queue::HALF;
use super::thief::COLLISION_WINDOW;
use crate::goroutine::Runnable;
use crate::time::Nanos;

impl Worker {
    /// In Go's order.
    #[inline(never)]
    pub(super) fn search(&self) -> Option<Runnable> {
        self.processor()?;
        self.take_from_global()
            .or_else(|| self.take_from_timers())
            .or_else(|| self.take_from_netpoller())
            .or_else(|| self.steal())
    }

    pub(super) fn take_from_global(&self) -> Option<Runnable> {
        let batch = || {
            self.processor()?
                .overflow
                .pop()
                .or_else(|| self.scheduler.global.pop_overflow())
        };
        self.adopt(self.share_of_injected())
            .or_else(|| self.adopt(batch()?.into_iter()))
    }

    /// The overflow for the 61st turn. A P that has none of its own helps one that has.
    pub(super) fn overflow_in_turn(&self, own: &Processor) -> Option<Vec<Runnable>> {
        let others = || {
            self.victims()
                .next()
                .filter(|other| other.is_open())?
                .overflow
                .pop()
        };
        self.scheduler
            .global
            .pop_overflow()
            .or_else(|| own.overflow.pop())
            .or_else(others)
    }

    pub(super) fn share_of_injected(&self) -> impl Iterator<Item = Runnable> {
        let global = &self.scheduler.global;
        let first = global.pop_injected();
        let more = first
            .as_ref()
            .map_or(0, |_| global.injected_len() / self.scheduler.idle.procs());
        first
            .into_iter()
            .chain(iter::from_fn(|| global.pop_injected()).take(more.min(HALF - 1)))
    }

    fn take_from_timers(&self) -> Option<Runnable> {
        let processor = self
            .processor()
            .filter(|processor| processor.timers.next() != Nanos::NEVER)?;
        self.fire_timers(processor, Nanos::now(), Placement::NextThenBack);
        self.pop_local()
    }

    /// A quiet netpoller is left to the watch, which would only make the same system call again.
    fn take_from_netpoller(&self) -> Option<Runnable> {
        if self.io_is_busy.get() {
            self.io_is_busy
                .set(self.poll_network(Placement::NextThenBack));
        }
        self.pop_local()
    }

    fn steal(&self) -> Option<Runnable> {
        self.processor()?;
        if let Some(victim) = self.thief.review(Nanos::now) {
            let victim = self.scheduler.processors.get(victim);
            if victim.has_queued_work() {
                self.leave_alone(victim);
            }
        }
        if !self.searching.get() && !self.scheduler.idle.start_searching() {
            return None;
        }
        self.searching.set(true);
        self.victims()
            .filter(|victim| victim.offers_work())
            .find_map(|victim| {
                let stolen = self.steal_from(victim)?;
                self.machine.counters.steals.add(1);
                if let Some(lane) = &self.lane {
                    lane.steal(self.latest_index().into(), victim.index);
                }
                if self.scheduler.config.monitor {
                    self.thief.note_theft(
                        victim.index,
                        1 + self.processor()?.queue.len(),
                        Nanos::now(),
                    );
                }
                Some(stolen)
            })
    }

    /// The oldest work first, which is also the cheapest to move.
    fn steal_from(&self, victim: &Processor) -> Option<Runnable> {
        let next = || (victim.offer() == Offer::RingAndNext).then(|| victim.queue.take_next())?;
        let overflow = victim
            .overflow
            .pop()
            .and_then(|batch| self.adopt(batch.into_iter()));
        overflow
            .or_else(|| self.adopt(victim.queue.steal_half()))
            .or_else(next)
    }

    /// The other Ps, from a random one.
    fn victims(&self) -> impl Iterator<Item = &Processor> {
        let all = self.scheduler.processors.starting_at(fastrand::usize(..));
        all.filter(|other| other.index != usize::from(self.latest_index()))
    }

    /// Notes that the poll in progress spun from `start` until now, for a thread on another core.
    pub(crate) fn note_collision(&self, start: Nanos) {
        if self.scheduler.config.monitor {
            let now = Nanos::now();
            self.thief.note_collision(start, now);
            self.latest().collided_at.store(now.get(), Relaxed);
        }
    }

    /// Leaves its goroutines to a P that has been colliding too, if there is one.
    #[cold]
    pub(super) fn stand_aside(&self, now: Nanos) {
        let collided = |other: &&Processor| {
            now.since(Nanos::new(other.collided_at.load(Relaxed))) < COLLISION_WINDOW
        };
        let rival = self.victims().find(collided);
        if let Some(rival) = rival.filter(|rival| rival.has_queued_work()) {
            self.leave_alone(rival);
        }
        self.thief.forget();
    }

    /// Keeps thieves from a P for a short while, and lets it have this one's goroutines.
    fn leave_alone(&self, other: &Processor) {
        let (own, scheduler) = (self.latest(), &self.scheduler);
        // SeqCst, with the same two steps on the other P: they do not both wait for each other.
        other.shunned_by.fetch_add(1, SeqCst);
        if own.shunned_by.load(SeqCst) == 0 {
            if self.searching.get() {
                self.stop_searching();
            }
            let had_work = own.has_queued_work();
            scheduler.evacuate(own);
            let (nap, timer) = (self.thief.next_nap(), own.timers.next().real_timeout());
            thread::sleep(timer.map_or(nap, |timer| timer.min(nap)));
            self.pace.resume(Nanos::now());
            // What the other P has not taken by now is anybody's.
            if had_work && !scheduler.global.is_empty() {
                scheduler.announce_work();
            }
        }
        other.shunned_by.fetch_sub(1, Relaxed);
    }

    pub(super) fn stop_searching(&self) {
        self.searching.set(false);
        self.scheduler.wake(
            self.scheduler
                .idle
                .stop_searching(|| self.scheduler.has_work()),
        );
    }
}
