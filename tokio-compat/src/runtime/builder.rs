use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt, io, mem};

use gosched_executor::layer;

use super::blocking::BlockingTasks;
use super::context::{self, State};
use super::metrics::Workers;
use super::{Handle, Id, LocalOptions, LocalRuntime, Runtime, RuntimeFlavor};

/// tokio's default.
const MAX_BLOCKING_THREADS: usize = 512;

type Hook = Option<Arc<dyn Fn() + Send + Sync>>;

/// Settings for a [`Runtime`].
pub struct Builder {
    scheduler: gosched_executor::Builder,
    helper: upstream::runtime::Builder,
    is_current_thread: bool,
    name: Option<String>,
    workers: Option<usize>,
    max_blocking: usize,
    has_io: bool,
    has_timers: bool,
    start_paused: bool,
    on_start: Hook,
    on_park: Hook,
    on_unpark: Hook,
}

/// Settings that tune tokio's scheduler and driver. gosched tunes itself, so they reach the helper
/// alone, which also checks them.
macro_rules! helper_settings {
    ($($name:ident: $type:ty,)*) => {$(
        /// Tunes the helper only: gosched has no such setting.
        #[track_caller]
        pub fn $name(&mut self, value: $type) -> &mut Self {
            self.helper.$name(value);
            self
        }
    )*};
}

impl Builder {
    /// For a runtime that polls its tasks only on the thread that calls `block_on`.
    pub fn new_current_thread() -> Self {
        Self {
            is_current_thread: true,
            ..Self::new_multi_thread()
        }
    }

    /// For a runtime on which a task that blocks stalls no other.
    pub fn new_multi_thread() -> Self {
        Self {
            scheduler: gosched_executor::Runtime::builder(),
            helper: context::helper_builder(),
            is_current_thread: false,
            name: None,
            workers: None,
            max_blocking: MAX_BLOCKING_THREADS,
            has_io: false,
            has_timers: false,
            start_paused: false,
            on_start: None,
            on_park: None,
            on_unpark: None,
        }
    }

    /// Enables I/O and timers.
    pub fn enable_all(&mut self) -> &mut Self {
        self.enable_io().enable_time()
    }

    /// Enables sockets, processes and signals.
    pub fn enable_io(&mut self) -> &mut Self {
        self.helper.enable_io();
        self.has_io = true;
        self
    }

    /// Enables timers.
    pub fn enable_time(&mut self) -> &mut Self {
        self.helper.enable_time();
        self.has_timers = true;
        self
    }

    /// Starts a current-thread runtime with its clock [paused](crate::time::pause).
    #[cfg(feature = "test-util")]
    pub fn start_paused(&mut self, paused: bool) -> &mut Self {
        self.start_paused = paused;
        self
    }

    /// The number of Ps. The default is `TOKIO_WORKER_THREADS`, or else gosched's. Panics on zero.
    #[track_caller]
    pub fn worker_threads(&mut self, count: usize) -> &mut Self {
        assert!(count > 0, "`worker_threads` must be at least 1");
        self.workers = Some(count);
        self
    }

    /// How many blocking tasks may run at once. The default is 512. Panics on zero.
    #[track_caller]
    pub fn max_blocking_threads(&mut self, count: usize) -> &mut Self {
        self.max_blocking = count;
        self.helper.max_blocking_threads(count);
        self
    }

    /// The runtime's [name](Handle::name). Panics if it is blank.
    #[track_caller]
    pub fn name(&mut self, name: impl Into<String>) -> &mut Self {
        let name = name.into();
        assert!(
            !name.trim().is_empty(),
            "a runtime's name must not be blank"
        );
        self.name = Some(name);
        self
    }

    /// The name of the threads that run tasks. The default is `gosched-worker`.
    pub fn thread_name(&mut self, name: impl Into<String>) -> &mut Self {
        self.change(|scheduler| scheduler.thread_name(name))
    }

