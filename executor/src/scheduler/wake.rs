//! When an M is woken, and what happens to a P that its M gives up.
//!
//! [`Sleepers`](crate::queue::Sleepers) has the protocol, and this file the conditions. Besides
//! work, an M is woken to keep the netpoller watched: while every P is idle there is a watcher.
//!
//! Waking a *goroutine* is `Home::wake`, in [`super::spawn`].

use super::Scheduler;
use super::threads::Threads;
use crate::clock::Nanos;
use crate::goroutine::Runnable;
use crate::policy::vigilance::Vigilance;
use crate::queue::{Permit, Processor, Wake};

impl Scheduler {
    /// Whether an M that woke now would find a P, and something to run on it.
    pub(super) fn has_work_for_a_sleeper(&self) -> bool {
        let processors = &self.processors;
        // A back-off leaves work to the other Ps, and so means nothing once they are all idle.
        let may_steal = || processors.has_p_for_stealing() || processors.busy_count() == 0;
        processors.has_orphans()
            || processors.has_idle()
                && (self.global.has_new_work() || may_steal() && self.has_work_to_steal())
    }

    pub(super) fn has_work_to_steal(&self) -> bool {
        !self.global.evacuated.is_empty() || self.processors.busy().any(Processor::offers_work)
    }

    /// Whether a P is idle, and no M would wake to use it for an event.
    pub(super) fn needs_watcher(&self) -> bool {
        !self.sleepers.has_watcher() && self.processors.has_idle() && !self.is_closing()
    }

    /// Whether an event could happen without waking anyone.
    pub(super) fn is_unwatched(&self) -> bool {
        let may_happen =
            || self.netpoller.has_sources() || self.timer_watch.deadline() != Nanos::NEVER;
        // With no monitor, nobody would notice a socket that is opened in the middle of a poll.
        !self.sleepers.has_watcher() && (!self.config.monitor || may_happen())
    }

    /// Queues a goroutine that has been counted already, from a thread without a P.
    #[inline(never)]
    pub(super) fn requeue(&self, runnable: Runnable) {
        self.global.injected.push(runnable);
        self.notify_work();
    }

    /// Gets someone to look at work that has just been put in the global queue.
    #[inline(never)]
    pub(crate) fn notify_work(&self) {
        if let Some(caller) = &self.caller {
            return caller.sleep.interrupt(&self.netpoller);
        }
        self.wake_if(|| self.processors.has_idle());
        if !self.processors.has_idle() {
            self.monitor.note_queued_work();
        }
    }

    /// Wakes a thief for work that a P has just added to its own queue.
    ///
    /// The P will run that work itself, or else the monitor will step in. So this may act on a stale
    /// view, and usually costs no fence.
    #[inline(always)]
    pub(super) fn offer_work(&self) {
        if !self.config.monitor {
            self.wake_thief();
        } else if self.sleepers.searching() == 0 {
            if self.processors.has_p_for_stealing() {
                self.wake_thief();
            } else {
                self.monitor.note_queued_work();
            }
        }
    }

    #[inline(never)]
    fn wake_thief(&self) {
        self.wake_if(|| self.processors.has_p_for_stealing());
    }

    /// Wakes thieves for `count` goroutines at once, where searchers would wake each other in turn.
    pub(super) fn offer_burst(&self, count: usize) {
        let wanted = count.min(self.processors.ps_for_stealing());
        _ = (self.sleepers.searching()..wanted).all(|_| self.wake_one());
        self.offer_work();
    }

    pub(super) fn wake_for_work(&self) {
        self.wake_if(|| self.has_work_for_a_sleeper());
    }

    /// Wakes an M if there is work for one, or nobody to watch. Call it after leaving either behind.
    pub(super) fn wake_if_needed(&self) {
        self.wake_if(|| self.has_work_for_a_sleeper() || self.needs_watcher());
    }

    /// For a searcher that is about to run user code: wakes another M to search if there is more
    /// work, or to watch if this was the last watcher.
    pub(super) fn pass_on_search(&self) {
        self.sleepers.stop_searching();
        let lacks_standby = self.monitor.vigilance().wants_standby() && self.is_unwatched();
        self.wake_if(|| self.has_work_for_a_sleeper() || lacks_standby && self.may_wake_watcher());
        // What no M could be woken for is left to the monitor.
        if self.sleepers.searching() == 0 {
            if lacks_standby {
                self.monitor.watch_closely();
            } else if self.monitor.wants_notice()
                && (self.global.has_new_work() || self.has_work_to_steal())
            {
                self.monitor.note_queued_work();
            }
        }
    }

    fn may_wake_watcher(&self) -> bool {
        // With no P idle its first event may find none to take. A quiet runtime seldom gets one then.
        let is_quiet = self.monitor.vigilance() == Vigilance::Quiet && !self.threads.is_starting();
        let pays = if self.config.monitor {
            // Where watchers must take turns, the monitor is cheaper than a wake-up for each event.
            self.netpoller.allows_many_waiters() && (self.processors.has_idle() || is_quiet)
        } else {
            self.processors.has_idle()
        };
        pays && !self.is_closing()
    }

    /// Gives up the P of an M that is going to park.
    pub(super) fn release(&self, permit: Permit<'_>) {
        let processor = permit.processor();
        if processor.has_queued_work() {
            processor.evacuate(&self.global);
        }
        self.processors.release(permit);
        self.timer_watch.cover(self, processor);
    }

    /// Finds another M for the P of one that has other things to do.
    pub(super) fn pass_on(&self, permit: Permit<'_>) {
        if permit.has_queued_work() && permit.index < self.processors.procs() {
            self.processors.orphan(permit);
            if self.wake_one() {
                return;
            }
            // No thread is to be had, so the goroutines go where the busy Ps will find them.
            while let Some(orphan) = self.processors.adopt() {
                self.release(orphan);
            }
        } else {
            self.release(permit);
        }
        self.wake_if_needed();
    }

    /// Has one more M sleep in the netpoller.
    pub(super) fn add_watcher(&self) {
        if self.sleepers.has_spare() {
            self.wake_one();
        } else if !self.threads.is_starting()
            && !Threads::start_searcher(self).is_ok_and(|started| started)
        {
            self.wake_if_needed();
        }
    }

    /// Whether a wake-up would find an M, or could start one.
    pub(super) fn has_thread_to_spare(&self) -> bool {
        self.sleepers.has_any() || self.threads.count() < self.thread_limit()
    }

    fn wake_if(&self, is_wanted: impl Fn() -> bool) {
        let mut has_declined = false;
        self.sleepers.wake_unless_searching(&is_wanted, |wake| {
            // Nobody is parked, perhaps because an M has just woken by itself to do this work.
            has_declined =
                matches!(wake, Wake::NewThread) && (self.sleepers.searching() > 1 || !is_wanted());
            !has_declined && self.deliver(wake)
        });
        if has_declined {
            // For the producers that this attempt has silenced.
            self.wake_if_needed();
        }
    }

    pub(super) fn wake_one(&self) -> bool {
        self.sleepers.wake(|wake| self.deliver(wake))
    }

    fn deliver(&self, wake: Wake) -> bool {
        match wake {
            Wake::Spare(machine) => machine.parker.unpark(),
            Wake::Watcher => self.netpoller.notify(),
            // A refusal is counted, and the work waits for an M that exists.
            Wake::NewThread => return Threads::start(self).is_ok_and(|started| started),
        }
        true
    }
}
