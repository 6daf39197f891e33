//! Tasks that mostly compute, where the best a scheduler can do is keep every core busy.

use std::hint::black_box;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::Job;
use crate::adapter::{Channel, Maybe, Runtime};
use crate::channels::capacity;
use crate::measure::{millis, nanos_each, sum_below};
use crate::tasks::sum_of;

/// Steps a xorshift generator. Each step needs the last, so no compiler can shorten the loop.
#[inline(never)]
pub fn spin(steps: u64) -> u64 {
    let mut state = black_box(1_u64);
    for _ in 0..steps {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    state
}

/// A fixed amount of computing. Spinning on a clock would count time spent descheduled as work.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    steps: u64,
    answer: u64,
}

impl Work {
    pub(crate) fn new(steps: u64) -> Self {
        Self {
            steps,
            answer: spin(steps),
        }
    }

    pub(crate) fn perform(self) {
        assert_eq!(spin(self.steps), self.answer);
    }
}

/// Runs `compute`, `convoy` and `surprise`.
pub fn run<R: Runtime>(runtime: &R, job: &Job) -> Option<f64> {
    let work = || Work::new(job.get("spins"));
    Some(match job.workload() {
        "compute" => runtime.run(compute::<R>(job.get("n"), work())),
        "convoy" => runtime.run(convoy::<R>(job.split("each"), work())),
        "surprise" => runtime.run(surprise::<R>(job.get("n"), job.get("polls"), work())),
        _ => return None,
    })
}

/// Runs `pipeline`: two stages that each work on every message.
pub fn pipeline<R: Runtime, C: Channel<u64>>(runtime: &R, job: &Job) -> Option<f64> {
    if job.workload() != "pipeline" {
        return None;
    }
    let (n, work) = (job.get("n"), Work::new(job.get("spins")));
    let (mut tx, mut rx) = C::bounded(capacity::<C>(job)?);
    Some(runtime.run(async move {
        let start = Instant::now();
        R::go(async move {
            for item in 0..n {
                work.perform();
                C::send(&mut tx, item).await.value().expect("a receiver");
            }
        });
        for item in 0..n {
            assert_eq!(C::recv(&mut rx).await.value(), Some(item));
            work.perform();
        }
        nanos_each(start, n) / 1e3
    }))
}

async fn compute<R: Runtime>(tasks: u64, work: Work) -> f64 {
    let start = Instant::now();
    let finished = sum_of::<R, _>(tasks, |id| async move {
        work.perform();
        id
    });
    assert_eq!(finished.await, sum_below(tasks));
    millis(start.elapsed())
}

/// The mean time for a parent and its child to compute, just after `polls` children that did not.
async fn surprise<R: Runtime>(rounds: u64, polls: u64, work: Work) -> f64 {
    let mut spent = Duration::ZERO;
    for round in 0..rounds {
        for id in 0..polls {
            assert_eq!(R::spawn(async move { id }).await, id);
        }
        let start = Instant::now();
        let child = R::spawn(async move {
            work.perform();
            round
        });
        work.perform();
        assert_eq!(child.await, round);
        spent += start.elapsed();
    }
    millis(spent) / rounds as f64
}

async fn convoy<R: Runtime>((each, tasks): (u64, u64), work: Work) -> f64 {
    let counter: &Mutex<u64> = Box::leak(Box::default());
    let critical_section = move || {
        let mut count = counter.lock().unwrap();
        work.perform();
        *count += 1;
    };
    let start = Instant::now();
    let added = sum_of::<R, _>(tasks, |_| async move {
        for _ in 0..each {
            critical_section();
            R::yield_now().await;
        }
        each
    })
    .await;
    assert_eq!(*counter.lock().unwrap(), added);
    millis(start.elapsed())
}
