//! An M's own side: its loop, and the queue of the P that it holds. Go calls this g0.
//!
//! The worker owns its P's queue between polls, and during a poll only while its status is pinned.
//! `queue` here, and `place` in [`super::enqueue`], are the two places that make an [`Owner`].
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use gosched_netpoll::Events;

use super::enqueue::{Placement, PollLog};
use super::machine::Machine;
use super::pace::Pace;
use super::processor::Processor;
use super::run_queue::{HALF, Owner};
use super::thief::Thief;
use super::{PollId, Scheduler};
use crate::goroutine::{self, Runnable};
use crate::inspect::Stamp;
use crate::inspect::trace::{Lane, Tracer};
use crate::monitor::BlockKind;
use crate::panic;
use crate::time::Timers;

/// Every so many turns the global queue comes first. Go's value.
const GLOBAL_TURN: u32 = 61;
/// The global turns that it takes to run a full ring, less one.
const OVERFLOW_SKIPS: u32 = 3;

#[derive(Debug)]
pub(crate) struct Worker {
    pub(crate) scheduler: Arc<Scheduler>,
    pub(crate) machine: Arc<Machine>,
    /// The machine's, one load nearer.
    pub(crate) lane: Option<Arc<Lane>>,
    /// The P that it holds, or else the one that it held last. `scheduler` owns it.
    processor: Cell<NonNull<Processor>>,
    /// Whether it holds that P. During a poll the status word is the authority.
    holding: Cell<bool>,
    pub(super) searching: Cell<bool>,
    pub(super) pace: Pace,
    pub(super) thief: Thief,
    turns_to_global: Cell<u32>,
    overflow_skips: Cell<u32>,
    /// How many goroutines at the back of the ring are awaited children, to be run newest first.
    /// A tree of joined goroutines then never exists whole.
    pub(super) descent: Cell<usize>,
    pub(super) poll: PollLog,
    pub(super) placement: Cell<Placement>,
    pub(super) events: RefCell<Events>,
    /// Whether spinning, and asking the netpoller before resting, paid last time.
    pub(super) spinning_pays: Cell<bool>,
    pub(super) io_is_busy: Cell<bool>,
}

impl Worker {
    pub(super) fn new(scheduler: Arc<Scheduler>, machine: Arc<Machine>) -> Self {
        let lane = |tracer: Tracer| machine.lane.get_or_init(|| tracer.lane(machine.id)).clone();
        Self {
            lane: scheduler.tracer.map(lane),
            processor: Cell::new(scheduler.processors.get(0).into()),
            holding: Cell::new(false),
            searching: Cell::new(false),
            pace: Pace::new(!scheduler.config.monitor),
            thief: Thief::default(),
            turns_to_global: Cell::new(GLOBAL_TURN),
            overflow_skips: Cell::new(OVERFLOW_SKIPS),
            descent: Cell::new(0),
            poll: PollLog::default(),
            placement: Cell::new(Placement::Next),
            events: RefCell::new(Events::new()),
            spinning_pays: Cell::new(false),
            io_is_busy: Cell::new(false),
            scheduler,
            machine,
        }
    }

    /// Runs goroutines until the M retires.
    pub(super) fn run(&self) {
        let index = self.machine.take_grant().expect("a new M has a grant");
        let hook = self.scheduler.config.on_thread_start.as_ref();
        if let Some(hook) = hook {
            // A searcher silences wake-ups, and the hook may be slow.
            self.scheduler
                .wake(self.scheduler.idle.stop_searching(|| false));
            panic::contain(|| hook.call(()));
        }
        self.begin_shift(index, hook.is_none());
        while let Some(runnable) = self.find_work() {
            self.execute(runnable);
        }
    }

    #[inline(always)]
    fn find_work(&self) -> Option<Runnable> {
        loop {
            let found = self
                .global_turn()
                .or_else(|| self.pop_local())
                .or_else(|| self.search());
            if found.is_some() {
                if self.searching.get() {
                    self.stop_searching();
                }
                return found;
            }
            if !self.wait_for_work() {
                return None;
            }
        }
    }

    #[inline(always)]
    fn global_turn(&self) -> Option<Runnable> {
        let left = self.turns_to_global.get() - 1;
        self.turns_to_global
            .set(if left == 0 { GLOBAL_TURN } else { left });
        if left == 0 {
            self.take_global_turn()
        } else {
            None
        }
    }

    #[inline(never)]
    fn take_global_turn(&self) -> Option<Runnable> {
        let processor = self.processor()?;
        let skipped = self.overflow_skips.get();
        // A descent shares one slice, and its own overflow would only start another beside it.
        // A batch that does not fit pushes out another, so those in the ring get their turn first.
        let skip = self.is_descending() || processor.queue.len() > HALF && skipped < OVERFLOW_SKIPS;
        self.overflow_skips
            .set(if skip { skipped.saturating_add(1) } else { 0 });
        let batch = if skip {
            None
        } else {
            self.overflow_in_turn(processor)
        };
        let spilled = batch.and_then(|batch| self.adopt(batch.into_iter()));
        let Some(injected) = self.scheduler.global.pop_injected() else {
            return spilled;
        };
        self.push_all(spilled.into_iter());
        Some(injected)
    }

