//! Starting, joining and switching between tasks.

use std::ops::Range;
use std::time::Instant;

use crate::Job;
use crate::adapter::{Portable, Runtime};
use crate::latch::Latch;
use crate::measure::{nanos_each, sum_below};

/// How many children a node of the skynet tree has.
const FAN_OUT: u64 = 10;

/// Runs `spawn`, `spawn-await`, `chain`, `skynet` and `yield`.
pub fn run<R: Runtime>(runtime: &R, job: &Job) -> Option<f64> {
    Some(match job.workload() {
        "spawn" => runtime.run(spawn::<R>(job.split("batch"))),
        "spawn-await" => runtime.run(spawn_await::<R>(job.get("n"))),
        "chain" => runtime.run(chain::<R>(job.split("depth"))),
        "skynet" => runtime.run(skynet::<R>(job.get("n"))),
        "yield" => runtime.run(yield_many::<R>(job.split("tasks"))),
        _ => return None,
    })
}

/// Starts `count` tasks, waits for them all, and adds up what they return.
pub(crate) async fn sum_of<R: Runtime, F>(count: u64, task: impl FnMut(u64) -> F) -> u64
where
    F: Future<Output = u64> + Portable,
{
    join_all((0..count).map(task).map(R::spawn).collect()).await
}

/// Awaits each handle and adds up the outputs.
pub(crate) async fn join_all(handles: Vec<impl Future<Output = u64>>) -> u64 {
    let mut sum = 0;
    for handle in handles {
        sum += handle.await;
    }
    sum
}

async fn spawn<R: Runtime>((batch, rounds): (u64, u64)) -> f64 {
    let latch = Latch::new();
    let start = Instant::now();
    for _ in 0..rounds {
        latch.add(batch);
        for _ in 0..batch {
            R::go(async move { latch.done() });
        }
        latch.wait().await;
    }
    nanos_each(start, batch * rounds)
}

async fn spawn_await<R: Runtime>(n: u64) -> f64 {
    let start = Instant::now();
    for i in 0..n {
        assert_eq!(R::spawn(async move { i }).await, i);
    }
    nanos_each(start, n)
}

async fn chain<R: Runtime>((depth, rounds): (u64, u64)) -> f64 {
    fn link<R: Runtime>(left: u64, end: &'static Latch) {
        match left {
            0 => end.done(),
            _ => R::go(async move { link::<R>(left - 1, end) }),
        }
    }

    let end = Latch::new();
    let start = Instant::now();
    for _ in 0..rounds {
        end.add(1);
        link::<R>(depth, end);
        end.wait().await;
    }
    nanos_each(start, depth * rounds)
}

async fn skynet<R: Runtime>(leaves: u64) -> f64 {
    fn branches(Range { start, end }: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let step = (end - start).div_ceil(FAN_OUT);
        (start..end)
            .step_by(step as usize)
            .map(move |from| from..end.min(from + step))
    }

    fn nodes(range: Range<u64>) -> u64 {
        match range.end - range.start {
            1 => 1,
            _ => 1 + branches(range).map(nodes).sum::<u64>(),
        }
    }

    fn node<R: Runtime>(range: Range<u64>) -> R::Join<u64> {
        R::spawn(async move {
            match range.end - range.start {
                1 => range.start,
                _ => join_all(branches(range).map(node::<R>).collect()).await,
            }
        })
    }

    let (tasks, expected) = (nodes(0..leaves), sum_below(leaves));
    let start = Instant::now();
    assert_eq!(node::<R>(0..leaves).await, expected);
    nanos_each(start, tasks)
}

async fn yield_many<R: Runtime>((tasks, each): (u64, u64)) -> f64 {
    let start = Instant::now();
    let finished = sum_of::<R, _>(tasks, |id| async move {
        for _ in 0..each {
            R::yield_now().await;
        }
        id
    });
    assert_eq!(finished.await, sum_below(tasks));
    nanos_each(start, tasks * each)
}
