//! The monitor: a thread that takes the P from an M which is stuck in a poll while others wait.
//!
//! It looks at the status word of each M that holds a P. The same poll in two looks is worth a
//! question to the OS, and [`decision`] says what follows. It runs no user code and polls nothing,
//! so nothing that a goroutine does can stop it. While every P is idle it sleeps for good.

mod crowds;
mod decision;
mod probe;
mod report;
mod rounds;

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle, Thread};

pub(crate) use self::probe::{Probe, Urgency, sharpen_timeouts};
pub use self::report::{BlockKind, Blocked};
pub(crate) use self::report::{Notice, Reporter};
use self::rounds::Rounds;
use crate::primitives::Lock;
use crate::scheduler::Scheduler;

/// The monitor as other threads see it.
#[derive(Debug, Default)]
pub(crate) struct Monitor {
    thread: OnceLock<Thread>,
    handle: Lock<Option<JoinHandle<()>>>,
    /// Whether it is in a sleep long enough to be worth cutting short.
    drowsy: AtomicBool,
    /// Whether it has lately taken a P from a poll that computes.
    has_hogs: AtomicBool,
    hand_offs: [AtomicU64; BlockKind::ALL.len()],
}

impl Monitor {
    pub(crate) fn start(&self, scheduler: &Arc<Scheduler>) -> io::Result<()> {
        let scheduler = scheduler.clone();
        let builder = thread::Builder::new().name("gosched-monitor".to_owned());
        let handle = builder.spawn(move || Rounds::new(&scheduler).run())?;
        self.thread.get_or_init(|| handle.thread().clone());
        *self.handle.lock() = Some(handle);
        Ok(())
    }

    pub(crate) fn has_thread(&self) -> bool {
        self.handle.lock().is_some()
    }

    /// Waits for the thread to end. The scheduler is closing.
    pub(crate) fn stop(&self) {
        let handle = self.handle.lock().take();
        if let Some(handle) = handle {
            handle.thread().unpark();
            // A hook that names threads runs on the monitor, and could drop the runtime.
            if handle.thread().id() != thread::current().id() {
                drop(handle.join());
            }
        }
    }

    #[inline]
    pub(crate) fn is_drowsy(&self) -> bool {
        self.drowsy.load(Relaxed)
    }

    /// Asks for a look soon, because a call that may block has begun.
    pub(crate) fn rouse(&self) {
        if self.is_drowsy()
            && self.drowsy.swap(false, Relaxed)
            && let Some(thread) = self.thread.get()
        {
            thread.unpark();
        }
    }

    /// The urgency for an M that is not itself computing.
    pub(crate) fn usual_urgency(&self) -> Urgency {
        if self.has_hogs.load(Relaxed) {
            Urgency::High
        } else {
            Urgency::Normal
        }
    }

    pub(crate) fn count_hand_off(&self, kind: BlockKind) {
        self.hand_offs[kind as usize].fetch_add(1, Relaxed);
    }

    pub(crate) fn hand_offs(&self, kind: BlockKind) -> u64 {
        self.hand_offs[kind as usize].load(Relaxed)
    }
}
