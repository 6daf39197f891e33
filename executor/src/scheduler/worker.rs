//! An M's own side: its loop, and the queue of the P that it holds. Go calls this g0.
//!
//! The worker owns its P's queue between polls, and during a poll only while its status is pinned.
//! Those are the two places that make an [`Owner`].
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use gosched_netpoll::Events;

use super::machine::Machine;
use super::pace::Pace;
use super::processor::{Offer, Processor};
use super::run_queue::{HALF, Owner};
use super::thief::Thief;
use super::{PollId, Scheduler};
use crate::goroutine::{self, Kind, Runnable};
use crate::inspect::Stamp;
use crate::inspect::trace::{Lane, Tracer};
use crate::monitor::BlockKind;
use crate::panic;
use crate::time::{Nanos, Timers};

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
    descent: Cell<usize>,
    poll: PollLog,
    placement: Cell<Placement>,
    pub(super) events: RefCell<Events>,
    /// Whether spinning, and asking the netpoller before resting, paid last time.
    pub(super) spinning_pays: Cell<bool>,
    pub(super) io_is_busy: Cell<bool>,
}

/// What the poll in progress has done.
#[derive(Default)]
struct PollLog {
    /// The goroutines that it has pushed on to the ring.
    pushed: Cell<usize>,
    /// Whether it has queued anything but children that it can join.
    mixed: Cell<bool>,
    joining: Cell<bool>,
    /// The goroutine itself, held until the poll is over, when queueing it needs no pin.
    yielded: Cell<Option<Runnable>>,
}

impl std::fmt::Debug for PollLog {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PollLog").finish_non_exhaustive()
    }
}

