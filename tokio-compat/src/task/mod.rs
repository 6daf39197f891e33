//! Tasks. Each is a goroutine whose panic goes to its [`JoinHandle`].

mod join;
pub mod join_set;
mod local;

use gosched_executor::GoroutineId;
pub use join::{AbortHandle, Id, JoinError, JoinHandle};
pub use join_set::JoinSet;
pub(crate) use local::LocalTasks;
pub use local::{LocalEnterGuard, LocalSet, spawn_local};
pub use upstream::task::{LocalKey, coop, futures};
#[doc(hidden)]
#[allow(deprecated)]
pub use upstream::task::{Unconstrained, consume_budget, unconstrained};

use crate::budget::{self, Budgeted};
use crate::runtime::{Handle, context};

/// Starts a task on the current runtime. Panics outside one.
#[inline]
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    context::require_runtime();
    JoinHandle::new(gosched_executor::spawn(Budgeted { future }))
}

/// Runs `work` in a task that is expected to block. Panics outside a runtime.
#[track_caller]
pub fn spawn_blocking<F, R>(work: F) -> JoinHandle<R>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    Handle::current().spawn_blocking(work)
}

/// Runs `work` here, and lets other threads take over the other tasks.
///
/// Panics in a current-thread runtime or a [`LocalSet`], whose tasks cannot move.
#[track_caller]
pub fn block_in_place<F: FnOnce() -> R, R>(work: F) -> R {
    assert!(
        !context::tasks_are_pinned(),
        "cannot call `block_in_place` from a `current_thread` runtime or from within a `LocalSet`"
    );
    // Upstream's part is to allow `block_on` and `blocking_recv` again.
    gosched_executor::blocking(|| budget::lifted(|| upstream::task::block_in_place(work)))
}

/// Lets the other tasks that are ready run first.
pub async fn yield_now() {
    gosched_executor::yield_now().await;
}

/// The id of the calling task. Panics outside one.
#[track_caller]
pub fn id() -> Id {
    try_id().expect("`task::id` was called outside a task")
}

/// The id of the calling task, or `None` outside one.
pub fn try_id() -> Option<Id> {
    GoroutineId::current().map(Id)
}
