//! A timer that is a descriptor. Linux adds no slack to it, and any thread can move it while
//! another waits, without waking that one.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

/// A one-shot `timerfd` on the monotonic clock.
#[derive(Debug)]
pub struct TimerFd(OwnedFd);

impl TimerFd {
    /// A timer that is not set.
    pub fn new() -> io::Result<Self> {
        let descriptor = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        Ok(Self(descriptor))
    }

    /// Has it expire `after` from now, or never, in place of any earlier setting.
    pub fn set(&self, after: Option<Duration>) {
        // Zero would mean never, and so does a time too long for the kernel.
        let after = after.and_then(|after| after.max(Duration::from_nanos(1)).try_into().ok());
        let setting = Itimerspec {
            it_interval: Timespec::default(),
            it_value: after.unwrap_or_default(),
        };
        time::timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &setting)
            .expect("the descriptor and the time are valid");
    }

    /// Blocks until it expires. It may return early.
    pub fn wait(&self) {
        _ = rustix::io::read(&self.0, &mut [0; 8]);
    }
}

impl AsFd for TimerFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
