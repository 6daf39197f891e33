//! Telling the user about a poll that held its thread.
//!
//! The M reports when the poll is over, so the duration is the whole of it, and a callback that
//! blocks cannot stop the monitor.

use std::fmt;
use std::io::{self, Write};
use std::panic::Location;
use std::time::Duration;

use super::Hook;
use crate::goroutine::GoroutineId;

/// Why a poll held its thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BlockKind {
    /// It waited in the kernel: a sleep, a file, a pipe, a lock.
    Asleep,
    /// It used the CPU.
    Computing,
    /// It was inside `blocking` or `block_on`. Such polls are counted but not reported.
    Announced,
    /// The OS does not say.
    Unknown,
}

impl BlockKind {
    pub(crate) const ALL: [Self; 4] = [
        Self::Asleep,
        Self::Computing,
        Self::Announced,
        Self::Unknown,
    ];
}

impl fmt::Display for BlockKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Asleep => "asleep",
            Self::Computing => "computing",
            Self::Announced => "announced",
            Self::Unknown => "blocked or computing",
        })
    }
}

/// A poll that held its thread for long. It prints as one line.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Blocked {
    /// The goroutine.
    pub goroutine: GoroutineId,
    /// Where it was started.
    pub started_at: &'static Location<'static>,
    /// How long the poll took.
    pub duration: Duration,
    /// What it was mostly doing.
    pub kind: BlockKind,
}

impl fmt::Display for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            goroutine,
            started_at,
            duration,
            kind,
        } = self;
        write!(
            f,
            "goroutine {goroutine}, started at {started_at}, held its thread for {duration:.1?} ({kind})"
        )
    }
}

/// Who wants to hear of long polls, and from what length.
#[derive(Clone, Debug)]
pub(crate) struct Reporter {
    pub(crate) callback: Option<Hook<Blocked>>,
    pub(crate) callback_threshold: Duration,
    pub(crate) print_threshold: Option<Duration>,
}

impl Default for Reporter {
    fn default() -> Self {
        Self {
            callback: None,
            callback_threshold: Duration::from_millis(10),
            print_threshold: None,
        }
    }
}

impl Reporter {
    /// The shortest poll that anyone wants to hear of.
    pub(super) fn threshold(&self) -> Option<Duration> {
        self.callback
            .as_ref()
            .map(|_| self.callback_threshold)
            .into_iter()
            .chain(self.print_threshold)
            .min()
    }

    pub(crate) fn deliver(&self, report: &Blocked) {
        if self
            .print_threshold
            .is_some_and(|threshold| report.duration >= threshold)
        {
            // There is nobody to tell if stderr is closed.
            _ = io::stderr().write_all(format!("gosched: {report}\n").as_bytes());
        }
        if let Some(callback) = self
            .callback
            .as_ref()
            .filter(|_| report.duration >= self.callback_threshold)
        {
            callback.call(*report);
        }
    }
}
