//! Cooperative preemption: a loop over operations that are always ready still yields.

use std::cell::Cell;
use std::task::{Context, Poll};

use crate::policy::BUDGET;

thread_local! {
    /// Written with `replace`, which is inlined where `set` is not.
    static LEFT: Cell<u32> = const { Cell::new(BUDGET) };
}

/// Spends one unit. When none is left, wakes the caller, refills, and returns `Pending` once.
///
/// The refill happens here and not only in the scheduler, so that another executor, which knows
/// nothing of the budget, cannot livelock on it.
#[inline]
pub fn spend(cx: &mut Context<'_>) -> Poll<()> {
    match LEFT.get().checked_sub(1) {
        Some(left) => {
            LEFT.replace(left);
            Poll::Ready(())
        }
        None => exhausted(cx),
    }
}

#[cold]
fn exhausted(cx: &mut Context<'_>) -> Poll<()> {
    refill();
    cx.waker().wake_by_ref();
    Poll::Pending
}

/// Runs `cases` on a budget of their own, so that a combinator which has spent already does not
/// take a forced yield for "not ready".
#[inline]
pub fn nested<R>(cases: impl FnOnce() -> R) -> R {
    let outer = LEFT.replace(BUDGET);
    let result = cases();
    LEFT.replace(outer);
    result
}

#[inline]
pub(crate) fn refill() {
    LEFT.replace(BUDGET);
}
