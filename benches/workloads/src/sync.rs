//! Locks, wait groups and contexts.

use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crate::Job;
use crate::adapter::{Contexts, Locks, WaitGroups};
use crate::measure::nanos_each;
use crate::tasks::sum_of;

/// Runs `mutex` and `rwlock`.
pub fn locks<R: Locks>(runtime: &R, job: &Job) -> Option<f64> {
    Some(match job.workload() {
        "mutex" => runtime.run(mutex::<R>(job.split("tasks"))),
        "rwlock" => runtime.run(rwlock::<R>(job.split("tasks"), job.get("reads"))),
        _ => return None,
    })
}

/// Runs `wait-group`.
pub fn wait_groups<R: WaitGroups>(runtime: &R, job: &Job) -> Option<f64> {
    (job.workload() == "wait-group").then(|| runtime.run(wait_group::<R>(job.split("batch"))))
}

/// Runs `context`.
pub fn contexts<R: Contexts>(runtime: &R, job: &Job) -> Option<f64> {
    (job.workload() == "context").then(|| runtime.run(context::<R>(job.get("n"))))
}

async fn mutex<R: Locks>((tasks, each): (u64, u64)) -> f64 {
    let counter: &R::Mutex = Box::leak(Box::default());
    let start = Instant::now();
    let added = sum_of::<R, _>(tasks, |_| async move {
        for _ in 0..each {
            *R::lock(counter).await += 1;
        }
        each
    })
    .await;
    assert_eq!(*R::lock(counter).await, added);
    nanos_each(start, added)
}

/// Each task writes once, reads `reads` times, and so on.
async fn rwlock<R: Locks>((tasks, each): (u64, u64), reads: u64) -> f64 {
    let twins: &R::RwLock = Box::leak(Box::default());
    let rounds = each.div_ceil(reads + 1);
    let start = Instant::now();
    let writes = sum_of::<R, _>(tasks, |_| async move {
        for _ in 0..rounds {
            R::write(twins).await.iter_mut().for_each(|twin| *twin += 1);
            for _ in 0..reads {
                let [left, right] = *R::read(twins).await;
                assert_eq!(left, right, "a reader saw half a write");
            }
        }
        rounds
    })
    .await;
    assert_eq!(*R::read(twins).await, [writes; 2]);
    nanos_each(start, writes * (reads + 1))
}

async fn wait_group<R: WaitGroups>((batch, rounds): (u64, u64)) -> f64 {
    let finished: &AtomicU64 = Box::leak(Box::default());
    let start = Instant::now();
    for round in 1..=rounds {
        let mut group = R::Group::default();
        for _ in 0..batch {
            R::go_in(
                &mut group,
                async move { _ = finished.fetch_add(1, Relaxed) },
            );
        }
        R::wait(group).await;
        assert_eq!(finished.load(Relaxed), round * batch);
    }
    nanos_each(start, batch * rounds)
}

async fn context<R: Contexts>(n: u64) -> f64 {
    let parent = R::root();
    let start = Instant::now();
    for _ in 0..n {
        let child = black_box(R::child(&parent));
        R::cancel(&child);
        assert!(R::is_cancelled(&child));
    }
    assert!(!R::is_cancelled(&parent));
    nanos_each(start, n)
}
