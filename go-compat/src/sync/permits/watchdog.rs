//! The timer that makes unanswered calls lapse.
//!
//! It runs only while a call keeps somebody out, so a long wait for a held lock costs nothing.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use gosched_executor::Handle;
use gosched_executor::time::{self, Sleep};

use super::line::{Line, Watch};
use crate::wait::{Guard, Lock};

/// How long a called waiter has to come: a time slice, so that one that is merely behind a busy
/// goroutine keeps its turn.
const LAPSE: Duration = Duration::from_millis(10);

/// Models run without time, so that the watchdog cannot hide a lost wake-up from them.
const TIMELESS: bool = cfg!(all(test, gosched_loom));

pub(super) fn now() -> Instant {
    static EPOCH: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    if TIMELESS { *EPOCH } else { time::now() }
}

/// Whether the current runtime could leave a timer unfired while real time passes, and with it the
/// waiters of other threads. A paused clock is meant to stand still, so it keeps its timers.
fn may_stop_keeping_time() -> bool {
    Handle::try_current().is_some_and(|it| it.is_caller_driven() && !it.is_clock_paused())
}

/// A line and its timer, on the heap because the lock may move while the timer runs.
pub(super) struct WatchedLine {
    line: Lock<Line>,
    timer: Lock<Option<Pin<Box<Sleep>>>>,
}

impl Default for WatchedLine {
    fn default() -> Self {
        Self {
            line: Lock::new(Line::new()),
            timer: Lock::new(None),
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
        let _timekeeper = may_stop_keeping_time().then(|| Handle::global().enter());
        let waker = Waker::from(self.clone());
        let mut timer = loop {
            let mut timer = Box::pin(time::sleep(LAPSE));
            // It has elapsed already only if this thread was descheduled.
            if timer.as_mut().poll_elapsed(&waker).is_pending() {
                break Some(timer);
            }
        };
        let line = self.lock();
        // Otherwise it has gone off, and must not displace its successor.
        if line.is_latest(watch) {
            std::mem::swap(&mut *self.timer.lock(), &mut timer);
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
        drop(line);
        if let Some(watch) = watch {
            self.arm(watch);
        }
        if let Some(next) = next {
            next.wake();
        }
    }
}
