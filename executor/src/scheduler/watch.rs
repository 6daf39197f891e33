//! Blocking in the netpoller until the next timer, without missing one that is armed meanwhile.
//!
//! The watcher says that it is seated, fences, and then reads the timers. Whoever arms a timer that
//! it may not serve itself fences and then reads the seat. One of them sees the other.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use gosched_netpoll::{Events, Netpoller};

use crate::primitives::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::primitives::sync::atomic::{AtomicU64, fence};
use crate::time::Nanos;

const VACANT: u64 = 0;

#[derive(Debug)]
pub(crate) struct Watch {
    pub(crate) netpoller: Arc<Netpoller>,
    /// When the watcher will wake by itself.
    until: CachePadded<AtomicU64>,
}

impl Watch {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self {
            netpoller: Netpoller::new()?,
            until: AtomicU64::new(VACANT).into(),
        })
    }

    #[inline]
    pub(crate) fn is_vacant(&self) -> bool {
        self.until.load(Relaxed) == VACANT
    }

    /// Blocks for I/O. `plan` gives the next deadline, and how far off it is unless it is never.
    pub(super) fn wait(
        &self,
        events: &mut Events,
        plan: impl FnOnce() -> (Nanos, Option<Duration>),
    ) {
        self.until.store(u64::MAX, Relaxed);
        fence(SeqCst);
        let (deadline, timeout) = plan();
        self.until.store(deadline.get().max(VACANT + 1), Relaxed);
        self.netpoller.wait(events, timeout);
        self.until.store(VACANT, Relaxed);
    }

    /// Wakes the watcher if it would sleep past `deadline`. Returns false if there is no watcher.
    #[inline]
    pub(crate) fn cover(&self, deadline: Nanos) -> bool {
        fence(SeqCst);
        let until = self.until.load(Relaxed);
        if deadline.get() < until {
            self.netpoller.notify();
        }
        until != VACANT
    }
}
