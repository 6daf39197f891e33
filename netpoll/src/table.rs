//! The slots of a netpoller, found from an event's key without a lock.
//!
//! An event can outlive its descriptor, so slots never move and are reused rather than freed.
//! A key is a slot's index below a count of that slot's tenants, which tells a stale event apart.
//!
//! Each shard hands out every `SHARDS`th slot, under a lock of its own, and a descriptor's number
//! picks the shard. The system keeps those numbers distinct and low, so threads seldom meet at a
//! shard, and the slots in use stay packed whichever threads open and close the descriptors.
//!
//! A shutdown closes every shard and then visits the slots. A slot is filled under its shard's
//! lock, so a registration either finds the shard closed or is there to be visited.

use std::sync::OnceLock;
use std::{array, io};

use crate::primitives::atomic::{AtomicBool, Ordering::Relaxed};
use crate::primitives::{Mutex, lock};
use crate::slot::{End, Slot};

/// One for each core of a large machine. More would lengthen [`Table::is_empty`].
const SHARDS: usize = if cfg!(all(test, gosched_loom)) { 2 } else { 64 };
const INDEX_BITS: u32 = 24;
const FIRST_SEGMENT: usize = 16;
/// Each segment is twice as long as the one before.
const SEGMENTS: usize = (INDEX_BITS - FIRST_SEGMENT.ilog2()) as usize;
/// Just short of `1 << INDEX_BITS`, so no key is all ones: that one is the notifier's.
const CAPACITY: usize = (FIRST_SEGMENT << SEGMENTS) - FIRST_SEGMENT;

// The count of tenants must not change which shard a key belongs to.
const _: () = assert!(SHARDS.is_power_of_two());

#[derive(Debug)]
pub(crate) struct Table {
    segments: [OnceLock<Box<[Slot]>>; SEGMENTS],
    /// Spares a program without descriptors the look at every shard.
    was_ever_used: AtomicBool,
    shards: [Shard; SHARDS],
}

/// Written when a descriptor comes or goes, so it shares its cache lines with nothing else.
#[derive(Debug, Default)]
#[repr(align(128))]
struct Shard {
    /// Written under the lock. It publishes no other memory.
    is_occupied: AtomicBool,
    keys: Mutex<Keys>,
}

#[derive(Debug, Default)]
struct Keys {
    /// The next key of each vacant slot.
    vacant: Vec<usize>,
    slots_used: usize,
    is_shut_down: bool,
}

impl Default for Table {
    fn default() -> Self {
        Self {
            segments: Default::default(),
            was_ever_used: AtomicBool::new(false),
            shards: array::from_fn(|_| Shard::default()),
        }
    }
}

impl Table {
    #[inline]
    pub(crate) fn slot(&self, key: usize) -> &Slot {
        let (segment, offset) = locate(key);
        let slots = self.segments[segment].get();
        &slots.expect("a key's segment is made before the key")[offset]
    }

    /// Whether no slot has a tenant. It can miss only one that comes or goes during the call.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        let is_occupied = |shard: &Shard| shard.is_occupied.load(Relaxed);
        !self.was_ever_used.load(Relaxed) || !self.shards.iter().any(is_occupied)
    }

    /// Finds a vacant slot, which `occupy` fills before a shutdown can pass it by.
    ///
    /// The descriptor's `number` only spreads the load, so it need not be unique.
    pub(crate) fn insert(
        &self,
        number: usize,
        occupy: impl FnOnce(usize, &Slot),
    ) -> io::Result<usize> {
        let first_index = number % SHARDS;
        let shard = &self.shards[first_index];
        let mut keys = lock(&shard.keys);
        if keys.is_shut_down {
            return Err(End::ShutDown.error());
        }
        let key = match keys.vacant.pop() {
            Some(key) => key,
            None => {
                let index = first_index + keys.slots_used * SHARDS;
                self.make_slot(index)?;
                keys.slots_used += 1;
                index
            }
        };
        occupy(key, self.slot(key));
        shard.is_occupied.store(true, Relaxed);
        Ok(key)
    }

    pub(crate) fn remove(&self, key: usize) {
        let shard = &self.shards[key % SHARDS];
        let mut keys = lock(&shard.keys);
        keys.vacant.push(key.wrapping_add(1 << INDEX_BITS));
        let is_occupied = keys.vacant.len() < keys.slots_used;
        shard.is_occupied.store(is_occupied, Relaxed);
    }

    /// Refuses new tenants.
    pub(crate) fn shut_down(&self) {
        for shard in &self.shards {
            lock(&shard.keys).is_shut_down = true;
        }
    }

    /// Every slot that has had a tenant.
    pub(crate) fn slots(&self) -> impl Iterator<Item = &Slot> {
        let indices = (0..SHARDS).flat_map(|first_index| {
            let slots_used = lock(&self.shards[first_index].keys).slots_used;
            (first_index..).step_by(SHARDS).take(slots_used)
        });
        indices.map(|index| self.slot(index))
    }

    fn make_slot(&self, index: usize) -> io::Result<()> {
        if index >= CAPACITY {
            let message = format!("a runtime can watch at most {CAPACITY} descriptors");
            return Err(io::Error::other(message));
        }
        let (segment, _) = locate(index);
        let slots = (0..FIRST_SEGMENT << segment).map(|_| Slot::default());
        self.segments[segment].get_or_init(|| slots.collect());
        // Every P reads this line, so it is written only once.
        if !self.was_ever_used.load(Relaxed) {
            self.was_ever_used.store(true, Relaxed);
        }
        Ok(())
    }
}

/// The segment of a key's slot, and its place in that segment.
#[inline]
fn locate(key: usize) -> (usize, usize) {
    let position = key % (1 << INDEX_BITS) + FIRST_SEGMENT;
    let segment = (position.ilog2() - FIRST_SEGMENT.ilog2()) as usize;
    (segment, position - (FIRST_SEGMENT << segment))
}

#[cfg(all(test, not(gosched_loom)))]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn insert(table: &Table, number: usize) -> usize {
        table.insert(number, |_, _| ()).unwrap()
    }

    #[test]
    fn equal_and_huge_numbers_get_low_slots_of_their_own() {
        testkit::deadline(|| {
            let table = Table::default();
            let numbers = [7, 7, 7 + SHARDS, usize::MAX, usize::MAX];
            let keys = HashSet::from(numbers.map(|number| insert(&table, number)));
            assert_eq!(keys.len(), numbers.len());
            assert_eq!(table.slots().count(), numbers.len());
            assert!(keys.iter().all(|&key| key < 3 * SHARDS));
        });
    }

    #[test]
    fn slots_are_reused_under_new_keys() {
        testkit::deadline(|| {
            let (table, mut seen) = (Table::default(), HashSet::new());
            for _ in 0..10 {
                let keys = Vec::from_iter((0..200).map(|number| insert(&table, number)));
                for key in keys {
                    assert!(seen.insert(key) && !table.is_empty());
                    table.remove(key);
                }
                assert!(table.is_empty());
            }
            assert_eq!(table.slots().count(), 200);
        });
    }

    #[test]
    fn a_descriptor_comes_and_goes_while_its_neighbours_shard_is_locked() {
        testkit::deadline(|| {
            let table = Table::default();
            let _held = lock(&table.shards[0].keys);
            for number in 1..SHARDS {
                let key = insert(&table, number);
                assert!(!table.is_empty());
                table.remove(key);
            }
        });
    }
}
