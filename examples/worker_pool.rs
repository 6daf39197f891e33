//! A worker pool: three goroutines share one channel of jobs and one of results.

use gosched::sync::WaitGroup;
use gosched::{chan, go};

const WORKERS: usize = 3;
const JOBS: u64 = 8;
const RANGE: u64 = 10_000;

fn is_prime(n: u64) -> bool {
    n >= 2 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor))
}

#[gosched::main]
async fn main() {
    let (jobs_tx, jobs) = chan::<u64>(0);
    let (results_tx, results) = chan(0);

    let workers = WaitGroup::new();
    for _ in 0..WORKERS {
        let (jobs, results_tx) = (jobs.clone(), results_tx.clone());
        workers.go(async move {
            while let Some(start) = jobs.recv().await {
                let primes = (start..start + RANGE).filter(|&n| is_prime(n)).count();
                results_tx.send((start, primes)).await.ok();
            }
        });
    }

    go(async move {
        for job in 0..JOBS {
            jobs_tx.send(job * RANGE).await.ok();
        }
        jobs_tx.close();
        workers.wait().await;
        results_tx.close();
    });

    let mut total = 0;
    while let Some((start, primes)) = results.recv().await {
        println!("{primes} primes from {start} to {}", start + RANGE - 1);
        total += primes;
    }
    println!(
        "{WORKERS} workers found {total} primes below {}",
        JOBS * RANGE
    );
}
