//! A list of goroutines, and how it prints.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use crate::goroutine::wait::WaitReason;
use crate::goroutine::{GoroutineId, Site};

/// How many goroutines of a group are listed by id and name.
const LISTED: usize = 4;

/// The goroutines of a runtime. It prints with identical ones grouped, the oldest group first.
///
/// The runtime is not stopped for it, so a goroutine that is changing state may be missing.
#[derive(Clone, Debug, Default)]
pub struct Dump {
    pub(super) goroutines: Vec<GoroutineInfo>,
}

/// One goroutine in a [`Dump`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GoroutineInfo {
    /// Its id.
    pub id: GoroutineId,
    /// What [`named`](crate::named) calls it.
    pub name: Option<Arc<str>>,
    /// What it is doing.
    pub state: GoroutineState,
    /// Roughly the time since its latest poll began, unless it has had none.
    pub duration: Option<Duration>,
    /// Where it was started.
    pub started_at: &'static Location<'static>,
}

/// What a goroutine is doing. It prints as Go's word for the same state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum GoroutineState {
    /// In a run queue.
    Runnable,
    /// In a poll.
    Running,
    /// In a poll that has lost its P, by computing or by blocking unannounced.
    Preempted,
    /// Inside `blocking`, `block_on` or the like.
    Blocking,
    /// Waiting in one of gosched's operations. Of several at once, this is the last that it polled.
    Waiting {
        /// The operation.
        reason: WaitReason,
        /// Where it was called; for a join, where the awaited goroutine was started.
        at: &'static Location<'static>,
    },
    /// Waiting for a future from elsewhere.
    Pending,
}

impl Dump {
    /// Every goroutine, in the order of their ids.
    pub fn goroutines(&self) -> &[GoroutineInfo] {
        &self.goroutines
    }

    fn groups(&self) -> Vec<Group<'_>> {
        let mut groups = BTreeMap::<(GoroutineState, Site), Group<'_>>::new();
        for goroutine in &self.goroutines {
            let key = (goroutine.state, goroutine.started_at);
            groups.entry(key).or_default().add(goroutine);
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|group| group.listed[0].id);
        groups
    }
}

/// Goroutines that were started at one place, and are in one state.
#[derive(Default)]
struct Group<'a> {
    count: usize,
    /// The first few.
    listed: Vec<&'a GoroutineInfo>,
    /// The shortest and the longest.
    durations: Option<(Duration, Duration)>,
}

impl<'a> Group<'a> {
    fn add(&mut self, goroutine: &'a GoroutineInfo) {
        self.count += 1;
        if self.listed.len() < LISTED {
            self.listed.push(goroutine);
        }
        if let Some(duration) = goroutine.duration {
            let (shortest, longest) = self.durations.unwrap_or((duration, duration));
            self.durations = Some((shortest.min(duration), longest.max(duration)));
        }
    }
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for group in self.groups() {
            write!(f, "{separator}{group}")?;
            separator = "\n";
        }
        Ok(())
    }
}

impl fmt::Display for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = |goroutine: &&GoroutineInfo| match &goroutine.name {
            Some(name) => format!("{} {name:?}", goroutine.id),
            None => goroutine.id.to_string(),
        };
        let labels: Vec<_> = self.listed.iter().map(label).collect();
        let labels = labels.join(", ");
        match self.count {
            1 => write!(f, "goroutine {labels}")?,
            count @ ..=LISTED => write!(f, "{count} goroutines ({labels})")?,
            count => write!(f, "{count} goroutines ({labels}, ...)")?,
        }
        let first = self.listed[0];
        write!(f, " [{}", first.state)?;
        match self.durations {
            Some((shortest, longest)) if longest.as_secs() > shortest.as_secs() => {
                write!(f, ", {} to {}", roughly(shortest), roughly(longest))?;
            }
            Some((_, longest)) if longest.as_secs() > 0 => write!(f, ", {}", roughly(longest))?,
            _ => {}
        }
        writeln!(f, "]:")?;
        if let GoroutineState::Waiting { reason, at } = first.state {
            match reason {
                WaitReason::Join => writeln!(f, "    waits for a goroutine started at {at}")?,
                _ => writeln!(f, "    waits at {at}")?,
            }
        }
        writeln!(f, "    started at {}", first.started_at)
    }
}

fn roughly(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{}m", seconds / 3600, seconds / 60 % 60),
    }
}

impl fmt::Display for GoroutineState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Runnable => "runnable",
            Self::Running => "running",
            Self::Preempted => "running, without a P",
            Self::Blocking => "blocking call",
            Self::Waiting { reason, .. } => return reason.fmt(f),
            Self::Pending => "waiting",
        })
    }
}
