//! Go's `sync` package, with `errgroup`, `semaphore` and `singleflight` from `golang.org/x/sync`.
//!
//! The locks own their data, are never poisoned, and have guards that may be held across an
//! `.await`. Any waiting future may be dropped, or simply no longer polled, without costing the
//! other waiters their turn.

/// Makes a guard print as the data that it guards.
macro_rules! format_as_target {
    ($guard:ident) => {
        format_as_target!($guard, Debug);
        format_as_target!($guard, Display);
    };
    ($guard:ident, $format:ident) => {
        impl<T: ?Sized + std::fmt::$format> std::fmt::$format for $guard<'_, T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                T::fmt(self, f)
            }
        }
    };
}

mod cond;
mod err_group;
mod mutex;
mod notify_list;
mod once;
mod permits;
mod rw_lock;
mod semaphore;
mod single_flight;
mod wait_group;

pub use cond::Cond;
pub use err_group::ErrGroup;
pub use mutex::{Mutex, MutexGuard};
pub use once::Once;
pub use rw_lock::{RwLock, RwLockReadGuard, RwLockWriteGuard};
pub use semaphore::{Permit, Semaphore};
pub use single_flight::SingleFlight;
pub use wait_group::{Wait, WaitGroup};
