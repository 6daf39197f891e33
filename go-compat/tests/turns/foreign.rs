//! Futures on another executor, for which only time can tell.

use std::pin::pin;
use std::thread;

use futures::executor::block_on;
use gosched::chan;
use gosched::sync::Mutex;
use testkit::{deadline, wait_until, waiting};

use crate::shelve;

#[test]
fn a_task_that_has_shelved_a_receive_gets_every_value_in_order() {
    deadline(|| {
        block_on(async {
            let (tx, rx) = chan(8);
            let _shelved = shelve(rx.recv()).await;
            (1..=3).for_each(|n| tx.try_send(n).unwrap());
            drop(tx);
            for expected in [Some(1), Some(2), Some(3), None] {
                assert_eq!(rx.recv().await, expected);
            }
        });
    });
}

#[test]
fn a_value_passes_to_another_task_in_time() {
    deadline(|| {
        let ((tx, rx), (other_tx, other)) = (chan(0), chan(0));
        let _shelved = (waiting(rx.recv()), waiting(other.recv()));
        tx.try_send(1).unwrap();
        other_tx.try_send(2).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| wait_until(|| other.try_recv() == Ok(2)));
            assert_eq!(block_on(rx.recv()), Some(1));
        });
    });
}

#[test]
fn a_lock_passes_shelved_waiters_in_time() {
    for count in [1, 12] {
        deadline(move || {
            let lock = Mutex::new(());
            let guard = lock.try_lock().unwrap();
            let _shelved: Vec<_> = (0..count).map(|_| waiting(lock.lock())).collect();
            block_on(async {
                let mut behind = pin!(lock.lock());
                assert!(futures::poll!(&mut behind).is_pending());
                drop(guard);
                drop(behind.await);
            });
        });
    }
}

#[cfg(target_os = "linux")]
#[test]
fn unlocking_beside_waiters_of_another_executor_starts_nothing() {
    testkit::isolated(|| {
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let (before, lock) = (threads(), Mutex::new(()));
        let guard = lock.try_lock().unwrap();
        let waiters = [(); 2].map(|()| waiting(lock.lock()));
        drop(guard);
        assert_eq!(threads(), before);
        waiters.into_iter().for_each(|waiter| drop(waiter.finish()));
        assert_eq!(threads(), before);
    });
}

/// The sanitizers check this one.
#[test]
fn a_waiter_that_has_outlived_its_block_on_can_keep_time_and_be_called() {
    deadline(|| {
        let lock = Mutex::new(());
        let guard = lock.try_lock().unwrap();
        let (first, orphan) = (waiting(lock.lock()), gosched::block_on(shelve(lock.lock())));
        drop((guard, first));
        drop(block_on(orphan));
    });
}
