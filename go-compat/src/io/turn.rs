//! The right to write to a descriptor, which a `poll_` method can wait for.
//!
//! It has no waiters of its own. Whoever finds it taken leaves a waker with the descriptor, and
//! *then* tries again, marking the turn as wanted in the same step. That step and the holder's
//! release are read-modify-writes of one word, so either the second try takes the turn, or the
//! holder sees the mark and with it the waker.

use crate::primitives::atomic::AtomicU8;
use crate::primitives::atomic::Ordering::{AcqRel, Acquire};

const TAKEN: u8 = 1;
const WANTED: u8 = 2;

#[derive(Debug, Default)]
pub(super) struct Turn(AtomicU8);

impl Turn {
    #[inline]
    pub(super) fn try_take(&self) -> bool {
        // Acquires the last holder's `release`, so its bytes were sent first.
        self.0.fetch_or(TAKEN, Acquire) & TAKEN == 0
    }

    /// Takes the turn, or else has its holder wake the caller, who has left a waker.
    pub(super) fn take_or_ask(&self) -> bool {
        // Releases the waker to `release`, and acquires as `try_take` does.
        self.0.fetch_or(TAKEN | WANTED, AcqRel) & TAKEN == 0
    }

    /// Gives the turn up, and says whether somebody must be woken.
    #[inline]
    pub(super) fn release(&self) -> bool {
        // The partner of both ways to take it.
        self.0.swap(0, AcqRel) & WANTED != 0
    }
}

#[cfg(all(test, gosched_loom))]
mod loom_models {
    use std::sync::Arc;

    use super::Turn;
    use crate::primitives::atomic::{AtomicBool, Ordering::Relaxed};

    #[test]
    fn a_writer_gets_the_turn_or_the_holder_finds_its_waker() {
        loom::model(|| {
            let (turn, has_waker) = (Arc::new(Turn::default()), Arc::new(AtomicBool::new(false)));
            assert!(turn.try_take());
            let holder = loom::thread::spawn({
                let (turn, has_waker) = (turn.clone(), has_waker.clone());
                move || turn.release() && has_waker.load(Relaxed)
            });
            let has_turn = turn.try_take() || {
                has_waker.store(true, Relaxed);
                turn.take_or_ask()
            };
            assert_ne!(has_turn, holder.join().unwrap());
        });
    }
}