    #[inline(always)]
    pub(super) fn pop_local(&self) -> Option<Runnable> {
        let queue = self.queue()?;
        if let Some(next) = self.latest().queue.take_next() {
            return Some(next);
        }
        if let Some(left) = self.descent.get().checked_sub(1) {
            let child = queue.pop_back();
            self.descent.set(if child.is_some() { left } else { 0 });
            return child;
        }
        self.pace.start_slice();
        queue.pop_front()
    }

    #[inline(always)]
    fn execute(&self, runnable: Runnable) {
        self.machine.counters.polls.add(1);
        self.machine.set_running(Some(runnable.metadata()));
        let now = Stamp::of(self.pace.last_checkpoint());
        runnable.metadata().stamp(now);
        let poll = self.in_user_code(|| {
            _ = match &self.lane {
                None => goroutine::run(runnable),
                Some(lane) => self.run_traced(lane, runnable),
            }
        });

        self.settle();
        if let Some(notice) = self.machine.take_notice() {
            self.after_long_poll(poll, notice);
        }
        if self.pace.turn() {
            self.checkpoint();
        }
    }

    #[cold]
    fn run_traced(&self, lane: &Arc<Lane>, runnable: Runnable) -> bool {
        lane.poll(runnable, || {
            self.machine
                .status
                .is_attached()
                .then(|| self.latest().index)
        })
    }

    /// Runs code that may block, and so lets the monitor take the P meanwhile.
    #[inline(always)]
    fn in_user_code(&self, body: impl FnOnce()) -> PollId {
        let poll = self.machine.status.begin(self.holding.get());
        body();
        self.holding.set(self.machine.status.end(poll));
        poll
    }

    /// Runs user code that is not a goroutine: wakers and hooks.
    pub(super) fn call_out(&self, placement: Placement, body: impl FnOnce()) {
        if self.searching.get() {
            self.stop_searching();
        }
        self.machine.set_running(None);
        self.placement.set(placement);
        self.in_user_code(|| panic::contain(body));
        self.placement.set(Placement::Next);
        self.settle();
    }

    /// The queue of its P. Only for use between polls.
    #[inline(always)]
    pub(super) fn queue(&self) -> Option<Owner<'_>> {
        debug_assert!(self.machine.status.poll().is_none());
        // SAFETY: between polls nobody can take the P, and the roster ordered us after its last owner.
        self.holding
            .get()
            .then(|| unsafe { self.latest().queue.owner() })
    }

    /// The P that it holds, between polls.
    #[inline(always)]
    pub(super) fn processor(&self) -> Option<&Processor> {
        self.holding.get().then(|| self.latest())
    }

    /// The P that it holds, or else held last.
    #[inline(always)]
    pub(super) fn latest(&self) -> &Processor {
        // SAFETY: `scheduler` keeps every P, in a box of its own.
        unsafe { self.processor.get().as_ref() }
    }

    #[inline]
    pub(super) fn latest_index(&self) -> u16 {
        self.latest().index as u16
    }

    /// Records that the roster has given it P `index`.
    pub(super) fn hold(&self, index: usize) {
        self.processor
            .set(self.scheduler.processors.get(index).into());
        self.holding.set(true);
        self.descent.set(0);
    }

    /// Lets go of its P, for the roster to take.
    pub(super) fn let_go(&self) -> Option<usize> {
        self.holding.take().then(|| self.latest().index)
    }

    #[inline(always)]
    pub(crate) fn serves(&self, scheduler: *const Scheduler) -> bool {
        ptr::eq(Arc::as_ptr(&self.scheduler), scheduler)
    }

    /// The timers of its latest P, and whether it can be relied on to serve them.
    #[inline]
    pub(crate) fn timers(&self) -> (&Arc<Timers>, bool) {
        (
            &self.latest().timers,
            self.scheduler.config.monitor && self.machine.status.is_attached(),
        )
    }

    /// Go's `entersyscallblock`: gives up the P from inside a poll.
    pub(crate) fn release(&self) {
        let (scheduler, status) = (&self.scheduler, &self.machine.status);
        if status.is_attached()
            && status
                .poll()
                .is_some_and(|poll| scheduler.hand_off(&self.machine, poll))
        {
            scheduler.monitor.count_hand_off(BlockKind::Announced);
        }
    }

    /// Go's `exitsyscall`: takes an idle P from inside a poll, if its own has gone.
    pub(crate) fn reacquire(&self) {
        // After a shutdown no monitor could take it back.
        if self.machine.status.is_detached()
            && !self.scheduler.is_closing()
            && let Some(index) = self.scheduler.idle.acquire(&self.machine)
        {
            self.hold(index);
            if let Some(lane) = &self.lane {
                lane.acquire(index);
            }
            self.machine.status.attach();
        }
    }
}
