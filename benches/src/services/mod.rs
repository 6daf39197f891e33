//! The service rows: a server under an open-loop client, judged by its short requests' p99.

pub mod capacity;
pub mod catalog;
pub mod chart;
pub mod client;
mod connection;
pub mod mix;
mod priority;
mod schedule;
pub mod table;

/// The entrants that a service row's targets apply to.
pub const SUBJECTS: [&str; 2] = ["gosched", "drop-in"];
/// Everyone who takes part, in the order of the tables' columns.
pub const ENTRANTS: &[&str] = &["gosched", "drop-in", "tokio", "tokio-offload", "go"];
