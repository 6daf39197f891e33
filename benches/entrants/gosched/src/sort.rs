//! Divide and conquer with `scope`.

use gosched_entrant::Gosched;
use workloads::Job;
use workloads::adapter::Runtime;
use workloads::sort::{self, Fork};

struct Scoped;

impl Fork for Scoped {
    fn join(left: impl FnOnce() + Send, right: impl FnOnce() + Send) {
        gosched::scope(|scope| {
            scope.go(async { left() });
            scope.go(async { right() });
        });
    }
}

pub fn run(runtime: &Gosched, job: &Job) -> Option<f64> {
    let quicksort = sort::quicksort::<Scoped>(job)?;
    Some(runtime.run(async { quicksort() }))
}
