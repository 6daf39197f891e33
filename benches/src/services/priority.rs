//! Real-time priority, which lets the client stand in for another machine.

use nix::libc;

/// Moves the calling thread to `SCHED_FIFO` until it ends, and says whether that was allowed.
/// Threads and processes that it starts do not inherit the priority.
#[allow(unsafe_code, reason = "nix does not wrap this call")]
pub fn raise_this_thread() -> bool {
    let policy = libc::SCHED_FIFO | libc::SCHED_RESET_ON_FORK;
    // The kernel's `sched_param` is this one integer. musl's wrapper for the call always fails.
    let priority: libc::c_int = 1;
    // SAFETY: the call only reads `priority`, which outlives it. Thread 0 is the caller.
    unsafe { libc::syscall(libc::SYS_sched_setscheduler, 0, policy, &raw const priority) == 0 }
}
