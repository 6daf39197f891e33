use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll};
use std::thread;
use std::time::Duration;

use tokio::runtime::Builder;
use tokio::task::{self, JoinSet};

use crate::{current_thread, each_flavor, in_a_task, one_worker};

#[test]
fn a_task_that_blocks_the_only_worker_stalls_no_other() {
    testkit::deadline(|| {
        let runtime = one_worker();
        let blocker = runtime.spawn(async {
            let (tx, rx) = mpsc::channel();
            tokio::spawn(async move { tx.send(7) });
            rx.recv()
        });
        assert_eq!(runtime.block_on(blocker).unwrap(), Ok(7));
    });
}

#[test]
fn a_current_thread_runtime_keeps_its_tasks_when_one_blocks() {
    testkit::deadline(|| {
        let threads = current_thread().block_on(async {
            let tasks = (0..3).map(|_| async {
                thread::sleep(Duration::from_millis(30));
                thread::current().id()
            });
            tasks.collect::<JoinSet<_>>().join_all().await
        });
        assert_eq!(threads, [thread::current().id(); 3]);
    });
}

#[test]
fn a_detached_tasks_panic_ends_nothing_else() {
    in_a_task(|| async {
        let doomed = tokio::spawn(async { panic!("on purpose") }).abort_handle();
        while !doomed.is_finished() {
            task::yield_now().await;
        }
        assert_eq!(tokio::spawn(async { 7 }).await.unwrap(), 7);
    });
}

#[test]
fn dropping_a_runtime_waits_for_a_blocking_task() {
    testkit::deadline(|| {
        for runtime in [current_thread(), one_worker()] {
            let (started, has_started) = mpsc::channel();
            let finished = Arc::new(AtomicBool::new(false));
            let flag = finished.clone();
            runtime.spawn_blocking(move || {
                started.send(()).unwrap();
                thread::sleep(Duration::from_millis(50));
                flag.store(true, SeqCst);
            });
            has_started.recv().unwrap();
            drop(runtime);
            assert!(finished.load(SeqCst));
        }
    });
}

#[test]
fn max_blocking_threads_limits_blocking_tasks_and_no_others() {
    testkit::deadline(|| {
        for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
            let runtime = builder.max_blocking_threads(1).build().unwrap();
            let running = Arc::new(AtomicUsize::new(0));
            let handle = runtime.handle().clone();
            let mut tasks = JoinSet::new();
            for _ in 0..8 {
                let running = running.clone();
                let work = move || {
                    let others = running.fetch_add(1, SeqCst);
                    gosched::block_on(tokio::spawn(task::yield_now())).unwrap();
                    running.fetch_sub(1, SeqCst);
                    others
                };
                tasks.spawn_blocking_on(work, &handle);
            }
            assert_eq!(runtime.block_on(tasks.join_all()), [0; 8]);
        }
    });
}

#[test]
fn a_join_set_gives_outputs_in_the_order_they_came() {
    testkit::deadline(|| {
        let runtime = Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build()
            .unwrap();
        runtime.block_on(async {
            let sleepers = [3, 1, 2].map(|seconds| async move {
                tokio::time::sleep(Duration::from_secs(seconds)).await;
                seconds
            });
            let set = JoinSet::from_iter(sleepers);
            tokio::time::sleep(Duration::from_secs(4)).await;
            assert_eq!(set.join_all().await, [1, 2, 3]);
        });
    });
}

#[test]
fn block_on_drops_its_future_inside_the_runtime() {
    struct SpawnsWhenDropped(mpsc::Sender<bool>);
    impl Future for SpawnsWhenDropped {
        type Output = ();
        fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
            Poll::Ready(())
        }
    }
    impl Drop for SpawnsWhenDropped {
        fn drop(&mut self) {
            tokio::spawn(async {});
            // This one needs the helper.
            let spawned = tokio::process::Command::new("true").spawn();
            self.0.send(spawned.is_ok()).unwrap();
        }
    }
    testkit::deadline(|| {
        for mut builder in each_flavor() {
            let (runtime, (tx, rx)) = (builder.build().unwrap(), mpsc::channel());
            let future = || SpawnsWhenDropped(tx.clone());
            runtime.block_on(future());
            runtime.handle().block_on(future());
            task::LocalSet::new().block_on(&runtime, future());
            assert_eq!(Vec::from_iter(rx.try_iter()), [true; 3]);
        }
    });
}

#[test]
fn threads_take_turns_at_driving_a_current_thread_runtime() {
    testkit::deadline(|| {
        let runtime = current_thread();
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for number in 0..500 {
                        let task = runtime.spawn(async move { number });
                        assert_eq!(runtime.block_on(task).unwrap(), number);
                    }
                });
            }
        });
    });
}
