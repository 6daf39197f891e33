//! The monitor's loop: look, act, sleep.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use super::crowds::{Cause, Crowds};
use super::decision::{self, Demand, Evidence, QUICKEST, SLOWEST, Situation, TIME_SLICE, WARY};
use super::probe::{Probe, ThreadState, Urgency};
use super::{BlockKind, Notice, sharpen_timeouts};

use crate::inspect::deadlock;
use crate::scheduler::{Machine, PollId, Scheduler};
use crate::time::Nanos;

/// How long every P must have been idle before the monitor stops looking.
const REST_AFTER: Duration = SLOWEST;
/// How long after the last poll that computed the Ms go back to normal urgency.
const HOGS_FORGOTTEN: Duration = Duration::from_secs(1);
/// For this long after a hand-off, a thread that is found asleep is not given time to wake.
const STREAK: Duration = Duration::from_millis(1);
/// A period longer than this is followed up with a second look at a poll just seen.
const NEEDS_SECOND_LOOK: Duration = Duration::from_micros(120);

pub(super) struct Rounds<'a> {
    scheduler: &'a Arc<Scheduler>,
    /// By P.
    sightings: Vec<Option<Sighting>>,
    crowds: Crowds,
    last_look: Nanos,
    last_active: Instant,
    last_rest: Instant,
    last_thread_start: Instant,
    /// When a P was last taken from a sleeping thread.
    last_asleep: Option<Instant>,
    last_taken: Option<(Arc<Machine>, PollId)>,
    /// When there was last a lesser reason to expect a long poll.
    last_wary: Option<Instant>,
}

/// A poll that was in progress at the latest look.
#[derive(Clone, Copy)]
struct Sighting {
    machine: u64,
    poll: PollId,
    first_seen: Instant,
    /// The time of the look before that.
    after: Nanos,
    /// The thread's CPU clock at the first and the latest reading during this poll.
    cpu: Option<(Duration, Duration)>,
}

/// When a look wants the next.
#[derive(Default)]
struct Outlook {
    saw_new_poll: bool,
    /// The age of the youngest poll that has lasted and still holds its P.
    long_poll: Option<Duration>,
}

impl<'a> Rounds<'a> {
    pub(super) fn new(scheduler: &'a Arc<Scheduler>) -> Self {
        Self {
            scheduler,
            sightings: Vec::new(),
            crowds: Crowds::default(),
            last_look: Nanos::ZERO,
            last_active: Instant::now(),
            last_rest: Instant::now(),
            last_thread_start: Instant::now(),
            last_asleep: None,
            last_taken: None,
            last_wary: None,
        }
    }

    pub(super) fn run(mut self) {
        sharpen_timeouts();
        Probe::of_this_thread().set_urgency(Urgency::High);
        let scheduler = self.scheduler;
        let mut owners = Vec::new();
        let mut second_look = false;
        while !scheduler.is_closing() {
            let now = Instant::now();
            if scheduler.idle.owners(&mut owners) {
                self.last_active = now;
            }
            if self
                .last_wary
                .is_some_and(|last| now - last > HOGS_FORGOTTEN)
            {
                scheduler.monitor.has_hogs.store(false, Relaxed);
            }
            let all_idle = owners.is_empty();
            let outlook = self.look(owners.drain(..), now);
            if all_idle
                && (scheduler.has_queued_work()
                    || scheduler.idle.census().resting == 0 && self.is_unwatched())
            {
                // The OS refused a thread for it.
                scheduler.announce_work();
            } else if now - self.last_active >= REST_AFTER && scheduler.idle.let_monitor_rest() {
                self.crowds.sweep(now);
                deadlock::suspect();
                self.sleep(None);
                self.last_rest = Instant::now();
                self.last_active = self.last_rest;
                continue;
            }
            let period = match self.period(now, &outlook) {
                // Work that arrives after a lull is the likeliest to be of a new kind.
                period if !all_idle => period.min(WARY.max(now - self.last_rest)),
                // Being woken for the next poll is then cheaper than looking for it.
                period if period < WARY && scheduler.idle.let_monitor_rest() => SLOWEST,
                period => period,
            };
            second_look = !second_look && outlook.saw_new_poll && period > NEEDS_SECOND_LOOK;
            self.sleep(Some(if second_look { QUICKEST } else { period }));
        }
    }

