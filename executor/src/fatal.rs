//! Ends the process with status 2, even if `main` returns at the same moment.
//!
//! A panic unwinds before we can catch it, and unwinding drops senders and guards, which `main` may
//! take for success. So the process's exit waits for goroutines that may be on their way here: for
//! long if our panic hook saw the panic begin, and briefly for any poll in progress, since the
//! program may have replaced that hook.
#![allow(unsafe_code)]

use std::io::{self, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{fmt, panic, process, thread};

use crate::context;
use crate::goroutine::{self, Kind};
use crate::inspect::trace;
use crate::scheduler::Scheduler;

/// Go's status for an unrecovered panic or a deadlock.
const STATUS: i32 = 2;
/// How long an exit waits for a poll that is known to be unwinding. The limit matters only when
/// the goroutine has caught the panic with `catch_unwind` and then blocked.
const UNWINDING_GRACE: Duration = Duration::from_secs(5);
/// How long an exit waits for any other poll.
const POLL_GRACE: Duration = Duration::from_millis(50);

static FAILING: AtomicBool = AtomicBool::new(false);

/// Prints `report` past a test harness's capture, and exits.
pub(crate) fn exit(report: fmt::Arguments<'_>) -> ! {
    let first = !FAILING.swap(true, SeqCst);
    if first {
        // There is nobody to tell if stderr is closed.
        _ = io::stderr().write_all(report.to_string().as_bytes());
        REPORTED.store(true, SeqCst);
    }
    process::exit(STATUS)
}

static REPORTED: AtomicBool = AtomicBool::new(false);

/// Installs the panic hook and the exit handler, once.
pub(crate) fn install() {
    static INSTALLED: Once = Once::new();
    // A hook cannot be set while panicking; the next runtime will do it.
    if thread::panicking() {
        return;
    }
    INSTALLED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            note_unwinding();
            previous(info);
        }));
        // SAFETY: the handler is a plain function that does not unwind.
        unsafe { libc::atexit(at_exit) };
    });
}

pub(crate) fn note_unwinding() {
    if goroutine::with_current(|current| current.kind) == Some(Kind::Detached) {
        context::with_worker(|worker| worker.map(|worker| worker.machine.note_unwinding(true)));
    }
}

pub(crate) fn note_recovered() {
    context::with_worker(|worker| worker.map(|worker| worker.machine.note_unwinding(false)));
}

extern "C" fn at_exit() {
    // Windows has ended every other thread by now, perhaps while one held a lock.
    if cfg!(unix) {
        wait_for_polls();
        trace::finish();
    }
    if FAILING.load(SeqCst) {
        // SAFETY: `_exit` may be called at any time, unlike a second `exit`.
        unsafe { libc::_exit(STATUS) }
    }
}

fn wait_for_polls() {
    let start = Instant::now();
    let machines = Scheduler::all()
        .into_iter()
        .flat_map(|scheduler| scheduler.idle.machines());
    let mut polls: Vec<_> = machines
        .filter(|machine| !machine.is_this_thread())
        .filter_map(|machine| Some((machine.status.poll()?, machine)))
        .collect();
    while !REPORTED.load(SeqCst) {
        let waited = start.elapsed();
        polls.retain(|(poll, machine)| {
            let grace = if machine.is_unwinding(*poll) {
                UNWINDING_GRACE
            } else {
                POLL_GRACE
            };
            waited < grace && machine.status.poll() == Some(*poll)
        });
        if polls.is_empty() && !(FAILING.load(SeqCst) && waited < UNWINDING_GRACE) {
            return;
        }
        thread::sleep(Duration::from_micros(100));
    }
}
