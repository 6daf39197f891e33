//! Choosing the runtime on which a goroutine starts.
#![allow(unsafe_code)]

use std::ptr;

use super::Handle;
use crate::goroutine::{JoinHandle, Kind, Site};
use crate::policy::is_too_large;
use crate::scheduler::{Scheduler, context};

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
        if const { is_too_large::<F>() } {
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
unsafe fn start_borrowing<F: Future<Output: Send> + Send, R>(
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