    fn period(&self, now: Instant, outlook: &Outlook) -> Duration {
        let since = |time: Option<Instant>| {
            time.map_or(Duration::MAX, |time| now.saturating_duration_since(time))
        };
        let mut period = decision::period(since(self.last_asleep), since(self.last_wary));
        if let Some(threshold) = self.scheduler.config.reporter.threshold() {
            period = period.min((threshold / 3).max(NEEDS_SECOND_LOOK));
        }
        if let Some(held) = outlook.long_poll {
            // The next timer may be the first thing that it holds up.
            let timer = self
                .scheduler
                .next_timer()
                .real_timeout()
                .filter(|left| !left.is_zero());
            period = period
                .min(TIME_SLICE.max(held / 32))
                .min(timer.map_or(SLOWEST, |left| left.max(QUICKEST)));
        }
        period
    }

    fn sleep(&mut self, period: Option<Duration>) {
        let drowsy = &self.scheduler.monitor.drowsy;
        let rousable = period.is_none_or(|period| period > WARY);
        if rousable {
            drowsy.store(true, Relaxed);
        }
        period.map_or_else(thread::park, thread::park_timeout);
        if rousable && !drowsy.swap(false, Relaxed) {
            self.last_wary = Some(Instant::now());
        }
    }

    fn look(
        &mut self,
        owners: impl Iterator<Item = (usize, Arc<Machine>)>,
        now: Instant,
    ) -> Outlook {
        let mut outlook = Outlook::default();
        let after = std::mem::replace(&mut self.last_look, Nanos::now());
        self.sightings.resize(self.scheduler.processors.len(), None);
        for (index, machine) in owners {
            let Some(poll) = machine.status.poll() else {
                continue;
            };
            let known = self.sightings[index]
                .filter(|seen| (seen.machine, seen.poll) == (machine.id, poll));
            let mut sighting = known.unwrap_or(Sighting {
                machine: machine.id,
                poll,
                first_seen: now,
                after,
                cpu: None,
            });
            if !self.is_on_a_streak(now) && now - sighting.first_seen < QUICKEST / 2 {
                outlook.saw_new_poll = true;
            } else {
                let evidence = self.gather(&machine, &mut sighting, now);
                let has_hogs = self.scheduler.monitor.has_hogs.load(Relaxed);
                let worth_watching = has_hogs || !decision::is_descheduled(evidence);
                if !self.examine(index, machine, &sighting, evidence, now) && worth_watching {
                    let held = evidence.held;
                    outlook.long_poll = Some(outlook.long_poll.map_or(held, |it| it.min(held)));
                }
            }
            self.sightings[index] = Some(sighting);
        }
        outlook
    }

    /// Whether a P has just been taken from a thread, and rightly: that one is still blocked.
    fn is_on_a_streak(&self, now: Instant) -> bool {
        self.last_asleep.is_some_and(|last| now - last < STREAK)
            && self
                .last_taken
                .as_ref()
                .is_some_and(|(machine, poll)| machine.status.poll() == Some(*poll))
    }

