//! The slots of a netpoller, found from an event's key without a lock.
//!
//! An event can outlive its descriptor, so slots never move and are reused rather than freed.
//! A key is a slot's index below a count of that slot's tenants, which tells a stale event apart.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::primitives::{Mutex, lock};
use crate::slot::{End, Slot};

const INDEX_BITS: u32 = 24;
const FIRST_SEGMENT: usize = 16;
/// Each segment is twice as long as the one before.
const SEGMENTS: usize = (INDEX_BITS - FIRST_SEGMENT.ilog2()) as usize;
/// Just short of `1 << INDEX_BITS`, so no key is all ones: that one is the notifier's.
const CAPACITY: usize = (FIRST_SEGMENT << SEGMENTS) - FIRST_SEGMENT;

#[derive(Debug, Default)]
pub(crate) struct Table {
    segments: [OnceLock<Box<[Slot]>>; SEGMENTS],
    census: Census,
}

/// Written when a descriptor comes or goes, so kept off the lines that every request reads.
#[derive(Debug, Default)]
#[repr(align(128))]
struct Census {
    occupied: AtomicUsize,
    keys: Mutex<Keys>,
}

#[derive(Debug, Default)]
struct Keys {
    /// The next key of each vacant slot.
    vacant: Vec<usize>,
    slots_used: usize,
    is_shut_down: bool,
}

impl Table {
    #[inline]
    pub(crate) fn slot(&self, key: usize) -> &Slot {
        let (segment, offset) = locate(key);
        let slots = self.segments[segment].get();
        &slots.expect("a key's segment is made before the key")[offset]
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.census.occupied.load(Relaxed) == 0
    }

    /// Finds a vacant slot, which `occupy` fills before a shutdown can pass it by.
    pub(crate) fn insert(&self, occupy: impl FnOnce(usize, &Slot)) -> io::Result<usize> {
        let mut keys = lock(&self.census.keys);
        if keys.is_shut_down {
            return Err(End::ShutDown.error());
        }
        let key = match keys.vacant.pop() {
            Some(key) => key,
            None if keys.slots_used == CAPACITY => {
                let message = format!("a runtime can watch at most {CAPACITY} descriptors");
                return Err(io::Error::other(message));
            }
            None => {
                let key = keys.slots_used;
                let (segment, _) = locate(key);
                let slots = (0..FIRST_SEGMENT << segment).map(|_| Slot::default());
                self.segments[segment].get_or_init(|| slots.collect());
                keys.slots_used += 1;
                key
            }
        };
        occupy(key, self.slot(key));
        self.count(&keys);
        Ok(key)
    }

    pub(crate) fn remove(&self, key: usize) {
        let mut keys = lock(&self.census.keys);
        keys.vacant.push(key.wrapping_add(1 << INDEX_BITS));
        self.count(&keys);
    }

    /// Refuses new tenants.
    pub(crate) fn shut_down(&self) {
        lock(&self.census.keys).is_shut_down = true;
    }

    /// Every slot that has had a tenant.
    pub(crate) fn slots(&self) -> impl Iterator<Item = &Slot> {
        let slots_used = lock(&self.census.keys).slots_used;
        (0..slots_used).map(|index| self.slot(index))
    }

    fn count(&self, keys: &Keys) {
        let occupied = keys.slots_used - keys.vacant.len();
        self.census.occupied.store(occupied, Relaxed);
    }
}

/// The segment of a key's slot, and its place in that segment.
#[inline]
fn locate(key: usize) -> (usize, usize) {
    let position = key % (1 << INDEX_BITS) + FIRST_SEGMENT;
    let segment = (position.ilog2() - FIRST_SEGMENT.ilog2()) as usize;
    (segment, position - (FIRST_SEGMENT << segment))
}
