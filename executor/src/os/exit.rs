//! Ending the process after a fatal error.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{fmt, process};

/// Go's status for an unrecovered panic or a deadlock.
pub(crate) const STATUS: i32 = 2;

static FAILING: AtomicBool = AtomicBool::new(false);
static REPORTED: AtomicBool = AtomicBool::new(false);

/// Prints `report` past a test harness's capture, and exits.
pub(crate) fn fail(report: fmt::Arguments<'_>) -> ! {
    let first = !FAILING.swap(true, SeqCst);
    if first {
        // There is nobody to tell if stderr is closed.
        _ = io::stderr().write_all(report.to_string().as_bytes());
        REPORTED.store(true, SeqCst);
    }
    process::exit(STATUS)
}

/// Whether any thread has called [`fail`].
pub(crate) fn is_failing() -> bool {
    FAILING.load(SeqCst)
}

/// Whether that thread has printed its report.
pub(crate) fn has_reported() -> bool {
    REPORTED.load(SeqCst)
}
