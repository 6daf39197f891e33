//! Every workload, written once for all Rust runtimes. The twin of each file is in `../go`.
//!
//! An entrant is a small program that implements the traits in [`adapter`] and hands [`main`]
//! the families of workloads it can run. Every size comes from the command line, so the Rust and
//! Go versions cannot drift apart in those. A workload panics if its result is wrong.

pub mod adapter;
pub mod blocking;
pub mod channels;
pub mod compute;
pub mod foreign;
pub mod growth;
pub mod net;
pub mod process;
pub mod service;
pub mod sort;
pub mod sync;
pub mod tasks;
pub mod timers;

mod job;
mod latch;
mod measure;

pub use job::{Family, Job, UNSUPPORTED, main};
pub use measure::percentile;
pub use timers::HOUR;
