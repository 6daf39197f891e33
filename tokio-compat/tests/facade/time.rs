use std::time::Duration;

use tokio::time::{self, Instant};

use crate::paused;

const MS: Duration = Duration::from_millis(1);

#[test]
fn a_paused_clock_fires_on_whole_milliseconds_and_keeps_the_deadline() {
    paused(async {
        let start = Instant::now();
        let sleep = time::sleep(MS + MS / 2);
        assert_eq!(sleep.deadline(), start + MS + MS / 2);
        sleep.await;
        assert_eq!(start.elapsed(), 2 * MS);
    });
}

#[test]
fn a_paused_clock_waits_for_blocking_tasks() {
    paused(async {
        let start = Instant::now();
        for _ in 0..20 {
            let work = tokio::task::spawn_blocking(|| std::thread::sleep(MS));
            time::timeout(MS, work).await.unwrap().unwrap();
        }
        assert_eq!(start.elapsed(), Duration::ZERO);
    });
}
