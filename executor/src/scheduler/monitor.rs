//! The monitor: a thread that looks for polls which hold up others with no event to announce it.
//!
//! It runs no user code and polls nothing, so nothing that a goroutine does can stop it. It sleeps
//! on an [`Alarm`] that workers can bring forward, and for good while the runtime is idle. It also
//! decides the runtime's [`Vigilance`].

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use super::Scheduler;
use super::rescue::Stalled;
use crate::clock::Nanos;
use crate::os::timer::ThreadTimer;
use crate::policy::stall::Demand;
use crate::policy::vigilance::{Load, Vigilance};
use crate::policy::{ALERT_FOR, BUSY_PERIOD, MAX_WATCHERS, SLICE, UPKEEP};
use crate::primitives::{Lock, Parker};
use crate::queue::Processor;
use crate::timer::Alarm;

/// The thread that is interrupted whenever a runtime goes idle, to look for a deadlock.
pub(crate) static IDLE_LISTENER: OnceLock<Arc<Parker>> = OnceLock::new();

/// Has the process checked for a deadlock, because something that could end one has gone idle.
pub fn report_idle() {
    if let Some(listener) = IDLE_LISTENER.get() {
        listener.interrupt();
    }
}

/// The monitor as other threads see it. All but the alarm are hints, which its next look corrects.
#[derive(Debug)]
#[repr(align(128))]
pub(crate) struct Monitor {
    /// Absent if the runtime has no monitor.
    timer: Option<ThreadTimer>,
    alarm: Alarm,
    vigilance: AtomicU8,
    /// Whether its next look is too far off for a goroutine that is queued now.
    wants_notice: AtomicBool,
    /// Whether a P has been taken up since its last look.
    saw_activity: AtomicBool,
    alert_until: AtomicU64,
    handle: Lock<Option<JoinHandle<()>>>,
}

impl Monitor {
    pub(super) fn new(is_enabled: bool) -> io::Result<Self> {
        Ok(Self {
            timer: is_enabled.then(ThreadTimer::new).transpose()?,
            alarm: Alarm::new(),
            vigilance: AtomicU8::new(Vigilance::Quiet as u8),
            wants_notice: AtomicBool::new(false),
            saw_activity: AtomicBool::new(false),
            alert_until: AtomicU64::new(0),
            handle: Lock::default(),
        })
    }

    pub(super) fn start(scheduler: &Arc<Scheduler>) -> io::Result<()> {
        if scheduler.monitor.timer.is_some() {
            let builder = thread::Builder::new().name("gosched-monitor".to_owned());
            let own = scheduler.clone();
            let handle = builder.spawn(move || Rounds::new(&own).run())?;
            *scheduler.monitor.handle.lock() = Some(handle);
        }
        Ok(())
    }

    pub(crate) fn has_thread(&self) -> bool {
        self.handle.lock().is_some()
    }

    /// Waits for the thread to end. The scheduler is closing.
    pub(super) fn stop(&self) {
        self.look_by(Nanos::ZERO);
        let handle = self.handle.lock().take();
        // A hook that names threads runs on the monitor, and could drop the runtime.
        if let Some(handle) = handle.filter(|it| it.thread().id() != thread::current().id()) {
            drop(handle.join());
        }
    }

    #[inline]
    pub(super) fn vigilance(&self) -> Vigilance {
        Vigilance::ALL[usize::from(self.vigilance.load(Relaxed))]
    }

    /// Call after taking up a P.
    pub(super) fn note_activity(&self, now: Nanos) {
        if !self.saw_activity.load(Relaxed) {
            self.saw_activity.store(true, Relaxed);
        }
        if let Some(timer) = &self.timer {
            (self.alarm).request_if_off(now.plus(BUSY_PERIOD), |after| timer.set(after));
        }
    }

    /// Call after queueing a goroutine behind a poll.
    #[inline(always)]
    pub(super) fn note_queued_work(&self) {
        if self.wants_notice() {
            self.take_notice();
        }
    }

    #[inline(always)]
    pub(super) fn wants_notice(&self) -> bool {
        self.wants_notice.load(Relaxed)
    }

    #[cold]
    fn take_notice(&self) {
        if self.wants_notice.swap(false, Relaxed) {
            self.look_by(Nanos::now().plus(self.vigilance().patience()));
        }
    }

