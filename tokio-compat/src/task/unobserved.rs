//! Stands in for `observer.rs` without `--cfg tokio_unstable`, when nothing can watch a task.

use std::sync::Arc;

use super::JoinHandle;
use crate::runtime::Handle;
use crate::runtime::escape::Escape;

#[derive(Clone)]
pub(crate) struct Observer;

impl Observer {
    #[inline(always)]
    pub(crate) fn here() -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn on(_runtime: &Handle) -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn local(_escape: Option<&Arc<Escape>>) -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn spawned<T>(self, task: JoinHandle<T>) -> JoinHandle<T> {
        task
    }

    #[inline(always)]
    pub(crate) fn poll<R>(&self, poll: impl FnOnce() -> R) -> R {
        poll()
    }
}
