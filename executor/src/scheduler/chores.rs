//! What a busy worker does between polls: timers, I/O and fairness.

use std::sync::atomic::Ordering::Relaxed;

use super::enqueue::Placement;
use super::processor::Processor;
use super::run_queue::HALF;
use super::{PollId, Worker};
use crate::monitor::Notice;
use crate::time::Nanos;

/// Nanoseconds between looks at the netpoller and at other Ps' timers, while there is no watcher.
pub(super) const PATROL_INTERVAL: u64 = 100_000;

impl Worker {
    /// The chores of a busy P, done every few microseconds.
    #[inline(never)]
    pub(super) fn checkpoint(&self) {
        let now = Nanos::now();
        self.pace.checkpoint(now);
        let Some(processor) = self.processor() else {
            return;
        };
        if processor.index >= self.scheduler.idle.procs() {
            return self.retire_processor(processor);
        }

        processor.set_offer(self.pace.offer(processor.backlog()));

        if processor.backlog() == 0 && self.scheduler.global.is_empty() {
            // Nobody is kept waiting.
            self.pace.start_slice();
        } else if self.pace.slice_is_over(now, self.is_descending()) {
            // Timers and I/O wait for the next checkpoint, when they can have run-next.
            return self.end_slice();
        }
        // The 61st turn takes only one, and is far off when polls are slow.
        if processor.queue.len() <= HALF && !self.is_descending() {
            self.push_all(self.share_of_injected());
        }
        if processor.backlog() + usize::from(processor.queue.has_next()) > 1 {
            self.advertise();
        }
        self.fire_timers(processor, now, Placement::NextThenBack);
        self.patrol(now, Placement::NextThenBack);
        self.find_a_watcher();
        if self.thief.is_in_the_way(now) && self.processor().is_some() {
            self.stand_aside(now);
        }
    }

    /// Stands in for the watcher, if there is none. One P at a time does, whichever comes first.
    pub(super) fn patrol(&self, now: Nanos, placement: Placement) {
        let scheduler = &self.scheduler;
        let due = scheduler.next_patrol.load(Relaxed);
        let next = now.get() + PATROL_INTERVAL;
        if now.get() < due
            || !scheduler.watch.is_vacant()
            || self
                .processor()
                .is_none_or(|processor| !processor.has_queued_work() && scheduler.global.is_empty())
            || scheduler
                .next_patrol
                .compare_exchange(due, next, Relaxed, Relaxed)
                .is_err()
        {
            return;
        }
        self.fire_all_timers(now, placement);
        self.poll_network(placement);
    }

    /// Has an idle P's M take the watcher's seat, before a poll that is expected to be slow.
    pub(super) fn find_a_watcher(&self) {
        let scheduler = &self.scheduler;
        if self.pace.polls_are_slow()
            && scheduler.idle.idle_procs() > 0
            && self
                .processor()
                .is_some_and(|processor| !processor.queue.is_empty())
            && scheduler.watch.is_vacant()
            && (scheduler.watch.netpoller.has_sources() || scheduler.next_timer() != Nanos::NEVER)
        {
            scheduler.announce_work();
        }
    }

    pub(super) fn fire_timers(&self, processor: &Processor, now: Nanos, placement: Placement) {
        if processor.timers.next() <= now {
            self.call_out(placement, || _ = processor.timers.fire(now));
        }
    }

    pub(super) fn fire_all_timers(&self, now: Nanos, placement: Placement) {
        self.scheduler
            .processors
            .iter()
            .for_each(|processor| self.fire_timers(processor, now, placement));
    }

    /// Returns whether there were events.
    pub(super) fn poll_network(&self, placement: Placement) -> bool {
        let watch = &self.scheduler.watch;
        if watch.is_vacant() && watch.netpoller.has_sources() {
            watch.netpoller.poll(&mut self.events.borrow_mut());
        }
        self.dispatch_events(placement)
    }

    pub(super) fn dispatch_events(&self, placement: Placement) -> bool {
        let events = &mut *self.events.borrow_mut();
        let any = !events.is_empty();
        if any {
            self.call_out(placement, || {
                self.scheduler.watch.netpoller.dispatch(events)
            });
        }
        any
    }

    /// Gives up a P that `gomaxprocs` has taken away.
    #[cold]
    fn retire_processor(&self, processor: &Processor) {
        self.scheduler.evacuate(processor);
        if let Some(index) = self.let_go() {
            self.scheduler.idle.release(index);
        }
        self.scheduler.announce_work();
        self.scheduler.announce_timer(processor.timers.next());
    }

    #[cold]
    pub(super) fn after_long_poll(&self, poll: PollId, notice: Notice) {
        self.pace.hurry();
        self.machine
            .set_urgency(self.scheduler.monitor.usual_urgency());
        let reporter = &self.scheduler.config.reporter;
        if let Some(report) =
            reporter.report(&self.machine, poll, notice, self.pace.last_checkpoint())
        {
            self.call_out(Placement::Next, || reporter.deliver(&report));
        }
    }
}
