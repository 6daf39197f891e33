//! The word through which an M lends its [`Permit`] for the length of a poll, and may lose it.
//!
//! | State | The M is | Its permit |
//! |---|---|---|
//! | `BETWEEN` | in the scheduler | is in its own hands, if it has one |
//! | `POLLING` | in user code | can be taken |
//! | `PINNED` | in user code, which is adding to the P's queues | is in use |
//! | `DETACHED` | in user code | has been taken, or it had none |
//!
//! The only change that another thread makes is `POLLING` to `DETACHED`. The rest of the word
//! counts polls, so that a decision about one poll cannot land on the next.
#![allow(unsafe_code)]

use std::cell::Cell;

use super::{Machine, Permit, Processor};
use crate::primitives::sync::atomic::AtomicU64;
use crate::primitives::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

const BETWEEN: u64 = 0;
const POLLING: u64 = 1;
const PINNED: u64 = 2;
const DETACHED: u64 = 3;
const STATE: u64 = 3;

/// One stay of one M in user code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PollId(u64);

impl PollId {
    /// Never zero.
    pub(crate) fn number(self) -> u64 {
        self.0 >> 2
    }
}

/// The word, as other threads see it.
#[derive(Debug)]
pub(crate) struct Status(AtomicU64);

impl Status {
    pub(super) fn new() -> Self {
        Self(AtomicU64::new(BETWEEN))
    }

    /// The poll that the M is in.
    #[inline]
    pub(crate) fn poll(&self) -> Option<PollId> {
        let word = self.0.load(Acquire);
        (word & STATE != BETWEEN).then_some(PollId(word & !STATE))
    }

    /// How many times the M has entered user code.
    pub(crate) fn stays(&self) -> u64 {
        PollId(self.0.load(Acquire)).number()
    }

    #[inline]
    pub(crate) fn is_attached(&self) -> bool {
        self.0.load(Relaxed) & STATE == POLLING
    }

    #[inline]
    pub(crate) fn is_detached(&self) -> bool {
        self.0.load(Relaxed) & STATE == DETACHED
    }

    /// Revokes the loan, unless the M has moved on from `poll` or is using the permit.
    pub(super) fn detach(&self, poll: PollId) -> bool {
        // Acquire, with each Release of `POLLING`: we see the P's queues as the M left them.
        // Release, with the swap in `lend`: the M sees the note that we left it.
        self.0
            .compare_exchange(poll.0 | POLLING, poll.0 | DETACHED, AcqRel, Relaxed)
            .is_ok()
    }
}

/// The M's own side of the word.
#[derive(Debug)]
pub(crate) struct Lender<'a> {
    status: &'a Status,
    /// The P whose permit is on loan, or else the one that was last.
    latest: Cell<&'a Processor>,
}

impl<'a> Lender<'a> {
    /// Makes the calling thread `machine`.
    pub(crate) fn new(machine: &'a Machine, nearest: &'a Processor) -> Self {
        assert!(machine.parker.bind(), "an M has one thread");
        Self {
            status: &machine.status,
            latest: Cell::new(nearest),
        }
    }

    #[inline(always)]
    pub(crate) fn latest(&self) -> &'a Processor {
        self.latest.get()
    }

    /// Runs code that may block. Afterwards `permit` is gone if it was taken meanwhile, or is
    /// another P's if `body` has [attached](Self::attach) one.
    #[inline(always)]
    pub(crate) fn lend(&self, permit: &mut Option<Permit<'a>>, body: impl FnOnce()) -> PollId {
        let poll = PollId((self.status.0.load(Relaxed) | STATE) + 1);
        let state = permit.take().map_or(DETACHED, |permit| {
            self.latest.set(permit.processor());
            POLLING
        });
        self.status.0.store(poll.0 | state, Release);
        body();
        // Release, with the Acquire in `poll`: who sees a poll over sees what it did.
        let kept = self.status.0.swap(poll.0 | BETWEEN, AcqRel) & STATE == POLLING;
        // SAFETY: the loan was not revoked, and now cannot be.
        *permit = kept.then(|| unsafe { Permit::new(self.latest()) });
        poll
    }

    /// Lets a poll use the permit while nobody can take it, or gives `argument` back if it is gone.
    #[inline(always)]
    pub(crate) fn pinned<A, R>(
        &self,
        argument: A,
        body: impl for<'p> FnOnce(&mut Permit<'p>, A) -> R,
    ) -> Result<R, A> {
        let word = &self.status.0;
        let poll = word.load(Relaxed) & !STATE;
        if (word.compare_exchange(poll | POLLING, poll | PINNED, Relaxed, Relaxed)).is_err() {
            return Err(argument);
        }
        // SAFETY: the loan cannot be revoked or used again while it is pinned, and this copy of
        // the permit does not outlive that.
        let result = body(&mut unsafe { Permit::new(self.latest()) }, argument);
        word.store(poll | POLLING, Release);
        Ok(result)
    }

    /// Lends a permit to a poll that has lost its own.
    pub(crate) fn attach(&self, permit: Permit<'a>) {
        let word = self.status.0.load(Relaxed);
        assert_eq!(word & STATE, DETACHED);
        self.latest.set(permit.processor());
        self.status.0.store(word & !STATE | POLLING, Release);
    }
}
