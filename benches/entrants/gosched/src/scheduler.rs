//! Single steps of gosched's scheduler, repeated so that the driver can count their instructions.
//! Each workload's figure is how many steps it took.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use gosched::runtime::stats;
use gosched_entrant::Gosched;
use workloads::Job;
use workloads::adapter::Runtime;

/// Runs `wake-and-park` and `hand-off`.
pub fn run(runtime: &Gosched, job: &Job) -> Option<f64> {
    let steps = match job.workload() {
        "wake-and-park" => wake_and_park(runtime, job.get("n"), job.micros("pause")),
        "hand-off" => hand_off(runtime, job.get("n"), job.get("blocked")),
        _ => return None,
    };
    Some(steps as f64)
}

/// Starts one brief goroutine at a time, with a pause in which the runtime goes idle.
fn wake_and_park(runtime: &Gosched, cycles: u64, pause: Duration) -> u64 {
    let (tx, rx) = mpsc::sync_channel(1);
    for cycle in 0..cycles {
        let tx = tx.clone();
        runtime.go_remote(async move { tx.send(cycle).expect("a receiver") });
        // Sleeping first keeps the channel's own spinning out of the count.
        thread::sleep(pause);
        assert_eq!(rx.recv(), Ok(cycle));
    }
    cycles
}

/// Keeps more goroutines blocked than there are Ps, so that each new one needs a hand-off to
/// start. The oldest is then released, and its thread serves a later hand-off.
fn hand_off(runtime: &Gosched, rounds: u64, blocked: u64) -> u64 {
    let (started, starts) = mpsc::sync_channel(1);
    let mut releases = VecDeque::new();
    for id in 0..blocked + rounds {
        let (started, (release, released)) = (started.clone(), mpsc::sync_channel(1));
        runtime.go_remote(async move {
            started.send(id).expect("a receiver");
            assert_eq!(released.recv(), Ok(id));
        });
        assert_eq!(starts.recv(), Ok(id));
        releases.push_back((id, release));
        if id >= blocked {
            let (oldest, release) = releases.pop_front().expect("pushed above");
            release.send(oldest).expect("a blocked goroutine");
        }
    }
    let handoffs = runtime.run(async { stats().handoffs });
    for (id, release) in releases {
        release.send(id).expect("a blocked goroutine");
    }
    handoffs
}
