//! `#[gosched::test(virtual_time)]`.

use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{future, thread};

use gosched::runtime::entry::test_in_virtual_time;
use gosched::runtime::wait_idle;
use gosched::sync::WaitGroup;
use gosched::{block_on, chan, go, select, spawn_blocking, time, yield_now};

const HOUR: Duration = Duration::from_hours(1);

/// The message with which `test` fails.
fn failure<F: Future<Output = ()> + 'static>(first: u64, seeds: u64, test: fn() -> F) -> String {
    testkit::deadline(move || {
        let run = AssertUnwindSafe(|| test_in_virtual_time(first, seeds, test));
        *panic::catch_unwind(run).unwrap_err().downcast().unwrap()
    })
}

#[gosched::test(virtual_time)]
async fn a_year_of_timeouts_takes_exactly_that_long() {
    let start = Rc::new(time::now());
    for _ in 0..365 * 24 {
        assert!(time::timeout(HOUR, future::pending::<()>()).await.is_err());
    }
    assert_eq!(time::now() - *start, 365 * 24 * HOUR);
}

#[gosched::test(virtual_time, seeds = 20)]
async fn wait_idle_lets_the_others_park_and_stops_the_clock() {
    let (steps, start) = (Arc::new(AtomicU32::new(0)), time::now());
    for _ in 0..3 {
        let steps = steps.clone();
        go(async move {
            for _ in 0..100 {
                yield_now().await;
            }
            steps.fetch_add(1, SeqCst);
            time::sleep(HOUR).await;
            steps.fetch_add(10, SeqCst);
        });
    }
    wait_idle().await;
    assert_eq!((steps.load(SeqCst), time::now()), (3, start));
    time::sleep(HOUR).await;
    wait_idle().await;
    assert_eq!(steps.load(SeqCst), 33);
}

#[gosched::test(virtual_time, seed = 7)]
async fn a_blocking_call_holds_the_clock_and_is_no_deadlock() -> Result<(), time::Elapsed> {
    let longer_than_the_grace = || thread::sleep(Duration::from_millis(700));
    spawn_blocking(longer_than_the_grace).await.unwrap();
    let call = spawn_blocking(|| thread::sleep(Duration::from_millis(20)));
    time::timeout(Duration::from_nanos(1), call).await?.unwrap();
    Ok(())
}

#[gosched::test(virtual_time)]
async fn block_on_inside_a_test_runs_the_others() {
    block_on(gosched::spawn(time::sleep(HOUR))).unwrap();
}

#[gosched::test]
#[should_panic = "works only in a `#[gosched::test(virtual_time)]`"]
async fn wait_idle_needs_virtual_time() {
    wait_idle().await;
}

#[test]
fn a_deadlock_fails_with_the_dump() {
    let line = line!() + 3;
    let message = failure(0, 1, || async {
        let (_tx, rx) = chan::<()>(0);
        rx.recv().await;
    });
    assert!(
        message.starts_with("all goroutines are asleep - deadlock!"),
        "{message}"
    );
    assert!(message.contains("\"test\" [chan receive]"), "{message}");
    assert!(
        message.contains(&format!("waits at {}:{line}:", file!())),
        "{message}"
    );
}

#[test]
fn a_sender_that_a_timeout_abandoned_is_left_behind() {
    let line = line!() + 6;
    let message = failure(0, 1, || async {
        let (tx, rx) = chan(0);
        let kept = rx.clone();
        go(async move {
            time::sleep(2 * HOUR).await;
            _ = tx.send(kept.len()).await;
        });
        assert!(time::timeout(HOUR, rx.recv()).await.is_err());
        time::sleep(2 * HOUR).await;
    });
    assert!(
        message.starts_with("the test left goroutines behind"),
        "{message}"
    );
    assert!(message.contains("[chan send, 1h0m]"), "{message}");
    assert!(
        message.contains(&format!("waits at {}:{line}:", file!())),
        "{message}"
    );
}

#[gosched::test(virtual_time)]
#[should_panic = "left goroutines behind"]
async fn the_clock_stops_when_the_test_ends() {
    go(time::sleep(HOUR));
}

#[gosched::test(virtual_time)]
#[should_panic = "left goroutines behind"]
async fn a_goroutine_that_never_parks_is_left_behind() {
    go(async {
        loop {
            yield_now().await;
        }
    });
}

#[gosched::test(virtual_time)]
#[should_panic = "on purpose"]
async fn a_goroutines_panic_fails_the_test() {
    go(async { panic!("on purpose") });
}

#[test]
fn an_error_fails_the_test() {
    let status = test_in_virtual_time(0, 3, || async { Err::<(), _>("on purpose") });
    assert_eq!(status, ExitCode::FAILURE);
}

/// Who ran when, and what `select!` chose.
fn history(seed: u64) -> Vec<(u32, u32)> {
    let log = Arc::new(Mutex::new(Vec::new()));
    test_in_virtual_time(seed, 1, || {
        let log = log.clone();
        async move {
            let workers = WaitGroup::new();
            for worker in 0..4 {
                let (log, (_, closed)) = (log.clone(), chan::<()>(0));
                workers.go(async move {
                    for _ in 0..5 {
                        time::sleep(HOUR).await;
                        let choice = select! { _ = closed.recv() => 0, _ = closed.recv() => 1 };
                        log.lock().unwrap().push((worker, choice));
                    }
                });
            }
            workers.wait().await;
        }
    });
    log.lock().unwrap().clone()
}

#[test]
fn a_seed_fixes_the_schedule_and_the_choices() {
    let histories: Vec<_> = (0..10).map(history).collect();
    assert_eq!(histories, (0..10).map(history).collect::<Vec<_>>());
    let (orders, choices): (BTreeSet<Vec<_>>, BTreeSet<Vec<_>>) = histories
        .into_iter()
        .map(|it| it.into_iter().unzip())
        .unzip();
    assert_eq!((orders.len(), choices.len()), (10, 10));
}

/// Fails only if the writer has six turns before the reader has one.
async fn rare_race() {
    let version = Arc::new(AtomicU32::new(0));
    let writer = version.clone();
    go(async move {
        for _ in 0..6 {
            writer.fetch_add(1, SeqCst);
            yield_now().await;
        }
    });
    go(async move { assert!(version.load(SeqCst) < 6, "overtaken") });
}

#[test]
fn many_seeds_find_a_rare_schedule_and_one_replays_it() {
    let first_seed_alone = || _ = test_in_virtual_time(0, 1, rare_race);
    assert!(testkit::child(first_seed_alone).status.success());
    let message = failure(0, 2000, rare_race);
    assert!(message.contains("overtaken"), "{message}");
    let seed = message.split_once("GOSCHED_SEED=").unwrap().1;
    let replay = testkit::child_with(&[("GOSCHED_SEED", seed)], first_seed_alone);
    assert!(replay.stderr.contains("overtaken"), "{replay:?}");
}

#[gosched::test(virtual_time, seeds = 100)]
async fn the_reminder_comes_after_an_hour() {
    let (tx, rx) = chan(1);
    go(async move {
        time::sleep(Duration::from_secs(3600)).await;
        _ = tx.send("wake up").await;
    });
    time::sleep(Duration::from_secs(3599)).await;
    wait_idle().await;
    assert!(rx.try_recv().is_err());
    assert_eq!(rx.recv().await, Some("wake up"));
}
