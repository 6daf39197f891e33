use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::thread;

use tokio::runtime::Handle;
use tokio::task::{self, JoinSet};

use crate::{each_flavor, in_a_task};

#[test]
fn with_one_thread_blocking_tasks_run_on_it_in_order() {
    testkit::deadline(|| {
        for mut builder in each_flavor() {
            let runtime = builder.max_blocking_threads(1).build().unwrap();
            let (log, logged) = mpsc::channel();
            for number in 0..2000 {
                let log = log.clone();
                runtime.spawn_blocking(move || log.send((number, thread::current().id())));
            }
            let logged = Vec::from_iter(logged.iter().take(2000));
            let expected = Vec::from_iter((0..2000).map(|number| (number, logged[0].1)));
            assert_eq!(logged, expected);
        }
    });
}

#[test]
fn blocking_tasks_and_tasks_share_no_thread() {
    in_a_task(|| async {
        let (mut blocking, mut polling) = (HashSet::new(), HashSet::new());
        for _ in 0..200 {
            let here = || thread::current().id();
            blocking.insert(task::spawn_blocking(here).await.unwrap());
            polling.insert(task::spawn(async move { here() }).await.unwrap());
        }
        assert!(blocking.is_disjoint(&polling));
    });
}

#[test]
fn blocking_tasks_that_wait_for_each_other_all_get_a_thread() {
    const TASKS: usize = 40;
    in_a_task(|| async {
        for _ in 0..10 {
            let (barrier, mut tasks) = (Arc::new(Barrier::new(TASKS)), JoinSet::new());
            for barrier in vec![barrier; TASKS] {
                tasks.spawn_blocking(move || barrier.wait());
            }
            assert_eq!(tasks.join_all().await.len(), TASKS);
        }
    });
}

#[test]
fn they_get_their_threads_even_if_the_runtime_is_dropped_at_once() {
    const TASKS: usize = 8;
    testkit::deadline(|| {
        for mut builder in each_flavor() {
            let runtime = builder.build().unwrap();
            let barrier = Arc::new(Barrier::new(TASKS));
            let spawn = |barrier: Arc<Barrier>| runtime.spawn_blocking(move || barrier.wait());
            let tasks = Vec::from_iter(vec![barrier; TASKS].into_iter().map(spawn));
            let handle = runtime.handle().clone();
            drop(runtime);
            for task in tasks {
                testkit::now(task).unwrap();
            }
            let late = testkit::now(handle.spawn_blocking(|| ()));
            assert!(late.unwrap_err().is_cancelled());
        }
    });
}

#[test]
fn a_queued_blocking_task_can_be_aborted_and_a_running_one_cannot() {
    testkit::deadline(|| {
        for mut builder in each_flavor() {
            let runtime = builder.max_blocking_threads(1).build().unwrap();
            let ((started, has_started), (release, held)) = (mpsc::channel(), mpsc::channel());
            let running = runtime.spawn_blocking(move || {
                started.send(task::id()).unwrap();
                held.recv()
            });
            let queued = runtime.spawn_blocking(|| ());
            assert_eq!(has_started.recv(), Ok(running.id()));
            running.abort();
            queued.abort_handle().abort();
            release.send(7).unwrap();
            assert_eq!(runtime.block_on(running).unwrap(), Ok(7));
            assert!(runtime.block_on(queued).unwrap_err().is_cancelled());
        }
    });
}

#[test]
fn an_endless_queue_of_blocking_tasks_starves_no_file_operation() {
    fn again(stop: Arc<AtomicBool>) {
        if !stop.load(SeqCst) {
            task::spawn_blocking(|| again(stop));
        }
    }
    testkit::deadline(|| {
        for mut builder in each_flavor() {
            let runtime = builder.max_blocking_threads(1).build().unwrap();
            runtime.block_on(async {
                let stop = Arc::new(AtomicBool::new(false));
                (0..3).for_each(|_| again(stop.clone()));
                assert!(tokio::fs::try_exists("Cargo.toml").await.unwrap());
                stop.store(true, SeqCst);
            });
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn the_builders_name_and_hooks_cover_the_threads_of_file_operations() {
    testkit::deadline(|| {
        for mut builder in each_flavor() {
            let (started, stopped) = (Arc::new(Mutex::new(vec![])), Arc::new(AtomicUsize::new(0)));
            let (starts, stops) = (started.clone(), stopped.clone());
            let this_thread = || std::fs::read_link("/proc/thread-self").unwrap();
            let runtime = builder
                .thread_name("mine")
                .on_thread_start(move || {
                    let entry = (this_thread(), Handle::current().id());
                    starts.lock().unwrap().push(entry);
                })
                .on_thread_stop(move || _ = stops.fetch_add(1, SeqCst))
                .build()
                .unwrap();
            let name = runtime.block_on(tokio::fs::read_to_string("/proc/thread-self/comm"));
            assert_eq!(name.unwrap(), "mine\n");
            let thread = runtime.block_on(tokio::fs::read_link("/proc/thread-self"));
            let entry = (thread.unwrap(), runtime.handle().id());
            drop(runtime);
            assert!(started.lock().unwrap().contains(&entry));
            assert_eq!(stopped.load(SeqCst), started.lock().unwrap().len());
        }
    });
}
