//! What a worker does besides run its own queue: timers, I/O, stealing, spinning and resting.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{hint, iter, thread};

use super::idle::Rest;
use super::processor::{Offer, Processor};
use super::run_queue::HALF;
use super::worker::Placement;
use super::{PollId, Worker};
use crate::goroutine::Runnable;
use crate::monitor::Notice;
use crate::runtime::Hook;
use crate::time::Nanos;

/// Nanoseconds between looks at the netpoller and at other Ps' timers, while there is no watcher.
const PATROL_INTERVAL: u64 = 100_000;
/// Nanoseconds that a searcher spins for: about what sleeping and being woken would take.
const SPIN: u64 = 25_000;
/// A rest shorter than this many nanoseconds means that spinning would have paid.
const SHORT_REST: u64 = 50_000;
/// A watch shorter than this many nanoseconds found its events waiting.
const NO_WAIT: u64 = 5_000;
/// How long a spare M waits for work before it retires.
const RETIRE_AFTER: Duration = Duration::from_secs(3);

impl Worker {
    /// Looks beyond an empty local queue, in Go's order.
    #[inline(never)]
    pub(super) fn search(&self) -> Option<Runnable> {
        self.processor()?;
        self.take_from_global()
            .or_else(|| self.take_from_timers())
            .or_else(|| self.take_from_netpoller())
            .or_else(|| self.steal())
    }

    pub(super) fn take_from_global(&self) -> Option<Runnable> {
        let global = &self.scheduler.global;
        self.adopt(self.share_of_injected())
            .or_else(|| self.adopt(global.pop_overflow()?.into_iter()))
    }

    fn share_of_injected(&self) -> impl Iterator<Item = Runnable> {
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
        let own = self.processor()?;
        if !self.searching.get() && !self.scheduler.idle.start_searching() {
            return None;
        }
        self.searching.set(true);
        let victims = self.scheduler.processors.starting_at(fastrand::usize(..));
        let mut victims =
            victims.filter(|victim| victim.index != own.index && victim.offers_work());
        let stolen = victims.find_map(|victim| {
            let half = self.adopt(victim.queue.steal_half());
            half.or_else(|| {
                (victim.offer() == Offer::RingAndNext).then(|| victim.queue.take_next())?
            })
        })?;
        self.machine.counters.steals.add(1);
        Some(stolen)
    }

    pub(super) fn stop_searching(&self) {
        self.searching.set(false);
        self.scheduler.wake(
            self.scheduler
                .idle
                .stop_searching(|| self.scheduler.has_work()),
        );
    }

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
        processor.set_offer(self.pace.offer(processor.queue.len()));

