//! What the tests of every gosched crate share: deadlines, child processes and counters.

mod deadline;
mod probes;
mod process;

pub use deadline::{DEADLINE, deadline, wait_until};
pub use probes::{CountingAllocator, DropCounter, DropToken, WakeCounter};
pub use process::{Finished, child, child_with, example, isolated, run};
