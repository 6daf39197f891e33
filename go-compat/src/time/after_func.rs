//! Calling a function later: a timer whose waker starts the goroutine.
//!
//! The timer and its waker own each other until it fires, is stopped or is turned out by a shutdown.

use std::panic::Location;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};
use std::time::Duration;
use std::{fmt, mem};

use gosched_executor::Handle;
use gosched_executor::layer::go_at;

use super::{Sleep, sleep};

/// A timer this long is not armed: one that can never fire would own its waker for ever.
const NEVER: Duration = Duration::from_hours(500 * 365 * 24);

/// Calls `callback` in a goroutine of its own after `delay`.
///
/// Dropping the handle does not stop it. The callback is `Fn` because
/// [`reset`](AfterFunc::reset) can run it again, even while it is still running. To do something
/// asynchronous, call [`go`](crate::go) in it.
///
/// ```
/// use std::time::Duration;
///
/// # gosched::block_on(async {
/// let (tx, rx) = gosched::chan::<()>(0);
/// gosched::time::after_func(Duration::from_millis(5), move || tx.close());
/// assert_eq!(rx.recv().await, None);
/// # });
/// ```
#[track_caller]
pub fn after_func(delay: Duration, callback: impl Fn() + Send + Sync + 'static) -> AfterFunc {
    let appointment = Arc::new(Appointment {
        timer: Mutex::new(None),
        callback: Box::new(callback),
        runtime: Handle::current(),
        site: Location::caller(),
    });
    appointment.set(Some(delay));
    AfterFunc(appointment)
}

/// Stops or moves the callback of [`after_func`].
pub struct AfterFunc(Arc<Appointment>);

impl AfterFunc {
    /// Keeps the callback from running. Returns `false` if it is too late, or it was stopped before.
    pub fn stop(&self) -> bool {
        self.0.set(None)
    }

    /// Runs the callback `delay` from now. Returns `true` if that replaces a run that was still to
    /// come, and `false` if it adds one.
    pub fn reset(&self, delay: Duration) -> bool {
        self.0.set(Some(delay))
    }
}

impl fmt::Debug for AfterFunc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AfterFunc").finish_non_exhaustive()
    }
}

struct Appointment {
    /// The run that is to come. Whoever takes it out once it has elapsed starts that run.
    timer: Mutex<Option<Pin<Box<Sleep>>>>,
    callback: Box<dyn Fn() + Send + Sync>,
    runtime: Handle,
    site: &'static Location<'static>,
}

impl Appointment {
    /// Replaces the run that is to come, and says whether that called one off.
    fn set(self: &Arc<Self>, delay: Option<Duration>) -> bool {
        let _runtime = self.runtime.enter();
        let mut timer = self.timer();
        let old = mem::replace(&mut *timer, delay.map(|delay| Box::pin(sleep(delay))));
        let due = timer.take_if(|new| {
            let waker = Waker::from(self.clone());
            delay < Some(NEVER) && new.as_mut().poll_elapsed(&waker).is_ready()
        });
        drop(timer);
        let overdue = old.as_ref().is_some_and(|old| old.is_elapsed());
        if overdue {
            self.start_run();
        }
        if due.is_some() {
            self.start_run();
        }
        old.is_some() && !overdue
    }

    fn timer(&self) -> MutexGuard<'_, Option<Pin<Box<Sleep>>>> {
        self.timer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start_run(self: &Arc<Self>) {
        let this = self.clone();
        go_at(self.site, async move { (this.callback)() });
    }
}

impl Wake for Appointment {
    fn wake(self: Arc<Self>) {
        let _runtime = self.runtime.enter();
        // It has not elapsed if the wake-up is that of a timer since replaced, or of a shutdown.
        let due = self.timer().take_if(|timer| timer.is_elapsed());
        if due.is_some() {
            self.start_run();
        }
    }
}
