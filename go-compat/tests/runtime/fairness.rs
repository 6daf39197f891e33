//! Goroutines that are always runnable starve nothing, with no help from another thread.

use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use gosched::runtime::stats;
use gosched::sync::Mutex;
use gosched::{Handle, chan, go, select, spawn, time, yield_now};
use gosched_executor::budget;
use testkit::{PROCS, WakeCounter, deadline, on_runtime};

use crate::support::*;

/// Has a local goroutine, one from a foreign thread, a timer and a socket compete with `load`,
/// which runs on every P until its count reaches 4.
fn everything_progresses_beside<F>(load: impl Fn(Count) -> F + Copy + Send + 'static)
where
    F: Future<Output = ()> + Send + 'static,
{
    for count in PROCS {
        on_runtime(no_spare_threads(count), async move {
            let (served, runtime) = (Count::default(), Handle::current());
            let send_byte = reader(&served).await;
            go(served.adder());
            let loads: Vec<_> = (0..count).map(|_| spawn(load(served.clone()))).collect();
            time::sleep(5 * MS).await;
            served.add();
            on_foreign_thread(|| runtime.go(served.adder()));
            send_byte();
            join_all(loads).await;
        });
    }
}

#[test]
fn beside_goroutines_that_yield() {
    everything_progresses_beside(|served| served.yield_until(4));
}

/// tokio#2349
#[test]
fn beside_an_endless_ping_pong() {
    everything_progresses_beside(|served| async move {
        let ((ping, pinged), (pong, ponged)) = (chan(0), chan(0));
        go(async move { while pinged.recv().await.is_some() && pong.send(()).await.is_ok() {} });
        while served.get() < 4 {
            ping.send(()).await.unwrap();
            ponged.recv().await;
        }
    });
}

#[test]
fn beside_an_endless_chain_of_spawns() {
    fn link(served: Count) {
        if served.get() < 4 {
            go(async { link(served) });
        }
    }

    everything_progresses_beside(|served| async move {
        link(served.clone());
        while served.get() < 4 {
            time::sleep(MS).await;
        }
    });
}

#[test]
fn beside_a_parent_that_awaits_children_for_ever() {
    everything_progresses_beside(|served| async move {
        while served.get() < 4 {
            join_all((0..8).map(|_| spawn(async {}))).await;
        }
    });
}

/// A tree of joined goroutines that is too deep ever to end, until `served` reaches `target`.
fn endless_tree(served: Count, target: usize, depth: u32) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        if depth > 0 && served.get() < target {
            let child = |_| spawn(endless_tree(served.clone(), target, depth - 1));
            join_all((0..2).map(child)).await;
        }
    })
}

#[test]
fn beside_an_endless_tree() {
    everything_progresses_beside(|served| endless_tree(served, 4, 60));
}

#[test]
fn goroutines_in_the_overflow_run_beside_endless_trees() {
    for count in PROCS {
        on_runtime(no_spare_threads(count), async move {
            let served = Count::default();
            let tree = |_| spawn(endless_tree(served.clone(), 1000, 60));
            let trees: Vec<_> = (0..count).map(tree).collect();
            time::sleep(20 * MS).await;
            (0..1000).for_each(|_| go(served.adder()));
            join_all(trees).await;
        });
    }
}

#[test]
fn an_older_child_runs_although_its_younger_sibling_never_ends() {
    on_runtime(no_spare_threads(1), async {
        let served = Count::default();
        let older = (0..3).map(|_| spawn(served.adder()));
        join_all(older.chain([spawn(endless_tree(served.clone(), 3, 60))])).await;
    });
}

#[test]
fn beside_timers_that_are_always_due() {
    everything_progresses_beside(|served| async move {
        while served.get() < 4 {
            time::sleep(Duration::from_nanos(1)).await;
        }
    });
}

/// futures-rs#2047, tokio#2390
#[test]
fn beside_a_loop_of_zero_sleeps() {
    everything_progresses_beside(|served| async move {
        while served.get() < 4 {
            time::sleep(Duration::ZERO).await;
        }
    });
}

#[test]
fn beside_a_loop_on_a_closed_channel() {
    everything_progresses_beside(|served| async move {
        let (_, closed) = chan::<()>(0);
        while served.get() < 4 {
            closed.recv().await;
        }
    });
}

