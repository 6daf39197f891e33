//! An async runtime with Go's scheduler, channels, `select!`, `sync` and `context`.

pub mod chan;

pub mod context;

pub mod io;

pub mod net;

pub mod signal;

pub mod sync;

pub mod time;
