//! What channels and locks tell the scheduler about their waits.

use std::fmt;
use std::panic::Location;

use crate::time::Nanos;
use crate::{context, goroutine};

macro_rules! wait_reasons {
    ($($variant:ident = $text:literal,)*) => {
        /// What a parked goroutine waits for. It prints as Go's word for the same wait.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum WaitReason {
            $(#[doc = concat!("\"", $text, "\"")] $variant,)*
        }

        impl WaitReason {
            /// The inverse of `as u8`.
            pub(crate) fn from_code(code: u8) -> Option<Self> {
                [$(Self::$variant),*].get(usize::from(code)).copied()
            }
        }

        impl fmt::Display for WaitReason {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$variant => $text,)* })
            }
        }
    };
}

wait_reasons! {
    ChanReceive = "chan receive",
    ChanSend = "chan send",
    ChanReceiveNil = "chan receive (nil chan)",
    ChanSendNil = "chan send (nil chan)",
    Select = "select",
    SelectNoCases = "select (no cases)",
    Sleep = "sleep",
    Io = "IO wait",
    Mutex = "sync.Mutex",
    RwLockRead = "sync.RwLock.read",
    RwLockWrite = "sync.RwLock.write",
    Cond = "sync.Cond",
    WaitGroup = "sync.WaitGroup",
    Semaphore = "sync.Semaphore",
    Once = "sync.Once",
    Context = "context done",
    Join = "join",
}

/// Records that the current goroutine is about to return `Pending`. The last note of a poll stands.
#[inline]
pub fn note(reason: WaitReason, site: &'static Location<'static>) {
    goroutine::with_current(|current| current.note_wait(reason, site));
}

/// Runs `spin`, which waits for a thread on another core to finish with some shared state.
///
/// The scheduler brings goroutines that lose much of their time this way on to one P.
pub fn collide<R>(spin: impl FnOnce() -> R) -> R {
    context::with_worker(|worker| {
        let start = worker.map(|worker| (worker, Nanos::now()));
        let result = spin();
        if let Some((worker, start)) = start {
            worker.note_collision(start);
        }
        result
    })
}