#[test]
fn beside_a_loop_of_sends_that_fail() {
    everything_progresses_beside(|served| async move {
        let (unheard, _) = chan(0);
        while served.get() < 4 {
            unheard.send(()).await.unwrap_err();
        }
    });
}

#[test]
fn beside_a_loop_on_a_free_mutex() {
    everything_progresses_beside(|served| async move {
        let mutex = Mutex::new(());
        while served.get() < 4 {
            drop(mutex.lock().await);
        }
    });
}

#[test]
fn beside_a_loop_of_selects_whose_spent_budget_never_takes_default() {
    everything_progresses_beside(|served| async move {
        while served.get() < 4 {
            select! {
                _ = time::sleep(Duration::ZERO) => {}
                default => panic!("a case was ready"),
            }
        }
    });
}

/// One of each operation that can be ready for ever.
const READY: [fn() -> BoxFuture<'static, ()>; 4] = [
    || time::sleep(Duration::ZERO).boxed(),
    || time::timeout(HOUR, async {}).map(Result::unwrap).boxed(),
    || async { drop(Mutex::new(()).lock().await) }.boxed(),
    || {
        let (_, closed) = chan::<()>(0);
        async move { assert_eq!(closed.recv().await, None) }.boxed()
    },
];

#[test]
fn beside_loops_inside_futures_unordered() {
    for ready in READY {
        everything_progresses_beside(move |served| async move {
            let ready_loop = || async {
                while served.get() < 4 {
                    ready().await;
                }
            };
            FuturesUnordered::from_iter([ready_loop(), ready_loop()])
                .count()
                .await;
        });
    }
}

#[test]
fn under_another_executor_a_loop_yields_to_the_future_that_stops_it() {
    let stopped_loops = || {
        for ready in READY {
            let stop = Count::default();
            let ready_loop = async {
                while stop.get() == 0 {
                    ready().await;
                }
            };
            futures::executor::block_on(futures::future::join(ready_loop, stop.adder()));
        }
    };
    deadline(stopped_loops);
    on_runtime(no_spare_threads(1), async move { stopped_loops() });
}

#[test]
fn every_61st_turn_looks_at_the_global_queue() {
    on_runtime(no_spare_threads(1), async {
        let (stop, turns) = (Count::default(), Log::new());
        let (stopper, log) = (stop.clone(), turns.clone());
        // The oldest, so the overflow takes it. The ring then never empties.
        go(async move {
            log.push(stats().polls);
            stopper.add();
        });
        (0..257).for_each(|_| go(stop.clone().yield_until(1)));
        assert_eq!(stats().global_queue, 128);
        let before = stats().polls;
        assert!(turns.first(1).await[0] - before <= 61);
    });
}

#[test]
fn a_spent_budget_wakes_its_waker_is_pending_once_and_refills() {
    let (wakes, waker) = WakeCounter::with_waker();
    let sleep_once = |_: &usize| {
        let mut sleep = Box::pin(time::sleep(Duration::ZERO));
        poll_with(&mut sleep, &waker).is_pending()
    };
    let pending: Vec<_> = on_foreign_thread(|| (0..400).filter(sleep_once).collect());
    assert_eq!((pending, wakes.count()), (vec![128, 257, 386], 3));
}

#[test]
fn the_budget_does_not_livelock_another_executor() {
    let sleeps = || async {
        for _ in 0..1000 {
            time::sleep(Duration::ZERO).await;
        }
    };
    deadline(move || futures::executor::block_on(sleeps()));
    on_runtime(no_spare_threads(1), async move {
        futures::executor::block_on(sleeps());
        gosched::block_on(sleeps());
    });
}

#[test]
fn a_timeout_spends_once_and_never_takes_a_forced_yield_for_waiting() {
    on_runtime(no_spare_threads(1), async {
        yield_now().await;
        let before = stats().polls;
        for _ in 0..10 * 128 {
            let ready = time::timeout(Duration::ZERO, time::sleep(Duration::ZERO));
            assert_eq!(ready.await, Ok(()));
        }
        assert_eq!(stats().polls - before, 9);
    });
}

#[test]
fn synchronous_calls_spend_nothing() {
    on_runtime(no_spare_threads(1), async {
        for _ in 0..200 {
            gosched::blocking(|| go(async {}));
            gosched::block_on(time::sleep(Duration::ZERO));
        }
        let spend = |_: &usize| std::future::poll_fn(budget::spend).now_or_never().is_some();
        assert_eq!((0..).take_while(spend).count(), 128);
    });
}
