//! Goroutine ids.

use std::cell::Cell;
use std::fmt;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Ids that a thread takes at once, so that spawning rarely touches the shared counter.
const BLOCK: u64 = 1024;

static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static LAST: Cell<u64> = const { Cell::new(0) };
}

/// Names a goroutine. No two in a process ever share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GoroutineId(NonZeroU64);

impl GoroutineId {
    /// The id of the goroutine that calls this, or `None` outside one.
    pub fn current() -> Option<Self> {
        super::with_current(|current| current.id)
    }

    /// The number that dumps and reports print.
    pub fn get(self) -> u64 {
        self.0.get()
    }

    pub(crate) fn from_number(number: u64) -> Option<Self> {
        NonZeroU64::new(number).map(Self)
    }

    #[inline]
    pub(super) fn next() -> Self {
        let mut last = LAST.get();
        if last.is_multiple_of(BLOCK) {
            last = NEXT_BLOCK.fetch_add(BLOCK, Relaxed);
        }
        LAST.replace(last + 1);
        Self(NonZeroU64::MIN.saturating_add(last))
    }
}

impl fmt::Display for GoroutineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