    /// Names each thread that runs tasks.
    pub fn thread_name_fn<F: Fn() -> String + Send + Sync + 'static>(
        &mut self,
        name: F,
    ) -> &mut Self {
        self.change(|scheduler| scheduler.thread_name_fn(name))
    }

    /// The stack size of those threads, in bytes.
    pub fn thread_stack_size(&mut self, bytes: usize) -> &mut Self {
        self.change(|scheduler| scheduler.stack_size(bytes))
    }

    /// Called on each of those threads as it starts. They start when they are first needed.
    pub fn on_thread_start<F: Fn() + Send + Sync + 'static>(&mut self, hook: F) -> &mut Self {
        self.on_start = Some(Arc::new(hook));
        self
    }

    /// Called on each of those threads before it ends.
    pub fn on_thread_stop<F: Fn() + Send + Sync + 'static>(&mut self, hook: F) -> &mut Self {
        self.change(|scheduler| scheduler.on_thread_stop(hook))
    }

    /// Called when a worker has run out of tasks.
    pub fn on_thread_park<F: Fn() + Send + Sync + 'static>(&mut self, hook: F) -> &mut Self {
        self.on_park = Some(Arc::new(hook));
        self
    }

    /// Called when a worker goes back to work.
    pub fn on_thread_unpark<F: Fn() + Send + Sync + 'static>(&mut self, hook: F) -> &mut Self {
        self.on_unpark = Some(Arc::new(hook));
        self
    }

    helper_settings! {
        event_interval: u32,
        global_queue_interval: u32,
        max_io_events_per_busy_tick: usize,
        max_io_events_per_tick: usize,
        thread_keep_alive: Duration,
    }

    fn change(
        &mut self,
        change: impl FnOnce(gosched_executor::Builder) -> gosched_executor::Builder,
    ) -> &mut Self {
        self.scheduler = change(mem::take(&mut self.scheduler));
        self
    }

    /// Starts the runtime. Panics if a multi-thread one is to start paused.
    #[track_caller]
    pub fn build(&mut self) -> io::Result<Runtime> {
        let mut scheduler = self.scheduler.clone();
        if self.is_current_thread {
            scheduler = scheduler.caller_driven(true).max_threads(self.max_blocking);
        } else if let Some(count) = self.workers.map(Ok).or_else(workers_from_environment) {
            scheduler = scheduler.procs(count?);
        }

        let helper = if self.has_io || self.has_timers {
            self.helper.build()?
        } else {
            // With no driver to run, it needs no thread.
            upstream::runtime::Builder::new_current_thread()
                .max_blocking_threads(self.max_blocking)
                .build()?
        };
        let state = State {
            id: Id::next(),
            name: self.name.clone(),
            flavor: if self.is_current_thread {
                RuntimeFlavor::CurrentThread
            } else {
                RuntimeFlavor::MultiThread
            },
            has_io: self.has_io,
            has_timers: self.has_timers,
            helper: helper.handle().clone(),
            blocking: BlockingTasks::new(self.max_blocking),
            workers: Arc::default(),
        };
        let scheduler = layer::set_extension(self.with_hooks(scheduler, &state), state);
        let scheduler = match scheduler.build() {
            Ok(scheduler) => scheduler,
            Err(error) => {
                // Dropping it would panic inside `block_on`.
                helper.shutdown_background();
                return Err(error);
            }
        };

        let handle = Handle(scheduler.handle().clone());
        handle
            .state()
            .workers
            .start(handle.0.procs(), !self.is_current_thread);
        let runtime = Runtime {
            handle,
            parts: Some((scheduler, helper)),
        };
        if self.start_paused {
            runtime.handle.0.pause_clock();
        }
        Ok(runtime)
    }

    /// Starts a runtime for tasks that are not `Send`. Panics unless this is a current-thread builder.
    #[track_caller]
    pub fn build_local(&mut self, _options: LocalOptions) -> io::Result<LocalRuntime> {
        assert!(
            self.is_current_thread,
            "a `LocalRuntime` needs `Builder::new_current_thread`"
        );
        self.build().map(LocalRuntime::around)
    }

    fn with_hooks(
        &self,
        scheduler: gosched_executor::Builder,
        state: &State,
    ) -> gosched_executor::Builder {
        let call = |hook: &Hook| hook.iter().for_each(|hook| hook());
        let counted = |count: fn(&Workers, usize), hook: &Hook| {
            let (workers, hook) = (state.workers.clone(), hook.clone());
            move |index| {
                count(&workers, index);
                call(&hook);
            }
        };
        let on_unpark = counted(Workers::unpark, &self.on_unpark);
        let has_threads = !self.is_current_thread;
        let (helper, on_start) = (state.helper.clone(), self.on_start.clone());
        scheduler
            .on_park(counted(Workers::park, &self.on_park))
            .on_unpark(move |index| {
                context::WORKER_INDEX.set(has_threads.then_some(index));
                on_unpark(index);
            })
            .on_thread_start(move || {
                // The helper stays current until the thread ends and upstream lets go of it.
                mem::forget(helper.enter());
                call(&on_start);
            })
    }
}

fn workers_from_environment() -> Option<io::Result<usize>> {
    let value = env::var_os("TOKIO_WORKER_THREADS")?;
    let count = value
        .to_str()
        .and_then(|text| text.parse().ok())
        .map(NonZeroUsize::get);
    let message =
        || format!("TOKIO_WORKER_THREADS is {value:?}, but must be a whole number above 0");
    Some(count.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, message())))
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("is_current_thread", &self.is_current_thread)
            .field("workers", &self.workers)
            .finish_non_exhaustive()
    }
}