    /// Asks for a look in a slice.
    pub(super) fn watch_closely(&self) {
        self.look_by(Nanos::now().plus(SLICE));
    }

    /// Asks for a look as soon as a busy runtime would get one.
    pub(super) fn look_soon(&self) {
        self.look_by(Nanos::now().plus(BUSY_PERIOD));
    }

    #[inline(always)]
    pub(super) fn is_quiet(&self) -> bool {
        self.vigilance.load(Relaxed) == Vigilance::Quiet as u8
    }

    /// Call on finding that a poll was long.
    pub(super) fn raise_alert(&self, now: Nanos) {
        self.alert_until.store(now.plus(ALERT_FOR).get(), Relaxed);
        self.set_vigilance(Vigilance::Alert);
    }

    pub(super) fn is_alert(&self, now: Nanos) -> bool {
        now.get() < self.alert_until.load(Relaxed)
    }

    fn set_vigilance(&self, vigilance: Vigilance) {
        if self.vigilance() != vigilance {
            self.vigilance.store(vigilance as u8, Relaxed);
            self.wants_notice.store(true, Relaxed);
        }
    }

    fn look_by(&self, time: Nanos) {
        if let Some(timer) = &self.timer {
            self.alarm.request(time, |after| timer.set(after));
        }
    }
}

/// The monitor's own side.
struct Rounds<'s> {
    scheduler: &'s Scheduler,
    load: Load,
    /// When it last took a P, with goroutines queued, from a thread that was asleep.
    last_sleeper: Nanos,
    next_review: Nanos,
    next_cpu_check: Nanos,
}

impl<'s> Rounds<'s> {
    fn new(scheduler: &'s Scheduler) -> Self {
        Self {
            scheduler,
            load: Load::default(),
            last_sleeper: Nanos::ZERO,
            next_review: Nanos::ZERO,
            next_cpu_check: Nanos::now().plus(UPKEEP),
        }
    }

    fn run(mut self) {
        let (scheduler, monitor) = (self.scheduler, &self.scheduler.monitor);
        while let Some(timer) = &monitor.timer {
            monitor.alarm.clear();
            monitor.wants_notice.store(true, Relaxed);
            if scheduler.is_closing() {
                return;
            }
            let now = Nanos::now();
            self.look(now);
            self.maintain(now);
            match self.next_look(now) {
                Some(time) => monitor.look_by(time),
                None => {
                    scheduler.timer_watch.forget_cancelled(scheduler);
                    report_idle();
                }
            }
            timer.wait();
        }
    }

    /// Takes the P from each poll that has lasted.
    fn look(&mut self, now: Nanos) {
        let (scheduler, monitor) = (self.scheduler, &self.scheduler.monitor);
        self.load = self.load.after_look(scheduler.processors.busy_count() > 0);
        monitor.set_vigilance(self.load.vigilance(monitor.is_alert(now)));

        let limit = self.stall_limit(now);
        for processor in scheduler.processors.busy() {
            let Some(stalled) = Stalled::find(scheduler, processor, now, limit) else {
                if now.since(processor.heartbeat.get()) >= SLICE {
                    self.share(processor);
                }
                continue;
            };
            let demand = self.demand(processor, now);
            let is_wanted = stalled
                .stall
                .should_lose_p(demand, scheduler.processors.has_idle());
            match (is_wanted && scheduler.has_thread_to_spare()).then(|| stalled.take(scheduler)) {
                Some(Some(permit)) => {
                    if permit.has_queued_work() && !stalled.stall.wants_cpu() {
                        self.last_sleeper = now;
                    }
                    scheduler.pass_on(permit);
                }
                _ => self.share(processor),
            }
        }
        if self.timer_overdue_at() <= now
            && scheduler.processors.has_idle()
            && scheduler.sleepers.searching() < MAX_WATCHERS
        {
            scheduler.wake_one();
        }
        if scheduler.processors.busy_count() == 0 {
            // In case the OS has refused a thread.
            scheduler.wake_if_needed();
        }
    }

    /// What the poll on `processor` may be holding up.
    fn demand(&self, processor: &Processor, now: Nanos) -> Demand {
        let scheduler = self.scheduler;
        let has_own_events = processor.arrivals.len() > 0 || processor.timers.next() <= now;
        if has_own_events || scheduler.global.has_new_work() || scheduler.is_unwatched() {
            Demand::Events
        } else if processor.has_queued_work() || !scheduler.global.is_empty() {
            Demand::Goroutines
        } else {
            Demand::Nothing
        }
    }

