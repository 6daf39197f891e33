//! How many Ms and Ps there are.

use std::sync::{Arc, Barrier};
use std::thread;

use gosched::runtime::{gomaxprocs, stats};
use gosched::{blocking, go, spawn, time, yield_now};
use testkit::{PROCS, on_procs, on_runtime};

use crate::support::*;

async fn spares_retire() {
    while stats().threads > stats().procs + 1 {
        time::sleep(100 * MS).await;
    }
}

#[test]
fn spare_threads_are_reused_and_then_retire() {
    let (starts, stops) = (Count::default(), Count::default());
    let builder = (procs(2).on_thread_start(starts.hook())).on_thread_stop(stops.hook());
    let (started, stopped) = (starts.clone(), stops.clone());
    on_runtime(builder, async move {
        for _ in 0..10 {
            meeting(20, Count::block_until).await;
        }
        assert!((20..60).contains(&started.get()), "{started:?}");
        spares_retire().await;
        blocking(|| stopped.block_until(17));
        meeting(20, Count::block_until).await;
    });
    assert_eq!(starts.get(), stops.get());
}

/// go#37772
#[test]
fn the_cap_holds_while_thousands_of_goroutines_sleep() {
    on_runtime(procs(2).max_threads(64), async {
        join_all((0..5000).map(|_| spawn(async { thread::sleep(20 * MS) }))).await;
        assert!((3..=64).contains(&stats().peak_threads), "{}", stats());
        spares_retire().await;
    });
}

#[test]
fn the_cap_holds_while_goroutines_compute() {
    on_runtime(procs(2).max_threads(3), async {
        join_all((0..30).map(|_| spawn(async { compute_for(20 * MS) }))).await;
        assert!(stats().peak_threads <= 3, "{}", stats());
    });
}

#[test]
fn at_the_cap_work_waits_for_a_thread() {
    for monitor in [true, false] {
        on_runtime(procs(1).max_threads(1).monitor(monitor), async {
            let ran = Count::default();
            (0..300).for_each(|_| go(ran.adder()));
            blocking(|| thread::sleep(30 * MS));
            assert_eq!((ran.get(), stats().peak_threads), (0, 1));
            ran.yield_until(300).await;
        });
    }
}

#[cfg(target_os = "linux")]
#[test]
fn goroutines_that_compute_get_few_extra_threads() {
    on_procs(2, async {
        join_all((0..60).map(|_| spawn(async { compute_for(20 * MS) }))).await;
        assert!(stats().peak_threads <= 20, "{}", stats().peak_threads);
        spares_retire().await;
    });
}

/// Like a synchronous pool, whose waiters are released by a goroutine that is queued behind them.
#[test]
fn any_number_may_wait_for_one_lock_and_their_threads_retire() {
    for inspect_threads in [true, false] {
        on_runtime(procs(2).inspect_threads(inspect_threads), async {
            let barrier = Arc::new(Barrier::new(300));
            let wait = |barrier: Arc<Barrier>| async move { _ = barrier.wait() };
            join_all((0..300).map(|_| spawn(wait(barrier.clone())))).await;
            assert!(stats().peak_threads <= 310, "{}", stats().peak_threads);
            spares_retire().await;
        });
    }
}

#[test]
fn waiting_for_one_of_our_own_locks_adds_few_threads() {
    on_procs(64, async {
        let (tx, rx) = gosched::chan(1024);
        let talk = |_| {
            let (tx, rx) = (tx.clone(), rx.clone());
            spawn(async move {
                for _ in 0..500 {
                    tx.send(()).await.unwrap();
                    rx.recv().await;
                }
            })
        };
        join_all((0..1000).map(talk)).await;
        assert!(stats().handoffs_asleep < 32, "{:?}", stats());
    });
}

#[test]
fn a_slow_start_hook_does_not_make_a_burst_of_threads() {
    on_runtime(
        procs(2).on_thread_start(|| thread::sleep(100 * MS)),
        async {
            let _silent = reader(&Count::default()).await;
            join_all((0..3).map(|_| spawn(async { compute_for(200 * MS) }))).await;
            assert!(stats().peak_threads <= 25, "{}", stats());
        },
    );
}

#[test]
fn gomaxprocs_returns_the_previous_value_and_zero_only_asks() {
    on_procs(3, async {
        assert_eq!([0, 5, 0, 1, 0].map(gomaxprocs), [3, 3, 5, 5, 1]);
    });
}

#[test]
fn growing_adds_parallelism_and_shrinking_takes_it_away() {
    on_runtime(procs(1).monitor(false), async {
        gomaxprocs(8);
        meeting(8, Count::block_until).await;
        gomaxprocs(1);
        // A P retires at its next checkpoint, and its M then rests.
        while stats().threads - stats().idle_threads > 1 {
            time::sleep(MS).await;
        }
        time::sleep(MS).await;
        let ran = Count::default();
        go(ran.adder());
        thread::sleep(30 * MS);
        assert_eq!(ran.get(), 0);
    });
}

#[test]
fn timers_outlive_the_p_on_which_they_were_armed() {
    on_runtime(procs(8).monitor(false), async {
        let arrived = Count::default();
        let sleeper = |arrived: Count| async move {
            arrived.add();
            arrived.block_until(8);
            if arrived.add() == 16 {
                gomaxprocs(1);
            }
            time::sleep(30 * MS).await;
        };
        join_all((0..8).map(|_| spawn(sleeper(arrived.clone())))).await;
    });
}

#[test]
fn resizing_a_loaded_runtime_loses_no_goroutine_and_no_timer() {
    for (count, monitor) in PROCS.into_iter().zip([true, false, true, false]) {
        on_runtime(procs(count).monitor(monitor), async {
            let (runtime, done) = (gosched::Handle::current(), Count::default());
            let load = |number: u32| {
                let done = done.clone();
                spawn(async move {
                    for lap in number..number + 20 {
                        match lap % 5 {
                            0 => time::sleep(MS * (lap % 3)).await,
                            1 => _ = join_all((0..4).map(|_| spawn(async {}))).await,
                            2 if number.is_multiple_of(10) => blocking(|| thread::sleep(MS)),
                            _ => yield_now().await,
                        }
                    }
                    done.add();
                })
            };
            let loads: Vec<_> = (0..300).map(load).collect();
            let resizer = thread::spawn(move || {
                let mut random = fastrand::Rng::with_seed(1);
                while done.get() < 300 {
                    runtime.set_procs(random.usize(1..=16)).unwrap();
                    thread::sleep(MS / 10);
                }
            });
            join_all(loads).await;
            blocking(|| resizer.join().unwrap());
        });
    }
}
