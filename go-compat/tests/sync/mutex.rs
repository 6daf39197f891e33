use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use gosched::sync::{Mutex, WaitGroup};
use gosched::{Runtime, go, spawn, time, yield_now};
use testkit::on_each_runtime;

use crate::support::{HOUR, Log, Manual, ms, panic_message, settle, simulated, waiting};

#[test]
fn try_lock_fails_only_while_the_lock_is_held() {
    let mut mutex = Mutex::new(1);
    let guard = mutex.try_lock().unwrap();
    assert!(mutex.try_lock().is_none());
    assert_eq!(format!("{mutex:?} {guard}"), "Mutex(<locked>) 1");
    drop(guard);
    *mutex.try_lock().unwrap() += 1;
    *mutex.get_mut() += 1;
    assert_eq!(mutex.into_inner(), 3);
}

#[test]
fn futures_and_guards_are_send_for_data_that_is_not_sync() {
    fn send<T: Send>(value: T) -> T {
        value
    }
    let mutex = Mutex::new(Cell::new(7));
    assert_eq!(send(testkit::now(send(mutex.lock()))).get(), 7);
}

#[test]
fn no_update_is_lost_among_2_to_256_contenders() {
    on_each_runtime(|| async {
        for contenders in [2, 16, 256] {
            let (total, wg) = (Arc::new(Mutex::new(0)), WaitGroup::new());
            for _ in 0..contenders {
                let total = total.clone();
                wg.go(async move {
                    for turn in 0..4096 / contenders {
                        let mut total = total.lock().await;
                        let seen = *total;
                        if turn % 7 == 0 {
                            yield_now().await;
                        }
                        *total = seen + 1;
                    }
                });
            }
            wg.wait().await;
            assert_eq!(*total.lock().await, 4096);
        }
    });
}

#[test]
fn threads_and_foreign_executors_share_the_lock() {
    testkit::deadline(|| {
        let total = Mutex::new(0);
        std::thread::scope(|scope| {
            scope.spawn(|| (0..5000).for_each(|_| *total.lock_blocking() += 1));
            scope.spawn(|| {
                futures::executor::block_on(async {
                    for _ in 0..5000 {
                        *total.lock().await += 1;
                    }
                });
            });
        });
        assert_eq!(total.into_inner(), 10_000);
    });
}

#[test]
fn a_panic_unlocks_and_does_not_poison() {
    let mutex = Mutex::new(0);
    panic_message(|| {
        let mut guard = mutex.try_lock().unwrap();
        *guard = 1;
        panic!("while holding the lock");
    });
    assert_eq!(*mutex.try_lock().unwrap(), 1);
}

#[test]
fn waiters_are_served_in_order() {
    simulated(async || {
        let (mutex, log) = (Arc::new(Mutex::new(())), Log::default());
        let guard = mutex.lock().await;
        for id in 0..5 {
            let (mutex, log) = (mutex.clone(), log.clone());
            go(async move {
                let _guard = mutex.lock().await;
                log.push(id);
            });
            settle().await;
        }
        drop(guard);
        settle().await;
        assert_eq!(log.take(), [0, 1, 2, 3, 4]);
    });
}

#[test]
fn a_newcomer_passes_a_recent_waiter_who_keeps_its_place() {
    simulated(async || {
        let mutex = Mutex::new(());
        let guard = mutex.lock().await;
        let (mut first, second) = (waiting(mutex.lock()), waiting(mutex.lock()));
        drop(guard);
        let newcomer = mutex.try_lock().expect("barging");
        assert!(first.is_woken() && first.poll().is_pending());
        drop(newcomer);
        assert!(!second.is_woken());
        drop(first.finish());
        drop(second.finish());
    });
}

#[test]
fn a_waiter_past_a_millisecond_is_handed_the_lock() {
    simulated(async || {
        let mutex = Mutex::new(());
        let guard = mutex.lock().await;
        let waiter = waiting(mutex.lock());
        time::sleep(ms(2)).await;
        drop(guard);
        assert!(mutex.try_lock().is_none());
        let newcomer = waiting(mutex.lock());
        drop(waiter.finish());
        drop(newcomer.finish());
    });
}

#[test]
fn a_woken_waiter_that_is_dropped_wakes_the_next() {
    simulated(async || {
        for wait in [ms(0), ms(2)] {
            let mutex = Mutex::new(());
            let guard = mutex.lock().await;
            let (first, second) = (waiting(mutex.lock()), waiting(mutex.lock()));
            time::sleep(wait).await;
            drop(guard);
            assert!(first.is_woken() && !second.is_woken());
            drop(first);
            drop(second.finish());
        }
    });
}

#[test]
fn waiters_that_are_no_longer_polled_keep_nobody_out() {
    on_each_runtime(|| async {
        for wait in [ms(0), ms(2)] {
            let mutex = Mutex::new(());
            let guard = mutex.lock().await;
            let mut stalled = [Box::pin(mutex.lock()), Box::pin(mutex.lock())];
            let mut behind = Box::pin(mutex.lock());
            for waiter in stalled.iter_mut().chain([&mut behind]) {
                assert!(futures::poll!(waiter).is_pending());
            }
            time::sleep(wait).await;
            drop(guard);
            drop(behind.await);
            for waiter in stalled {
                drop(waiter.await);
            }
        }
    });
}

