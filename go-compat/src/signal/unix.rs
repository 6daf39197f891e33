//! Catches signals on Unix: the handler writes to a socket, and a thread sleeps on it.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::{io, mem, ptr, thread};

use gosched_executor::layer::signals::quit_prints_dump;
use signal_hook::iterator::{Handle, Signals};

use super::listeners::Effect;

pub(super) struct Catcher(Handle);

impl Catcher {
    pub(super) fn start(deliver: fn(c_int)) -> io::Result<Self> {
        let mut signals = Signals::new([0; 0])?;
        let handle = signals.handle();
        thread::Builder::new()
            .name("gosched-signal".to_owned())
            .spawn(move || signals.forever().for_each(deliver))?;
        Ok(Self(handle))
    }

    pub(super) fn catch(&self, signal: c_int) -> io::Result<()> {
        self.0.add_signal(signal)
    }
}

pub(super) fn current_effect(signal: c_int) -> Effect {
    if signal == libc::SIGQUIT && quit_prints_dump() {
        return Effect::Dump;
    }
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only reads.
    let is_default = unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_DFL
    };
    if is_default {
        Effect::Default
    } else {
        Effect::Other
    }
}
