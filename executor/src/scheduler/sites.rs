//! Which spawn sites start goroutines that compute for long.
//!
//! A goroutine with one long poll has no past to be judged by, but a thousand like it come from
//! the same line. This is a cache of hints: a race or a collision only costs a hand-off.

use std::ptr;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::goroutine::Site;
use crate::policy::LONG_STREAK;

const SLOTS: usize = u64::BITS as usize;

#[derive(Debug)]
#[repr(align(128))]
pub(super) struct Sites {
    /// A bit for each slot that has a streak. It is all that a usual poll reads.
    in_use: AtomicU64,
    slots: [Slot; SLOTS],
}

#[derive(Debug, Default)]
struct Slot {
    site: AtomicUsize,
    /// The long polls since the last that was not.
    streak: AtomicU8,
}

impl Sites {
    pub(super) fn new() -> Self {
        Self {
            in_use: AtomicU64::new(0),
            slots: std::array::from_fn(|_| Slot::default()),
        }
    }

    /// Whether the latest poll from `site` may have been long.
    #[inline(always)]
    pub(super) fn is_suspect(&self, site: Site) -> bool {
        let in_use = self.in_use.load(Relaxed);
        in_use != 0 && in_use >> index(site) & 1 != 0 && self.streak(site) > 0
    }

    pub(super) fn is_long(&self, site: Site) -> bool {
        self.streak(site) >= LONG_STREAK
    }

    pub(super) fn note_long(&self, site: Site) {
        let (slot, streak) = (&self.slots[index(site)], self.streak(site));
        slot.streak.store(streak.saturating_add(1), Relaxed);
        slot.site.store(address(site), Relaxed);
        self.in_use.fetch_or(1 << index(site), Relaxed);
    }

    pub(super) fn forget(&self, site: Site) {
        if self.streak(site) > 0 {
            self.slots[index(site)].streak.store(0, Relaxed);
            self.in_use.fetch_and(!(1 << index(site)), Relaxed);
        }
    }

    fn streak(&self, site: Site) -> u8 {
        let slot = &self.slots[index(site)];
        if slot.site.load(Relaxed) == address(site) {
            slot.streak.load(Relaxed)
        } else {
            0
        }
    }
}

#[inline(always)]
fn address(site: Site) -> usize {
    ptr::from_ref(site).addr()
}

/// Sites lie side by side in memory, so neighbours get different slots.
#[inline(always)]
fn index(site: Site) -> usize {
    address(site) / size_of_val(site) % SLOTS
}
