//! The concurrent prime sieve: a chain of goroutines, each dropping the multiples of one prime.

use gosched::chan::Receiver;
use gosched::{chan, go};

const PRIMES: usize = 100;

#[gosched::main]
async fn main() {
    let mut candidates = count_from(2);
    for _ in 0..PRIMES {
        let prime = candidates.recv().await.expect("the numbers never end");
        println!("{prime}");
        candidates = without_multiples(prime, candidates);
    }
}

fn count_from(first: u64) -> Receiver<u64> {
    let (output, numbers) = chan(0);
    go(async move {
        let mut number = first;
        while output.send(number).await.is_ok() {
            number += 1;
        }
    });
    numbers
}

fn without_multiples(prime: u64, input: Receiver<u64>) -> Receiver<u64> {
    let (output, filtered) = chan(0);
    go(async move {
        while let Some(number) = input.recv().await {
            if number % prime != 0 && output.send(number).await.is_err() {
                break;
            }
        }
    });
    filtered
}
