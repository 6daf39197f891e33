use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use gosched::sync::{Once, WaitGroup};
use gosched::yield_now;
use testkit::{DropCounter, on_each_runtime};

use crate::support::{Manual, panic_message, simulated, waiting};

#[test]
fn one_action_runs_and_every_caller_waits_for_it() {
    on_each_runtime(|| async {
        let (shared, wg) = (
            Arc::new((Once::new(), AtomicUsize::new(0))),
            WaitGroup::new(),
        );
        for _ in 0..50 {
            let shared = shared.clone();
            wg.go(async move {
                let (once, runs) = &*shared;
                once.call(async {
                    yield_now().await;
                    runs.fetch_add(1, Relaxed);
                })
                .await;
                assert_eq!(runs.load(Relaxed), 1);
            });
        }
        wg.wait().await;
    });
}

#[test]
fn the_first_value_is_kept_and_its_future_is_freed() {
    let (once, drops) = (Once::new(), DropCounter::default());
    assert_eq!(once.get(), None);
    for value in [1, 2] {
        let token = drops.token();
        let init = async move {
            let _owned = &token;
            value
        };
        assert_eq!(testkit::now(once.get_or_init(init)), &1);
    }
    assert_eq!((once.get(), drops.count()), (Some(&1), 2));
}

#[test]
fn an_action_that_panics_counts_as_done() {
    let once = Once::new();
    let first = || Manual::new(once.call(async { panic!("first") })).poll();
    assert_eq!(panic_message(first), "first");
    assert!(
        Manual::new(once.call(async { panic!("second") }))
            .poll()
            .is_ready()
    );
}

#[test]
fn an_initialiser_that_panics_fails_every_caller() {
    let once = Once::<u8>::new();
    let first = || Manual::new(once.get_or_init(async { panic!("first") })).poll();
    assert_eq!(panic_message(first), "first");
    let second = || Manual::new(once.get_or_init(async { 2 })).poll();
    assert!(panic_message(second).contains("initialiser of this Once panicked"));
}

#[test]
fn a_waiter_takes_over_from_an_initialiser_that_is_dropped() {
    simulated(async || {
        let once = Once::new();
        let first = waiting(once.get_or_init(pending()));
        let second = waiting(once.get_or_init(async { 2 }));
        drop(first);
        assert_eq!(second.finish(), &2);
    });
}

#[test]
fn an_initialiser_that_is_dropped_wakes_only_its_successor() {
    simulated(async || {
        let once = Once::<u8>::new();
        let [first, rest @ ..] = [(); 4].map(|()| waiting(once.get_or_init(pending())));
        drop(first);
        assert_eq!(rest.each_ref().map(Manual::is_woken), [true, false, false]);
    });
}
