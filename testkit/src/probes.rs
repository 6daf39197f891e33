//! Values that count what is done to them.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Wake, Waker};

/// Counts the drops of the tokens that it hands out.
#[derive(Clone, Debug, Default)]
pub struct DropCounter(Arc<AtomicUsize>);

/// Adds one to its [`DropCounter`] when dropped.
#[derive(Debug)]
pub struct DropToken(Arc<AtomicUsize>);

impl DropCounter {
    /// A new token.
    pub fn token(&self) -> DropToken {
        DropToken(self.0.clone())
    }

    /// How many tokens have been dropped.
    pub fn count(&self) -> usize {
        self.0.load(SeqCst)
    }
}

impl Drop for DropToken {
    fn drop(&mut self) {
        self.0.fetch_add(1, SeqCst);
    }
}

/// A waker that counts its wake-ups, for polling futures by hand.
#[derive(Debug, Default)]
pub struct WakeCounter(AtomicUsize);

impl WakeCounter {
    /// A counter and the waker that drives it.
    pub fn with_waker() -> (Arc<Self>, Waker) {
        let counter = Arc::new(Self::default());
        (counter.clone(), counter.into())
    }

    /// How many times the waker has been woken.
    pub fn count(&self) -> usize {
        self.0.load(SeqCst)
    }
}

impl Wake for WakeCounter {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

/// The system allocator with counters. They are process-wide: read them in [`crate::isolated`].
#[derive(Debug)]
pub struct CountingAllocator;

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);
static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static ALLOCATIONS_HERE: Cell<usize> = const { Cell::new(0) };
}

impl CountingAllocator {
    /// The bytes allocated and not yet freed.
    pub fn live_bytes() -> usize {
        LIVE_BYTES.load(SeqCst)
    }

    /// The allocations made so far.
    pub fn allocations() -> usize {
        ALLOCATIONS.load(SeqCst)
    }

    /// Those made by this thread. The test harness's own threads can allocate at any time.
    pub fn allocations_here() -> usize {
        ALLOCATIONS_HERE.get()
    }
}

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size(), SeqCst);
        ALLOCATIONS.fetch_add(1, SeqCst);
        ALLOCATIONS_HERE.set(ALLOCATIONS_HERE.get() + 1);
        // SAFETY: the caller's contract is `System`'s.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), SeqCst);
        // SAFETY: the caller's contract is `System`'s.
        unsafe { System.dealloc(pointer, layout) }
    }
}
