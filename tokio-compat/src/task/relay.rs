//! Stands between async-task and a waker that may panic.
//!
//! async-task aborts the process if a waker panics while it is cloned, called or dropped. So it is
//! given only the runtime's own wakers, and relays to the others.

use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use crate::unwind::{contain, lock};

/// Holds the waker of the latest poll, until it is dropped.
#[derive(Debug, Default)]
pub(super) struct Relay(Arc<Target>);

#[derive(Debug, Default)]
struct Target(Mutex<Option<Arc<Waker>>>);

impl Relay {
    /// A waker that calls `waker`, and never panics. Those given out earlier now do the same.
    pub(super) fn to(&self, waker: &Waker) -> Waker {
        let is_same = |earlier: &Arc<Waker>| earlier.will_wake(waker);
        if !lock(&self.0.0).as_ref().is_some_and(is_same) {
            self.set(Some(Arc::new(waker.clone())));
        }
        Waker::from(self.0.clone())
    }

    fn set(&self, waker: Option<Arc<Waker>>) {
        let earlier = std::mem::replace(&mut *lock(&self.0.0), waker);
        // Outside the lock.
        drop(earlier);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.set(None);
    }
}

impl Wake for Target {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let Some(waker) = lock(&self.0).clone() else {
            return;
        };
        // Apart, since a destructor that panicked while the call unwinds would abort.
        contain(|| Waker::wake_by_ref(&waker));
        contain(|| drop(waker));
    }
}
