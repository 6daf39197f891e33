//! The child processes of one thread.
//!
//! Linux sends a child its `PR_SET_PDEATHSIG` signal when the *thread* that started it ends. A
//! goroutine cannot choose its thread, so a thread of ours must outlive its children.
#![allow(unsafe_code)]

use std::thread;
use std::time::Duration;

/// The pause after a wait that did not block, as none does once a child has been continued.
const RECHECK: Duration = Duration::from_secs(1);

/// Whether the calling thread has started a process that is still running.
pub(crate) fn any_is_running() -> bool {
    ask(false)
}

/// Blocks until the calling thread has no such child. It reaps none.
pub(crate) fn outlive() {
    while ask(true) {
        thread::sleep(RECHECK);
    }
}

#[cfg(target_os = "linux")]
fn ask(blocks: bool) -> bool {
    // Without `WEXITED`, a child that has ended does not count, and the call fails with `ECHILD`
    // when no other is left. `WNOWAIT` leaves each change of state for its owner to collect.
    let options = libc::WCONTINUED | libc::WNOWAIT | libc::__WNOTHREAD | libc::__WALL;
    let options = options | if blocks { 0 } else { libc::WNOHANG };
    // SAFETY: zero is a valid `siginfo_t`, which the call fills.
    let outcome = unsafe { libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), options) };
    outcome == 0 || std::io::Error::last_os_error().kind() == std::io::ErrorKind::Interrupted
}

/// Elsewhere a child belongs to the process.
#[cfg(not(target_os = "linux"))]
fn ask(_blocks: bool) -> bool {
    false
}
