//! What a parked goroutine waits for.

use std::fmt;
use std::panic::Location;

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
    super::with_current(|current| current.note_wait(reason, site));
}
