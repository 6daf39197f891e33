//! Go's `sync` package.

mod wait_group;

pub use wait_group::{Wait, WaitGroup};
