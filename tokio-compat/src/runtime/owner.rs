use std::future::poll_fn;
use std::io;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::pin;
use std::time::{Duration, Instant};

use super::helper::Helper;
use super::{Builder, EnterGuard, Handle, RuntimeFlavor, RuntimeMetrics, context};
use crate::budget;
use crate::task::JoinHandle;

/// Owns a runtime. Dropping it cancels the tasks, and waits for the blocking ones that have begun.
#[derive(Debug)]
pub struct Runtime {
    pub(super) handle: Handle,
    /// Taken by the shutdown.
    pub(super) parts: Option<(gosched_executor::Runtime, Helper)>,
}

impl UnwindSafe for Runtime {}
impl RefUnwindSafe for Runtime {}

impl Runtime {
    /// A multi-thread runtime with I/O and timers.
    pub fn new() -> io::Result<Self> {
        Builder::new_multi_thread().enable_all().build()
    }

    /// A handle to this runtime.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// See [`Handle::spawn`].
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        boxed_if_large!(future: F => self.handle.spawn_small(future))
    }

    /// See [`Handle::spawn_blocking`].
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, work: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        boxed_if_large!(call work: F => self.handle.spawn_blocking(work))
    }

    /// Runs `future` on this thread, and a current-thread runtime's tasks with it.
    ///
    /// Panics inside another call to `block_on`.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        boxed_if_large!(future: F => match self.handle.runtime_flavor() {
            RuntimeFlavor::CurrentThread => self.drive(future),
            _ => self.handle.block_on_small(future),
        })
    }

    #[inline]
    #[track_caller]
    fn drive<F: Future>(&self, future: F) -> F::Output {
        let (scheduler, _) = self
            .parts
            .as_ref()
            .expect("a shutdown consumes the runtime");
        let state = self.handle.state();
        let root = async {
            let mut future = pin!(future);
            // Reading the clock would double the cost of a call that never waits.
            let mut busy = None;
            poll_fn(|cx| {
                if let Some(escape) = &state.escape {
                    escape.resume_panic(cx);
                }
                let poll = budget::poll_task(future.as_mut(), cx);
                if poll.is_pending() {
                    busy.get_or_insert_with(|| state.workers.drive());
                }
                poll
            })
            .await
        };
        let _pinned = context::pin_tasks();
        self.handle.in_helper(|| scheduler.block_on(root))
    }

    /// See [`Handle::enter`].
    pub fn enter(&self) -> EnterGuard<'_> {
        self.handle.enter()
    }

    /// See [`Handle::metrics`].
    pub fn metrics(&self) -> RuntimeMetrics {
        self.handle.metrics()
    }

    /// Shuts down, and waits at most `duration` for work that is still running.
    pub fn shutdown_timeout(mut self, duration: Duration) {
        self.shut_down(Some(duration));
    }

    /// Shuts down, and waits for nothing.
    pub fn shutdown_background(self) {
        self.shutdown_timeout(Duration::ZERO);
    }

    fn shut_down(&mut self, timeout: Option<Duration>) {
        let Some((scheduler, helper)) = self.parts.take() else {
            return;
        };
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let time_left = || deadline.map(|it| it.saturating_duration_since(Instant::now()));
        let state = self.handle.state();
        // The destructors of a current-thread runtime's tasks run here, and may need the helper.
        // It cannot be entered once this thread has destroyed upstream's thread-local.
        let can_enter = !upstream::runtime::Handle::try_current()
            .is_err_and(|error| error.is_thread_local_destroyed());
        let entered = can_enter.then(|| helper.handle().enter());
        _ = scheduler.shutdown(time_left().unwrap_or(Duration::MAX));
        drop(entered);
        state.workers.stop();

        let _closing = state.blocking.close(&self.handle);
        gosched_executor::blocking(|| helper.shut_down(time_left()));
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.shut_down(None);
    }
}
