//! Seeing inside: dumps, deadlock reports, traces, and tests in virtual time.

pub(crate) mod deadlock;
mod dump;
mod names;
mod quit;
pub(crate) mod schedtrace;
pub(crate) mod simulation;
mod snapshot;
pub(crate) mod trace;

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, Thread};

pub use self::dump::{Dump, GoroutineInfo, GoroutineState};
pub use self::names::{Named, named};
pub(crate) use self::quit::dump_on_quit;
pub use self::simulation::wait_idle;
pub(crate) use self::snapshot::{LocalSets, Stamp};

/// What `gosched::signal` needs, to live beside SIGQUIT's dump and the deadlock report.
pub mod signals {
    pub use super::deadlock::{add_relay, suspect};
    pub use super::quit::{quit, quit_prints_dump};
}

static OBSERVERS: AtomicUsize = AtomicUsize::new(0);

/// Starts a thread that lasts as long as the process and never wakes a goroutine.
fn start_observer(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    let observer = thread::Builder::new().name(name.to_owned()).spawn(body)?;
    // Counted only once it exists: too low a count can only silence a deadlock report.
    OBSERVERS.fetch_add(1, SeqCst);
    Ok(observer.thread().clone())
}
