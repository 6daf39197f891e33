//! The scheduler: what one runtime's threads share, and how work gets from one to another.

mod caller;
mod chores;
mod enqueue;
mod global_queue;
mod idle;
#[cfg(all(test, gosched_loom))]
mod loom_models;
mod machine;
mod pace;
mod processor;
mod queued;
mod rest;
mod run_queue;
mod search;
mod shutdown;
mod spawn;
mod status;
mod sweep;
mod thief;
mod threads;
mod watch;
mod worker;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::{io, iter};

use crossbeam_utils::CachePadded;

pub(crate) use self::caller::Caller;
use self::global_queue::GlobalQueue;
use self::idle::{HandOff, Idle, Wake};
pub(crate) use self::machine::Machine;
pub(crate) use self::processor::MAX_PROCS;
use self::processor::{Offer, Processor, Processors};
use self::run_queue::HALVINGS;
pub(crate) use self::spawn::start;
pub(crate) use self::status::PollId;
use self::threads::Threads;
use self::watch::Watch;
pub(crate) use self::worker::Worker;
use crate::goroutine::Runnable;
use crate::inspect::LocalSets;
use crate::inspect::trace::Tracer;
use crate::monitor::Monitor;
use crate::runtime::Config;
use crate::time::{Clock, Nanos};

static ALL: Mutex<Vec<Weak<Scheduler>>> = Mutex::new(Vec::new());

#[derive(Debug)]
pub(crate) struct Scheduler {
    pub(crate) config: Config,
    pub(crate) processors: Processors,
    pub(crate) global: GlobalQueue,
    pub(crate) idle: Idle,
    pub(crate) watch: Watch,
    pub(crate) monitor: Monitor,
    pub(crate) clock: Clock,
    pub(crate) threads: Threads,
    /// Present if the runtime has no Ms, and runs on whoever calls `block_on`.
    pub(crate) caller: Option<Caller>,
    pub(crate) local_sets: LocalSets,
    pub(crate) tracer: Option<Tracer>,
    closing: AtomicBool,
    /// When a busy P should next stand in for a missing watcher.
    next_patrol: CachePadded<AtomicU64>,
    /// What threads that are not this runtime's Ms have done.
    pub(crate) foreign: CachePadded<ForeignCounters>,
}

#[derive(Debug, Default)]
pub(crate) struct ForeignCounters {
    pub(crate) spawns: AtomicU64,
    pub(crate) ends: AtomicU64,
}

