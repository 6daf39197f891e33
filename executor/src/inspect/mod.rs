//! Seeing inside: dumps, statistics, names, and whether anything could still happen.

pub(crate) mod asleep;
mod dump;
mod names;
pub(crate) mod schedtrace;
mod snapshot;
mod stats;

pub use self::dump::{Dump, GoroutineInfo, GoroutineState};
pub use self::names::{Named, named};
pub use self::stats::Stats;
