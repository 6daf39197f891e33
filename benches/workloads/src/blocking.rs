//! Tasks that keep their thread, and what that does to the others.
//!
//! With `offload=1` each such stretch goes through `spawn_blocking`; otherwise nothing tells the
//! runtime.

use std::hint::black_box;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use crate::adapter::{BlockInPlace, Portable, Runtime};
use crate::compute::Work;
use crate::measure::{millis, nanos_each, sum_below};
use crate::tasks::{join_all, sum_of};
use crate::timers::lateness;
use crate::{Job, percentile};

/// Runs `beside-blockers`, `beside-hogs`, `blocking-burst` and `spawn-blocking`.
pub fn run<R: Runtime>(runtime: &R, job: &Job) -> Option<f64> {
    let offload = job.flag("offload");
    let block = || {
        let time = job.micros("block");
        move || thread::sleep(time)
    };
    Some(match job.workload() {
        "beside-blockers" => beside(runtime, job, block()),
        "beside-hogs" => {
            let work = Work::new(job.get("spins"));
            beside(runtime, job, move || work.perform())
        }
        "blocking-burst" => runtime.run(burst::<R>(job.get("n"), offload, block())),
        "spawn-blocking" => runtime.run(spawn_blocking::<R>(job.split("batch"))),
        _ => return None,
    })
}

/// Runs `block-in-place`.
pub fn in_place<R: BlockInPlace>(runtime: &R, job: &Job) -> Option<f64> {
    if job.workload() != "block-in-place" {
        return None;
    }
    let n = job.get("n");
    Some(runtime.run(async move {
        let start = Instant::now();
        for i in 0..n {
            assert_eq!(R::block_in_place(|| black_box(i)), i);
        }
        nanos_each(start, n)
    }))
}

/// Starts tasks that call `hold` and yield, until the process ends.
pub(crate) fn occupy<R: Runtime>(tasks: u64, offload: bool, hold: impl Fn() + Copy + Portable) {
    for _ in 0..tasks {
        R::go(async move {
            loop {
                if offload {
                    R::spawn_blocking(hold).await;
                } else {
                    hold();
                    R::yield_now().await;
                }
            }
        });
    }
}

/// The p99 lateness of 1 ms sleeps, repeated for `n` milliseconds beside tasks that call `hold`.
fn beside<R: Runtime>(runtime: &R, job: &Job, hold: impl Fn() + Copy + Portable) -> f64 {
    static DISTURBED: AtomicBool = AtomicBool::new(false);
    let (tasks, offload) = (job.get("tasks"), job.flag("offload"));
    let window = Duration::from_millis(job.get("n"));
    runtime.run(async move {
        occupy::<R>(tasks, offload, move || {
            hold();
            DISTURBED.store(true, Relaxed);
        });
        let (start, mut samples) = (Instant::now(), Vec::new());
        // A runtime cannot win by never running the others.
        while samples.is_empty() || start.elapsed() < window || !DISTURBED.load(Relaxed) {
            samples.push(lateness::<R>(Duration::from_millis(1)).await);
        }
        millis(percentile(samples, 99))
    })
}

async fn burst<R: Runtime>(tasks: u64, offload: bool, block: impl Fn() + Copy + Portable) -> f64 {
    let call = move |id| {
        block();
        id
    };
    let start = Instant::now();
    let finished = if offload {
        join_all(
            (0..tasks)
                .map(move |id| R::spawn_blocking(move || call(id)))
                .collect(),
        )
        .await
    } else {
        sum_of::<R, _>(tasks, move |id| async move { call(id) }).await
    };
    assert_eq!(finished, sum_below(tasks));
    millis(start.elapsed())
}

async fn spawn_blocking<R: Runtime>((batch, rounds): (u64, u64)) -> f64 {
    let start = Instant::now();
    for _ in 0..rounds {
        let calls = (0..batch).map(|id| R::spawn_blocking(move || id)).collect();
        assert_eq!(join_all(calls).await, sum_below(batch));
    }
    nanos_each(start, batch * rounds)
}
