//! Fairness beside hundreds of busy goroutines, where a waiter that is woken is queued for long.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use gosched::sync::{Cond, Mutex, RwLock, Semaphore, WaitGroup};
use gosched::{JoinHandle, Runtime, chan, go, spawn, time, yield_now};
use testkit::{on_procs, on_runtime};

use crate::{MS, shelve};

/// One round of the run queue then takes 30 ms on each P, which is several ticks.
fn load(procs: usize) {
    for _ in 0..600 * procs {
        go(async {
            loop {
                let start = Instant::now();
                while start.elapsed() < MS / 20 {}
                yield_now().await;
            }
        });
    }
}

/// Starts `wait`, and returns once it is waiting.
async fn in_line<F: Future<Output: Send> + Send + 'static>(wait: F) -> JoinHandle<F::Output> {
    let (tx, rx) = chan::<()>(0);
    let waiter = spawn(async move {
        let waiting = shelve(wait).await;
        drop(tx);
        waiting.await
    });
    rx.recv().await;
    waiter
}

/// Wakes whoever `release` does, and leaves it at the back of the run queue.
fn to_the_back(release: impl Sized) {
    drop(release);
    go(async {});
}

type Take = Arc<dyn Fn() -> BoxFuture<'static, Held> + Send + Sync>;

struct Held {
    _guard: Box<dyn Send>,
}

fn each_lock() -> [Take; 3] {
    fn boxed(guard: impl Send + 'static) -> Held {
        let _guard = Box::new(guard);
        Held { _guard }
    }
    let (mutex, rw_lock) = (Arc::new(Mutex::new(())), Arc::new(RwLock::new(())));
    let semaphore = Semaphore::new(1);
    [
        Arc::new(move || mutex.clone().lock_owned().map(boxed).boxed()),
        Arc::new(move || rw_lock.clone().write_owned().map(boxed).boxed()),
        Arc::new(move || semaphore.acquire_owned(1).map(boxed).boxed()),
    ]
}

/// No thread to spare, so that a queued goroutine stays behind the others.
fn one_thread() -> gosched::runtime::Builder {
    Runtime::builder().procs(1).max_threads(1)
}

#[test]
fn a_waiter_that_is_only_queued_keeps_its_turn_at_a_lock() {
    on_runtime(one_thread(), async {
        load(1);
        for take in each_lock() {
            let (held, has_had_it) = (take().await, Arc::new(AtomicBool::new(false)));
            let flag = has_had_it.clone();
            in_line(take().map(move |_held| flag.store(true, SeqCst))).await;
            time::sleep(2 * MS).await;
            to_the_back(held);
            drop(take().await);
            assert!(has_had_it.load(SeqCst));
        }
    });
}

#[test]
fn receivers_that_are_only_queued_keep_their_values() {
    on_runtime(one_thread(), async {
        load(1);
        for capacity in [0, 4] {
            let ((tx, rx), mut receivers) = (chan(capacity), Vec::new());
            for _ in 0..3 {
                let rx = rx.clone();
                receivers.push(in_line(async move { rx.recv().await }).await);
            }
            (0..3).for_each(|n| tx.try_send(n).unwrap());
            to_the_back(tx);
            assert_eq!(rx.recv().await, None);
            let received = join_all(receivers).await.into_iter().flatten().flatten();
            assert!(received.eq(0..3));
        }
    });
}

#[test]
fn senders_that_wait_are_served_in_order() {
    on_procs(2, async {
        load(2);
        let (tx, rx) = chan(0);
        for n in 0..3 {
            let tx = tx.clone();
            in_line(async move { tx.send(n).await }).await;
        }
        for n in 0..3 {
            assert_eq!(rx.recv().await, Some(n));
        }
    });
}

#[test]
fn a_signal_to_a_waiter_that_is_only_queued_wakes_no_other() {
    on_runtime(one_thread(), async {
        load(1);
        let shared = Arc::new((Mutex::new(()), Cond::new()));
        let wait = |shared: Arc<(Mutex<()>, Cond)>| {
            in_line(async move { drop(shared.1.wait(shared.0.lock().await).await) })
        };
        let (first, second) = (wait(shared.clone()).await, wait(shared.clone()).await);
        shared.1.signal();
        to_the_back(());
        first.await.unwrap();
        yield_now().await;
        assert!(!second.is_finished());
    });
}

#[test]
fn a_writer_is_passed_by_each_reader_once_at_most() {
    const READERS: usize = 20;
    on_procs(2, async {
        load(2);
        let (lock, reads) = (Arc::new(RwLock::new(())), Arc::new(AtomicUsize::new(0)));
        for _ in 0..READERS {
            let (lock, reads) = (lock.clone(), reads.clone());
            go(async move {
                loop {
                    let _reading = lock.read().await;
                    reads.fetch_add(1, SeqCst);
                    time::sleep(2 * MS).await;
                }
            });
        }
        for _ in 0..3 {
            let before = reads.load(SeqCst);
            while reads.load(SeqCst) < before + READERS {
                yield_now().await;
            }
            let mut write = Box::pin(lock.write());
            if futures::poll!(&mut write).is_pending() {
                let before = reads.load(SeqCst);
                let _writing = write.await;
                assert!(reads.load(SeqCst) <= before + READERS);
            }
        }
    });
}

#[test]
fn the_readers_that_a_writer_held_up_are_called_together() {
    on_runtime(one_thread(), async {
        let (lock, readers) = (Arc::new(RwLock::new(())), WaitGroup::new());
        let writing = lock.write().await;
        for _ in 0..50 {
            let (lock, readers) = (lock.clone(), readers.clone());
            readers.add(1);
            in_line(lock.read_owned().map(move |_reading| readers.done())).await;
        }
        drop(writing);
        assert_eq!(gosched::runtime::stats().local_queues, [50]);
        readers.wait().await;
    });
}
