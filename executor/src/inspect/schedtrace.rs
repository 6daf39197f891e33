//! `GOSCHED_SCHEDTRACE`: a line of scheduler state for each runtime, at intervals.

use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::Stats;
use crate::os::observer;
use crate::scheduler::Scheduler;

/// Starts printing, unless an earlier runtime has.
pub(crate) fn start(interval: Duration) -> io::Result<()> {
    static STARTED: Mutex<bool> = Mutex::new(false);
    let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
    if !*started {
        observer::start("gosched-schedtrace", move || print_every(interval))?;
        *started = true;
    }
    Ok(())
}

fn print_every(interval: Duration) {
    let start = Instant::now();
    loop {
        thread::sleep(interval);
        for scheduler in Scheduler::all().into_iter().filter(|it| !it.is_closing()) {
            let (millis, stats) = (start.elapsed().as_millis(), Stats::of(&scheduler));
            // There is nobody to tell if stderr is closed.
            _ = io::stderr().write_all(format!("SCHED {millis}ms: {stats}\n").as_bytes());
        }
    }
}