    /// Has the idle Ps do the work of one that is stuck and has not been taken.
    fn share(&self, processor: &Processor) {
        let scheduler = self.scheduler;
        processor.set_offers_next(true);
        scheduler.processors.end_back_offs(Nanos::NEVER);
        scheduler.timer_watch.cover(scheduler, processor);
        scheduler.wake_if_needed();
    }

    fn maintain(&mut self, now: Nanos) {
        let scheduler = self.scheduler;
        if now >= self.next_review {
            self.next_review = now.plus(BUSY_PERIOD);
            scheduler.rescue.review(scheduler, now);
            scheduler.background.review(scheduler, now);
            if scheduler.background.is_served() {
                scheduler.monitor.raise_alert(now);
            }
            let sleepers = &scheduler.sleepers;
            if sleepers.watcher_count() + sleepers.searching() < self.wanted_watchers(now) {
                scheduler.add_watcher();
            }
        }
        if now >= self.next_cpu_check {
            self.next_cpu_check = now.plus(UPKEEP);
            scheduler.follow_cpus();
        }
    }

    /// How many Ms it sees to having in the netpoller. See [`MAX_WATCHERS`].
    fn wanted_watchers(&self, now: Nanos) -> usize {
        let (scheduler, netpoller) = (self.scheduler, &self.scheduler.netpoller);
        if !(self.has_computing_threads()
            && scheduler.monitor.is_alert(now)
            && netpoller.allows_many_waiters())
        {
            0
        } else if netpoller.has_sources() {
            MAX_WATCHERS
        } else if scheduler.timer_watch.deadline() != Nanos::NEVER {
            // One for the timer, and one for each P that it may have to wait for.
            MAX_WATCHERS.min(scheduler.processors.procs() + 1)
        } else {
            0
        }
    }

    /// When to wake a second M for the next timer. The first may be waiting for a core behind a long
    /// poll, and unlike a socket's event, a timer's has no next one that would wake another.
    fn timer_overdue_at(&self) -> Nanos {
        if self.has_computing_threads() {
            self.scheduler.timer_watch.deadline().plus(SLICE)
        } else {
            Nanos::NEVER
        }
    }

    fn has_computing_threads(&self) -> bool {
        self.scheduler.rescue.has_overruns() || self.scheduler.background.is_served()
    }

    /// `None` if the runtime is idle.
    fn next_look(&self, now: Nanos) -> Option<Nanos> {
        let (scheduler, monitor) = (self.scheduler, &self.scheduler.monitor);
        let busy = || scheduler.processors.busy();
        let has_queued_work =
            !scheduler.global.is_empty() || busy().any(Processor::has_queued_work);
        let is_busy = busy().next().is_some();
        let vigilance = monitor.vigilance();
        let mut period = vigilance.period(is_busy && scheduler.is_unwatched(), has_queued_work);
        if period == SLICE {
            // When the first of the polls in progress will have lasted.
            let limit = self.stall_limit(now);
            let left = busy().map(|processor| processor.heartbeat.get().plus(limit).since(now));
            period = (left.filter(|&left| left > 0).min().unwrap_or(limit)).max(limit / 2);
        }
        period = period.min(self.load.period());
        period = period.min(self.timer_overdue_at().since(now).max(SLICE));
        if scheduler.background.queued() > 0 {
            period = period.min(BUSY_PERIOD);
        }
        // A poll is reported only if it is seen.
        if let Some(threshold) = scheduler.config.reporter.threshold() {
            period = period.min(now.after(threshold / 3).since(now).max(SLICE));
        }
        if period <= vigilance.patience() {
            monitor.wants_notice.store(false, Relaxed);
        }
        let is_active = monitor.saw_activity.swap(false, Relaxed)
            || is_busy
            || has_queued_work
            || scheduler.needs_watcher()
            || self.has_computing_threads();
        (is_active || !self.load.is_idle()).then(|| now.plus(period))
    }

    /// How long a poll may keep its P. Those behind one that slept are likely to sleep too.
    fn stall_limit(&self, now: Nanos) -> u64 {
        if now.since(self.last_sleeper) < BUSY_PERIOD {
            SLICE / 4
        } else {
            SLICE
        }
    }
}
