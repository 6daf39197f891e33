//! The loop of an M. Go runs this on the stack that it calls g0.

use super::core::Core;
use super::inbox::Inbox;
use super::local::Local;
use super::long_polls;
use super::parking::{Parking, Woken};
use super::thief::Thief;
use crate::clock::Nanos;
use crate::goroutine::Runnable;
use crate::panic;

#[derive(Debug)]
pub(super) struct Worker<'a, 's> {
    core: Core<'a, 's>,
    inbox: Inbox,
    thief: Thief,
    parking: Parking,
}

impl<'a, 's> Worker<'a, 's> {
    pub(super) fn new(local: &'a Local<'s>) -> Self {
        Self {
            core: Core::new(local),
            inbox: Inbox::default(),
            thief: Thief::default(),
            parking: Parking::default(),
        }
    }

    /// Runs goroutines until the M retires.
    pub(super) fn run(&mut self) {
        self.start();
        while let Some(runnable) = self.find_work() {
            self.core.stop_searching();
            if long_polls::is_suspect(self.core.scheduler, runnable.metadata()) {
                long_polls::run_suspect(&mut self.core, runnable);
            } else if let Some(stall) = self.core.poll(runnable) {
                long_polls::learn_from(&mut self.core, &stall, 0);
            }
            // The poll may have lost the P. The M then finds no work, and parks.
            self.core.requeue_yielded();
            if self.core.local.pace.turn() {
                self.checkpoint();
            }
        }
    }

    fn start(&mut self) {
        let scheduler = self.core.scheduler;
        let permit = scheduler.processors.acquire(0);
        if let Some(hook) = &scheduler.config.on_thread_start {
            // A searcher silences wake-ups, and the hook may be slow. The P is held meanwhile so
            // that work starts no more threads than there are Ps.
            self.core.is_searching = false;
            scheduler.sleepers.stop_searching();
            scheduler.wake_for_work();
            panic::contain(|| hook.call(()));
        }
        scheduler.threads.note_started();
        if let Some(permit) = permit {
            self.core.take_up(permit, Nanos::now());
            self.catch_up();
        }
    }

    /// Returns `None` when the M should retire.
    #[inline(always)]
    fn find_work(&mut self) -> Option<Runnable> {
        loop {
            if let Some(runnable) = self.core.next().or_else(|| self.search()) {
                return Some(runnable);
            }
            if !self.wait_for_work() {
                return None;
            }
        }
    }

    /// Where a P without work of its own looks, in Go's order: the global queue, timers, the
    /// netpoller, and other Ps.
    #[inline(never)]
    fn search(&mut self) -> Option<Runnable> {
        let core = &mut self.core;
        let own = core.permit.as_mut().filter(|_| !core.backs_off)?;
        if let Some(runnable) = core.order.next_global(own, core.scheduler) {
            core.offer_all_but(0);
            return Some(runnable);
        }
        self.inbox.collect(core);
        core.next().or_else(|| self.thief.steal(core))
    }

    /// Spins or sleeps until there may be work. Returns false if the M should retire instead.
    #[inline(never)]
    fn wait_for_work(&mut self) -> bool {
        let (core, inbox) = (&mut self.core, &mut self.inbox);
        let goes_on =
            self.parking.spin(core, inbox) || self.parking.park(core, inbox) == Woken::ToWork;
        self.catch_up();
        goes_on
    }

    fn catch_up(&mut self) {
        if std::mem::take(&mut self.core.has_inherited) {
            self.checkpoint();
        }
    }

    /// What a busy P does every few microseconds.
    #[inline(never)]
    fn checkpoint(&mut self) {
        let (core, now) = (&mut self.core, Nanos::now());
        let scheduler = core.scheduler;
        let elapsed = core.local.pace.checkpoint(now);
        let is_retired = |index| index >= scheduler.processors.procs();
        if let Some(retired) = core.permit.take_if(|own| is_retired(own.index)) {
            scheduler.pass_on(retired);
        }
        let Some(own) = &mut core.permit else {
            return;
        };
        own.heartbeat.set(now);
        core.local.publish_offer(own);
        core.order.checkpoint(own, scheduler, now);
        self.inbox.checkpoint(core, now);
        self.thief.checkpoint(core, now, elapsed);
        core.offer_all_but(1);
    }
}
