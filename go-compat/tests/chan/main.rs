//! Channels, `select!` and `chan::Select`.

mod basics;
mod batches;
mod by_hand;
mod cancelling;
mod closing;
mod memory;
mod model;
mod scheduling;
mod select_pairing;
mod select_rules;
mod select_syntax;
mod stress;

#[global_allocator]
static ALLOCATOR: testkit::CountingAllocator = testkit::CountingAllocator;
