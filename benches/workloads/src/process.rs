//! What Linux knows about a running process.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

/// A process, by its id.
#[derive(Clone, Copy, Debug)]
pub struct Process(pub u32);

impl Process {
    /// The calling process.
    pub fn current() -> Self {
        Self(std::process::id())
    }

    /// User and system time of all its threads, past and present.
    pub fn cpu_time(self) -> io::Result<Duration> {
        let clock = clock_getcpuclockid(Pid::from_raw(self.0.cast_signed()))?;
        Ok(clock.now()?.into())
    }

    /// Resident bytes.
    pub fn memory(self) -> io::Result<u64> {
        Ok(status(&self.directory(), "VmRSS:")? * 1024)
    }

    /// The most resident bytes it has had.
    pub fn peak_memory(self) -> io::Result<u64> {
        Ok(status(&self.directory(), "VmHWM:")? * 1024)
    }

    /// How many threads it has now.
    pub fn threads(self) -> io::Result<u64> {
        status(&self.directory(), "Threads:")
    }

    /// How often each of its threads has gone to sleep.
    pub fn sleeps(self) -> io::Result<HashMap<OsString, u64>> {
        let threads = fs::read_dir(self.directory().join("task"))?;
        // A thread may end between the listing and the reading.
        Ok(threads
            .filter_map(|thread| {
                let thread = thread.ok()?;
                let sleeps = status(&thread.path(), "voluntary_ctxt_switches:").ok()?;
                Some((thread.file_name(), sleeps))
            })
            .collect())
    }

    fn directory(self) -> PathBuf {
        format!("/proc/{}", self.0).into()
    }
}

fn status(directory: &Path, field: &str) -> io::Result<u64> {
    fs::read_to_string(directory.join("status"))?
        .lines()
        .find_map(|line| {
            line.strip_prefix(field)?
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        })
        .ok_or_else(|| io::Error::other(format!("{}/status lacks {field}", directory.display())))
}
