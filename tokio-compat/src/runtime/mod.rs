//! Runtimes. Each is a gosched runtime, with an upstream helper beside it.
//!
//! A multi-thread runtime has one P for each worker thread asked for. A current-thread runtime is
//! gosched's caller-driven mode, which polls only inside [`Runtime::block_on`].

pub(crate) mod blocking;
mod builder;
pub(crate) mod context;
pub(crate) mod escape;
mod handle;
mod helper;
mod local;
mod metrics;
#[cfg(target_os = "linux")]
pub(crate) mod outer_loop;
mod owner;
#[cfg(tokio_unstable)]
pub(crate) mod unstable;

pub use builder::Builder;
pub use context::worker_index;
pub use handle::{EnterGuard, Handle, Id, TryCurrentError};
pub(crate) use local::current_local_tasks;
pub use local::{LocalOptions, LocalRuntime};
pub use metrics::RuntimeMetrics;
pub use owner::Runtime;
#[cfg(tokio_unstable)]
pub use unstable::TaskMeta;
#[cfg(tokio_unstable)]
pub use upstream::runtime::{
    HistogramConfiguration, HistogramScale, InvalidHistogramConfiguration, LogHistogram,
    LogHistogramBuilder, RngSeed, UnhandledPanic,
};
pub use upstream::runtime::{RuntimeFlavor, is_rt_shutdown_err};
