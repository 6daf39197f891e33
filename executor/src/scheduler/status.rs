//! The word through which an M loses its P.
//!
//! | State | The M is | Its P |
//! |---|---|---|
//! | `BETWEEN` | in the scheduler | is its own, if it has one |
//! | `POLLING` | in user code | can be taken |
//! | `PINNED` | in user code, which is adding to the run queue | is its own |
//! | `DETACHED` | in user code | has been taken, or it had none |
//!
//! The only change that another thread makes is `POLLING` to `DETACHED`. The rest of the word
//! counts polls, so that a decision about one poll cannot land on the next.

use crate::primitives::sync::atomic::AtomicU64;
use crate::primitives::sync::atomic::Ordering::{Acquire, Relaxed, Release};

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
    pub(super) fn is_attached(&self) -> bool {
        self.0.load(Relaxed) & STATE == POLLING
    }

    #[inline]
    pub(crate) fn is_detached(&self) -> bool {
        self.0.load(Relaxed) & STATE == DETACHED
    }

    #[inline]
    pub(super) fn begin(&self, has_processor: bool) -> PollId {
        let poll = PollId(self.0.load(Relaxed) + STATE + 1);
        // Release, with the Acquire in `detach`: the P's next owner sees its queue as we left it.
        self.0.store(
            poll.0 | if has_processor { POLLING } else { DETACHED },
            Release,
        );
        poll
    }

    /// Returns whether the M still has its P.
    #[inline]
    pub(super) fn end(&self, poll: PollId) -> bool {
        // Release, with the Acquire in `poll`: who sees a poll over sees what it did.
        self.0.swap(poll.0 | BETWEEN, Release) & STATE == POLLING
    }

    /// Runs `body` while the P cannot be taken, or gives `argument` back if it has been.
    #[inline(always)]
    pub(super) fn pinned<A, R>(&self, argument: A, body: impl FnOnce(A) -> R) -> Result<R, A> {
        let poll = self.0.load(Relaxed) & !STATE;
        if self
            .0
            .compare_exchange(poll | POLLING, poll | PINNED, Relaxed, Relaxed)
            .is_err()
        {
            return Err(argument);
        }
        let result = body(argument);
        // Release, as in `begin`.
        self.0.store(poll | POLLING, Release);
        Ok(result)
    }

    /// Takes the P, unless the M has moved on from `poll` or is using it. Any thread may call this.
    pub(super) fn detach(&self, poll: PollId) -> bool {
        self.0
            .compare_exchange(poll.0 | POLLING, poll.0 | DETACHED, Acquire, Relaxed)
            .is_ok()
    }

    /// Records that a detached M has found a P in the middle of its poll.
    pub(super) fn attach(&self) {
        // Release, as in `begin`.
        self.0
            .store(self.0.load(Relaxed) & !STATE | POLLING, Release);
    }
}
