//! One P, and a goroutine that blocks its thread without saying so. The others carry on.
//!
//! Run it with `GOSCHED_TRACE=trace.json` to see how.

use std::thread;
use std::time::{Duration, Instant};

use gosched::runtime::{self, named};
use gosched::sync::WaitGroup;
use gosched::{time, yield_now};

#[gosched::main(procs = 1)]
async fn main() {
    let all = WaitGroup::new();
    all.go(named("legacy client", async {
        time::sleep(Duration::from_millis(5)).await;
        thread::sleep(Duration::from_millis(15));
    }));
    for name in ["resize", "encode"] {
        all.go(named(name, async {
            for _ in 0..15 {
                compute_for(Duration::from_micros(900));
                yield_now().await;
            }
        }));
    }
    all.wait().await;
    println!("hand-offs: {}", runtime::stats().handoffs);
}

fn compute_for(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {
        std::hint::spin_loop();
    }
}
