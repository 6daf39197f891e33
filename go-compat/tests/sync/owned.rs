//! Guards that can move into a goroutine.

use std::sync::Arc;

use gosched::spawn;
use gosched::sync::{Mutex, OwnedMutexGuard, RwLock, Semaphore};
use testkit::on_each_runtime;

#[test]
fn an_owned_guard_holds_its_lock_in_another_goroutine_and_keeps_it_alive() {
    on_each_runtime(|| async {
        let (mutex, lock) = (Arc::new(Mutex::new(1)), Arc::new(RwLock::new(1)));
        let (mut guard, mut writing) = (
            mutex.clone().lock_owned().await,
            lock.clone().write_owned().await,
        );
        assert!(Arc::ptr_eq(OwnedMutexGuard::mutex(&guard), &mutex));
        assert!(
            mutex.clone().try_lock_owned().is_none() && lock.clone().try_read_owned().is_none()
        );
        spawn(async move { (*guard, *writing) = (2, 3) });
        let (guard, reading) = (mutex.lock_owned().await, lock.clone().read_owned().await);
        assert!(lock.clone().try_write_owned().is_none() && lock.try_read_owned().is_some());
        assert_eq!(format!("{guard} {reading:?}"), "2 3");
    });
}

#[test]
fn a_wait_for_a_permit_can_move_into_a_goroutine() {
    on_each_runtime(|| async {
        let semaphore = Semaphore::new(2);
        let held = semaphore.acquire(1).await;
        let waiter = spawn(semaphore.acquire_owned(2));
        drop(held);
        let permit = waiter.await.unwrap();
        assert!(semaphore.try_acquire(1).is_none());
        drop(permit);
        assert!(semaphore.try_acquire(2).is_some());
    });
}
