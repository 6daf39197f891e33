//! The caller-driven mode: no Ms and no monitor. Goroutines run only inside `block_on`, on the
//! thread that calls it, in the order in which they were woken.

use std::cell::{Cell, LazyCell};
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;
use std::{io, ptr};

use event_listener::Event;
use futures::future::{Either, select};
use gosched_netpoll::Events;

use super::Scheduler;
use crate::goroutine::{Runnable, Running};
use crate::inspect::Stamp;
use crate::inspect::simulation::Simulation;
use crate::inspect::trace::Lane;
use crate::primitives::Lock;
use crate::runtime::Hook;
use crate::time::Nanos;
use crate::{Handle, Runtime, blocking, budget, context, goroutine, panic};

/// Goroutines polled between looks at the caller's future, the timers and the netpoller.
const BATCH: usize = 61;
/// How often a paused clock asks whether the blocking calls that hold it back have ended.
const BLOCKING_RECHECK: Duration = Duration::from_millis(1);

thread_local! {
    /// The runtime that this thread drives.
    static DRIVING: Cell<*const Scheduler> = const { Cell::new(ptr::null()) };
}

#[derive(Debug, Default)]
pub(crate) struct Caller {
    /// Whether a thread is driving. Others that call `block_on` poll only their own futures.
    driven: AtomicBool,
    vacated: Event,
    pub(crate) polls: AtomicU64,
    pub(crate) running: Running,
    pub(crate) simulation: OnceLock<Simulation>,
    /// An ordinary runtime for `spawn_blocking`, started on first use.
    blocking: Lock<Option<Runtime>>,
}

impl Caller {
    /// The runtime for the blocking calls of `scheduler`, which is itself once it is closing.
    pub(crate) fn blocking_runtime(&self, scheduler: &Arc<Scheduler>) -> io::Result<Handle> {
        let mut runtime = self.blocking.lock();
        Ok(match &*runtime {
            _ if scheduler.is_closing() => Handle {
                scheduler: scheduler.clone(),
            },
            Some(runtime) => runtime.handle().clone(),
            None => runtime
                .insert(Runtime::start(scheduler.config.for_blocking_calls())?)
                .handle()
                .clone(),
        })
    }

    /// The scheduler of its blocking calls, if there have been any.
    pub(crate) fn helper(&self) -> Option<Arc<Scheduler>> {
        let runtime = self.blocking.lock();
        Some(runtime.as_ref()?.handle().scheduler.clone())
    }

    fn has_blocking_calls(&self) -> bool {
        self.helper().is_some_and(|helper| {
            let census = helper.idle.census();
            census.resting < census.threads
        })
    }

    pub(super) fn shut_down(&self, timeout: Duration) -> usize {
        let runtime = self.blocking.lock().take();
        runtime.map_or(0, |runtime| runtime.shutdown(timeout))
    }
}

/// The right to drive a runtime.
struct Driver<'a> {
    scheduler: &'a Arc<Scheduler>,
    caller: &'a Caller,
    outer: *const Scheduler,
    lane: Option<Arc<Lane>>,
}

impl Drop for Driver<'_> {
    fn drop(&mut self) {
        DRIVING.set(self.outer);
        if !ptr::eq(self.outer, Arc::as_ptr(self.scheduler)) {
            self.caller.driven.store(false, Ordering::SeqCst);
            self.caller.vacated.notify(usize::MAX);
        }
    }
}

impl Scheduler {
    /// The current runtime, if this thread is inside `drive` for it.
    pub(crate) fn driven_here() -> Option<Arc<Self>> {
        (!DRIVING.get().is_null())
            .then(context::scheduler)?
            .filter(|scheduler| scheduler.is_driven_here())
    }

    fn is_driven_here(&self) -> bool {
        ptr::eq(DRIVING.get(), self)
    }

    /// Blocks until `future` is ready, and runs the goroutines meanwhile if no M does.
    /// A goroutine may call this again.
    pub(crate) fn drive<F: Future>(self: &Arc<Self>, mut future: Pin<&mut F>) -> F::Output {
        let Some(caller) = &self.caller else {
            return blocking::park_on(future);
        };
        while !self.is_driven_here() && caller.driven.swap(true, Ordering::SeqCst) {
            let vacated = pin!(caller.vacated.listen());
            if caller.driven.load(Ordering::SeqCst)
                && let Either::Left((output, _)) =
                    blocking::park_on(pin!(select(future.as_mut(), vacated)))
            {
                return output;
            }
        }
        let driver = Driver {
            scheduler: self,
            caller,
            lane: self.tracer.map(|tracer| tracer.lane(0)),
            outer: DRIVING.replace(Arc::as_ptr(self)),
        };
        let root = Arc::new(Root {
            woken: AtomicBool::new(true),
            scheduler: Arc::downgrade(self),
        });
        let waker = Waker::from(root.clone());
        let mut events = Events::new();
        loop {
            if root.woken.swap(false, Ordering::Acquire) {
                budget::refill();
                if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker))
                {
                    return output;
                }
            }
            driver.turn(&root, &mut events);
        }
    }
}

