//! What watches a task under `--cfg tokio_unstable`: metrics, hooks and `unhandled_panic`.

use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::{Arc, OnceLock};
use std::task::Poll;

use gosched_executor::layer;

use super::{Id, JoinHandle};
use crate::runtime::context::State;
use crate::runtime::escape::Escape;
use crate::runtime::unstable::{self, TaskHook, TaskHooks};
use crate::runtime::{Handle, TaskMeta};
use crate::unwind::contain;

/// Shared by a task and the call that spawns it. It is empty unless something watches that task.
#[derive(Clone)]
pub(crate) struct Observer(Option<Arc<Watch>>);

struct Watch {
    hooks: Option<Arc<TaskHooks>>,
    /// Present if the task's panic stops its runtime or its set.
    escape: Option<Arc<Escape>>,
    site: &'static Location<'static>,
    /// Set after the spawn hook, which so comes before every other.
    id: OnceLock<Id>,
}

impl Observer {
    /// For a task of the current runtime.
    #[inline]
    #[track_caller]
    pub(crate) fn here() -> Self {
        let site = Location::caller();
        layer::with_extension(|state| Self::of(state, true, site)).unwrap_or(Self(None))
    }

    #[inline]
    #[track_caller]
    pub(crate) fn on(runtime: &Handle) -> Self {
        let Some(state) = layer::extension::<State>(&runtime.0) else {
            return Self(None);
        };
        let is_current = layer::with_extension(|current: &State| current.id) == Some(state.id);
        Self::of(state, is_current, Location::caller())
    }

    fn of(state: &State, is_current: bool, site: &'static Location<'static>) -> Self {
        state.count_spawn(is_current);
        let escape = (state.escape.as_ref()).filter(|_| state.unstable.stops_on_panic);
        Self::new(state.unstable.hooks.as_ref(), escape, site)
    }

    /// For a task of a `LocalSet`, which calls no hooks.
    #[track_caller]
    pub(crate) fn local(escape: Option<&Arc<Escape>>) -> Self {
        Self::new(None, escape, Location::caller())
    }

    fn new(
        hooks: Option<&Arc<TaskHooks>>,
        escape: Option<&Arc<Escape>>,
        site: &'static Location<'static>,
    ) -> Self {
        Self((hooks.is_some() || escape.is_some()).then(|| {
            Arc::new(Watch {
                hooks: hooks.cloned(),
                escape: escape.cloned(),
                site,
                id: OnceLock::new(),
            })
        }))
    }

    #[inline]
    pub(crate) fn spawned<T>(self, task: JoinHandle<T>) -> JoinHandle<T> {
        if let Some(watch) = &self.0 {
            watch.call(|hooks| &hooks.spawn, || task.id());
            watch.id.get_or_init(|| task.id());
        }
        task
    }

    #[inline]
    pub(crate) fn poll<T>(&self, poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
        let _timing = unstable::count_poll();
        match &self.0 {
            None => poll(),
            Some(watch) => watch.poll(poll),
        }
    }
}

impl Watch {
    fn poll<T>(&self, poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
        if self.escape.as_ref().is_some_and(|it| it.has_stopped()) {
            return Poll::Pending;
        }
        self.call(|hooks| &hooks.before_poll, || *self.id.wait());
        let outcome = panic::catch_unwind(AssertUnwindSafe(poll));
        self.call(|hooks| &hooks.after_poll, || *self.id.wait());
        outcome.unwrap_or_else(|payload| {
            self.escape.iter().for_each(|escape| escape.stop());
            panic::resume_unwind(payload)
        })
    }

    fn call(&self, hook: fn(&TaskHooks) -> &TaskHook, id: impl FnOnce() -> Id) {
        if let Some(Some(hook)) = self.hooks.as_deref().map(hook) {
            contain(|| hook(&TaskMeta::new(id(), self.site)));
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(&id) = self.id.get() {
            self.call(|hooks| &hooks.terminate, || id);
        }
    }
}
