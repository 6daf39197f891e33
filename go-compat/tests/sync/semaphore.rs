use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use gosched::sync::{Semaphore, WaitGroup};
use gosched::{time, yield_now};
use testkit::on_each_runtime;

use crate::support::{Manual, ms, panic_message, simulated, waiting};

#[test]
fn weights_add_up_to_the_capacity() {
    let semaphore = Semaphore::new(5);
    let held = [2, 3, 0].map(|weight| semaphore.try_acquire(weight).unwrap());
    assert!(semaphore.try_acquire(1).is_none());
    drop(held);
    assert!(semaphore.try_acquire(6).is_none());
    drop(semaphore.acquire_blocking(5));
}

#[test]
fn the_smallest_and_largest_capacities_work() {
    assert!(Semaphore::new(0).try_acquire(1).is_none());
    let semaphore = Semaphore::new(usize::MAX);
    let one = semaphore.try_acquire(1).unwrap();
    assert!(semaphore.try_acquire(usize::MAX).is_none());
    drop(one);
    let _all = semaphore.try_acquire(usize::MAX).unwrap();
    assert!(semaphore.try_acquire(1).is_none());
}

#[test]
fn misuse_panics_with_the_numbers() {
    let semaphore = Semaphore::new(2);
    let message = panic_message(|| semaphore.acquire(3));
    assert!(message.contains("weight of 3") && message.contains("capacity is 2"));
    assert!(panic_message(|| semaphore.release(1)).contains("only 0"));
}

#[test]
fn forgotten_weight_is_released_by_hand() {
    simulated(async || {
        let semaphore = Semaphore::new(2);
        semaphore.acquire(2).await.forget();
        let waiter = waiting(semaphore.acquire(1));
        semaphore.release(1);
        let _permit = waiter.finish();
        assert!(semaphore.try_acquire(1).is_none());
    });
}

#[test]
fn light_requests_do_not_pass_a_heavy_one_until_it_gives_up() {
    simulated(async || {
        let semaphore = Semaphore::new(3);
        let _held = semaphore.acquire(1).await;
        let heavy = waiting(semaphore.acquire(3));
        assert!(semaphore.try_acquire(1).is_none());
        let light = [(); 2].map(|()| waiting(semaphore.acquire(1)));
        drop(heavy);
        drop(light.map(Manual::finish));
    });
}

#[test]
fn a_newcomer_takes_only_what_woken_waiters_leave() {
    simulated(async || {
        let semaphore = Semaphore::new(3);
        let held = semaphore.acquire(3).await;
        let waiter = waiting(semaphore.acquire(2));
        drop(held);
        assert!(semaphore.try_acquire(2).is_none());
        let _spare = semaphore.try_acquire(1).unwrap();
        drop(waiter.finish());
    });
}

#[test]
fn a_woken_waiter_that_is_dropped_or_stalls_is_passed_over() {
    simulated(async || {
        let semaphore = Semaphore::new(1);
        let held = semaphore.acquire(1).await;
        let [dropped, stalled, last] = [(); 3].map(|()| waiting(semaphore.acquire(1)));
        drop(held);
        drop(dropped);
        assert!(stalled.is_woken() && !last.is_woken());
        time::sleep(ms(50)).await;
        drop(last.finish());
        drop(stalled.finish());
    });
}

#[test]
fn the_capacity_is_never_exceeded() {
    on_each_runtime(|| async {
        let (semaphore, wg) = (Semaphore::new(7), WaitGroup::new());
        let in_use = Arc::new(AtomicUsize::new(0));
        for weight in (1..=7).cycle().take(20) {
            let (semaphore, in_use) = (semaphore.clone(), in_use.clone());
            wg.go(async move {
                for _ in 0..100 {
                    let _permit = semaphore.acquire(weight).await;
                    assert!(in_use.fetch_add(weight, SeqCst) + weight <= 7);
                    yield_now().await;
                    in_use.fetch_sub(weight, SeqCst);
                }
            });
        }
        wg.wait().await;
        assert!(semaphore.try_acquire(7).is_some());
    });
}
