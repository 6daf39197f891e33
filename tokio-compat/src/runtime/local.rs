use std::cell::RefCell;
use std::io;
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

use gosched_executor::layer;

use super::context::State;
use super::{Builder, EnterGuard, Handle, Id, Runtime, RuntimeMetrics};
use crate::task::{JoinHandle, LocalSet, LocalTasks};

thread_local! {
    /// The local runtimes that this thread owns.
    static OWNED: RefCell<Vec<(Id, LocalTasks)>> = const { RefCell::new(Vec::new()) };
}

/// The tasks of the current runtime, if it is a local one. Panics unless this is its thread.
#[track_caller]
pub(crate) fn current_local_tasks() -> Option<LocalTasks> {
    let current = layer::with_extension(|state: &State| state.is_local.then_some(state.id))??;
    let tasks = OWNED.with_borrow(|owned| {
        owned
            .iter()
            .find(|(id, _)| *id == current)
            .map(|(_, tasks)| tasks.clone())
    });
    Some(tasks.expect(
        "Local tasks can only be spawned on a LocalRuntime from the thread the runtime was created on",
    ))
}

/// Options for [`Builder::build_local`]. There are none yet.
#[derive(Debug, Default)]
pub struct LocalOptions(PhantomData<*const ()>);

/// A current-thread runtime with a [`LocalSet`] built in.
#[derive(Debug)]
pub struct LocalRuntime {
    // Dropped first, while its tasks can still use the runtime.
    tasks: Tasks,
    runtime: Runtime,
}

#[derive(Debug)]
struct Tasks {
    set: LocalSet,
    handle: Handle,
}

impl Drop for Tasks {
    fn drop(&mut self) {
        let _current = self.handle.0.enter();
        drop(std::mem::take(&mut self.set));
        _ = OWNED.try_with(|owned| owned.borrow_mut().retain(|(id, _)| *id != self.handle.id()));
    }
}

impl UnwindSafe for LocalRuntime {}
impl RefUnwindSafe for LocalRuntime {}

impl LocalRuntime {
    /// A local runtime with I/O and timers.
    pub fn new() -> io::Result<Self> {
        Builder::new_current_thread()
            .enable_all()
            .build_local(LocalOptions::default())
    }

    pub(super) fn around(runtime: Runtime) -> Self {
        let tasks = Tasks {
            set: LocalSet::new(),
            handle: runtime.handle().clone(),
        };
        OWNED.with_borrow_mut(|owned| owned.push((tasks.handle.id(), tasks.set.tasks.clone())));
        Self { tasks, runtime }
    }

    /// A handle to this runtime.
    pub fn handle(&self) -> &Handle {
        self.runtime.handle()
    }

    /// Starts a task that need not be `Send`.
    #[track_caller]
    pub fn spawn_local<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        boxed_if_large!(future: F => self.tasks.set.tasks.spawn(future))
    }

    /// See [`Handle::spawn_blocking`].
    #[track_caller]
    pub fn spawn_blocking<F: FnOnce() -> R + Send + 'static, R: Send + 'static>(
        &self,
        work: F,
    ) -> JoinHandle<R> {
        boxed_if_large!(call work: F => self.runtime.spawn_blocking(work))
    }

    /// See [`Runtime::block_on`].
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        boxed_if_large!(future: F => self.tasks.set.block_on(&self.runtime, future))
    }

    /// See [`Handle::enter`].
    pub fn enter(&self) -> EnterGuard<'_> {
        self.runtime.enter()
    }

    /// See [`Handle::metrics`]. Local tasks are not counted.
    pub fn metrics(&self) -> RuntimeMetrics {
        self.runtime.metrics()
    }

    /// See [`Runtime::shutdown_timeout`].
    pub fn shutdown_timeout(self, duration: Duration) {
        drop(self.tasks);
        self.runtime.shutdown_timeout(duration);
    }

    /// See [`Runtime::shutdown_background`].
    pub fn shutdown_background(self) {
        self.shutdown_timeout(Duration::ZERO);
    }
}
