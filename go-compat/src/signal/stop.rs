//! The handle that ends a signal context's listening.

use std::error::Error;
use std::fmt;
use std::sync::{Arc, Weak};

use super::listeners::Listener;
use crate::context::Cancel;

/// Ends the context of [`notify_context`](super::notify_context), and its listening. Dropping it
/// does neither.
#[derive(Clone)]
pub struct Stop {
    pub(super) cancel: Cancel,
    pub(super) listener: Weak<Listener>,
    pub(super) _held: Held,
}

/// Tells a listener that the program still has its context, or its [`Stop`].
#[derive(Clone, Default)]
pub(super) struct Held(pub(super) Arc<()>);

impl Stop {
    /// Cancels the context, unless it is done. The signals have their earlier effects again, if
    /// nothing else listens for them.
    pub fn cancel(&self) {
        self.stop_listening();
        self.cancel.cancel();
    }

    /// Like [`cancel`](Self::cancel), with an error or a message for the context's cause.
    pub fn cancel_with(&self, cause: impl Into<Box<dyn Error + Send + Sync>>) {
        self.stop_listening();
        self.cancel.cancel_with(cause);
    }

    /// A guard that cancels when it is dropped: Go's `defer stop()`.
    pub fn on_drop(&self) -> StopGuard {
        StopGuard(self.clone())
    }

    fn stop_listening(&self) {
        if let Some(listener) = self.listener.upgrade() {
            listener.stop();
        }
    }
}

impl fmt::Debug for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stop").finish_non_exhaustive()
    }
}

/// Calls [`Stop::cancel`] when it is dropped.
#[derive(Debug)]
#[must_use = "the context is cancelled as soon as the guard is dropped"]
pub struct StopGuard(Stop);

impl Drop for StopGuard {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
