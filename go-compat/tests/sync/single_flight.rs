use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use gosched::chan::Receiver;
use gosched::sync::{SingleFlight, WaitGroup};
use gosched::{chan, time, yield_now};
use testkit::{now, on_each_runtime};

use crate::support::{HOUR, Manual, ms, panic_message, simulated, waiting};

async fn answer(answers: &Receiver<u8>) -> u8 {
    answers.recv().await.expect("no answer")
}

async fn never_run() -> u8 {
    unreachable!("a second run")
}

#[test]
fn callers_of_one_key_share_a_run_and_are_released_together() {
    simulated(async || {
        let (group, (tx, answers)) = (SingleFlight::new(), chan(1));
        let runner = waiting(group.call("a", answer(&answers)));
        let [_shelved, rest @ ..] = [(); 4].map(|()| waiting(group.call("a", never_run())));
        assert_eq!(now(group.call("b", async { 2 })), 2);

        tx.try_send(1).unwrap();
        assert_eq!(runner.finish(), 1);
        assert_eq!(rest.map(Manual::finish), [1; 3]);
        assert_eq!(now(group.call("a", async { 3 })), 3);
    });
}

#[test]
fn one_waiter_takes_over_from_a_runner_that_is_dropped() {
    simulated(async || {
        let (group, (tx, answers)) = (SingleFlight::new(), chan(1));
        let runner = waiting(group.call((), pending()));
        let mut heir = waiting(group.call((), answer(&answers)));
        let mut other = waiting(group.call((), never_run()));
        drop(runner);
        assert!(heir.is_woken() && heir.poll().is_pending());
        other.still_waits();
        let newcomer = waiting(group.call((), never_run()));

        tx.try_send(7).unwrap();
        assert_eq!([heir, other, newcomer].map(Manual::finish), [7; 3]);
    });
}

#[test]
fn a_waiter_takes_over_from_a_runner_that_panics() {
    simulated(async || {
        let (group, (tx, answers)) = (SingleFlight::new(), chan(1));
        let runner = waiting(group.call((), answer(&answers)));
        let heir = waiting(group.call((), async { 2 }));
        drop(tx);
        assert_eq!(panic_message(|| runner.finish()), "no answer");
        assert_eq!(heir.finish(), 2);
    });
}

#[test]
fn an_heir_that_is_dropped_or_shelved_holds_up_nobody() {
    simulated(async || {
        let group = SingleFlight::new();
        let runner = waiting(group.call((), pending()));
        let dropped = waiting(group.call((), async { 1 }));
        let shelved = waiting(group.call((), never_run()));
        let mut last = Box::pin(group.call((), async { 3 }));
        assert!(time::timeout(ms(50), &mut last).await.is_err());
        drop((runner, dropped));
        assert_eq!(time::timeout(HOUR, last).await, Ok(3));
        assert_eq!(shelved.finish(), 3);
    });
}

#[test]
fn a_forgotten_run_keeps_its_waiters_and_leaves_the_next_alone() {
    simulated(async || {
        let (group, (old_tx, old), (new_tx, new)) = (SingleFlight::new(), chan(1), chan(1));
        let old = [(); 2].map(|()| waiting(group.call((), answer(&old))));
        group.forget(&());
        let runner = waiting(group.call((), answer(&new)));
        old_tx.try_send(1).unwrap();
        assert_eq!(old.map(Manual::finish), [1; 2]);

        let waiter = waiting(group.call((), never_run()));
        new_tx.try_send(2).unwrap();
        assert_eq!([runner, waiter].map(Manual::finish), [2; 2]);
    });
}

#[test]
fn keys_and_values_are_freed_with_their_last_caller() {
    simulated(async || {
        let (group, shared) = (SingleFlight::new(), Arc::new(()));
        drop([(); 3].map(|()| waiting(group.call(shared.clone(), pending()))));
        assert_eq!(Arc::strong_count(&shared), 1);
        now(group.call(shared.clone(), async { shared.clone() }));
        assert_eq!(Arc::strong_count(&shared), 1);
        assert_eq!(format!("{group:?}"), "SingleFlight { in_flight: 0 }");
    });
}

#[test]
fn a_key_never_has_two_runs_at_once_or_a_stale_value() {
    #[derive(Default)]
    struct Shared {
        group: SingleFlight<(), usize>,
        is_running: AtomicBool,
        runs: AtomicUsize,
    }

    on_each_runtime(|| async {
        let (shared, wg) = (Arc::new(Shared::default()), WaitGroup::new());
        for _ in 0..20 {
            let shared = shared.clone();
            wg.go(async move {
                let mut latest = 0;
                for _ in 0..200 {
                    let work = async {
                        assert!(!shared.is_running.swap(true, SeqCst));
                        yield_now().await;
                        shared.is_running.store(false, SeqCst);
                        shared.runs.fetch_add(1, SeqCst) + 1
                    };
                    let run = shared.group.call((), work).await;
                    assert!(run > latest);
                    latest = run;
                }
            });
        }
        wg.wait().await;
    });
}
