use std::io;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::{Duration, Instant};

use super::{Builder, EnterGuard, Handle, RuntimeFlavor, RuntimeMetrics, context};
use crate::task::JoinHandle;

/// Owns a runtime. Dropping it cancels the tasks, and waits for the blocking ones that have begun.
#[derive(Debug)]
pub struct Runtime {
    pub(super) handle: Handle,
    /// Taken by the shutdown.
    pub(super) parts: Option<(gosched_executor::Runtime, upstream::runtime::Runtime)>,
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
        self.handle.spawn(future)
    }

    /// See [`Handle::spawn_blocking`].
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, work: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        self.handle.spawn_blocking(work)
    }

    /// Runs `future` on this thread, and a current-thread runtime's tasks with it.
    ///
    /// Panics inside another call to `block_on`.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let (scheduler, _) = self
            .parts
            .as_ref()
            .expect("a shutdown consumes the runtime");
        if self.handle.runtime_flavor() == RuntimeFlavor::MultiThread {
            return self.handle.block_on(future);
        }
        self.handle.drive(future, |future| {
            let _pinned = context::pin_tasks();
            let workers = &self.handle.state().workers;
            workers.set_driving(true);
            let output = scheduler.block_on(future);
            workers.set_driving(false);
            output
        })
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
        self.shut_down(duration);
    }

    /// Shuts down, and waits for nothing.
    pub fn shutdown_background(self) {
        self.shutdown_timeout(Duration::ZERO);
    }

    fn shut_down(&mut self, patience: Duration) {
        let Some((scheduler, helper)) = self.parts.take() else {
            return;
        };
        let start = Instant::now();
        self.handle.state().blocking.let_begin(patience);
        // The destructors of a current-thread runtime's tasks run here, and may need the helper.
        // It cannot be entered once this thread has destroyed upstream's thread-local.
        let can_enter = !upstream::runtime::Handle::try_current()
            .is_err_and(|error| error.is_thread_local_destroyed());
        let entered = can_enter.then(|| helper.enter());
        _ = scheduler.shutdown(patience.saturating_sub(start.elapsed()));
        drop(entered);
        helper.shutdown_timeout(patience.saturating_sub(start.elapsed()));
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.shut_down(Duration::MAX);
    }
}
