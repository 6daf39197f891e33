//! The timer that makes unanswered calls lapse.
//!
//! It runs only while a call keeps somebody out, so a long wait for a held lock costs nothing.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use gosched_executor::time::{self, Sleep};
use gosched_executor::{Handle, layer};

use super::line::{Line, Watch};
use crate::wait::{Guard, Lock};

/// How long a called waiter has to come: a time slice, so that one that is merely behind a busy
/// goroutine keeps its turn.
const LAPSE: Duration = Duration::from_millis(10);

/// The real time after which a call lapses although a paused clock has not moved. It is long,
/// since it must not disturb the schedule of a test in virtual time on a loaded machine.
const STANDSTILL: Duration = Duration::from_secs(5);

/// Models run without time, so that the watchdog cannot hide a lost wake-up from them.
const TIMELESS: bool = cfg!(all(test, gosched_loom));

pub(super) fn now() -> Instant {
    static EPOCH: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    if TIMELESS { *EPOCH } else { time::now() }
}

type Timers = [Option<Pin<Box<Sleep>>>; 2];

/// Arms what ends a watch. A caller-driven runtime may never be driven again, while waiters on
/// other threads depend on the lapse, so the default runtime keeps the real time for it.
fn start_timers(waker: &Waker) -> Timers {
    let here = |delay| loop {
        let mut timer = Box::pin(time::sleep(delay));
        // It has elapsed already only if this thread was descheduled.
        if timer.as_mut().poll_elapsed(waker).is_pending() {
            break Some(timer);
        }
    };
    let in_real_time = |delay| {
        let _timekeeper = Handle::global().enter();
        here(delay)
    };
    match Handle::try_current().filter(layer::is_caller_driven) {
        None => [here(LAPSE), None],
        Some(runtime) if runtime.is_clock_paused() => [here(LAPSE), in_real_time(STANDSTILL)],
        Some(_) => [None, in_real_time(LAPSE)],
    }
}

/// A line and its timers, on the heap because the lock may move while they run.
pub(super) struct WatchedLine {
    line: Lock<Line>,
    timers: Lock<Timers>,
}

impl Default for WatchedLine {
    fn default() -> Self {
        Self {
            line: Lock::new(Line::new()),
            timers: Lock::new([None, None]),
        }
    }
}

impl WatchedLine {
    pub(super) fn lock(&self) -> Guard<'_, Line> {
        self.line.lock()
    }

    pub(super) fn arm(self: &Arc<Self>, watch: Watch) {
        if TIMELESS {
            return;
        }
        let mut timers = start_timers(&Waker::from(self.clone()));
        let line = self.lock();
        // Otherwise one has gone off, and they must not displace their successors.
        if line.is_latest(watch) {
            std::mem::swap(&mut *self.timers.lock(), &mut timers);
        }
    }
}

impl Wake for WatchedLine {
    /// The count of permits is out of reach here, so the next waiter is called on the off chance.
    /// It settles the line when it comes, or lapses in its turn.
    fn wake(self: Arc<Self>) {
        let now = now();
        let mut line = self.lock();
        let next = line.end_watch().then(|| line.call_next(now)).flatten();
        let watch = line.start_watch(false);
        let spent = std::mem::take(&mut *self.timers.lock());
        drop(line);
        drop(spent);
        if let Some(watch) = watch {
            self.arm(watch);
        }
        if let Some(next) = next {
            next.wake();
        }
    }
}