impl Scheduler {
    /// The caller must [`Self::shut_down`] the scheduler before dropping it, or else leak it.
    pub(crate) fn new(config: Config) -> io::Result<Arc<Self>> {
        let (procs, capacity) = if config.caller_driven {
            (1, 1)
        } else {
            (config.procs, MAX_PROCS)
        };
        let scheduler = Arc::new(Self {
            processors: Processors::new(procs, capacity),
            global: GlobalQueue::new(),
            idle: Idle::new(
                procs,
                if config.caller_driven {
                    0
                } else {
                    config.max_threads
                },
            ),
            watch: Watch::new()?,
            monitor: Monitor::default(),
            clock: Clock::default(),
            threads: Threads::default(),
            caller: config.caller_driven.then(Caller::default),
            local_sets: LocalSets::default(),
            tracer: Tracer::new(),
            closing: AtomicBool::new(false),
            next_patrol: CachePadded::default(),
            foreign: CachePadded::default(),
            config,
        });
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&scheduler));
        Ok(scheduler)
    }

    /// Starts the monitor, and the first M, which becomes the watcher. Others start on demand.
    pub(crate) fn start(self: &Arc<Self>) -> io::Result<()> {
        if self.caller.is_some() {
            return Ok(());
        }
        if self.config.monitor {
            self.monitor.start(self)?;
        }
        self.idle
            .wake_for_work()
            .map_or(Ok(()), |wake| self.try_wake(wake))
    }

    /// Every scheduler in the process.
    pub(crate) fn all() -> Vec<Arc<Self>> {
        ALL.lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .filter_map(Weak::upgrade)
            .collect()
    }

    #[inline]
    pub(crate) fn is_closing(&self) -> bool {
        self.closing.load(Relaxed)
    }

    /// Queues a goroutine from a thread that has none of our Ps. Fails only after a caller-driven
    /// runtime has ended its last goroutine, and so never for one that is being woken.
    fn inject(self: &Arc<Self>, runnable: Runnable) -> Result<(), Runnable> {
        self.global.inject(runnable)?;
        self.announce_work();
        Ok(())
    }

    /// Gets someone to look at work that has just been published.
    #[inline(never)]
    pub(crate) fn announce_work(self: &Arc<Self>) {
        if self.caller.is_some() {
            self.watch.cover(Nanos::ZERO);
        } else {
            self.wake(self.idle.wake_for_work());
        }
    }

    /// Sees to it that somebody wakes by `deadline`, for a timer that its P may not serve.
    pub(crate) fn announce_timer(self: &Arc<Self>, deadline: Nanos) {
        if !self.watch.cover(deadline) {
            self.announce_work();
        }
    }

    #[inline]
    fn wake(self: &Arc<Self>, wake: Option<Wake>) {
        if let Some(wake) = wake {
            // A refusal is counted, and the work waits for an M that exists.
            _ = self.try_wake(wake);
        }
    }

    fn try_wake(self: &Arc<Self>, wake: Wake) -> io::Result<()> {
        match wake {
            Wake::Spare(machine) => machine.unpark(),
            Wake::Watcher => self.watch.netpoller.notify(),
            Wake::New(machine) => {
                return self.threads.start(self, &machine).inspect_err(|_| {
                    self.evacuate(self.processors.get(self.idle.cancel_start(&machine)));
                    // One that came to rest meanwhile found the P taken.
                    if self.idle.census().resting > 0 {
                        self.announce_work();
                    }
                });
            }
        }
        Ok(())
    }

    /// Whether an M without work would find some.
    fn has_work(&self) -> bool {
        !self.global.is_empty() || self.processors.iter().any(Processor::offers_work)
    }

    /// Whether any goroutine is runnable and not running.
    pub(crate) fn has_queued_work(&self) -> bool {
        !self.global.is_empty() || self.processors.iter().any(Processor::has_queued_work)
    }

    /// No timer is due before this.
    pub(crate) fn next_timer(&self) -> Nanos {
        self.processors
            .iter()
            .map(|processor| processor.timers.next())
            .min()
            .unwrap_or(Nanos::NEVER)
    }

    /// Like [`Self::next_timer`], but a cancelled timer does not end a long sleep.
    fn next_live_timer(&self) -> Nanos {
        const LONG_SLEEP: u64 = 10_000_000;
        loop {
            let timers = self
                .processors
                .iter()
                .map(|processor| (processor.timers.next(), &processor.timers));
            let (next, timers) = timers.min_by_key(|&(next, _)| next).expect("there is a P");
            if next == Nanos::NEVER
                || next.since(Nanos::now()) < LONG_SLEEP
                || timers.refresh() == next
            {
                return next;
            }
        }
    }

    /// Has an idle P take the work that is queued behind a long poll on P `index`.
    pub(crate) fn share(self: &Arc<Self>, index: usize) {
        self.processors.get(index).set_offer(Offer::RingAndNext);
        self.announce_work();
    }

    /// Gives the P of `machine` to another M. Returns false if `machine` has moved on from `poll`.
    pub(crate) fn hand_off(self: &Arc<Self>, machine: &Arc<Machine>, poll: PollId) -> bool {
        let take = || self.idle.hand_off(machine, poll);
        let taken = match machine.lane.get() {
            None => take(),
            Some(lane) => lane.hand_off(take, |taken| taken.index),
        };
        let Some(HandOff {
            index,
            wake,
            unattended,
        }) = taken
        else {
            return false;
        };

        self.wake(wake);
        if unattended {
            self.evacuate(self.processors.get(index));
            self.announce_work();
        }
        true
    }

    /// Moves a P's queue to the global one. Nobody looks at the queue of an idle P.
    pub(crate) fn evacuate(&self, processor: &Processor) {
        self.global
            .spill(processor.queue.take_next().into_iter().collect());
        // Bounded, because the P may have an owner that keeps adding to it.
        let halves = iter::repeat_with(|| processor.queue.steal_half().collect()).take(HALVINGS);
        let overflow = iter::from_fn(|| processor.overflow.pop()).take(processor.overflow.len());
        halves
            .chain(overflow)
            .for_each(|batch| self.global.spill(batch));
    }

    /// Sets the number of Ps, and returns the previous one.
    pub(crate) fn set_procs(self: &Arc<Self>, procs: usize) -> usize {
        self.processors.grow(procs);
        let previous = self.idle.resize(procs);
        self.idle.unpark_spares();
        self.announce_work();
        previous
    }

    /// The goroutines that have started and not ended.
    pub(crate) fn goroutines(&self) -> usize {
        use std::sync::atomic::Ordering::Acquire;
        // Ends first: a goroutine that starts and ends during the count is then too many, not too few.
        let ends =
            self.idle.total(|counters| counters.ends.get()) + self.foreign.ends.load(Acquire);
        usize::try_from(self.spawns().saturating_sub(ends)).unwrap_or(usize::MAX)
    }

    pub(crate) fn spawns(&self) -> u64 {
        self.idle.total(|counters| counters.spawns.get()) + self.foreign.spawns.load(Relaxed)
    }
}