        let mut placement = Placement::NextThenBack;
        if self.pace.slice_is_over(now, self.is_descending()) {
            self.end_slice();
            placement = Placement::Back;
        }
        // When polls are slow the 61st turn is far off.
        if self.pace.polls_are_slow() && processor.queue.len() <= HALF && !self.is_descending() {
            self.push_all(self.share_of_injected());
        }
        if processor.queue.len() > 1 {
            self.advertise();
        }
        self.fire_timers(processor, now, placement);
        self.patrol(now, placement);
        self.find_a_watcher();
    }

    /// Stands in for the watcher, if there is none. One P at a time does, whichever comes first.
    fn patrol(&self, now: Nanos, placement: Placement) {
        let scheduler = &self.scheduler;
        let due = scheduler.next_patrol.load(Relaxed);
        let next = now.get() + PATROL_INTERVAL;
        if now.get() < due
            || !scheduler.watch.is_vacant()
            || self
                .processor()
                .is_none_or(|processor| processor.queue.is_empty() && scheduler.global.is_empty())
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
    fn find_a_watcher(&self) {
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

    fn fire_timers(&self, processor: &Processor, now: Nanos, placement: Placement) {
        if processor.timers.next() <= now {
            self.call_out(placement, || _ = processor.timers.fire(now));
        }
    }

    fn fire_all_timers(&self, now: Nanos, placement: Placement) {
        self.scheduler
            .processors
            .iter()
            .for_each(|processor| self.fire_timers(processor, now, placement));
    }

    /// Returns whether there were events.
    fn poll_network(&self, placement: Placement) -> bool {
        let watch = &self.scheduler.watch;
        if watch.is_vacant() && watch.netpoller.has_sources() {
            watch.netpoller.poll(&mut self.events.borrow_mut());
        }
        self.dispatch_events(placement)
    }

    fn dispatch_events(&self, placement: Placement) -> bool {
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
        let reporter = &self.scheduler.config.reporter;
        if let Some(report) =
            reporter.report(&self.machine, poll, notice, self.pace.last_checkpoint())
        {
            self.call_out(Placement::Next, || reporter.deliver(&report));
        }
    }

    /// Starts work on a P that the roster has given it. Timers come first: they may be why.
    pub(super) fn begin_shift(&self, index: usize, searching: bool) -> Nanos {
        let now = Nanos::now();
        self.hold(index);
        self.searching.set(searching);
        self.pace.resume(now);
        self.call_hook(self.scheduler.config.on_unpark.as_ref(), index);
        self.dispatch_events(Placement::NextThenBack);
        self.fire_all_timers(now, Placement::NextThenBack);
        self.patrol(now, Placement::NextThenBack);
        self.find_a_watcher();
        now
    }

    fn call_hook(&self, hook: Option<&Hook<usize>>, index: usize) {
        if let Some(hook) = hook {
            self.call_out(Placement::Next, || hook.call(index));
        }
    }

    /// Spins or sleeps until there may be work. Returns false if the M should retire instead.
    #[inline(never)]
    pub(super) fn wait_for_work(&self) -> bool {
        let scheduler = &self.scheduler;
        let Some(processor) = self.processor() else {
            // Its old P, most likely, if that is idle. It may hold timers that this M has armed.
            let index = scheduler.idle.acquire(&self.machine);
            return index.map(|index| self.begin_shift(index, false)).is_some()
                || self.rest(Nanos::now());
        };
        let start = Nanos::now();
        if self.searching.get() && self.spinning_pays.get() && self.spin(processor, start) {
            return true;
        }
        self.call_hook(scheduler.config.on_park.as_ref(), processor.index);
        if self
            .processor()
            .is_none_or(|processor| !processor.queue.is_empty())
        {
            self.call_hook(scheduler.config.on_unpark.as_ref(), processor.index);
            return true;
        }
        self.rest(start)
    }

    /// Returns whether something turned up.
    fn spin(&self, processor: &Processor, start: Nanos) -> bool {
        let mut now = start;
        let mut found = false;
        while !found && now.since(start) < SPIN {
            for _ in 0..16 {
                hint::spin_loop();
            }
            now = Nanos::now();
            // The thread that would give us work may be waiting for this core.
            if now.since(start) > SPIN / 4 {
                thread::yield_now();
            }
            found = self.scheduler.has_work()
                || processor.timers.next() <= now
                || self.poll_network(Placement::NextThenBack);
        }
        self.spinning_pays.set(found);
        self.pace.resume(now);
        found
    }

    fn rest(&self, start: Nanos) -> bool {
        let scheduler = &self.scheduler;
        let held = self.let_go();
        let rest = scheduler
            .idle
            .rest(&self.machine, held, self.searching.take(), || {
                scheduler.has_work()
            });
        if let (Some(index), Ok(Rest::Spare) | Err(_)) = (held, &rest) {
            scheduler
                .watch
                .cover(scheduler.processors.get(index).timers.next());
        }
        let (index, searching) = match rest {
            Err(index) => (Some(index), true),
            Ok(Rest::Spare) => match self.wait_as_spare() {
                None => return false,
                granted => (granted, true),
            },
            Ok(Rest::Watcher) => {
                if scheduler.is_closing() && scheduler.idle.try_retire_watcher(&self.machine) {
                    return false;
                }
                self.watch()
            }
        };
        let had_events = !self.events.borrow().is_empty();
        match index {
            Some(index) => {
                let rested = self.begin_shift(index, searching).since(start);
                self.spinning_pays.set(searching && rested < SHORT_REST);
                self.io_is_busy.set(had_events && rested < NO_WAIT);
            }
            None => _ = self.dispatch_events(Placement::Back),
        }
        true
    }

    fn watch(&self) -> (Option<usize>, bool) {
        let scheduler = &self.scheduler;
        // During shutdown another M may have taken the notification that was meant for us.
        if !scheduler.is_closing() {
            scheduler.watch.wait(&mut self.events.borrow_mut(), || {
                let deadline = scheduler.next_timer();
                (deadline, deadline.real_timeout())
            });
        }
        // We have just looked.
        scheduler
            .next_patrol
            .store(Nanos::now().get() + PATROL_INTERVAL, Relaxed);
        scheduler.idle.stop_watching(&self.machine)
    }

    /// Returns the P that it is granted, or `None` to retire.
    fn wait_as_spare(&self) -> Option<usize> {
        let scheduler = &self.scheduler;
        let retire_at = Instant::now() + RETIRE_AFTER;
        loop {
            if let Some(index) = self.machine.take_grant() {
                return Some(index);
            }
            let closing = scheduler.is_closing();
            let left = retire_at.saturating_duration_since(Instant::now());
            if (closing || left.is_zero()) && scheduler.idle.try_retire(&self.machine, closing) {
                return None;
            }
            if left.is_zero() || !scheduler.idle.has_extra_threads() {
                thread::park();
            } else {
                thread::park_timeout(left);
            }
        }
    }
}
