//! Tasks with names, which gosched's dumps and traces show.

use std::io;

use gosched_executor::named;

use super::{AbortHandle, JoinHandle, JoinSet, LocalSet};
use crate::runtime::Handle;

/// Starts a task with a name.
#[derive(Debug, Default)]
pub struct Builder<'a> {
    name: Option<&'a str>,
}

/// Evaluates `$spawn` with `$future`, under the builder's name if it has one.
macro_rules! with_name {
    ($builder:expr, $future:ident => $spawn:expr) => {
        Ok(boxed_if_large!($future: F => match $builder.name {
            Some(name) => {
                let $future = named(name, $future);
                $spawn
            }
            None => $spawn,
        }))
    };
}

impl<'a> Builder<'a> {
    /// For a task with no name.
    pub fn new() -> Self {
        Self::default()
    }

    /// The task's name. A blocking task is in no dump, so its name goes unused.
    pub fn name(&self, name: &'a str) -> Self {
        Self { name: Some(name) }
    }

    /// See [`spawn`](super::spawn).
    #[track_caller]
    pub fn spawn<F>(self, future: F) -> io::Result<JoinHandle<F::Output>>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        with_name!(self, future => super::spawn(future))
    }

    /// See [`Handle::spawn`].
    #[track_caller]
    pub fn spawn_on<F>(self, future: F, handle: &Handle) -> io::Result<JoinHandle<F::Output>>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        with_name!(self, future => handle.spawn(future))
    }

    /// See [`spawn_local`](super::spawn_local).
    #[track_caller]
    pub fn spawn_local<F: Future + 'static>(self, future: F) -> io::Result<JoinHandle<F::Output>> {
        with_name!(self, future => super::spawn_local(future))
    }

    /// See [`LocalSet::spawn_local`].
    #[track_caller]
    pub fn spawn_local_on<F: Future + 'static>(
        self,
        future: F,
        local_set: &LocalSet,
    ) -> io::Result<JoinHandle<F::Output>> {
        with_name!(self, future => local_set.spawn_local(future))
    }

    /// See [`spawn_blocking`](super::spawn_blocking).
    #[track_caller]
    pub fn spawn_blocking<F: FnOnce() -> R + Send + 'static, R: Send + 'static>(
        self,
        work: F,
    ) -> io::Result<JoinHandle<R>> {
        boxed_if_large!(call work: F => self.spawn_blocking_on(work, &Handle::current()))
    }

    /// See [`Handle::spawn_blocking`]. It fails if the runtime has shut down.
    #[track_caller]
    pub fn spawn_blocking_on<F: FnOnce() -> R + Send + 'static, R: Send + 'static>(
        self,
        work: F,
        handle: &Handle,
    ) -> io::Result<JoinHandle<R>> {
        if handle.state().blocking.is_closed() {
            return Err(io::Error::other("blocking pool shutting down"));
        }
        Ok(boxed_if_large!(call work: F => handle.spawn_blocking(work)))
    }
}

/// Adds a task with a name to a [`JoinSet`].
#[must_use = "a builder does nothing until it spawns a task"]
pub struct MemberBuilder<'a, T> {
    set: &'a mut JoinSet<T>,
    task: Builder<'a>,
}

impl<T: 'static> JoinSet<T> {
    /// Starts to describe a task for this set.
    pub fn build_task(&mut self) -> MemberBuilder<'_, T> {
        MemberBuilder {
            set: self,
            task: Builder::new(),
        }
    }
}

/// Declares methods that do as [`Builder`]'s do, and add the task to the set.
macro_rules! members {
    ($($name:ident($($place:ident: $type:ty)?) where ($($bounds:tt)*);)*) => {$(
        #[doc = concat!("See [`task::Builder::", stringify!($name), "`](Builder::", stringify!($name), ").")]
        #[track_caller]
        pub fn $name<F>(self, task: F $(, $place: $type)?) -> io::Result<AbortHandle>
        where
            $($bounds)*
        {
            Ok(self.set.insert(self.task.$name(task $(, $place)?)?))
        }
    )*};
}

impl<'a, T: 'static> MemberBuilder<'a, T> {
    /// The task's name.
    pub fn name(self, name: &'a str) -> Self {
        let task = self.task.name(name);
        Self { task, ..self }
    }

    members! {
        spawn() where (F: Future<Output = T> + Send + 'static, T: Send);
        spawn_on(handle: &Handle) where (F: Future<Output = T> + Send + 'static, T: Send);
        spawn_local() where (F: Future<Output = T> + 'static);
        spawn_local_on(local_set: &LocalSet) where (F: Future<Output = T> + 'static);
        spawn_blocking() where (F: FnOnce() -> T + Send + 'static, T: Send);
        spawn_blocking_on(handle: &Handle) where (F: FnOnce() -> T + Send + 'static, T: Send);
    }
}

impl<T> std::fmt::Debug for MemberBuilder<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Builder").field(&self.task.name).finish()
    }
}