/// Where the next goroutine to be woken goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Placement {
    /// Run-next, as always in a goroutine's poll.
    Next,
    /// Run-next, and those after it to the back: the order for timers and I/O.
    NextThenBack,
    Back,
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
        let poll = self.in_user_code(|| match &self.lane {
            None => goroutine::run(runnable),
            Some(lane) => {
                _ = lane.poll(runnable, || {
                    (self.machine.status.is_attached()).then(|| self.latest().index)
                })
            }
        });

        let (pushed, mixed, joining) = (
            self.poll.pushed.take(),
            self.poll.mixed.take(),
            self.poll.joining.take(),
        );
        if pushed > 0 {
            self.descent.set(if joining && !mixed {
                self.descent.get() + pushed
            } else {
                0
            });
        }
        if let Some(runnable) = self.poll.yielded.take() {
            self.go_to_the_back(runnable);
        }
        if let Some(notice) = self.machine.take_notice() {
            self.after_long_poll(poll, notice);
        }
        if self.pace.turn() {
            self.checkpoint();
        }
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
        self.poll.mixed.set(false);
        if self.poll.pushed.take() > 0 {
            self.descent.set(0);
        }
        // A hook can poll goroutines, by shutting their runtime down.
        if let Some(runnable) = self.poll.yielded.take() {
            self.go_to_the_back(runnable);
        }
    }

    #[inline(always)]
    fn go_to_the_back(&self, runnable: Runnable) {
        let Some(queue) = self.queue() else {
            return self.scheduler.requeue(runnable);
        };
        self.descent.set(0);
        let alone = self.latest().queue.is_empty();
        if alone && !(self.scheduler.global.is_empty() && self.latest().overflow.is_empty()) {
            self.push_all(self.take_from_global().into_iter().chain([runnable]));
            return;
        }
        self.push_back(&queue, runnable);
        // Alone it runs next here, and two may swap places for ever without either waiting long.
        if !alone {
            self.advertise();
        }
    }

    #[inline]
    pub(super) fn spawned(&self, runnable: Runnable, kind: Kind) {
        self.machine.counters.spawns.add(1);
        if kind == Kind::Detached {
            self.poll.mixed.set(true);
        }
        self.ready(runnable, true);
    }

    #[inline]
    pub(super) fn woken(&self, runnable: Runnable) {
        self.poll.mixed.set(true);
        self.ready(runnable, false);
    }

    #[inline]
    pub(super) fn yielded(&self, runnable: Runnable) {
        if let Some(nested) = self.poll.yielded.replace(Some(runnable)) {
            self.scheduler.requeue(nested);
        }
    }

    /// Notes that the poll in progress waits for a `JoinHandle`.
    #[inline]
    pub(crate) fn note_join(&self) {
        self.poll.joining.set(true);
    }

    /// Go's `goready`, from inside user code.
    fn ready(&self, runnable: Runnable, is_new: bool) {
        let placement = self.placement.get();
        let queued = self.machine.status.pinned(runnable, |runnable| {
            // SAFETY: while the status is pinned the P is ours and cannot be taken.
            let queue = unsafe { self.latest().queue.owner() };
            let surplus = if placement == Placement::Back {
                Some(runnable)
            } else {
                queue.replace_next(runnable)
            };
            if let Some(surplus) = surplus {
                self.push_back(&queue, surplus);
                self.poll.pushed.set(self.poll.pushed.get() + 1);
                if is_new || placement != Placement::Next {
                    self.pace.note_unknown_work();
                }
            }
        });
        if let Err(runnable) = queued {
            return self.scheduler.requeue(runnable);
        }
        match placement {
            Placement::Next => self.pace.note_wake(Nanos::now),
            // It runs as soon as the dispatch is over.
            Placement::NextThenBack if self.poll.pushed.get() == 0 => {
                return self.placement.set(Placement::Back);
            }
            Placement::NextThenBack | Placement::Back => self.placement.set(Placement::Back),
        }
        self.advertise();
    }

    #[inline(always)]
    fn push_back(&self, queue: &Owner<'_>, runnable: Runnable) {
        if let Err(runnable) = queue.push_back(runnable) {
            self.overflow(queue, runnable);
        }
    }

    #[cold]
    fn overflow(&self, queue: &Owner<'_>, runnable: Runnable) {
        self.latest()
            .overflow
            .push(self.latest().queue.steal_half().collect());
        queue.push_back(runnable).expect("half of the ring is free");
    }

    /// Adds goroutines to the back of the ring, between polls.
    pub(super) fn push_all(&self, runnables: impl Iterator<Item = Runnable>) {
        let queue = self.queue().expect("only an M with a P takes work");
        let mut any = false;
        for runnable in runnables {
            self.push_back(&queue, runnable);
            any = true;
        }
        if any {
            self.descent.set(0);
            self.advertise();
        }
    }

    /// Takes in goroutines from elsewhere, and returns the first to run now.
    pub(super) fn adopt(&self, mut runnables: impl Iterator<Item = Runnable>) -> Option<Runnable> {
        let first = runnables.next()?;
        self.push_all(runnables);
        Some(first)
    }

    /// Says what others may steal, and wakes one of them if that is anything.
    #[inline(always)]
    pub(super) fn advertise(&self) {
        let processor = self.latest();
        let ring_len = processor.queue.len();
        let offer = self.pace.offer(ring_len);
        if offer == Offer::RingAndNext && processor.queue.has_next()
            || offer >= Offer::Ring && ring_len > 0
        {
            processor.set_offer(offer);
            if !processor.shunned.load(Relaxed) {
                self.scheduler.wake(self.scheduler.idle.wake_for_work());
            }
        }
    }

    pub(super) fn is_descending(&self) -> bool {
        self.descent.get() > 0
    }

    /// Ends the slice: run-next goes behind the work that it has kept waiting.
    pub(super) fn end_slice(&self) {
        self.descent.set(0);
        self.push_all(self.latest().queue.take_next().into_iter());
    }

    /// The queue of its P. Only for use between polls.
    #[inline(always)]
    fn queue(&self) -> Option<Owner<'_>> {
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
    fn latest(&self) -> &Processor {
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
        if let Some(poll) = self
            .machine
            .status
            .poll()
            .filter(|_| self.machine.status.is_attached())
// During shutdown another thread empties the queues.
&& !self.scheduler.is_closing()
            && self.scheduler.hand_off(&self.machine, poll)
        {
            self.scheduler.monitor.count_hand_off(BlockKind::Announced);
        }
    }

    /// Go's `exitsyscall`: takes an idle P from inside a poll, if its own has gone.
    #[inline]
    pub(crate) fn reacquire(&self) {
        if self.machine.status.is_detached()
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
