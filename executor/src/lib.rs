//! The scheduler of `gosched`, which is the crate that programs import.
//!
//! | Go's word | Here | Module |
//! |---|---|---|
//! | G | a goroutine: a future in one allocation | `goroutine` |
//! | M | a machine: an OS thread, and the worker loop that it runs | `scheduler::{machine, worker}` |
//! | P | a processor: the right to run goroutines, with a queue and timers | `scheduler::processor` |
//! | sysmon | the monitor, which takes the P from an M that is stuck in a poll | `monitor` |
//!
//! It knows no channel or socket type. Those are built on [`budget`], [`wait`] and [`time::Sleep`].

mod blocking;
pub mod budget;
mod context;
#[doc(hidden)]
pub mod embed;
mod fatal;
mod go;
mod goroutine;
mod inspect;
mod local_set;
mod monitor;
mod panic;
mod primitives;
mod runtime;
mod scheduler;
mod scope;
pub mod time;
pub mod wait;

pub use blocking::{block_on, blocking, spawn_blocking};
pub use context::EnterGuard;
pub use go::{YieldNow, go, go_at, spawn, yield_now};
pub use goroutine::{AbortHandle, GoroutineId, JoinError, JoinHandle};
#[doc(hidden)]
pub use inspect::signals;
pub use inspect::{Dump, GoroutineInfo, GoroutineState, Named, named, wait_idle};
pub use local_set::LocalSet;
pub use monitor::{BlockKind, Blocked};
pub use panic::{Panic, Recover, recover};
pub use runtime::{Builder, Handle, PanicPolicy, Runtime, Stats, Unrecovered, entry, num_cpu};
pub use scope::{Scope, scope};
