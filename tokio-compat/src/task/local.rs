//! Tasks that are not `Send`.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::relay::Relay;
use super::{JoinHandle, Observer, Task};
use crate::budget;
use crate::runtime::escape::Escape;
use crate::runtime::{self, Runtime, context};
use crate::scoped::{self, Scoped};

pub(crate) type LocalTasks = Rc<Tasks>;

#[derive(Debug, Default)]
pub(crate) struct Tasks {
    set: gosched_executor::LocalSet,
    relay: Relay,
    /// Present if a task's panic must stop the set.
    escape: RefCell<Option<Arc<Escape>>>,
}

impl Tasks {
    #[track_caller]
    pub(crate) fn spawn<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        let observer = Observer::local(self.escape.borrow().as_ref());
        JoinHandle::new(self.set.spawn(Task::new(future, &observer)))
    }

    fn poll(&self, cx: &mut Context<'_>) -> Poll<()> {
        let poll = if budget::is_task_waker(cx.waker()) {
            self.set.poll(cx)
        } else {
            let relayed = self.relay.to(cx.waker());
            self.set.poll(&mut Context::from_waker(&relayed))
        };
        if let Some(escape) = &*self.escape.borrow() {
            escape.resume_panic(cx);
        }
        poll
    }
}

thread_local! {
    static CURRENT: Cell<Option<LocalTasks>> = const { Cell::new(None) };
}

/// Starts a task on the current [`LocalSet`] or [`LocalRuntime`](runtime::LocalRuntime). Panics
/// outside one.
#[track_caller]
pub fn spawn_local<F: Future + 'static>(future: F) -> JoinHandle<F::Output> {
    let entered = CURRENT.try_with(|current| {
        let tasks = current.take();
        current.set(tasks.clone());
        tasks
    });
    let tasks = match entered {
        Ok(Some(tasks)) => tasks,
        _ => runtime::current_local_tasks().expect(
            "`spawn_local` called from outside of a `task::LocalSet` or `runtime::LocalRuntime`",
        ),
    };
    boxed_if_large!(future: F => tasks.spawn(future))
}

/// Tasks that run on the thread that polls the set. As a future, it ends when all of them have.
pub struct LocalSet {
    pub(crate) tasks: LocalTasks,
    id: runtime::Id,
}

/// Makes a set the target of [`spawn_local`] until it is dropped.
#[must_use = "the set is current only while the guard lives"]
pub struct LocalEnterGuard {
    _current: Scoped<Option<LocalTasks>>,
}

impl LocalSet {
    /// An empty set.
    pub fn new() -> Self {
        Self {
            tasks: Rc::default(),
            id: runtime::Id::next(),
        }
    }

    /// Makes this set the target of [`spawn_local`].
    pub fn enter(&self) -> LocalEnterGuard {
        LocalEnterGuard {
            _current: scoped::set(&CURRENT, Some(self.tasks.clone())),
        }
    }

    /// Adds a task, which runs while the set is polled.
    #[track_caller]
    pub fn spawn_local<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        boxed_if_large!(future: F => self.tasks.spawn(future))
    }

    /// Runs [`run_until`](Self::run_until) on `runtime`.
    #[track_caller]
    pub fn block_on<F: Future>(&self, runtime: &Runtime, future: F) -> F::Output {
        boxed_if_large!(future: F => runtime.block_on(self.run_until(future)))
    }

    /// Runs the set's tasks until `future` ends. Those that are left stay in the set.
    pub async fn run_until<F: Future>(&self, future: F) -> F::Output {
        let mut future = pin!(future);
        poll_fn(|cx| {
            let _running = (self.enter(), context::pin_tasks());
            let poll = future.as_mut().poll(cx);
            if poll.is_pending() {
                _ = self.tasks.poll(cx);
            }
            poll
        })
        .await
    }

    /// An id that no other set or runtime has.
    pub fn id(&self) -> runtime::Id {
        self.id
    }

    /// With `ShutdownRuntime`, the panic of a task that is spawned from now on stops the set, whose
    /// polls then panic.
    #[cfg(tokio_unstable)]
    pub fn unhandled_panic(&mut self, behavior: runtime::UnhandledPanic) -> &mut Self {
        let stops = matches!(behavior, runtime::UnhandledPanic::ShutdownRuntime);
        self.tasks.escape.replace(stops.then(Arc::default));
        self
    }
}

impl Future for LocalSet {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let _running = (self.enter(), context::pin_tasks());
        self.tasks.poll(cx)
    }
}

impl Drop for LocalSet {
    fn drop(&mut self) {
        // The tasks' destructors may call `spawn_local`, and a guard may outlive the set.
        let _running = (self.enter(), context::pin_tasks());
        self.tasks.set.shut_down();
    }
}

impl Default for LocalSet {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for LocalSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LocalSet").field(&self.id).finish()
    }
}

impl fmt::Debug for LocalEnterGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("LocalEnterGuard")
    }
}