#[test]
fn a_waiter_on_a_runtime_that_is_no_longer_driven_keeps_nobody_out() {
    for paused in [false, true] {
        testkit::deadline(move || {
            let runtime = Runtime::builder().caller_driven(true).build().unwrap();
            if paused {
                runtime.handle().pause_clock();
            }
            let mutex = Mutex::new(());
            let guard = mutex.try_lock().unwrap();
            let (_stalled, behind) = (waiting(mutex.lock()), waiting(mutex.lock()));
            // Entered but not driven, as it is from the moment that `block_on` returns.
            runtime.handle().block_on(async { drop(guard) });
            testkit::wait_until(|| behind.is_woken());
            drop(behind.finish());
        });
    }
}

/// event-listener#138. The first waiter makes the line, which the models cannot cover.
#[test]
fn the_first_wait_for_a_fresh_lock_races_with_its_release() {
    testkit::deadline(|| {
        for round in 0..400 {
            let (mutex, arrived) = (Mutex::new(0), AtomicBool::new(false));
            let mut guard = mutex.try_lock().unwrap();
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    arrived.store(true, Relaxed);
                    assert_eq!(*futures::executor::block_on(mutex.lock()), 1);
                });
                while !arrived.load(Relaxed) {
                    std::thread::yield_now();
                }
                (0..round % 200).for_each(|_| std::hint::spin_loop());
                *guard = 1;
                drop(guard);
            });
        }
    });
}

#[test]
fn an_unclaimed_reservation_lapses_for_try_lock_too() {
    simulated(async || {
        let mutex = Mutex::new(());
        let guard = mutex.lock().await;
        let _stalled = waiting(mutex.lock());
        time::sleep(ms(2)).await;
        drop(guard);
        assert!(mutex.try_lock().is_none());
        time::sleep(ms(50)).await;
        assert!(mutex.try_lock().is_some());
    });
}

#[test]
fn a_long_wait_wakes_nobody() {
    simulated(async || {
        let mutex = Mutex::new(());
        let _guard = mutex.lock().await;
        let waiters = [(); 2].map(|()| waiting(mutex.lock()));
        time::sleep(HOUR).await;
        assert!(!waiters.iter().any(Manual::is_woken));
    });
}

/// Takes ten turns beside a goroutine that relocks at once, and `hold`s the lock meanwhile.
async fn ten_turns_beside_a_hog<F: Future + Send + 'static>(hold: fn() -> F) {
    let stop = Arc::new(Mutex::new(false));
    let hog = stop.clone();
    let hog = spawn(async move {
        loop {
            let stop = hog.lock().await;
            if *stop {
                break;
            }
            hold().await;
        }
    });
    for turn in 1..=10 {
        yield_now().await;
        *stop.lock().await = turn == 10;
    }
    hog.await.unwrap();
}

#[test]
fn a_goroutine_that_relocks_at_once_starves_nobody() {
    on_each_runtime(|| ten_turns_beside_a_hog(yield_now));
    simulated(async || {
        let start = time::now();
        ten_turns_beside_a_hog(|| time::sleep(ms(1) / 10)).await;
        assert!(time::since(start) <= ms(12), "{:?}", time::since(start));
    });
}

#[test]
fn waiting_is_bounded_even_while_the_clock_stands_still() {
    simulated(async || ten_turns_beside_a_hog(yield_now).await);
}

#[test]
fn a_loop_on_a_free_lock_lets_others_run() {
    simulated(async || {
        let (mutex, stop) = (Mutex::new(()), Arc::new(AtomicBool::new(false)));
        let stopper = stop.clone();
        go(async move { stopper.store(true, Relaxed) });
        let spin = async {
            while !stop.load(Relaxed) {
                drop(mutex.lock().await);
            }
        };
        FuturesUnordered::from_iter([spin]).next().await;
    });
}

#[test]
fn a_forgotten_waiter_leaks_at_worst() {
    simulated(async || {
        let mutex = Box::new(Mutex::new(()));
        let guard = mutex.lock().await;
        std::mem::forget(waiting(mutex.lock()));
        std::mem::forget(waiting(mutex.lock()));
        drop(guard);
        let moved = *mutex;
        let guard = moved.lock().await;
        let waiter = waiting(moved.lock());
        drop(guard);
        time::sleep(ms(100)).await;
        drop(waiter.finish());
    });
}

#[test]
fn try_lock_among_waiters_loses_no_update_and_strands_nobody() {
    on_each_runtime(|| async {
        let total = Arc::new(Mutex::new(0));
        let contenders = [(); 8].map(|()| {
            let total = total.clone();
            spawn(async move {
                let mut added = 0;
                for turn in 0..200 {
                    let guard = match turn % 2 {
                        0 => total.try_lock(),
                        _ => Some(total.lock().await),
                    };
                    let Some(mut guard) = guard else { continue };
                    let seen = *guard;
                    yield_now().await;
                    *guard = seen + 1;
                    added += 1;
                }
                added
            })
        });
        let added = futures::future::try_join_all(contenders).await.unwrap();
        assert_eq!(*total.lock().await, added.iter().sum::<u32>());
    });
}
