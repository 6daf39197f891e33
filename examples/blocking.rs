//! One careless program, on tokio and on gosched: `cargo run --release --example blocking`.
//!
//! Sixteen tasks block their threads 50 ms at a time, without telling the runtime. Beside them, a
//! heartbeat sleeps 1 ms at a time and records how late it wakes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{io, thread};

const BLOCKERS: usize = 16;
const BLOCK: Duration = Duration::from_millis(50);
const BEAT: Duration = Duration::from_millis(1);
const RUN: Duration = Duration::from_secs(2);
const WORKERS: usize = 2;

/// The two runtimes give the same names to everything that the program uses.
macro_rules! program {
    ($runtime:ident) => {
        async {
            let over = Arc::new(AtomicBool::new(false));
            for _ in 0..BLOCKERS {
                let over = over.clone();
                $runtime::spawn(async move {
                    while !over.load(Relaxed) {
                        thread::sleep(BLOCK);
                        $runtime::time::sleep(BEAT).await;
                    }
                });
            }
            let heartbeat = $runtime::spawn(async move {
                let mut lateness = Vec::new();
                let start = Instant::now();
                while start.elapsed() < RUN {
                    let due = Instant::now() + BEAT;
                    $runtime::time::sleep(BEAT).await;
                    lateness.push(due.elapsed());
                }
                over.store(true, Relaxed);
                lateness
            });
            heartbeat.await
        }
    };
}

fn main() -> io::Result<()> {
    println!(
        "How late a {BEAT:?} sleep ends, beside {BLOCKERS} tasks that block for {BLOCK:?} at a time:\n"
    );
    println!("{:8} {:>7} {:>10} {:>10}", "", "beats", "median", "p99");

    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(WORKERS)
        .enable_time()
        .build()?;
    print_row("tokio", runtime.block_on(program!(tokio))?);
    drop(runtime);

    let runtime = gosched::Runtime::builder().procs(WORKERS).build()?;
    print_row("gosched", runtime.block_on(program!(gosched))?);
    Ok(())
}

fn print_row(name: &str, mut lateness: Vec<Duration>) {
    lateness.sort();
    let percentile = |percent| lateness[lateness.len() * percent / 100];
    println!(
        "{name:8} {:>7} {:>10.2?} {:>10.2?}",
        lateness.len(),
        percentile(50),
        percentile(99)
    );
}
