use std::time::Duration;

use tokio::time::{self, Instant};

use crate::{in_a_task, paused};

const MS: Duration = Duration::from_millis(1);

#[test]
fn a_sleep_whose_time_has_passed_is_ready_at_its_first_poll() {
    in_a_task(|| async {
        let overdue = time::sleep(MS);
        time::sleep(2 * MS).await;
        testkit::now(overdue);
    });
}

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
fn a_send_that_timed_out_was_not_delivered() {
    in_a_task(|| async {
        let (tx, rx) = gosched::chan(0);
        // It lives on, as it would for a moment in a race with the receiver.
        let mut send = std::pin::pin!(time::timeout(MS, tx.send(7)));
        send.as_mut().await.unwrap_err();
        assert!(rx.try_recv().is_err());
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
