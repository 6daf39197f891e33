//! `sync`, `context` and `time`, as their users see them.

mod cond;
mod context;
mod err_group;
mod footprint;
mod lock_model;
mod misbehaving;
mod mutex;
mod once;
mod owned;
mod rw_lock;
mod semaphore;
mod single_flight;
mod support;
mod timer;
mod tree_model;
mod wait_group;
mod wait_reasons;
