//! How often each signal has arrived. This is all that a handler writes.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// No system has a signal outside it.
pub(super) const SIGNALS: Range<c_int> = 1..128;

/// The length of a table with a place for each signal.
pub(super) const PLACES: usize = SIGNALS.end as usize;

static COUNTS: [AtomicUsize; PLACES] = [const { AtomicUsize::new(0) }; PLACES];

pub(super) fn note(signal: c_int) {
    COUNTS[signal as usize].fetch_add(1, SeqCst);
}

pub(super) fn count(signal: c_int) -> usize {
    COUNTS[signal as usize].load(SeqCst)
}
