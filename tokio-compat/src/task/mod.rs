//! Tasks. Each is a goroutine whose panic goes to its [`JoinHandle`], unless it is a blocking one.

pub(crate) mod blocking;
mod body;
#[cfg(all(tokio_unstable, feature = "tracing"))]
mod builder;
mod id;
mod join;
pub mod join_set;
mod local;
#[cfg_attr(not(tokio_unstable), path = "unobserved.rs")]
mod observer;
mod relay;

pub(crate) use body::{Root, Task};
#[cfg(all(tokio_unstable, feature = "tracing"))]
pub use builder::Builder;
pub use id::{Id, id, try_id};
pub use join::{AbortHandle, JoinError, JoinHandle};
pub use join_set::JoinSet;
pub(crate) use local::LocalTasks;
pub use local::{LocalEnterGuard, LocalSet, spawn_local};
pub(crate) use observer::Observer;
pub use upstream::task::{LocalKey, coop, futures};
#[doc(hidden)]
#[allow(deprecated)]
pub use upstream::task::{Unconstrained, consume_budget, unconstrained};

use crate::budget;
use crate::runtime::{Handle, context};

/// Starts a task on the current runtime. Panics outside one.
#[inline]
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    boxed_if_large!(future: F => spawn_small(future))
}

#[inline]
#[track_caller]
fn spawn_small<F: Future<Output: Send> + Send + 'static>(future: F) -> JoinHandle<F::Output> {
    context::require_runtime();
    let observer = Observer::here();
    let goroutine = gosched_executor::spawn(Task::new(future, &observer));
    observer.spawned(JoinHandle::new(goroutine))
}

/// Runs `work` on a thread that is kept for blocking tasks. Panics outside a runtime.
#[track_caller]
pub fn spawn_blocking<F, R>(work: F) -> JoinHandle<R>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    boxed_if_large!(call work: F => Handle::current().spawn_blocking(work))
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
