//! Choosing the runtime on which a goroutine starts.
#![allow(unsafe_code)]

use std::ptr;

use super::Handle;
use crate::goroutine::{JoinHandle, Kind, Site};
use crate::scheduler::{Scheduler, context};

/// Futures larger than this are boxed, or moving them through a few frames could overflow a stack.
const LARGEST_INLINE_FUTURE: usize = if cfg!(debug_assertions) {
    2 << 10
} else {
    16 << 10
};

/// Starts a goroutine on `scheduler`, or else on the current one. `keep` gets the handle before
/// the goroutine is queued, when dropping it is cheapest.
#[inline(always)]
pub(crate) fn start<F, R>(
    scheduler: Option<&Scheduler>,
    future: F,
    site: Site,
    kind: Kind,
    keep: impl FnOnce(JoinHandle<F::Output>) -> R,
) -> R
where
    F: Future<Output: Send> + Send + 'static,
{
    // SAFETY: the future and its output are `'static`.
    unsafe {
        if const { size_of::<F>() > LARGEST_INLINE_FUTURE } {
            start_borrowing(scheduler, Box::pin(future), site, kind, keep)
        } else {
            start_borrowing(scheduler, future, site, kind, keep)
        }
    }
}

/// # Safety
///
/// The goroutine is joined before anything that it borrows goes away.
#[inline(always)]
pub(super) unsafe fn start_borrowing<F: Future<Output: Send> + Send, R>(
    scheduler: Option<&Scheduler>,
    future: F,
    site: Site,
    kind: Kind,
    keep: impl FnOnce(JoinHandle<F::Output>) -> R,
) -> R {
    context::with_local(|local| {
        let wanted = scheduler.map_or_else(context::scheduler_address, ptr::from_ref);
        let local = local.filter(|local| local.serves(wanted));
        let mut current = None;
        let scheduler = scheduler.or(local.map(|local| local.scheduler));
        let scheduler = scheduler.unwrap_or_else(|| &current.insert(Handle::current()).scheduler);
        // SAFETY: the caller's promise.
        unsafe { scheduler.spawn(local, future, site, kind, keep) }
    })
}