    /// Deals with a poll that has been seen before. Returns whether it has lost its P.
    fn examine(
        &mut self,
        index: usize,
        machine: Arc<Machine>,
        sighting: &Sighting,
        evidence: Evidence,
        now: Instant,
    ) -> bool {
        let scheduler = self.scheduler;
        // Among hundreds of spinners, a new one would take seconds to use up a slice.
        let hogs = self.crowds.observe(Cause::Cpu, now);
        let jammed = hogs.is_some_and(|hogs| hogs.is_jammed(scheduler.idle.procs()))
            && evidence.held >= TIME_SLICE;
        let kind = decision::classify(evidence).or(jammed.then_some(BlockKind::Computing));
        if hogs.is_some_and(|hogs| hogs.is_overfull(scheduler.idle.procs())) {
            // Among so many, unequal slices would keep the monitor itself waiting for a CPU.
            self.crowds
                .members(Cause::Cpu)
                .chain([&*machine])
                .for_each(|hog| hog.set_urgency(Urgency::Normal));
        } else if kind == Some(BlockKind::Computing) {
            machine.set_urgency(Urgency::Low);
        }
        machine.leave_notice(Notice {
            poll: sighting.poll,
            after: sighting.after,
            kind,
        });
        let dormant = kind.is_some_and(|kind| decision::is_dormant(kind, evidence.held));
        if scheduler.idle.idle_procs() > 0 && !dormant {
            // No thread is needed beyond the Ps' own: one for its queue, and one to watch.
            if scheduler.processors.get(index).has_queued_work() || self.is_unwatched() {
                scheduler.share(index);
            }
            return false;
        }
        let Some(kind) = kind else { return false };

        let cause = match (kind, evidence.state) {
            (BlockKind::Computing, _) => Some(Cause::Cpu),
            (BlockKind::Asleep, Some(ThreadState::Asleep { lock })) => lock.map(Cause::Lock),
            _ => None,
        };
        let census = scheduler.idle.census();
        let situation = Situation {
            kind,
            demand: self.demand().max(if dormant {
                Demand::Rest
            } else {
                Demand::Nothing
            }),
            crowd: cause.and_then(|cause| self.crowds.observe(cause, now)),
            procs: scheduler.idle.procs(),
            threads: census.threads,
            max_threads: scheduler.config.max_threads,
            has_spare_thread: census.resting > 0,
            since_thread_start: now - self.last_thread_start,
        };
        if !decision::should_hand_off(situation) || !scheduler.hand_off(&machine, sighting.poll) {
            return false;
        }

        scheduler.monitor.count_hand_off(kind);
        if kind == BlockKind::Computing {
            scheduler.monitor.has_hogs.store(true, Relaxed);
        }
        if !situation.has_spare_thread {
            self.last_thread_start = now;
        }
        let was_full = situation
            .crowd
            .is_some_and(|crowd| crowd.is_full(situation.procs));
        let paid = matches!(kind, BlockKind::Asleep | BlockKind::Announced)
            && !was_full
            && situation.demand > Demand::Rest;
        if paid {
            self.last_asleep = Some(now);
        } else if situation.demand > Demand::Rest {
            self.last_wary = Some(now);
        }
        self.last_taken = paid.then(|| (machine.clone(), sighting.poll));
        if let Some(cause) = cause {
            self.crowds
                .join(cause, machine, sighting.poll, sighting.first_seen, was_full);
        }
        true
    }

    fn gather(&self, machine: &Machine, sighting: &mut Sighting, now: Instant) -> Evidence {
        let announced = machine.announced.load(Relaxed);
        let mut evidence = Evidence {
            announced,
            held: now - sighting.first_seen,
            cpu: None,
            state: None,
        };
        let Some(probe) = machine
            .probe
            .get()
            .filter(|_| !announced && self.scheduler.config.inspect_threads)
        else {
            return evidence;
        };
        let previous = sighting.cpu;
        sighting.cpu = probe
            .cpu_time()
            .map(|cpu| (previous.map_or(cpu, |(first, _)| first), cpu));
        evidence.cpu = sighting
            .cpu
            .map(|(first, latest)| latest.saturating_sub(first));
        // A clock that is moving right now spares us the dearer question.
        let on_cpu = sighting
            .cpu
            .is_some_and(|(_, latest)| probe.cpu_time().is_some_and(|again| again > latest));
        evidence.state = if on_cpu {
            Some(ThreadState::Runnable)
        } else {
            probe.state()
        };
        evidence
    }

    fn demand(&self) -> Demand {
        let scheduler = self.scheduler;
        let netpoller = &scheduler.watch.netpoller;
        // A timer that falls due before our next look counts already.
        if scheduler.next_timer() <= Nanos::now().after(TIME_SLICE)
            || (netpoller.has_sources() && netpoller.may_have_events())
        {
            Demand::Events
        } else if scheduler.has_queued_work() {
            Demand::Goroutines
        } else {
            Demand::Nothing
        }
    }

    /// Whether a timer or a descriptor could become ready without waking anyone.
    fn is_unwatched(&self) -> bool {
        let scheduler = self.scheduler;
        let next_timer = scheduler.next_timer();
        let watched = scheduler.watch.cover(next_timer);
        !scheduler.global.is_empty()
            || (!watched && (next_timer != Nanos::NEVER || scheduler.watch.netpoller.has_sources()))
    }
}
