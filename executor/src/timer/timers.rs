//! One P's timers. The P serves them while it can, and any thread may when it cannot.

use std::iter;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Waker;

use super::wheel::{Step, Wheel};
use crate::clock::Nanos;
use crate::panic;
use crate::primitives::Lock;

/// Timers fired at once: half a ring, so that they run while they are in the cache.
const BATCH: usize = 128;
/// Entries handled under one hold of the lock, when a crowded slot moves down.
const STEPS: usize = 1024;

#[derive(Debug)]
#[repr(align(128))]
pub(crate) struct Timers {
    /// No timer is due before this. Cancelling leaves it too early, which costs one look.
    next: AtomicU64,
    pub(crate) state: Lock<State>,
}

#[derive(Debug)]
pub(crate) struct State {
    pub(crate) wheel: Wheel,
    /// Its runtime has shut down, and an entry that has left the wheel may not be due.
    pub(crate) closed: bool,
}

impl Timers {
    pub(crate) fn new() -> Self {
        Self {
            next: AtomicU64::new(Nanos::NEVER.get()),
            state: Lock::new(State {
                wheel: Wheel::new(),
                closed: false,
            }),
        }
    }

    #[inline]
    pub(crate) fn next(&self) -> Nanos {
        Nanos::new(self.next.load(Relaxed))
    }

    /// Call with the lock held, after inserting an entry. Returns whether it is now the first.
    #[inline]
    pub(crate) fn expect(&self, deadline: Nanos) -> bool {
        let is_first = deadline < self.next();
        if is_first {
            self.next.store(deadline.get(), Relaxed);
        }
        is_first
    }

    /// Like [`Self::next`], but forgets the timers that were cancelled.
    pub(crate) fn refresh(&self) -> Nanos {
        let state = self.state.lock();
        self.next.store(state.wheel.next().get(), Relaxed);
        self.next()
    }

    pub(crate) fn len(&self) -> usize {
        self.state.lock().wheel.len()
    }

    /// Wakes a batch of the timers that are due, in order. Returns whether more may be.
    ///
    /// Each stays in the wheel until its turn, so a waker that blocks keeps none from other threads.
    pub(crate) fn fire(&self, now: Nanos) -> bool {
        let fired = iter::from_fn(|| self.take_due(now)).take(BATCH);
        let count = fired
            .map(|it| panic::contain(|| it.into_iter().for_each(Waker::wake)))
            .count();
        if count == BATCH {
            self.refresh();
        }
        count == BATCH
    }

    /// Takes the first timer that is due out of the wheel. If there is none, updates `next`.
    fn take_due(&self, now: Nanos) -> Option<Option<Waker>> {
        loop {
            let mut state = self.state.lock();
            for _ in 0..STEPS {
                match state.wheel.step(now) {
                    Some(Step::Fired(waker)) => return Some(waker),
                    Some(Step::Moved) => {}
                    None => {
                        self.next.store(state.wheel.next().get(), Relaxed);
                        return None;
                    }
                }
            }
        }
    }

    /// Wakes every timer, so that those which outlive the runtime arm themselves on another.
    pub(crate) fn close(&self) {
        self.state.lock().closed = true;
        while self.fire(Nanos::NEVER) {}
    }
}
