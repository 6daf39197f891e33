//! Carries a panic to the future that drives a current-thread runtime or a local set.
//!
//! gosched contains the panics of hooks and of tasks. tokio lets some of them leave `block_on`.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::task::{Context, Waker};

use crate::unwind::lock;

#[derive(Debug, Default)]
pub(crate) struct Escape(Mutex<Pending>);

#[derive(Debug, Default)]
struct Pending {
    panic: Option<Box<dyn Any + Send>>,
    /// Whether a task's panic has stopped everything for good.
    has_stopped: bool,
    driver: Option<Waker>,
}

impl Escape {
    /// Calls `hook`, unless a panic is on its way out already.
    pub(super) fn catch(&self, hook: impl FnOnce()) {
        if lock(&self.0).panic.is_some() {
            return;
        }
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(hook)) {
            self.raise(|pending| pending.panic = Some(payload));
        }
    }

    #[cfg(tokio_unstable)]
    pub(crate) fn stop(&self) {
        self.raise(|pending| pending.has_stopped = true);
    }

    #[cfg(tokio_unstable)]
    pub(crate) fn has_stopped(&self) -> bool {
        lock(&self.0).has_stopped
    }

    fn raise(&self, record: impl FnOnce(&mut Pending)) {
        let mut pending = lock(&self.0);
        record(&mut pending);
        let driver = pending.driver.take();
        drop(pending);
        if let Some(driver) = driver {
            driver.wake();
        }
    }

    /// Panics if there is cause, and otherwise has `cx` woken when there is.
    pub(crate) fn resume_panic(&self, cx: &mut Context<'_>) {
        let mut driver = Some(cx.waker().clone());
        let mut pending = lock(&self.0);
        std::mem::swap(&mut pending.driver, &mut driver);
        let (panic, has_stopped) = (pending.panic.take(), pending.has_stopped);
        drop(pending);
        if let Some(payload) = panic {
            panic::resume_unwind(payload);
        }
        // tokio's words, which tests expect.
        assert!(
            !has_stopped,
            "a spawned task panicked and the runtime is configured to shut down on unhandled panic"
        );
    }
}
