//! Starting, joining and aborting goroutines, on one runtime or several.

use std::cell::Cell;
use std::future::pending;
use std::process::{self, ExitCode};
use std::rc::Rc;
use std::thread;

use futures::task::{Spawn, SpawnExt};
use gosched::runtime::{GoroutineId, gomaxprocs, num_goroutine, stats};
use gosched::{Handle, block_on, go, spawn, time, yield_now};
use testkit::{DropCounter, child, deadline, isolated, on_each_runtime, on_procs, on_runtime};

use crate::support::*;

#[test]
fn a_send_main_is_a_goroutine_of_the_default_runtime_and_gives_the_status() {
    #[gosched::main(procs = 3)]
    async fn main() -> ExitCode {
        assert!(GoroutineId::current().is_some());
        assert_eq!((gomaxprocs(0), num_goroutine()), (3, 1));
        assert_eq!(on_foreign_thread(|| gomaxprocs(0)), 3);
        ExitCode::from(7)
    }
    isolated(|| assert_eq!(main(), ExitCode::from(7)));
}

#[test]
fn another_main_runs_on_the_calling_thread() {
    #[gosched::main]
    async fn main() -> Result<(), String> {
        let local = Rc::new(thread::current().id());
        time::sleep(MS).await;
        assert_eq!(*local, thread::current().id());
        assert_ne!(thread::current().name(), Some("gosched-worker"));
        Err(spawn(async { "no luck".to_owned() }).await.unwrap())
    }
    let finished = child(|| process::exit(if main() == ExitCode::FAILURE { 9 } else { 0 }));
    assert_eq!(finished.status.code(), Some(9), "{finished:?}");
    assert!(finished.stderr.contains("no luck"), "{finished:?}");
}

/// tokio#5338
#[test]
fn the_process_waits_for_nobody_when_main_returns() {
    #[gosched::main(procs = 1)]
    async fn main() {
        let holding = Count::default();
        let (blocked, spinning) = (holding.hook(), holding.hook());
        go(async move {
            let (reader, _writer) = std::io::pipe().unwrap();
            blocked();
            _ = std::io::read_to_string(reader);
        });
        go(async move {
            spinning();
            compute_for(HOUR);
        });
        go(async {
            let _noisy = OnDrop(|| eprintln!("dropped"));
            pending::<()>().await;
        });
        holding.yield_until(2).await;
    }
    let finished = child(|| assert_eq!(main(), ExitCode::SUCCESS));
    assert!(
        finished.status.success() && finished.stderr.is_empty(),
        "{finished:?}"
    );
}

#[gosched::test(procs = 3)]
async fn the_test_attribute_gives_a_runtime_of_its_own() -> Result<(), gosched::JoinError> {
    assert_eq!((gomaxprocs(0), num_goroutine()), (3, 1));
    spawn(async {}).await
}

#[gosched::test]
#[should_panic = "in another goroutine"]
async fn a_panic_in_any_goroutine_fails_that_test_alone() {
    go(async { panic!("in another goroutine") });
    time::sleep(testkit::DEADLINE).await;
}

#[test]
fn the_default_runtime_starts_on_first_use() {
    isolated(|| {
        assert!(Handle::try_current().is_none());
        let ran = Count::default();
        go(ran.adder());
        ran.block_until(1);
        assert_eq!(Handle::global().stats().spawns, 1);
    });
}

