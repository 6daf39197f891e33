//! Waking an M for the timers of Ps that may not serve them.
//!
//! A P that is at work fires its own timers at its checkpoints. The others are *covered*: they are
//! in a set, and the netpoller's alarm is set for the first of their timers. Whichever M collects
//! the alarm fires what is due, and covers the rest again.

use crossbeam_utils::CachePadded;

use super::Scheduler;
use crate::clock::Nanos;
use crate::policy::SLICE;
use crate::queue::{ProcSet, Processor};
use crate::timer::Alarm;

#[derive(Debug)]
pub(super) struct TimerWatch {
    alarm: CachePadded<Alarm>,
    covered: ProcSet,
}

impl TimerWatch {
    pub(super) fn new() -> Self {
        Self {
            alarm: Alarm::new().into(),
            covered: ProcSet::new(),
        }
    }

    #[inline]
    pub(super) fn deadline(&self) -> Nanos {
        self.alarm.deadline()
    }

    /// Sees to it that an M wakes for the first timer of `processor`.
    #[inline]
    pub(super) fn cover(&self, scheduler: &Scheduler, processor: &Processor) {
        self.cover_from(scheduler, processor, Nanos::ZERO);
    }

    fn cover_from(&self, scheduler: &Scheduler, processor: &Processor, earliest: Nanos) {
        let deadline = processor.timers.next();
        if deadline != Nanos::NEVER {
            self.covered.insert(processor.index);
            let set = |after| scheduler.netpoller.set_alarm(after);
            self.alarm.request(deadline.max(earliest), set);
        }
    }

    /// Answers the alarm: lets `fire` at each covered P that is idle or stuck, and covers it again.
    pub(super) fn answer(
        &self,
        scheduler: &Scheduler,
        now: Nanos,
        mut fire: impl FnMut(&Processor),
    ) {
        self.alarm.clear();
        for processor in self.take_covered(scheduler) {
            let is_held = scheduler.processors.is_busy(processor.index);
            if !is_held || now.since(processor.heartbeat.get()) >= SLICE {
                fire(processor);
            }
            if !is_held {
                self.cover(scheduler, processor);
            } else if scheduler.monitor.vigilance().wants_standby() {
                // In case it sticks in a poll. It gets a slice to serve them itself.
                self.cover_from(scheduler, processor, now.plus(SLICE));
            }
        }
    }

    /// Keeps timers that were cancelled from waking a runtime that has gone idle.
    pub(super) fn forget_cancelled(&self, scheduler: &Scheduler) {
        (self.alarm).cancel(|after| scheduler.netpoller.set_alarm(after));
        for processor in self.take_covered(scheduler) {
            processor.timers.refresh();
            self.cover(scheduler, processor);
        }
    }

    fn take_covered<'s>(&self, scheduler: &'s Scheduler) -> impl Iterator<Item = &'s Processor> {
        let taken = self
            .covered
            .iter()
            .filter(|&index| self.covered.remove(index));
        taken.map(|index| scheduler.processors.get(index))
    }
}

impl Scheduler {
    /// Call after arming a timer that is now the first of `processor`. `is_held` says whether this
    /// thread holds that P.
    #[inline]
    pub(crate) fn announce_timer(&self, processor: &Processor, is_held: bool) {
        if let Some(caller) = &self.caller {
            (caller.sleep).wake_by(processor.timers.next(), &self.netpoller);
        } else if !is_held || self.monitor.vigilance().wants_standby() {
            self.timer_watch.cover(self, processor);
        }
    }
}
