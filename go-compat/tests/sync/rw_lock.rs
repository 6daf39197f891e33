use std::sync::Arc;

use gosched::sync::{RwLock, WaitGroup};
use gosched::{time, yield_now};
use testkit::on_each_runtime;

use crate::support::{Manual, ms, simulated, waiting};

#[test]
fn try_forms_follow_who_holds_the_lock() {
    let lock = RwLock::new(());
    let writer = lock.write_blocking();
    assert!(lock.try_read().is_none() && lock.try_write().is_none());
    drop(writer);
    let readers = [lock.read_blocking(), lock.try_read().unwrap()];
    assert!(lock.try_write().is_none());
    drop(readers);
    assert!(lock.try_write().is_some());
}

#[test]
fn readers_hold_the_lock_together() {
    on_each_runtime(|| async {
        let (lock, inside, wg) = (
            Arc::new(RwLock::new(())),
            WaitGroup::new(),
            WaitGroup::new(),
        );
        let writer = lock.write().await;
        inside.add(20);
        for _ in 0..20 {
            let (lock, inside) = (lock.clone(), inside.clone());
            wg.go(async move {
                let _reading = lock.read().await;
                inside.done();
                inside.wait().await;
            });
        }
        yield_now().await;
        drop(writer);
        wg.wait().await;
    });
}

#[test]
fn a_waiting_writer_holds_back_new_readers() {
    simulated(async || {
        let lock = RwLock::new(());
        let reading = lock.read().await;
        let writer = waiting(lock.write());
        assert!(lock.try_read().is_none());
        let readers = [(); 2].map(|()| waiting(lock.read()));
        drop(reading);
        assert!(lock.try_read().is_none());
        let writing = writer.finish();
        assert!(!readers.iter().any(Manual::is_woken));
        drop(writing);
        drop(readers.map(Manual::finish));
    });
}

#[test]
fn a_writer_that_gives_up_lets_the_readers_behind_it_in() {
    simulated(async || {
        let lock = RwLock::new(());
        let _reading = lock.read().await;
        let writer = waiting(lock.write());
        let reader = waiting(lock.read());
        drop(writer);
        drop(reader.finish());
    });
}

#[test]
fn a_writer_that_is_no_longer_polled_keeps_nobody_out() {
    simulated(async || {
        let lock = RwLock::new(());
        let reading = lock.read().await;
        let _stalled = waiting(lock.write());
        drop(reading);
        assert!(time::timeout(ms(100), lock.read()).await.is_ok());
    });
}

#[test]
fn a_reader_past_a_millisecond_is_not_passed_by_a_writer() {
    simulated(async || {
        let lock = RwLock::new(());
        let writing = lock.write().await;
        let reader = waiting(lock.read());
        time::sleep(ms(2)).await;
        drop(writing);
        assert!(lock.try_write().is_none());
        drop(reader.finish());
    });
}

#[test]
fn no_reader_sees_half_a_write() {
    on_each_runtime(|| async {
        let (pair, wg) = (Arc::new(RwLock::new((0, 0))), WaitGroup::new());
        for _ in 0..12 {
            let pair = pair.clone();
            wg.go(async move {
                for turn in 0..200 {
                    if turn % 5 == 0 {
                        let mut pair = pair.write().await;
                        pair.0 += 1;
                        yield_now().await;
                        pair.1 += 1;
                    } else {
                        let pair = pair.read().await;
                        let first = pair.0;
                        yield_now().await;
                        assert_eq!(first, pair.1);
                    }
                }
            });
        }
        wg.wait().await;
        assert_eq!(*pair.read().await, (480, 480));
    });
}
