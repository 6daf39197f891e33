//! The builder's unstable methods.

use std::sync::Arc;
use std::time::Duration;

use super::{State, TaskHooks, TaskMeta};
use crate::runtime::builder::helper_settings;
use crate::runtime::{Builder, HistogramConfiguration, HistogramScale, RngSeed, UnhandledPanic};

#[derive(Default)]
pub(crate) struct Settings {
    hooks: Option<TaskHooks>,
    pub(crate) stops_on_panic: bool,
}

impl Settings {
    pub(crate) fn start(&self, helper: &upstream::runtime::Handle) -> State {
        // A histogram's configuration is opaque, but the helper has been given it.
        let metrics = helper.metrics();
        let buckets = (0..metrics.poll_time_histogram_num_buckets())
            .map(|bucket| metrics.poll_time_histogram_bucket_range(bucket).start);
        State {
            hooks: self.hooks.clone().map(Arc::new),
            stops_on_panic: self.stops_on_panic,
            buckets: buckets.collect(),
            ..State::default()
        }
    }
}

macro_rules! task_hooks {
    ($($(#[$attribute:meta])* $name:ident: $field:ident;)*) => {$(
        $(#[$attribute])*
        pub fn $name<F: Fn(&TaskMeta<'_>) + Send + Sync + 'static>(&mut self, hook: F) -> &mut Self {
            self.unstable.hooks.get_or_insert_default().$field = Some(Arc::new(hook));
            self
        }
    )*};
}

impl Builder {
    task_hooks! {
        /// Called by the thread that spawns a task. Local and blocking tasks call no hooks.
        on_task_spawn: spawn;
        /// Called before each poll of a task.
        on_before_task_poll: before_poll;
        /// Called after each poll of a task.
        on_after_task_poll: after_poll;
        /// Called when a task has ended.
        on_task_terminate: terminate;
    }

    /// With `ShutdownRuntime`, no task is polled after one has panicked, and `block_on` panics.
    /// Only a current-thread runtime takes that.
    #[track_caller]
    pub fn unhandled_panic(&mut self, behavior: UnhandledPanic) -> &mut Self {
        let stops = matches!(behavior, UnhandledPanic::ShutdownRuntime);
        assert!(
            self.is_current_thread || !stops,
            "`UnhandledPanic::ShutdownRuntime` needs a current-thread runtime"
        );
        self.unstable.stops_on_panic = stops;
        self
    }

    /// The same as [`enable_time`](Self::enable_time): gosched's timers are for each worker already.
    pub fn enable_alt_timer(&mut self) -> &mut Self {
        self.enable_time()
    }

    /// The same as [`enable_io`](Self::enable_io), as it is in tokio.
    #[cfg(all(feature = "io-uring", feature = "fs", target_os = "linux"))]
    pub fn enable_io_uring(&mut self) -> &mut Self {
        self.enable_io()
    }

    helper_settings! {
        /// Seeds the choices of `select!` inside `block_on`, and so in a current-thread runtime.
        rng_seed(seed: RngSeed);
        /// Tunes the helper only: in gosched a blocked task strands no other.
        disable_lifo_slot();
        /// Tunes the helper only: in gosched a blocked task holds up no driver.
        enable_eager_driver_handoff();
        /// Tunes the queue of file operations.
        enable_sharded_blocking_queue();
        /// Times each poll, for [`RuntimeMetrics`](crate::runtime::RuntimeMetrics).
        enable_metrics_poll_time_histogram();
        /// The buckets of that histogram.
        metrics_poll_time_histogram_configuration(configuration: HistogramConfiguration);
        #[doc(hidden)]
        #[deprecated = "use `enable_metrics_poll_time_histogram`"]
        enable_metrics_poll_count_histogram();
        /// How that histogram's buckets grow.
        #[deprecated = "use `metrics_poll_time_histogram_configuration`"]
        metrics_poll_count_histogram_scale(scale: HistogramScale);
        /// The width of that histogram's first bucket.
        #[deprecated = "use `metrics_poll_time_histogram_configuration`"]
        metrics_poll_count_histogram_resolution(resolution: Duration);
        /// The number of that histogram's buckets.
        #[deprecated = "use `metrics_poll_time_histogram_configuration`"]
        metrics_poll_count_histogram_buckets(buckets: usize);
    }
}
