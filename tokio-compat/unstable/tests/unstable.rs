use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use tokio::gosched;
use tokio::runtime::{Builder, HistogramConfiguration, RngSeed, TaskMeta, UnhandledPanic};
use tokio::task::{self, JoinSet, LocalSet};
use tokio_metrics::RuntimeMonitor;

fn each_flavor() -> [Builder; 2] {
    let mut threaded = Builder::new_multi_thread();
    threaded.worker_threads(2);
    [Builder::new_current_thread(), threaded]
}

#[test]
fn tokio_metrics_reports_what_ran() {
    const TASKS: u64 = 20;
    const SLOW: Duration = Duration::from_millis(5);
    testkit::deadline(|| {
        for mut builder in each_flavor() {
            let runtime = builder
                .enable_all()
                .enable_metrics_poll_time_histogram()
                .metrics_poll_time_histogram_configuration(HistogramConfiguration::linear(SLOW, 2))
                .build()
                .unwrap();
            let mut intervals = RuntimeMonitor::new(runtime.handle()).intervals();
            intervals.next();
            let registered = runtime.metrics().io_driver_fd_registered_count();
            let parent = runtime.spawn(async {
                let _listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
                std::thread::sleep(SLOW);
                for _ in 0..TASKS {
                    tokio::spawn(task::yield_now()).await.unwrap();
                }
                for _ in 0..200 {
                    task::coop::consume_budget().await;
                }
                tokio::spawn(pending::<()>());
            });
            runtime.block_on(parent).unwrap();

            let seen = intervals.next().unwrap();
            assert_eq!(seen.workers_count, runtime.metrics().num_workers());
            assert!(seen.total_polls_count > 2 * TASKS, "{seen:?}");
            assert!(seen.total_busy_duration >= SLOW, "{seen:?}");
            assert!(seen.mean_poll_duration > Duration::ZERO, "{seen:?}");
            assert!(seen.live_tasks_count >= 1, "{seen:?}");
            assert_eq!(runtime.metrics().spawned_tasks_count(), TASKS + 2);
            assert_eq!(seen.num_remote_schedules, 1);
            assert_eq!(seen.total_local_schedule_count, TASKS + 1);
            assert_eq!(seen.budget_forced_yield_count, 1);

            let metrics = runtime.metrics();
            let slow_polls = (0..metrics.num_workers())
                .map(|worker| metrics.poll_time_histogram_bucket_count(worker, 1));
            assert!(slow_polls.sum::<u64>() >= 1);
            assert_eq!(metrics.io_driver_fd_registered_count(), registered + 1);
        }
    });
}

#[test]
fn the_blocking_queue_is_measured() {
    testkit::deadline(|| {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.max_blocking_threads(1).build().unwrap();
        let ((started, has_started), (_hold, held)) = (mpsc::channel(), mpsc::channel::<()>());
        runtime.spawn_blocking(move || (started.send(()), held.recv()));
        has_started.recv().unwrap();
        (0..3).for_each(|_| drop(runtime.spawn_blocking(|| ())));
        assert_eq!(runtime.metrics().num_blocking_threads(), 1);
        assert_eq!(runtime.metrics().blocking_queue_depth(), 3);
    });
}

#[test]
fn a_dump_shows_each_tasks_name_and_where_it_began() {
    testkit::deadline(|| {
        for mut builder in each_flavor() {
            LocalSet::new().block_on(&builder.build().unwrap(), async {
                let named = |name| task::Builder::new().name(name);
                let mut set = JoinSet::<()>::new();
                let site = format!("{}:{}", file!(), line!() + 1);
                named("plain").spawn(pending::<()>()).unwrap();
                named("local").spawn_local(pending::<()>()).unwrap();
                set.build_task().name("member").spawn(pending()).unwrap();
                let expected = [&site, "\"plain\"", "\"local\"", "\"member\""];
                let shows_all = |dump: String| expected.iter().all(|text| dump.contains(text));
                while !shows_all(gosched::runtime::dump().to_string()) {
                    task::yield_now().await;
                }
            });
        }
    });
}

#[test]
fn task_hooks_come_in_order() {
    testkit::deadline(|| {
        for mut builder in each_flavor() {
            let log = Arc::new(Mutex::new(Vec::new()));
            let note = |event: &'static str| {
                let log = log.clone();
                move |task: &TaskMeta<'_>| {
                    let entry = (event, task.id(), task.spawned_at().line());
                    log.lock().unwrap().push(entry);
                }
            };
            let runtime = builder
                .on_task_spawn(note("spawn"))
                .on_before_task_poll(note("before"))
                .on_after_task_poll(note("after"))
                .on_task_terminate(note("end"))
                .build()
                .unwrap();
            let (task, line) = (runtime.spawn(task::yield_now()), line!());
            let id = task.id();
            runtime.block_on(task).unwrap();
            let expected = ["spawn", "before", "after", "before", "after", "end"];
            assert_eq!(*log.lock().unwrap(), expected.map(|it| (it, id, line)));
        }
    });
}

#[test]
fn an_unhandled_panic_can_stop_a_runtime_or_a_local_set() {
    testkit::deadline(|| {
        let panics = |run: &dyn Fn()| catch_unwind(AssertUnwindSafe(run)).is_err();
        let mut builder = Builder::new_current_thread();
        let mut set = LocalSet::new();
        set.unhandled_panic(UnhandledPanic::ShutdownRuntime);
        set.spawn_local(async { panic!("on purpose") });
        let runtime = builder.build().unwrap();
        assert!(panics(&|| set.block_on(&runtime, pending())));

        builder.unhandled_panic(UnhandledPanic::ShutdownRuntime);
        let runtime = builder.build().unwrap();
        runtime.spawn(async { panic!("on purpose") });
        let next = runtime.spawn(async {});
        assert!(panics(&|| runtime.block_on(pending())));
        assert!(!next.is_finished());
    });
}

#[test]
fn a_seed_decides_what_select_chooses() {
    testkit::deadline(|| {
        let choices = |seed: &[u8]| {
            let mut builder = Builder::new_current_thread();
            let runtime = builder.rng_seed(RngSeed::from_bytes(seed)).build().unwrap();
            let choose = async {
                let mut choices = Vec::new();
                for _ in 0..64 {
                    choices.push(tokio::select! { a = async { 0 } => a, b = async { 1 } => b });
                }
                choices
            };
            runtime.block_on(runtime.spawn(choose)).unwrap()
        };
        assert_eq!(choices(b"one"), choices(b"one"));
        assert_ne!(choices(b"one"), choices(b"two"));
    });
}
