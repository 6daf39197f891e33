//! Children on Unix, where the netpoller watches their pipes and, on Linux, their ends.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use gosched_executor::layer::RaisedLimit;

use super::supervisor::Process;
use crate::chan::Receiver;
use crate::io::{Async, Interest};
use crate::signal::{self, SIGCHLD};

pub(super) type Owned = OwnedFd;
pub(super) type Reader = Async<PipeReader>;
pub(super) type Writer = Async<PipeWriter>;

/// Never `None`, since a [`Reader`] holds nothing back.
pub(super) fn into_stdio(reader: Reader) -> Option<io::Result<Stdio>> {
    let pipe = reader.into_inner();
    let blocks = rustix::io::ioctl_fionbio(&pipe, false);
    Some(blocks.map(|()| pipe.into()).map_err(Into::into))
}

/// Has the children of `command` get the old limit on open files. Returns whether that took a
/// change, which is avoided when it can be: `std` must then fork, which is slow in a large process.
pub(super) fn prepare(command: &mut Command) -> bool {
    let Some(raised) = RaisedLimit::in_force() else {
        return false;
    };
    let undo = move || {
        raised.undo();
        Ok(())
    };
    // SAFETY: `undo` only makes system calls, as code between `fork` and `exec` must.
    unsafe { command.pre_exec(undo) };
    true
}

/// Word that a child may have ended.
pub(super) enum Watch {
    Pidfd(Async<OwnedFd>),
    /// For other systems, for Linux before 5.3, and for a sandbox that refuses `pidfd_open`.
    Signal(Receiver<c_int>),
}

impl Watch {
    pub(super) fn new(process: &Process) -> io::Result<Self> {
        match open_pidfd(process.id) {
            Some(pidfd) => Ok(Self::Pidfd(pidfd)),
            None => signal::notify([SIGCHLD]).map(Self::Signal),
        }
    }

    /// Waits for word that has come since the watch began, or since the last call.
    pub(super) async fn changed(&self) -> io::Result<()> {
        match self {
            Self::Pidfd(pidfd) => pidfd.clear_ready(pidfd.ready(Interest::READABLE).await?),
            Self::Signal(signals) => _ = signals.recv().await,
        }
        Ok(())
    }
}

/// If the child has been reaped and its id reused, the caller finds that out before it waits.
#[cfg(target_os = "linux")]
fn open_pidfd(id: u32) -> Option<Async<OwnedFd>> {
    use rustix::process::{Pid, PidfdFlags, pidfd_open};

    let pidfd = pidfd_open(Pid::from_raw(id.try_into().ok()?)?, PidfdFlags::empty()).ok()?;
    Async::register_here(pidfd, Interest::READABLE).ok()
}

#[cfg(not(target_os = "linux"))]
fn open_pidfd(_id: u32) -> Option<Async<OwnedFd>> {
    None
}
