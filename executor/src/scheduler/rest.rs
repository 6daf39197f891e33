//! What a worker does when there is no work: spin, watch the netpoller, or sleep as a spare.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{hint, thread};

use super::Worker;
use super::chores::PATROL_INTERVAL;
use super::enqueue::Placement;
use super::idle::Rest;
use super::processor::Processor;
use crate::panic;
use crate::runtime::Hook;
use crate::time::Nanos;

/// Nanoseconds that a searcher spins for: about what sleeping and being woken would take.
const SPIN: u64 = 25_000;
/// A rest shorter than this many nanoseconds means that spinning would have paid.
const SHORT_REST: u64 = 50_000;
/// A watch shorter than this many nanoseconds found its events waiting.
const NO_WAIT: u64 = 5_000;
/// How long a spare M waits for work before it retires.
const RETIRE_AFTER: Duration = Duration::from_secs(3);

impl Worker {
    /// Starts work on a P that the roster has given it. Timers come first: they may be why.
    pub(super) fn begin_shift(&self, index: usize, searching: bool) -> Nanos {
        let now = Nanos::now();
        self.hold(index);
        self.searching.set(searching);
        self.pace.resume(now);
        call_hook(self.scheduler.config.on_unpark.as_ref(), index);
        self.thief.forget();
        self.dispatch_events(Placement::NextThenBack);
        self.fire_all_timers(now, Placement::NextThenBack);
        self.patrol(now, Placement::NextThenBack);
        self.find_a_watcher();
        now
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
        call_hook(scheduler.config.on_park.as_ref(), processor.index);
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
        self.machine.set_urgency(scheduler.monitor.usual_urgency());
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
                let deadline = scheduler.next_live_timer();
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

/// What a hook starts or wakes goes to the global queue.
fn call_hook(hook: Option<&Hook<usize>>, index: usize) {
    if let Some(hook) = hook {
        panic::contain(|| hook.call(index));
    }
}
