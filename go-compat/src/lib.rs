//! An async runtime with Go's scheduler, channels, `select!`, `sync` and `context`.

pub mod chan;

pub mod context;

pub mod io;

pub mod net;

pub mod signal;

pub mod sync;

pub mod time;

pub mod runtime;

pub use gosched_executor::{
    AbortHandle, Handle, JoinError, JoinHandle, Panic, Runtime, Scope, block_on, blocking, go,
    recover, scope, spawn, spawn_blocking, yield_now,
};
pub use gosched_macros::{main, test};
