//! Channels and the scheduler: the budget, blocking calls, timers and shutdown.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use gosched::chan::{Receiver, Sender, chan};
use gosched::select;
use gosched_executor::time::{now, sleep};
use gosched_executor::{Runtime, go, spawn, yield_now};
use testkit::{DEADLINE, DropCounter, deadline, on_each_runtime, on_procs};

/// One P that the monitor cannot take: only yielding lets another goroutine run.
fn alone(test: impl Future<Output = ()> + Send + 'static) {
    deadline(|| {
        let runtime = Runtime::builder().procs(1).monitor(false).build().unwrap();
        runtime.block_on(runtime.spawn(test)).unwrap();
    });
}

async fn spin_on_a_closed_channel(form: u8, stop: &AtomicBool) {
    let (tx, mut rx) = chan(0);
    tx.close();
    while !stop.load(SeqCst) {
        match form {
            0 => assert_eq!(rx.recv().await, None),
            1 => assert!(tx.send(1).await.is_err()),
            2 => assert_eq!(rx.next().await, None),
            3 => select! { _ = rx.recv() => {} default => panic!("a case was ready") },
            4 => select! { _ = async { rx.recv().await } => {} default => panic!("it was ready") },
            _ => select! { default => {} },
        }
    }
}

#[test]
fn a_loop_that_never_waits_still_yields_and_never_takes_default() {
    alone(async {
        for (form, nested) in (0..6).flat_map(|form| [(form, false), (form, true)]) {
            let stop = Arc::new(AtomicBool::new(false));
            let stopper = stop.clone();
            go(async move {
                // Several yields, so that the budget runs out at different points.
                for _ in 0..5 {
                    yield_now().await;
                }
                stopper.store(true, SeqCst);
            });
            let spin = spin_on_a_closed_channel(form, &stop);
            match nested {
                true => FuturesUnordered::from_iter([spin]).collect().await,
                false => spin.await,
            }
        }
    });
}

#[test]
fn a_spent_budget_does_not_livelock_a_foreign_executor() {
    alone(async {
        let (tx, rx) = chan(1);
        futures::executor::block_on(async {
            for n in 0..1000 {
                tx.send(n).await.unwrap();
                assert_eq!(rx.recv().await, Some(n));
            }
        });
    });
}

#[test]
fn a_blocking_receive_in_a_goroutine_lets_its_sender_run() {
    on_procs(1, async {
        let (tx, rx) = chan(0);
        go(async move { (0..20).for_each(|n| tx.send_blocking(n).unwrap()) });
        assert!(std::iter::from_fn(|| rx.recv_blocking()).eq(0..20));
    });
}

#[test]
fn a_sleep_ends_a_select_and_the_send_did_not_happen() {
    on_each_runtime(|| async {
        let (tx, rx) = chan(0);
        let start = now();
        select! {
            _ = tx.send(1) => panic!("nobody receives"),
            () = sleep(Duration::from_millis(2)) => {}
        }
        assert!(now() - start >= Duration::from_millis(2));
        assert!(rx.try_recv().is_err());
    });
}

#[test]
fn a_value_ends_a_select_that_also_sleeps() {
    on_each_runtime(|| async {
        let (tx, rx) = chan(0);
        let receiver = spawn(async move {
            select! { n = rx.recv() => n, () = sleep(Duration::MAX) => None }
        });
        while tx.try_send(1).is_err() {
            yield_now().await;
        }
        assert_eq!(receiver.await.unwrap(), Some(1));
    });
}

#[test]
fn a_goroutine_blocked_for_ever_is_dropped_at_shutdown_and_not_before() {
    deadline(|| {
        let drops = DropCounter::default();
        let runtime = Runtime::builder().procs(1).monitor(false).build().unwrap();
        let (started_tx, started) = chan(5);
        for form in 0..5 {
            let (token, started_tx) = (drops.token(), started_tx.clone());
            runtime.go(async move {
                let (_token, (tx, rx)) = (token, chan(0));
                started_tx.try_send(()).unwrap();
                match form {
                    0 => _ = Receiver::<u8>::nil().recv().await,
                    1 => _ = Sender::nil().send(1).await,
                    2 => _ = rx.recv().await,
                    3 => select! { _ = tx.send(1) => {} _ = rx.recv() => {} },
                    _ => select! {},
                }
            });
        }
        (0..5).for_each(|_| started.recv_blocking().unwrap());
        // The only P runs this after the last of those polls has returned.
        runtime.block_on(runtime.spawn(async {})).unwrap();
        assert_eq!(drops.count(), 0);
        _ = runtime.shutdown(DEADLINE);
        assert_eq!(drops.count(), 5);
    });
}
