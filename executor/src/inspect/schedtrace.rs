//! `GOSCHED_SCHEDTRACE`: a line of scheduler state for each runtime, at intervals.

use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::start_observer;
use crate::Handle;
use crate::scheduler::Scheduler;

/// Starts printing, unless an earlier runtime has.
pub(crate) fn start(interval: Duration) -> io::Result<()> {
    static STARTED: Mutex<bool> = Mutex::new(false);
    let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
    if !*started {
        start_observer("gosched-schedtrace", move || print_every(interval))?;
        *started = true;
    }
    Ok(())
}

fn print_every(interval: Duration) {
    let start = Instant::now();
    loop {
        thread::sleep(interval);
        for scheduler in Scheduler::all().into_iter().filter(|it| !it.is_closing()) {
            let (millis, stats) = (start.elapsed().as_millis(), Handle { scheduler }.stats());
            // There is nobody to tell if stderr is closed.
            _ = io::stderr().write_all(format!("SCHED {millis}ms: {stats}\n").as_bytes());
        }
    }
}
