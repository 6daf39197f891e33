//! The helper: the upstream runtime beside each of ours.
//!
//! It polls no task. Its pool of threads runs file operations and blocking tasks, and its drivers
//! serve processes, signals, pipes and the timer of `send_timeout`.

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use upstream::runtime::{Builder, Handle, Runtime};
use upstream::sync::oneshot;

use super::blocking::Pool;
use super::builder::Hook;
use crate::unwind::contain;

/// The thread that runs the drivers. No user code runs there, so it gets no user's name or hook.
const DRIVER_THREAD: &str = "tokio-helper";
const BLOCKING_THREAD: &str = "gosched-blocking";
/// tokio's default.
const MAX_BLOCKING_THREADS: usize = 512;

type Setting = Box<dyn Fn(&mut Builder) + Send + Sync>;

pub(super) struct Settings {
    pub(super) has_io: bool,
    pub(super) has_timers: bool,
    #[cfg(feature = "test-util")]
    pub(super) start_paused: bool,
    pub(super) max_blocking: usize,
    pub(super) thread_name: Option<Arc<dyn Fn() -> String + Send + Sync>>,
    pub(super) on_start: Hook,
    pub(super) on_stop: Hook,
    others: Vec<Setting>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            has_io: false,
            has_timers: false,
            #[cfg(feature = "test-util")]
            start_paused: false,
            max_blocking: MAX_BLOCKING_THREADS,
            thread_name: None,
            on_start: None,
            on_stop: None,
            others: Vec::new(),
        }
    }
}

impl Settings {
    pub(super) fn add(&mut self, setting: impl Fn(&mut Builder) + Send + Sync + 'static) {
        self.others.push(Box::new(setting));
    }

    /// Whether the drivers run on the thread that drives the runtime, and not on one of their own.
    /// Only Linux's netpoller can be watched from another event loop.
    pub(super) fn has_outer_loop(&self, is_current_thread: bool) -> bool {
        cfg!(target_os = "linux") && is_current_thread && (self.has_io || self.has_timers)
    }

    pub(super) fn start(&self, pool: &Arc<Pool>, has_outer_loop: bool) -> io::Result<Helper> {
        let mut builder = self.builder(pool);
        if has_outer_loop {
            // An outer loop watches the netpoller, and times the jumps of a paused clock.
            builder.enable_io().enable_time();
            #[cfg(feature = "test-util")]
            builder.start_paused(self.start_paused);
        }
        let mut helper = Helper {
            runtime: Arc::new(builder.build()?),
            thread: None,
        };
        if (self.has_io || self.has_timers)
            && !has_outer_loop
            && let Err(error) = helper.start_thread()
        {
            helper.shut_down(Some(Duration::ZERO));
            return Err(error);
        }
        Ok(helper)
    }

    fn builder(&self, pool: &Arc<Pool>) -> Builder {
        let mut builder = Builder::new_current_thread();
        builder.max_blocking_threads(self.max_blocking);
        if self.has_io {
            builder.enable_io();
        }
        if self.has_timers {
            builder.enable_time();
        }
        self.others.iter().for_each(|setting| setting(&mut builder));

        match self.thread_name.clone() {
            Some(name) => builder.thread_name_fn(move || name()),
            None => builder.thread_name(BLOCKING_THREAD),
        };
        let inside_runtime = |hook: &Hook| {
            let (hook, pool) = (hook.clone()?, pool.clone());
            Some(move || {
                let _current = pool.enter_owner();
                hook();
            })
        };
        if let Some(hook) = inside_runtime(&self.on_start) {
            builder.on_thread_start(hook);
        }
        if let Some(hook) = inside_runtime(&self.on_stop) {
            builder.on_thread_stop(hook);
        }
        builder
    }
}

#[derive(Debug)]
pub(super) struct Helper {
    pub(super) runtime: Arc<Runtime>,
    /// The thread that runs the drivers, until the sender is dropped.
    thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Helper {
    /// One with every driver, that belongs to no runtime of ours.
    pub(super) fn unowned() -> Self {
        let settings = Settings {
            has_io: true,
            has_timers: true,
            ..Settings::default()
        };
        let started = settings.start(&Arc::default(), false);
        started.expect("starting the helper thread")
    }

    pub(super) fn handle(&self) -> &Handle {
        self.runtime.handle()
    }

    fn start_thread(&mut self) -> io::Result<()> {
        let (runtime, (stop, mut stopped)) = (self.runtime.clone(), oneshot::channel());
        let drive = move || {
            // A waker's panic ends only one call.
            while !stopped.is_terminated() {
                contain(|| _ = runtime.block_on(&mut stopped));
            }
        };
        let builder = thread::Builder::new().name(DRIVER_THREAD.to_owned());
        self.thread = Some((stop, builder.spawn(drive)?));
        Ok(())
    }

    /// Waits for the pool's threads, for ever if there is no timeout.
    pub(super) fn shut_down(self, timeout: Option<Duration>) {
        if let Some((stop, thread)) = self.thread {
            drop(stop);
            // A waker may be what drops the runtime. Its thread then drops the helper.
            if thread.thread().id() != thread::current().id() {
                _ = thread.join();
            }
        }
        if let (Some(runtime), Some(timeout)) = (Arc::into_inner(self.runtime), timeout) {
            runtime.shutdown_timeout(timeout);
        }
    }
}
