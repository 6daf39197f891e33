//! Calling a function later: each run is the `after_func` of a context with a timeout.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use gosched_executor::Handle;

use crate::context::{self, Context};
use crate::wait::Lock;

type Callback = Arc<dyn Fn() + Send + Sync>;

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
    let callback: Callback = Arc::new(callback);
    AfterFunc {
        next_run: Lock::new(schedule(delay, callback.clone())),
        callback,
        runtime: Handle::current(),
    }
}

#[track_caller]
fn schedule(delay: Duration, callback: Callback) -> context::AfterFunc {
    let (expiring, _) = Context::background().with_timeout(delay);
    expiring.after_func(move || callback())
}

/// Stops or moves the callback of [`after_func`].
pub struct AfterFunc {
    next_run: Lock<context::AfterFunc>,
    callback: Callback,
    runtime: Handle,
}

impl AfterFunc {
    /// Keeps the callback from running. Returns `false` if it is too late, or it was stopped before.
    pub fn stop(&self) -> bool {
        let _clock = self.runtime.enter();
        let run = self.next_run.lock().clone();
        run.stop()
    }

    /// Runs the callback `delay` from now. Returns `true` if that replaces a run that was still to
    /// come, and `false` if it adds one.
    #[track_caller]
    pub fn reset(&self, delay: Duration) -> bool {
        let _runtime = self.runtime.enter();
        let stopped = self.stop();
        let new = schedule(delay, self.callback.clone());
        // It may be the run of a concurrent `reset`, rather than the one just stopped.
        let old = std::mem::replace(&mut *self.next_run.lock(), new);
        old.stop() || stopped
    }
}

impl fmt::Debug for AfterFunc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AfterFunc").finish_non_exhaustive()
    }
}
