//! An async runtime with Go's scheduler, channels, `select!`, `sync` and `context`.

pub mod chan;
mod primitives;
mod select;
mod wait;
pub use chan::chan;

/// What `select!` expands to.
#[doc(hidden)]
pub mod __select {
    pub use gosched_macros::select_cases;

    pub use crate::select::{AnyFuture, Either, Pair, Selection, Written, no_cases, until_closed};
}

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

#[cfg(doctest)]
#[doc = include_str!("../../docs/coming-from-go.md")]
struct ComingFromGo;

#[cfg(doctest)]
#[doc = include_str!("../../docs/channels.md")]
struct Channels;
