use std::sync::Arc;

use gosched::sync::{Cond, Mutex, WaitGroup};
use testkit::on_each_runtime;

use crate::support::{Manual, simulated, waiting};

fn waiter<'a>(cond: &'a Cond, mutex: &'a Mutex<()>) -> Manual<'a, ()> {
    waiting(async { drop(cond.wait(mutex.lock().await).await) })
}

#[test]
fn each_signal_wakes_one_waiter_oldest_first() {
    let (cond, mutex) = (Cond::new(), Mutex::new(()));
    let waiters = [(); 3].map(|()| waiter(&cond, &mutex));
    cond.signal();
    assert_eq!(
        waiters.each_ref().map(Manual::is_woken),
        [true, false, false]
    );
    cond.signal();
    assert_eq!(
        waiters.each_ref().map(Manual::is_woken),
        [true, true, false]
    );
}

#[test]
fn a_later_waiter_neither_inherits_nor_steals_a_signal() {
    let (cond, mutex) = (Cond::new(), Mutex::new(()));
    cond.signal();
    cond.broadcast();
    let first = waiter(&cond, &mutex);
    cond.signal();
    let mut second = waiter(&cond, &mutex);
    first.finish();
    assert!(second.poll().is_pending());
}

#[test]
fn a_broadcast_wakes_exactly_those_who_were_waiting() {
    let (cond, mutex) = (Cond::new(), Mutex::new(()));
    let [first, second, dropped] = [(); 3].map(|()| waiter(&cond, &mutex));
    cond.broadcast();
    let mut later = waiter(&cond, &mutex);
    first.finish();
    second.finish();
    drop(dropped);
    assert!(later.poll().is_pending());
}

#[test]
fn a_signalled_waiter_that_is_dropped_passes_the_signal_on() {
    simulated(async || {
        let (cond, mutex) = (Cond::new(), Mutex::new(()));
        let [unpolled, mut relocking, last] = [(); 3].map(|()| waiter(&cond, &mutex));
        let guard = mutex.lock().await;
        cond.signal();
        drop(unpolled);
        assert!(relocking.is_woken() && relocking.poll().is_pending() && !last.is_woken());
        drop(relocking);
        drop(guard);
        last.finish();
    });
}

#[test]
fn goroutines_take_turns_without_losing_a_wake_up() {
    on_each_runtime(|| async {
        let (shared, wg) = (Arc::new((Mutex::new(0), Cond::new())), WaitGroup::new());
        for id in 0..4 {
            let shared = shared.clone();
            wg.go(async move {
                let (mutex, cond) = &*shared;
                for _ in 0..200 {
                    let mut turn = mutex.lock().await;
                    while *turn % 4 != id {
                        turn = cond.wait(turn).await;
                    }
                    *turn += 1;
                    cond.broadcast();
                }
            });
        }
        wg.wait().await;
        assert_eq!(*shared.0.lock().await, 800);
    });
}

#[test]
fn a_broadcast_without_the_lock_reaches_an_old_waiter_while_a_new_one_arrives() {
    on_each_runtime(|| async {
        for _ in 0..200 {
            let shared = Arc::new((Mutex::new(()), Cond::new()));
            let (mutex, cond) = &*shared;
            let mut old = Box::pin(cond.wait(mutex.lock().await));
            while mutex.try_lock().is_none() {
                assert!(futures::poll!(&mut old).is_pending());
                gosched::yield_now().await;
            }
            let (newcomer, announcer) = (shared.clone(), shared.clone());
            let new = gosched::spawn(async move {
                let (mutex, cond) = &*newcomer;
                drop(cond.wait(mutex.lock().await).await);
            });
            gosched::go(async move { announcer.1.broadcast() });
            drop(old.await);
            new.abort();
        }
    });
}
