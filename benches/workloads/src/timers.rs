//! Timers: their cost, their precision, and the size of a task that waits for one.

use std::time::{Duration, Instant};

use crate::adapter::{Maybe, Runtime};
use crate::latch::Latch;
use crate::measure::{nanos_each, sum_below};
use crate::process::Process;
use crate::tasks::sum_of;
use crate::{Job, percentile};

/// Longer than any run.
pub const HOUR: Duration = Duration::from_secs(3600);

/// Runs `timeout`, `short-sleep`, `timers` and `parked`.
pub fn run<R: Runtime>(runtime: &R, job: &Job) -> Option<f64> {
    Some(match job.workload() {
        "timeout" => runtime.run(timeout::<R>(job.split("tasks"))),
        "short-sleep" => runtime.run(short_sleep::<R>(job.get("n"), job.micros("sleep"))),
        "timers" => runtime.run(timers::<R>(job.split("each"), job.micros("sleep"))),
        "parked" => runtime.run(parked::<R>(job.get("n"))),
        _ => return None,
    })
}

/// Sleeps, and returns by how much it overslept.
pub(crate) async fn lateness<R: Runtime>(time: Duration) -> Duration {
    let start = Instant::now();
    R::sleep(time).await;
    start
        .elapsed()
        .checked_sub(time)
        .expect("a sleep ended early")
}

async fn timeout<R: Runtime>((tasks, each): (u64, u64)) -> f64 {
    let start = Instant::now();
    let finished = sum_of::<R, _>(tasks, |id| async move {
        for _ in 0..each {
            R::timeout(HOUR, R::yield_now())
                .await
                .value()
                .expect("a timeout fired early");
        }
        id
    });
    assert_eq!(finished.await, sum_below(tasks));
    nanos_each(start, tasks * each)
}

async fn short_sleep<R: Runtime>(n: u64, time: Duration) -> f64 {
    let mut samples = Vec::new();
    for _ in 0..n {
        samples.push(lateness::<R>(time).await);
    }
    percentile(samples, 50).as_secs_f64() * 1e6
}

async fn timers<R: Runtime>((each, tasks): (u64, u64), time: Duration) -> f64 {
    let latch = Latch::new();
    latch.add(tasks);
    let start = Instant::now();
    for _ in 0..tasks {
        R::go(async move {
            let start = Instant::now();
            for _ in 0..each {
                R::sleep(time).await;
            }
            assert!(start.elapsed() >= time * each as u32, "a sleep ended early");
            latch.done();
        });
    }
    latch.wait().await;
    nanos_each(start, tasks * each)
}

async fn parked<R: Runtime>(tasks: u64) -> f64 {
    let resident = || {
        Process::current()
            .memory()
            .expect("read the resident memory") as f64
    };
    let started = Latch::new();
    started.add(tasks);
    let before = resident();
    for _ in 0..tasks {
        R::go(async move {
            started.done();
            R::sleep(HOUR).await;
            panic!("a sleep ended early");
        });
    }
    started.wait().await;
    // A runtime may file its new timers only when it next looks at them.
    R::sleep(Duration::from_millis(10)).await;
    (resident() - before) / tasks as f64
}
