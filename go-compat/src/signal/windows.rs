//! Catches the C runtime's signals on Windows. A handler there can do little but count, so the
//! relay looks at the counts now and then.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::time::Duration;
use std::{io, thread};

use signal_hook::low_level::{emulate_default_handler, register};

use super::arrivals;

/// Too short for someone who pressed Ctrl-C to notice.
const INTERVAL: Duration = Duration::from_millis(100);

/// The relay thread's side.
pub(super) struct Relay;

impl Relay {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self)
    }

    pub(super) fn wait(&mut self) {
        thread::sleep(INTERVAL);
    }

    /// There are no masks here.
    pub(super) fn unmask(&mut self, _signal: c_int) {}

    /// Gives `signal`, which has arrived for nobody, its default effect: Windows cannot be asked for
    /// the earlier one without changing it. Returns whether it is still caught.
    pub(super) fn pass_on(&mut self, signal: c_int) -> bool {
        // It fails for a signal whose default action it does not know.
        _ = emulate_default_handler(signal);
        true
    }
}

pub(super) fn catch(signal: c_int) -> io::Result<()> {
    // SAFETY: the action only adds to an atomic.
    unsafe { register(signal, move || arrivals::note(signal)) }.map(drop)
}

/// The relay wakes by itself.
pub(super) fn ring() {}