impl Driver<'_> {
    fn turn(&self, root: &Root, events: &mut Events) {
        let scheduler = self.scheduler;
        let simulation = self.caller.simulation.get();
        let polls = self.run_batch(simulation);
        self.caller.polls.fetch_add(polls as u64, Ordering::Relaxed);

        let has_work = || root.woken.load(Ordering::Relaxed) || !scheduler.global.is_empty();
        let netpoller = &scheduler.watch.netpoller;
        match simulation {
            _ if has_work() => {
                if netpoller.has_sources() {
                    netpoller.poll(events);
                }
            }
            None => self.rest(events, has_work, None),
            Some(simulation) => self.settle(simulation, events, has_work),
        }
        self.dispatch(events);
        let timers = &scheduler.processors.get(0).timers;
        if timers.next() != Nanos::NEVER {
            let now = scheduler.clock.now();
            while timers.next() <= now && timers.fire(now) {}
        }
    }

    /// Returns the number of polls.
    fn run_batch(&self, simulation: Option<&Simulation>) -> usize {
        let scheduler = self.scheduler;
        let next = || match simulation {
            None => scheduler.global.pop_injected(),
            Some(simulation) => simulation.pick(scheduler),
        };
        let now = LazyCell::new(|| Stamp::of(scheduler.clock.now()));
        let (mut polls, mut limit) = (0, BATCH);
        while polls < limit
            && let Some(runnable) = next()
        {
            polls += 1;
            if self.run(runnable, *now) {
                // One yield lets I/O, timers and the caller's future go first.
                let ahead = scheduler.global.injected_len().saturating_sub(1);
                limit = limit.min(polls + ahead);
            }
        }
        polls
    }

    /// Returns whether the goroutine yielded.
    fn run(&self, runnable: Runnable, now: Stamp) -> bool {
        runnable.metadata().stamp(now);
        self.caller.running.set(Some(runnable.metadata()));
        let yielded = match &self.lane {
            None => goroutine::run(runnable),
            Some(lane) => lane.poll(runnable, || Some(0)),
        };
        self.caller.running.set(None);
        yielded
    }

    fn dispatch(&self, events: &mut Events) {
        while !events.is_empty() {
            panic::contain(|| self.scheduler.watch.netpoller.dispatch(events));
        }
    }

    /// [`Self::rest`] in virtual time, where having nothing to do is an event.
    fn settle(&self, simulation: &Simulation, events: &mut Events, has_work: impl Fn() -> bool) {
        let scheduler = self.scheduler;
        if self.caller.has_blocking_calls() {
            return self.rest(events, has_work, Some(BLOCKING_RECHECK));
        }
        scheduler.watch.netpoller.poll(events);
        let timer_is_due = scheduler.processors.get(0).timers.refresh() <= scheduler.clock.now();
        if !(has_work() || !events.is_empty() || timer_is_due || simulation.announce_idle()) {
            let patience = simulation.stalled(scheduler, &has_work);
            self.rest(events, has_work, patience);
        }
    }

    /// Waits for work or a timer. `patience` is a limit, within which the clock does not jump.
    fn rest(&self, events: &mut Events, has_work: impl Fn() -> bool, patience: Option<Duration>) {
        let Scheduler {
            clock,
            config,
            watch,
            ..
        } = &**self.scheduler;
        let timers = &self.scheduler.processors.get(0).timers;
        let call = |hook: &Option<Hook<usize>>| {
            hook.iter().for_each(|hook| panic::contain(|| hook.call(0)))
        };
        call(&config.on_park);
        let mut jump = None;
        watch.wait(events, || {
            // Asked first: a blocking call wakes its joiner before it is over.
            let held_back = clock.is_paused() && self.caller.has_blocking_calls();
            let deadline = timers.refresh();
            match deadline {
                _ if has_work() => (Nanos::ZERO, Some(Duration::ZERO)),
                _ if patience.is_some() => (deadline, patience),
                Nanos::NEVER => (deadline, None),
                _ if held_back && deadline > clock.now() => (deadline, Some(BLOCKING_RECHECK)),
                _ if clock.is_paused() => (*jump.insert(deadline), Some(Duration::ZERO)),
                _ => (
                    deadline,
                    Some(Duration::from_nanos(deadline.since(clock.now()))),
                ),
            }
        });
        self.dispatch(events);
        if let Some(deadline) = jump.filter(|_| !has_work()) {
            clock.advance_to(deadline.min(timers.next()));
        }
        call(&config.on_unpark);
    }
}

/// The waker of the future given to `block_on`.
struct Root {
    woken: AtomicBool,
    scheduler: Weak<Scheduler>,
}

impl Wake for Root {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // Release, with the Acquire in `drive`.
        if !self.woken.swap(true, Ordering::Release)
            && let Some(scheduler) = self.scheduler.upgrade()
        {
            scheduler.announce_work();
        }
    }
}
