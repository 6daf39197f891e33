//! What a runtime has only under `--cfg tokio_unstable`.

mod counters;
mod metrics;
mod settings;

use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

pub(super) use self::counters::Counters;
pub(crate) use self::counters::count_poll;
pub(super) use self::settings::Settings;
use crate::task::Id;

/// The unstable part of a runtime's [state](super::context::State).
#[derive(Debug, Default)]
pub(crate) struct State {
    pub(crate) hooks: Option<Arc<TaskHooks>>,
    pub(crate) stops_on_panic: bool,
    /// Where each bucket of the histogram of poll times starts. Empty if that is off.
    buckets: Box<[Duration]>,
    remote_spawns: AtomicU64,
    remote_registrations: AtomicU64,
}

pub(crate) type TaskHook = Option<Arc<dyn Fn(&TaskMeta<'_>) + Send + Sync>>;

#[derive(Clone, Default)]
pub(crate) struct TaskHooks {
    pub(crate) spawn: TaskHook,
    pub(crate) before_poll: TaskHook,
    pub(crate) after_poll: TaskHook,
    pub(crate) terminate: TaskHook,
}

impl std::fmt::Debug for TaskHooks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("TaskHooks")
    }
}

/// What a task hook is told.
#[derive(Debug)]
pub struct TaskMeta<'a> {
    id: Id,
    site: &'static Location<'static>,
    task: PhantomData<&'a ()>,
}

impl TaskMeta<'_> {
    pub(crate) fn new(id: Id, site: &'static Location<'static>) -> Self {
        let task = PhantomData;
        Self { id, site, task }
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Where the task was spawned.
    pub fn spawned_at(&self) -> &'static Location<'static> {
        self.site
    }
}
