//! A set of Ps, as one bit for each. Up to 64 Ps, every operation touches one word.

use std::iter;

use crate::primitives::sync::atomic::AtomicU64;
use crate::primitives::sync::atomic::AtomicUsize;
use crate::primitives::sync::atomic::Ordering::{AcqRel, Relaxed};

const BITS: usize = u64::BITS as usize;
const WORDS: usize = if cfg!(all(test, gosched_loom)) {
    1
} else {
    crate::policy::MAX_PROCS / BITS
};

/// Reads are `Relaxed`. Each change is an `AcqRel` exchange, so whoever removes a P sees what was
/// done before it was inserted.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct ProcSet {
    /// The words beyond the first that have ever had a member.
    more_words: AtomicUsize,
    words: [AtomicU64; WORDS],
}

impl ProcSet {
    pub(crate) fn new() -> Self {
        Self {
            more_words: AtomicUsize::new(0),
            words: std::array::from_fn(|_| AtomicU64::new(0)),
        }
    }

    pub(crate) fn insert(&self, index: usize) {
        if index >= BITS {
            self.more_words.fetch_max(index / BITS, Relaxed);
        }
        self.words[index / BITS].fetch_or(1 << (index % BITS), AcqRel);
    }

    /// Returns whether it was a member. Of several threads that remove it, one gets true.
    pub(crate) fn remove(&self, index: usize) -> bool {
        let bit = 1 << (index % BITS);
        self.contains(index) && self.words[index / BITS].fetch_and(!bit, AcqRel) & bit != 0
    }

    #[inline]
    pub(crate) fn contains(&self, index: usize) -> bool {
        self.word(index / BITS) & 1 << (index % BITS) != 0
    }

    /// Removes any member that `iter` would give.
    pub(crate) fn pop(&self) -> Option<usize> {
        loop {
            let index = self.iter().next()?;
            if self.remove(index) {
                return Some(index);
            }
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.in_use().all(|word| self.word(word) == 0)
    }

    pub(crate) fn len(&self) -> usize {
        let counts = self.in_use().map(|word| self.word(word).count_ones());
        counts.sum::<u32>() as usize
    }

    /// Whether it has a member that `other` lacks.
    #[inline]
    pub(crate) fn exceeds(&self, other: &Self) -> bool {
        self.in_use()
            .any(|word| self.word(word) & !other.word(word) != 0)
    }

    /// The members, lowest first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = usize> {
        self.in_use().flat_map(|word| {
            let mut bits = self.word(word);
            iter::from_fn(move || {
                let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
                bits &= bits - 1;
                Some(word * BITS + lowest)
            })
        })
    }

    #[inline]
    fn in_use(&self) -> std::ops::Range<usize> {
        0..(1 + self.more_words.load(Relaxed)).min(WORDS)
    }

    #[inline]
    fn word(&self, word: usize) -> u64 {
        self.words[word].load(Relaxed)
    }
}

#[cfg(all(test, not(gosched_loom)))]
mod tests {
    #[test]
    fn members_in_any_word_are_found_and_removed_once() {
        let (set, other) = (super::ProcSet::new(), super::ProcSet::new());
        let members = [0, 63, 64, 1023];
        members.into_iter().for_each(|index| set.insert(index));
        assert_eq!((Vec::from_iter(set.iter()), set.len()), (members.into(), 4));
        members[..3].iter().for_each(|&index| other.insert(index));
        assert!(set.exceeds(&other) && !other.exceeds(&set));
        assert!(set.remove(63) && !set.remove(63));
        assert_eq!(
            [(); 4].map(|()| set.pop()),
            [Some(0), Some(64), Some(1023), None]
        );
        assert!(set.is_empty());
    }
}
