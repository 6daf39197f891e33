//! Spawning and waking from a thread that is not the runtime's.

use std::time::Instant;

use futures_lite::future::block_on;

use crate::Job;
use crate::adapter::Runtime;
use crate::blocking::occupy;
use crate::compute::Work;
use crate::latch::Latch;
use crate::measure::{nanos_each, sum_below};
use crate::tasks::join_all;

/// Runs `foreign-spawn`, `foreign-wake` and the three `foreign-join` workloads.
pub fn run<R: Runtime>(runtime: &R, job: &Job) -> Option<f64> {
    let load = || (2 * job.get("workers"), Work::new(job.get("spins")));
    Some(match job.workload() {
        "foreign-spawn" => spawn(runtime, job.split("batch")),
        "foreign-wake" => wake(runtime, job.split("batch")),
        "foreign-join" => join(runtime, job.split("batch")),
        "foreign-join-beside-yields" => {
            let (tasks, work) = load();
            runtime.run(async move { occupy::<R>(tasks, false, move || work.perform()) });
            join(runtime, job.split("batch"))
        }
        "foreign-join-beside-chains" => {
            let (tasks, work) = load();
            for _ in 0..tasks {
                runtime.go_remote(async move { endless_chain::<R>(work) });
            }
            join(runtime, job.split("batch"))
        }
        _ => return None,
    })
}

fn endless_chain<R: Runtime>(work: Work) {
    work.perform();
    R::go(async move { endless_chain::<R>(work) });
}

fn spawn<R: Runtime>(runtime: &R, (batch, rounds): (u64, u64)) -> f64 {
    let latch = Latch::new();
    let start = Instant::now();
    for _ in 0..rounds {
        latch.add(batch);
        for _ in 0..batch {
            runtime.go_remote(async move { latch.done() });
        }
        block_on(latch.wait());
    }
    nanos_each(start, batch * rounds)
}

fn join<R: Runtime>(runtime: &R, (batch, rounds): (u64, u64)) -> f64 {
    let start = Instant::now();
    for _ in 0..rounds {
        let tasks = (0..batch)
            .map(|id| runtime.spawn_remote(async move { id }))
            .collect();
        assert_eq!(runtime.block_on(join_all(tasks)), sum_below(batch));
    }
    nanos_each(start, batch * rounds)
}

/// Each round opens every task's gate, then waits until all are back at their gates.
fn wake<R: Runtime>(runtime: &R, (tasks, rounds): (u64, u64)) -> f64 {
    let arrived = Latch::new();
    arrived.add(tasks);
    let gates: Vec<_> = (0..tasks).map(|_| Latch::new()).collect();
    for &gate in &gates {
        runtime.go_remote(async move {
            loop {
                gate.add(1);
                arrived.done();
                gate.wait().await;
            }
        });
    }
    block_on(arrived.wait());
    let start = Instant::now();
    for _ in 0..rounds {
        arrived.add(tasks);
        gates.iter().for_each(|gate| gate.done());
        block_on(arrived.wait());
    }
    nanos_each(start, tasks * rounds)
}
