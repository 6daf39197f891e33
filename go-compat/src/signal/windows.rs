//! Catches the C runtime's signals on Windows. All that signal-hook offers there is a flag, so a
//! thread looks at it now and then.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{io, thread};

use super::listeners::Effect;

/// Too short for someone who pressed Ctrl-C to notice.
const INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Catcher(fn(c_int));

impl Catcher {
    pub(super) fn start(deliver: fn(c_int)) -> io::Result<Self> {
        Ok(Self(deliver))
    }

    pub(super) fn catch(&self, signal: c_int) -> io::Result<()> {
        let (raised, deliver) = (Arc::new(AtomicBool::new(false)), self.0);
        signal_hook::flag::register(signal, raised.clone())?;
        let watch = move || {
            loop {
                thread::sleep(INTERVAL);
                if raised.swap(false, Relaxed) {
                    deliver(signal);
                }
            }
        };
        let thread = thread::Builder::new().name("gosched-signal".to_owned());
        thread.spawn(watch).map(drop)
    }
}

/// Windows cannot be asked without changing the action.
pub(super) fn current_effect(_: c_int) -> Effect {
    Effect::Default
}
