//! rayon's `join`. The tokio runtime that every entrant must have stays idle.

use tokio_entrant::Tokio;
use workloads::Job;
use workloads::sort::{self, Fork};

struct Rayon;

impl Fork for Rayon {
    fn join(left: impl FnOnce() + Send, right: impl FnOnce() + Send) {
        rayon::join(left, right);
    }
}

fn quicksort(_: &Tokio, job: &Job) -> Option<f64> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(job.get("workers") as usize);
    let pool = pool.build().expect("threads");
    Some(pool.install(sort::quicksort::<Rayon>(job)?))
}

fn main() {
    workloads::main::<Tokio>(&[quicksort])
}
