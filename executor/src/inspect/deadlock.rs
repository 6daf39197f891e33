//! "All goroutines are asleep", said only when nothing could ever wake one.
//!
//! The judge is the thread of `main`, while it waits. A monitor calls it as its runtime comes to
//! rest, so an idle process is judged twice, briefly, and then left alone.
//!
//! # Why it is never wrong
//!
//! The judge sees every M at rest, and notes how often each has been in user code. It then finds
//! no thread but ours, and after that no timer, I/O waiter or queued goroutine. Last it sees the
//! same Ms at rest with the same counts, and itself unwoken.
//!
//! No M has run user code in that time, so none has started a thread. Whatever another thread did,
//! it did before it ended, and so before the look at the timers and queues. A blocking call is an M
//! that is not at rest. The thread that relays signals is at rest only while nobody listens and no
//! delivery is in progress, and is looked at both times, like an M.

use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use super::{Dump, OBSERVERS, snapshot};
use crate::scheduler::Scheduler;
use crate::{budget, fatal};

/// How long the judge waits before a second look, by when a thread that was ending has gone.
const SECOND_LOOK: Duration = Duration::from_millis(30);

pub(super) const VERDICT: &str = "all goroutines are asleep - deadlock!";

static JUDGE: OnceLock<Thread> = OnceLock::new();

/// Says whether the thread that relays signals is at rest, once there is one.
static RELAY: OnceLock<fn() -> bool> = OnceLock::new();

/// Counts the one thread that relays signals as ours. It must exist already, last as long as the
/// process, and be unable to wake anyone while `is_at_rest` holds.
pub fn add_relay(is_at_rest: fn() -> bool) {
    _ = RELAY.set(is_at_rest);
}

/// Tells the judge, if there is one, that a runtime or the relay has come to rest.
pub fn suspect() {
    if let Some(judge) = JUDGE.get() {
        judge.unpark();
    }
}

/// Blocks on `main`, and ends the process if that would be for ever.
pub(crate) fn wait_for<F: Future>(main: F) -> F::Output {
    let mut main = pin!(main);
    let alarm = Arc::new(Alarm {
        rung: AtomicBool::new(false),
        thread: thread::current(),
    });
    _ = JUDGE.set(thread::current());
    let waker = Waker::from(alarm.clone());
    loop {
        budget::refill();
        if let Poll::Ready(output) = main.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        alarm.wait();
    }
}

struct Alarm {
    rung: AtomicBool,
    thread: Thread,
}

impl Alarm {
    fn wait(&self) {
        // Timed at first: the runtime may have come to rest while `main` ran on this thread.
        let mut timed = true;
        // Acquire, with the Release in `wake_by_ref`.
        while !self.rung.swap(false, Acquire) {
            if timed {
                thread::park_timeout(SECOND_LOOK);
            } else {
                thread::park();
            }
            let unwoken = || !self.rung.load(SeqCst);
            if unwoken() && all_asleep() && unwoken() {
                fatal::exit(format_args!(
                    "fatal error: {VERDICT}\n\n{}",
                    Dump::of_process()
                ));
            }
            timed = !timed;
        }
    }
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.rung.swap(true, Release) {
            self.thread.unpark();
        }
    }
}

fn all_asleep() -> bool {
    let _no_dump = snapshot::exclusive();
    let Some(before) = Rest::observe() else {
        return false;
    };
    let ours = 1 + OBSERVERS.load(SeqCst) + before.helpers + before.machines.len();
    threads_in_process() == Some(ours)
        && !Scheduler::all().iter().any(|runtime| may_wake(runtime))
        && Rest::observe() == Some(before)
}

/// Whether a runtime has work, or something that could give it some.
pub(super) fn may_wake(scheduler: &Scheduler) -> bool {
    let mut processors = scheduler.processors.iter();
    processors.any(|processor| processor.timers.len() > 0)
        || scheduler.watch.netpoller.has_waiters()
        || scheduler.has_queued_work()
}

/// Our threads, when none is doing anything.
#[derive(Default, PartialEq, Eq)]
struct Rest {
    /// The monitors and the relay.
    helpers: usize,
    /// Each M's id, and its stays in user code.
    machines: Vec<(u64, u64)>,
}

impl Rest {
    fn observe() -> Option<Self> {
        let mut rest = Self::default();
        if let Some(is_at_rest) = RELAY.get() {
            if !is_at_rest() {
                return None;
            }
            rest.helpers += 1;
        }
        // The threads of a runtime that is closing come and go, and so count as strangers.
        for scheduler in Scheduler::all().iter().filter(|it| !it.is_closing()) {
            // These hooks are user code that no count shows.
            if scheduler.config.on_park.is_some() || scheduler.config.on_unpark.is_some() {
                return None;
            }
            let stays = || -> Vec<_> {
                let machines = scheduler.idle.machines().into_iter();
                machines.map(|it| (it.id, it.status.stays())).collect()
            };
            let (machines, census) = (stays(), scheduler.idle.census());
            if census.resting < census.threads || machines != stays() {
                return None;
            }
            rest.helpers += usize::from(scheduler.monitor.has_thread());
            rest.machines.extend(machines);
        }
        Some(rest)
    }
}

/// Only Linux says, in one reading. Elsewhere no deadlock is reported.
fn threads_in_process() -> Option<usize> {
    if !cfg!(target_os = "linux") {
        return None;
    }
    // The process's name is in there, and need not be UTF-8.
    let status = std::fs::read("/proc/self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    let count = status.lines().find_map(|it| it.strip_prefix("Threads:"))?;
    count.trim().parse().ok()
}
