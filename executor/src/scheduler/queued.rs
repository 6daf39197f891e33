//! Borrowing the runnable goroutines, for a dump.

use std::iter;
use std::sync::Arc;

use super::Scheduler;
use crate::goroutine::Runnable;

impl Scheduler {
    /// Takes the goroutines that are queued now, oldest first.
    pub(crate) fn take_queued(&self) -> Vec<Runnable> {
        let mut queued = Vec::new();
        // Shutdown is emptying the queues, and may close the global one.
        if !self.is_closing() {
            self.processors.iter().for_each(|it| self.evacuate(it));
            // Bounded, since others may be adding.
            let (global, most) = (&self.global, self.global.len());
            queued.extend(iter::from_fn(|| global.pop_injected()).take(most));
            queued.extend(iter::from_fn(|| global.pop_overflow()).take(most).flatten());
        }
        queued
    }

    /// Returns what [`Self::take_queued`] took. A shutdown that has begun since waits for them.
    pub(crate) fn put_back(self: &Arc<Self>, queued: impl IntoIterator<Item = Runnable>) {
        queued.into_iter().for_each(|it| self.requeue(it));
    }
}
