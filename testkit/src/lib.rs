//! What the tests of every gosched crate share: deadlines, child processes and counters.

mod by_hand;
mod deadline;
mod probes;
mod process;
mod runtimes;
mod server;

pub use by_hand::{Manual, now, waiting};
pub use deadline::{DEADLINE, deadline, wait_until};
pub use probes::{CountingAllocator, DropCounter, DropToken, WakeCounter};
pub use process::{Finished, child, child_with, example, isolated, run};
pub use runtimes::{PROCS, on_each_runtime, on_procs, on_runtime};
pub use server::Server;
