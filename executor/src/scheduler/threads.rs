//! The OS threads behind the Ms. Only starting and ending one takes this file's lock.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use super::worker::Worker;
use super::{Local, Scheduler, context};
use crate::clock::Nanos;
use crate::os::probe::Probe;
use crate::panic::{self, Panic};
use crate::policy::MAX_WATCHERS;
use crate::primitives::{Contention, Lock, Parker};
use crate::queue::{Counters, Machine, ThreadView};

#[derive(Debug, Default)]
pub(crate) struct Threads {
    roster: Lock<Roster>,
    /// The number of Ms, for readers without the lock.
    count: AtomicUsize,
    /// Those that are not yet through `on_thread_start`.
    starting: AtomicUsize,
    handles: Lock<BTreeMap<u64, JoinHandle<()>>>,
    /// The threads that the OS would not start, and whether the latest was one.
    pub(crate) refused: AtomicU64,
    is_refused: AtomicBool,
    /// The thread that is shutting the runtime down, which each M tells of its end.
    pub(super) closer: OnceLock<Parker>,
}

#[derive(Debug, Default)]
struct Roster {
    machines: BTreeMap<u64, Arc<Machine>>,
    started: u64,
    peak: usize,
    /// What the Ms that have gone did.
    retired: Counters,
}

impl Threads {
    /// Like [`Self::start`], but counts the M itself.
    pub(super) fn start_searcher(scheduler: &Scheduler) -> io::Result<bool> {
        scheduler.sleepers.start_searching();
        let started = Self::start(scheduler);
        if !matches!(started, Ok(true)) {
            scheduler.sleepers.stop_searching();
        }
        started
    }

    /// Starts an M that has been counted as searching. Returns false at `max_threads`.
    pub(super) fn start(scheduler: &Scheduler) -> io::Result<bool> {
        let this = &scheduler.threads;
        let Some(machine) = this.enrol(scheduler.config.max_threads) else {
            return Ok(false);
        };
        this.starting.fetch_add(1, Relaxed);
        let started = this.spawn(scheduler, machine.clone());
        this.is_refused.store(started.is_err(), Relaxed);
        started.map(|()| true).inspect_err(|_| {
            this.note_started();
            this.refused.fetch_add(1, Relaxed);
            this.strike(&mut this.roster.lock(), &machine);
        })
    }

    fn enrol(&self, max_threads: usize) -> Option<Arc<Machine>> {
        let has_room = || self.count() < max_threads;
        let mut roster = has_room()
            .then(|| self.roster.lock())
            .filter(|_| has_room())?;
        let machine = Arc::new(Machine::new(roster.started));
        roster.started += 1;
        roster.machines.insert(machine.id, machine.clone());
        roster.peak = roster.peak.max(roster.machines.len());
        self.count.store(roster.machines.len(), Relaxed);
        Some(machine)
    }

    fn strike(&self, roster: &mut Roster, machine: &Machine) {
        roster.machines.remove(&machine.id);
        roster.retired.absorb(&machine.counters);
        self.count.store(roster.machines.len(), Relaxed);
    }

    fn spawn(&self, scheduler: &Scheduler, machine: Arc<Machine>) -> io::Result<()> {
        let config = &scheduler.config;
        let name = Panic::catch(|| config.thread_name.call(()).replace('\0', ""));
        let builder = config.thread(name.map_err(|panic| io::Error::other(panic.to_string()))?);
        let (id, scheduler) = (machine.id, scheduler.to_arc());
        // Locked first, so that shutdown cannot miss the handle of a thread that has begun.
        let mut handles = self.handles.lock();
        handles.insert(id, builder.spawn(move || run(&scheduler, &machine))?);
        Ok(())
    }

    pub(crate) fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    pub(super) fn note_started(&self) {
        self.starting.fetch_sub(1, Relaxed);
    }

    /// Whether an M is on its way, which will watch the netpoller if it has nothing else to do.
    pub(super) fn is_starting(&self) -> bool {
        self.starting.load(Relaxed) > 0
    }

    pub(crate) fn peak(&self) -> usize {
        self.roster.lock().peak
    }

    /// Whether another thread could be started, as far as we know.
    pub(super) fn can_grow(&self, scheduler: &Scheduler) -> bool {
        self.count() < scheduler.config.max_threads && !self.is_refused.load(Relaxed)
    }

    /// How many Ms there are beyond one for each P and one to stand by.
    pub(super) fn extra(&self, scheduler: &Scheduler) -> usize {
        let usual = scheduler.processors.procs() + usize::from(scheduler.config.monitor);
        self.count().saturating_sub(usual)
    }

    /// Lets an M go if it is not wanted as a watcher either, or if the runtime is closing.
    pub(super) fn try_retire(&self, scheduler: &Scheduler, machine: &Machine) -> bool {
        let kept = if scheduler.monitor.is_alert(Nanos::now()) {
            MAX_WATCHERS
        } else {
            0
        };
        let mut roster = self.roster.lock();
        let may_go = scheduler.is_closing() || self.extra(scheduler) > kept;
        if may_go {
            self.strike(&mut roster, machine);
        }
        may_go
    }

    pub(crate) fn machines(&self) -> Vec<Arc<Machine>> {
        self.roster.lock().machines.values().cloned().collect()
    }

    /// Adds up one counter over every M that there has been.
    pub(crate) fn total(&self, counter: impl Fn(&Counters) -> u64) -> u64 {
        let roster = self.roster.lock();
        let living = roster.machines.values().map(|it| counter(&it.counters));
        living.sum::<u64>() + counter(&roster.retired)
    }

    /// Waits for every thread to end, except those of the Ms in `remaining`.
    pub(super) fn join_except(&self, remaining: &[Arc<Machine>]) {
        let mut handles = std::mem::take(&mut *self.handles.lock());
        for machine in remaining {
            handles.remove(&machine.id);
        }
        // A stop hook may be what drops the runtime.
        let others = handles
            .into_values()
            .filter(|handle| handle.thread().id() != thread::current().id());
        others.for_each(|handle| drop(handle.join()));
    }
}

fn run(scheduler: &Arc<Scheduler>, machine: &Arc<Machine>) {
    machine.view.get_or_init(|| ThreadView {
        probe: (scheduler.config.inspect_threads).then(Probe::of_this_thread),
        contention: Contention::of_this_thread(),
    });
    let _current = context::enter(scheduler.clone());

    let local = Local::new(scheduler, machine);
    context::as_worker(&local, || Worker::new(&local).run());
    if let Some(closer) = scheduler.threads.closer.get() {
        closer.unpark();
    }
    if let Some(hook) = &scheduler.config.on_thread_stop {
        panic::contain(|| hook.call(()));
    }
    if !scheduler.is_closing() {
        // Detached, so that its stack is freed now.
        scheduler.threads.handles.lock().remove(&machine.id);
    }
}
