//! `GOSCHED_TRACE`: a timeline in the JSON trace event format, which Perfetto opens.
//!
//! A runtime is a process of the trace. Each P is a track, and so is each M, for the time that it
//! spends in a poll without a P.
//!
//! Each M writes text to its own [`Lane`]. A thread moves that to the file at intervals, and an M
//! whose lane is full does so itself, so memory is bounded and nothing is dropped.

mod event;
mod file;
mod lane;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::Duration;

use self::file::TraceFile;
pub(crate) use self::lane::{Lane, with_current_lane};
use crate::os::observer;
use crate::primitives::Lock;

/// The most that a process loses when it is killed.
const FLUSH_INTERVAL: Duration = Duration::from_millis(50);
/// A slice that has lasted this many nanoseconds is written unfinished, in case it never ends.
const LONG: u64 = 10_000_000;

static FILE: OnceLock<Lock<TraceFile>> = OnceLock::new();
/// By runtime and M.
type Lanes = BTreeMap<(u64, u64), Arc<Lane>>;
static LANES: LazyLock<Lock<Lanes>> = LazyLock::new(Lock::default);

/// Traces every runtime that starts from now on, unless that is so already.
pub(crate) fn start(path: &Path) -> io::Result<()> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _starting = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
    if FILE.get().is_none() {
        let file = TraceFile::create(path)?;
        observer::start("gosched-trace", || {
            loop {
                thread::sleep(FLUSH_INTERVAL);
                flush(LONG);
            }
        })?;
        FILE.get_or_init(|| Lock::new(file));
    }
    Ok(())
}

/// Writes out everything, as the process exits.
pub(crate) fn finish() {
    flush(0);
}

/// Flushes every lane, and forgets those of Ms that have gone.
fn flush(age: u64) {
    if FILE.get().is_none() {
        return;
    }
    let mut lanes = LANES.lock();
    let all: Vec<_> = lanes.values().cloned().collect();
    lanes.retain(|_, lane| Arc::strong_count(lane) > 2);
    // Still locked, so that an exit waits for the last words of those just forgotten.
    all.iter().for_each(|lane| lane.flush(age));
}

/// A runtime's part of the trace.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tracer {
    runtime: u64,
}

impl Tracer {
    /// `None` unless the process is being traced.
    pub(crate) fn new() -> Option<Self> {
        static RUNTIMES: AtomicU64 = AtomicU64::new(1);
        FILE.get().map(|_| Self {
            runtime: RUNTIMES.fetch_add(1, Relaxed),
        })
    }

    pub(crate) fn lane(self, machine: u64) -> Arc<Lane> {
        let mut lanes = LANES.lock();
        let lane = lanes.entry((self.runtime, machine));
        lane.or_insert_with(|| Arc::new(Lane::new(self.runtime, machine)))
            .clone()
    }
}
