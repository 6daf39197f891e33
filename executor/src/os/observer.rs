//! Threads that last as long as the process and never wake a goroutine.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{io, thread};

static OBSERVERS: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn start(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name(name.to_owned()).spawn(body)?;
    // Counted only once it exists: too low a count can only silence a deadlock report.
    OBSERVERS.fetch_add(1, SeqCst);
    Ok(())
}

pub(crate) fn count() -> usize {
    OBSERVERS.load(SeqCst)
}
