//! The soft limit on open files, which is low only for the sake of programs that use `select`.
//!
//! On Linux the C library reads and sets it with `prlimit64`, which every Rust program calls as it
//! starts. It is the older `setrlimit` call that systemd's `~@resources` kills on.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use libc::{RLIMIT_NOFILE, rlim_t};

/// macOS's `OPEN_MAX`. Its older versions refuse more, whatever the hard limit says.
const ALWAYS_ALLOWED: rlim_t = 10_240;

static RAISED: OnceLock<RaisedLimit> = OnceLock::new();

/// The change that `#[gosched::main]` has made to the limit on open files.
#[derive(Clone, Copy, Debug)]
pub struct RaisedLimit {
    from: Limit,
    to: Limit,
}

impl RaisedLimit {
    /// `None` if there was no change, or the program has set a limit of its own since.
    pub fn in_force() -> Option<Self> {
        let raised = *RAISED.get()?;
        (Limit::get()? == raised.to).then_some(raised)
    }

    /// Takes it back, if it is in force. It only makes system calls, so a forked child may call it.
    pub fn undo(self) {
        if Limit::get() == Some(self.to) {
            self.from.set();
        }
    }
}

/// Raises the soft limit as far as the system allows, as Go does.
pub(crate) fn raise_limit() {
    let Some(from) = Limit::get() else { return };
    // One short, so that it can be told from a limit that the program raises for itself.
    let highest = from.hard.saturating_sub(1);
    let raised = [highest, highest.min(ALWAYS_ALLOWED)]
        .into_iter()
        .map(|soft| Limit { soft, ..from })
        .find(|to| to.soft > from.soft && to.set());
    if let Some(to) = raised {
        _ = RAISED.set(RaisedLimit { from, to });
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Limit {
    soft: rlim_t,
    hard: rlim_t,
}

impl Limit {
    /// `None` in a sandbox that refuses the call, which `rustix` takes to be infallible.
    fn get() -> Option<Self> {
        let mut limit = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: `limit` is a valid place for the result.
        let is_known = unsafe { libc::getrlimit(RLIMIT_NOFILE, &raw mut limit) } == 0;
        is_known.then_some(Self {
            soft: limit.rlim_cur,
            hard: limit.rlim_max,
        })
    }

    /// Returns whether the system allowed it.
    fn set(self) -> bool {
        let limit = libc::rlimit {
            rlim_cur: self.soft,
            rlim_max: self.hard,
        };
        // SAFETY: the call only reads `limit`.
        unsafe { libc::setrlimit(RLIMIT_NOFILE, &raw const limit) == 0 }
    }
}
