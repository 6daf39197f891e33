//! Upstream's I/O traits and helpers, and an [`AsyncFd`](unix::AsyncFd) on gosched's netpoller.

pub mod unix;

pub use upstream::io::*;
