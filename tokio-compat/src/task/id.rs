//! Task ids.

use std::cell::Cell;
use std::fmt;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gosched_executor::GoroutineId;

use crate::scoped::{self, Scoped};

thread_local! {
    static BLOCKING_TASK: Cell<Option<Id>> = const { Cell::new(None) };
}

/// Names a task. It prints as the goroutine's number in gosched's dumps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(NonZeroU64);

impl Id {
    #[inline]
    pub(crate) fn of(goroutine: GoroutineId) -> Self {
        Self(NonZeroU64::MIN.saturating_add(goroutine.get() - 1))
    }

    /// A blocking task is no goroutine. Its number is one that they would take decades to reach.
    pub(super) fn for_blocking_task() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(10_u64.pow(18));
        Self(NonZeroU64::MIN.saturating_add(NEXT.fetch_add(1, Relaxed)))
    }

    /// Makes this the id of the blocking task that the thread is running.
    pub(super) fn enter(self) -> Scoped<Option<Self>> {
        scoped::set(&BLOCKING_TASK, Some(self))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The id of the calling task. Panics outside one.
#[track_caller]
pub fn id() -> Id {
    try_id().expect("`task::id` was called outside a task")
}

/// The id of the calling task, or `None` outside one.
pub fn try_id() -> Option<Id> {
    GoroutineId::current().map(Id::of).or(BLOCKING_TASK.get())
}