#[test]
fn calls_work_while_a_threads_locals_are_destroyed() {
    type Farewell = OnDrop<Box<dyn FnMut()>>;
    thread_local!(static FAREWELL: Cell<Option<Farewell>> = const { Cell::new(None) });
    deadline(|| {
        let ran = Count::default();
        let done = ran.hook();
        let farewell = move || {
            block_on(time::sleep(MS));
            block_on(spawn(async {})).unwrap();
            done();
        };
        let visitor = thread::spawn(move || {
            FAREWELL.set(Some(OnDrop(Box::new(farewell))));
            block_on(spawn(async {})).unwrap();
        });
        visitor.join().unwrap();
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn a_dropped_handle_lets_its_goroutine_run_on_and_its_output_is_dropped_once() {
    on_each_runtime(|| async {
        let drops = DropCounter::default();
        for wait in [0, 1] {
            let token = drops.token();
            drop(spawn(async move {
                time::sleep(wait * MS).await;
                token
            }));
        }
        let token = drops.token();
        let finished = spawn(async { token });
        while !finished.is_finished() || drops.count() < 2 {
            yield_now().await;
        }
        assert_eq!(drops.count(), 2);
        drop(finished);
        assert_eq!(drops.count(), 3);
    });
}

#[test]
fn abort_cancels_a_goroutine_that_is_new_parked_or_runnable() {
    on_runtime(no_spare_threads(1), async {
        let drops = DropCounter::default();
        let hold = |token, yields| async move {
            let _token = token;
            match yields {
                true => Count::default().yield_until(1).await,
                false => time::sleep(HOUR).await,
            }
        };
        let token = drops.token();
        let handles = [
            started(hold(drops.token(), false)).await,
            started(hold(drops.token(), true)).await,
            spawn(async move { unreachable!("{token:?} was polled") }),
        ];
        for handle in &handles {
            handle.abort();
            handle.abort();
            assert!(!handle.is_finished());
        }
        assert_eq!(drops.count(), 0, "abort runs no destructor");
        for handle in handles {
            let id = handle.id();
            let error = handle.await.unwrap_err();
            assert!(error.is_cancelled() && error.id() == id, "{error}");
        }
        assert_eq!((drops.count(), stats().timers, num_goroutine()), (3, 0, 1));
    });
}

#[test]
fn abort_lets_a_poll_finish_and_keeps_its_output() {
    on_each_runtime(|| async {
        let step = Count::default();
        let inside = step.clone();
        let handle = spawn(async move {
            inside.add();
            inside.block_until(2);
            7
        });
        step.clone().yield_until(1).await;
        handle.abort();
        step.add();
        assert_eq!(handle.await.unwrap(), 7);
    });
}

#[test]
fn an_abort_from_another_thread_is_never_lost() {
    on_each_runtime(|| async {
        let (tx, rx) = std::sync::mpsc::channel::<gosched::AbortHandle>();
        let aborter = thread::spawn(move || rx.iter().for_each(|handle| handle.abort()));
        for _ in 0..300 {
            let handle = spawn(pending::<()>());
            tx.send(handle.abort_handle()).unwrap();
            assert!(handle.await.unwrap_err().is_cancelled());
        }
        drop(tx);
        aborter.join().unwrap();
    });
}

#[test]
fn a_large_future_is_moved_to_the_heap() {
    on_procs(1, async {
        let large = async {
            let bytes = std::hint::black_box([1_u8; 64 << 10]);
            yield_now().await;
            bytes.iter().map(|&byte| usize::from(byte)).sum::<usize>()
        };
        assert_eq!(spawn(large).await.unwrap(), 64 << 10);
    });
}

/// In a debug build each move of a future takes as much stack again.
#[test]
fn every_way_to_start_a_goroutine_takes_a_future_of_400_kib() {
    struct Large([u8; 400 << 10]);
    impl Future for Large {
        type Output = ();
        fn poll(
            self: std::pin::Pin<&mut Self>,
            _: &mut std::task::Context<'_>,
        ) -> std::task::Poll<()> {
            std::task::Poll::Ready(_ = std::hint::black_box(&self.0))
        }
    }
    const LARGE: Large = Large([0; _]);
    let ways: [fn(); _] = [
        || gosched::go(LARGE),
        || drop(spawn(LARGE)),
        || drop(gosched::Handle::current().spawn(LARGE)),
        || gosched::sync::WaitGroup::new().go(LARGE),
        || gosched::scope(|scope| scope.go(LARGE)),
        || gosched::block_on(LARGE),
        || {
            let large = async {
                let bytes = [0_u8; 400 << 10];
                yield_now().await;
                std::hint::black_box(&bytes).first().map(drop).ok_or(())
            };
            gosched::block_on(gosched::sync::ErrGroup::new().go(large));
        },
    ];
    for way in ways {
        on_procs(1, async move { way() });
    }
}

#[test]
fn goroutines_stay_on_their_own_runtime() {
    deadline(|| {
        let [two, three] = [2, 3].map(|count| procs(count).build().unwrap());
        let other = three.handle().clone();
        let seen = two.spawn(async move {
            let there = other.spawn(async { spawn(async { gomaxprocs(0) }).await.unwrap() });
            let entered = other.block_on(async { spawn(async { gomaxprocs(0) }).await });
            [there.await.unwrap(), entered.unwrap(), gomaxprocs(0)]
        });
        assert_eq!(three.block_on(seen).unwrap(), [3, 3, 2]);
    });
}

#[test]
fn a_handle_is_a_futures_spawner() {
    deadline(|| {
        let runtime = procs(1).build().unwrap();
        let handle = runtime.handle().clone();
        assert_eq!(block_on(handle.spawn_with_handle(async { 7 }).unwrap()), 7);
        drop(runtime);
        assert!(handle.status().unwrap_err().is_shutdown());
    });
}

#[test]
fn stats_count_goroutines_timers_and_spawns() {
    on_each_runtime(|| async {
        for _ in 0..10 {
            started(time::sleep(HOUR)).await;
        }
        let stats = stats();
        assert_eq!((stats.goroutines, stats.timers, stats.spawns), (11, 10, 11));
    });
}
