//! For layers that put another runtime's API over this one.

use std::any::Any;

use crate::scheduler::Scheduler;
use crate::{Handle, context};

/// Reads the current runtime's [extension](Handle::extension), if it has one of this type.
///
/// On a worker this leaves the runtime's reference count alone, which every P would contend for.
#[inline]
pub fn with_extension<T: Any, R>(read: impl FnOnce(&T) -> R) -> Option<R> {
    context::with_current_worker(|worker| match worker {
        Some(worker) => worker
            .scheduler
            .config
            .extension
            .as_deref()?
            .downcast_ref()
            .map(read),
        None => Handle::try_current()?.extension().map(read),
    })
}

/// Whether this thread is the one that drives the current runtime, which is caller-driven.
pub fn is_driving() -> bool {
    Scheduler::driven_here().is_some()
}
