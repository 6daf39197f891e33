//! Blocking on purpose. Everything here ends in the hand-off that the monitor makes unasked.

use std::cell::Cell;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use crate::goroutine::{JoinHandle, Kind, Site};
use crate::scheduler::{self, Scheduler, Worker};
use crate::{Handle, budget, context};

/// Announces that `call` may block, and runs it in place.
///
/// A call that returns at once costs a few nanoseconds. If it lasts, its P goes to another thread
/// sooner than it would unannounced, and it is not reported as an accident.
///
/// ```
/// # use gosched_executor as gosched;
/// # gosched::block_on(async {
/// let path = String::from("Cargo.toml");
/// let text = gosched::blocking(|| std::fs::read_to_string(&path));
/// # assert!(text.is_ok()) });
/// ```
#[inline]
pub fn blocking<T>(call: impl FnOnce() -> T) -> T {
    context::with_worker(|worker| {
        let _announcement = worker.map(Announcement::new);
        call()
    })
}

struct Announcement<'a> {
    worker: &'a Worker,
    nested: bool,
}

impl<'a> Announcement<'a> {
    #[inline(always)]
    fn new(worker: &'a Worker) -> Self {
        let announced = &worker.machine.announced;
        let nested = announced.load(Ordering::Relaxed);
        announced.store(true, Ordering::Relaxed);
        let scheduler = &worker.scheduler;
        if scheduler.monitor.is_drowsy() | !scheduler.config.monitor | worker.lane.is_some() {
            Self::tell(worker, nested);
        }
        Self { worker, nested }
    }

    #[cold]
    fn tell(worker: &Worker, nested: bool) {
        if let Some(lane) = worker.lane.as_ref().filter(|_| !nested) {
            lane.begin_blocking();
        }
        if worker.scheduler.config.monitor {
            worker.scheduler.monitor.rouse();
        } else {
            worker.release();
        }
    }

    #[cold]
    fn carry_on(worker: &Worker) {
        if let Some(lane) = &worker.lane {
            lane.end();
        }
        worker.reacquire();
    }
}

impl Drop for Announcement<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let Self { worker, nested } = *self;
        let machine = &*worker.machine;
        machine.announced.store(nested, Ordering::Relaxed);
        if (machine.status.is_detached() | worker.lane.is_some()) && !nested {
            Self::carry_on(worker);
        }
    }
}

/// Runs `call` as [`blocking`] does, in a goroutine of its own.
///
/// ```
/// # use gosched_executor as gosched;
/// # gosched::block_on(async {
/// let reading = gosched::spawn_blocking(|| std::fs::read_to_string("Cargo.toml"));
/// // Do something else, then:
/// assert!(reading.await.unwrap().unwrap().contains("[package]"));
/// # });
/// ```
///
/// # Panics
///
/// On a caller-driven runtime, if the OS refuses the first thread for such calls.
#[track_caller]
pub fn spawn_blocking<T: Send + 'static>(
    call: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    let threaded = context::with_current_worker(|worker| worker.is_some());
    if threaded {
        return crate::spawn(async { blocking(call) });
    }
    spawn_on(&Handle::current().scheduler, call, Location::caller())
}

pub(crate) fn spawn_on<T: Send + 'static>(
    scheduler: &Arc<Scheduler>,
    call: impl FnOnce() -> T + Send + 'static,
    site: Site,
) -> JoinHandle<T> {
    let helper = scheduler.caller.as_ref().map(|caller| {
        let helper = caller.blocking_runtime(scheduler);
        helper.unwrap_or_else(|error| panic!("cannot start a thread for a blocking call: {error}"))
    });
    let owner = helper.as_ref().map(|_| scheduler.clone());
    let job = async {
        let _current = owner.map(context::enter);
        blocking(call)
    };
    let scheduler = helper
        .as_ref()
        .map_or(scheduler, |helper| &helper.scheduler);
    scheduler::start(Some(scheduler), job, site, Kind::Joinable, |handle| handle)
}

/// Runs `future` on this thread, and blocks until it is ready.
///
/// Goroutines that it starts go to the current runtime, or else to the default one. On a worker
/// this is a blocking call: the P goes to another thread when the future first has to wait.
///
/// ```
/// # use gosched_executor as gosched;
/// use gosched::{block_on, spawn};
///
/// assert_eq!(block_on(spawn(async { 6 * 7 })).unwrap(), 42);
/// ```
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    let future = pin!(future.into_future());
    // A goroutine of a caller-driven runtime holds the only thread that can run the others.
    match Scheduler::driven_here() {
        Some(scheduler) => scheduler.drive(future),
        None => park_on(future),
    }
}

thread_local! {
    /// Taken while in use, so that a nested call cannot swallow an outer call's wake-up.
    static SIGNAL: Cell<Option<Arc<Signal>>> = const { Cell::new(None) };
}

/// Polls `future`, and parks the thread between polls.
pub(crate) fn park_on<F: Future>(mut future: Pin<&mut F>) -> F::Output {
    let cached = SIGNAL.try_with(Cell::take).ok().flatten();
    let signal = cached.unwrap_or_else(|| {
        Arc::new(Signal {
            woken: AtomicBool::new(false),
            thread: thread::current(),
        })
    });
    let waker = Waker::from(signal.clone());
    let output = context::with_worker(|worker| {
        let mut announcement = None;
        loop {
            if let Poll::Ready(output) =
                budget::nested(|| future.as_mut().poll(&mut Context::from_waker(&waker)))
            {
                return output;
            }
            // Even if it is woken already: a future that only yields must let the others run.
            if let Some(worker) = worker {
                announcement.get_or_insert_with(|| Announcement::new(worker));
                worker.release();
            }
            signal.wait();
        }
    });
    _ = SIGNAL.try_with(|cached| cached.set(Some(signal)));
    output
}

struct Signal {
    woken: AtomicBool,
    thread: Thread,
}

impl Signal {
    fn wait(&self) {
        // Acquire, with the Release in `wake_by_ref`.
        while !self.woken.swap(false, Ordering::Acquire) {
            thread::park();
        }
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.woken.swap(true, Ordering::Release) {
            self.thread.unpark();
        }
    }
}
