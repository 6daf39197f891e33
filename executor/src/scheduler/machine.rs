//! M: what other threads see of one of the runtime's threads. Its own side is the `Worker`.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use super::status::{PollId, Status};
use crate::goroutine::{Goroutine, GoroutineId, Running, Site};
use crate::inspect::trace::Lane;
use crate::monitor::{Notice, Probe, Urgency};
use crate::primitives::sync::atomic::AtomicUsize;
use crate::primitives::thread::{self, Thread};
use crate::primitives::{Counter, Lock};

const NO_GRANT: usize = usize::MAX;

/// What one M has done.
#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub(crate) spawns: Counter,
    pub(crate) ends: Counter,
    pub(crate) polls: Counter,
    pub(crate) steals: Counter,
}

impl Counters {
    pub(super) fn absorb(&self, other: &Self) {
        self.spawns.add(other.spawns.get());
        self.ends.add(other.ends.get());
        self.polls.add(other.polls.get());
        self.steals.add(other.steals.get());
    }
}

#[derive(Debug)]
#[repr(align(128))]
pub(crate) struct Machine {
    pub(crate) id: u64,
    pub(crate) status: Status,
    pub(crate) counters: Counters,
    /// Whether it is inside `blocking`.
    pub(crate) announced: AtomicBool,
    running: Running,
    /// Whether `notice` is worth a look.
    noticed: AtomicBool,
    notice: Lock<Option<Notice>>,
    /// The number of the poll in which a `go` goroutine began to panic.
    unwinding: AtomicU64,
    /// The P that it was woken to run.
    grant: AtomicUsize,
    thread: OnceLock<Thread>,
    pub(crate) probe: OnceLock<Probe>,
    /// Present if it is being traced.
    pub(crate) lane: OnceLock<Arc<Lane>>,
}

impl Machine {
    pub(super) fn new(id: u64) -> Self {
        Self {
            id,
            status: Status::new(),
            counters: Counters::default(),
            announced: AtomicBool::new(false),
            running: Running::default(),
            noticed: AtomicBool::new(false),
            notice: Lock::new(None),
            unwinding: AtomicU64::new(0),
            grant: AtomicUsize::new(NO_GRANT),
            thread: OnceLock::new(),
            probe: OnceLock::new(),
            lane: OnceLock::new(),
        }
    }

    /// Makes the calling thread this M.
    pub(super) fn bind(&self) {
        self.thread.get_or_init(thread::current);
    }

    pub(crate) fn is_this_thread(&self) -> bool {
        crate::context::with_worker(|worker| {
            worker.is_some_and(|worker| ptr::eq(&*worker.machine, self))
        })
    }

    pub(super) fn unpark(&self) {
        // A thread that has not started looks for its grant before it parks.
        if let Some(thread) = self.thread.get() {
            thread.unpark();
        }
    }

    pub(super) fn grant(&self, processor: usize) {
        // Release, with the Acquire in `take_grant`: the P's last owner is done with it.
        self.grant.store(processor, Release);
    }

    pub(super) fn take_grant(&self) -> Option<usize> {
        let take = |grant| (grant != NO_GRANT).then_some(NO_GRANT);
        self.grant.fetch_update(Acquire, Relaxed, take).ok()
    }

    #[inline]
    pub(super) fn set_running(&self, goroutine: Option<&Goroutine>) {
        self.running.set(goroutine);
    }

    /// The goroutine of its latest poll, and where that was started.
    pub(crate) fn running(&self) -> Option<(GoroutineId, Site)> {
        self.running.get()
    }

    pub(crate) fn set_urgency(&self, urgency: Urgency) {
        if let Some(probe) = self.probe.get() {
            probe.set_urgency(urgency);
        }
    }

    /// Tells the M that the monitor has seen one of its polls last.
    pub(crate) fn leave_notice(&self, notice: Notice) {
        *self.notice.lock() = Some(notice);
        self.noticed.store(true, Relaxed);
    }

    #[inline]
    pub(super) fn take_notice(&self) -> Option<Notice> {
        if !self.noticed.load(Relaxed) {
            return None;
        }
        self.noticed.store(false, Relaxed);
        self.notice.lock().take()
    }

    pub(crate) fn note_unwinding(&self, unwinding: bool) {
        let poll = self.status.poll().filter(|_| unwinding);
        // Whatever the unwinding releases publishes this to the thread that then exits.
        self.unwinding
            .store(poll.map_or(0, PollId::number), Relaxed);
    }

    pub(crate) fn is_unwinding(&self, poll: PollId) -> bool {
        self.unwinding.load(Relaxed) == poll.number()
    }
}
