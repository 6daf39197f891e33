//! Divide and conquer on borrowed data.

use std::time::Instant;

use crate::Job;
use crate::measure::millis;

/// Runs two calls, perhaps in parallel.
pub trait Fork {
    /// Returns when both have.
    fn join(left: impl FnOnce() + Send, right: impl FnOnce() + Send);
}

/// The `quicksort` workload, to be called where `F` can fork.
pub fn quicksort<F: Fork>(job: &Job) -> Option<impl FnOnce() -> f64 + Send + use<F>> {
    if job.workload() != "quicksort" {
        return None;
    }
    let (n, leaf) = (job.get("n"), job.get("leaf") as usize);
    Some(move || {
        // An odd multiplier permutes the integers, so no two values are equal.
        let scatter = |index: u64| index.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let mix = |value: u64| scatter(value ^ value >> 29);
        let mut values: Vec<_> = (0..n).map(scatter).map(mix).collect();
        let sum = |values: &[u64]| values.iter().fold(0, |sum: u64, it| sum.wrapping_add(*it));
        let (before, start) = (sum(&values), Instant::now());
        sort::<F>(&mut values, leaf);
        let elapsed = start.elapsed();
        assert!(values.is_sorted() && sum(&values) == before);
        millis(elapsed)
    })
}

fn sort<F: Fork>(values: &mut [u64], leaf: usize) {
    if values.len() <= leaf {
        return values.sort_unstable();
    }
    let (left, right) = partition(values);
    F::join(|| sort::<F>(left, leaf), || sort::<F>(right, leaf));
}

/// Lomuto's scheme without a branch, around the last value.
fn partition(values: &mut [u64]) -> (&mut [u64], &mut [u64]) {
    let (last, mut smaller) = (values.len() - 1, 0);
    let pivot = values[last];
    for index in 0..last {
        let is_smaller = values[index] < pivot;
        values.swap(smaller, index);
        smaller += usize::from(is_smaller);
    }
    values.swap(smaller, last);
    let (left, right) = values.split_at_mut(smaller);
    (left, &mut right[1..])
}
