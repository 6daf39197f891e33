//! No wake-up is lost, even with the monitor off.

use std::future::{pending, poll_fn};
use std::task::Poll;
use std::thread;

use futures::channel::oneshot;
use gosched::{block_on, go, spawn, time};
use testkit::{DropCounter, PROCS, deadline, on_each_runtime, on_runtime};

use crate::support::*;

/// go#45867, go#60693
#[test]
fn as_many_goroutines_as_ps_all_get_one_while_workers_are_parking() {
    for (count, rounds) in [(1, 1000), (2, 1000), (4, 300), (16, 50)] {
        deadline(move || {
            let runtime = procs(count).monitor(false).build().unwrap();
            for round in 0..rounds {
                // From outside and then from a worker, at every stage of falling asleep.
                compute_for(MS * (round % 40) / 1000);
                runtime.block_on(meeting(count, Count::spin_until));
                runtime
                    .block_on(runtime.spawn(meeting(count, Count::spin_until)))
                    .unwrap();
            }
        });
    }
}

#[test]
fn goroutines_woken_by_timers_all_get_a_p() {
    for count in PROCS {
        on_runtime(procs(count).monitor(false), async move {
            for _ in 0..30 {
                let (arrived, due) = (Count::default(), time::now() + MS);
                let arrive = |arrived: Count| async move {
                    time::sleep_until(due).await;
                    arrived.add();
                    arrived.spin_until(count);
                };
                join_all((0..count).map(|_| spawn(arrive(arrived.clone())))).await;
            }
        });
    }
}

#[test]
fn wake_ups_and_timers_from_foreign_threads_reach_a_runtime_that_keeps_falling_asleep() {
    for count in PROCS {
        deadline(move || {
            let runtime = procs(count).monitor(false).build().unwrap();
            runtime.go(time::sleep(HOUR));
            let visitor = || {
                for round in 0..300 {
                    let (wake, woken) = oneshot::channel();
                    let echo = runtime.spawn(woken);
                    runtime.block_on(time::sleep(MS * (round % 50) / 1000));
                    wake.send(round).unwrap();
                    assert_eq!(block_on(echo).unwrap(), Ok(round));
                }
            };
            thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(visitor)));
        });
    }
}

#[test]
fn a_wake_up_during_the_poll_is_kept() {
    on_each_runtime(|| async {
        let polls = Count::default();
        poll_fn(|cx| {
            let waker = cx.waker();
            on_foreign_thread(|| waker.wake_by_ref());
            match polls.add() {
                50 => Poll::Ready(()),
                _ => Poll::Pending,
            }
        })
        .await;
    });
}

#[test]
fn a_join_handle_wakes_its_latest_waker_under_any_executor() {
    on_each_runtime(|| async {
        let (finish, finished) = oneshot::channel();
        let mut handle = spawn(finished);
        let (stale, waker) = testkit::WakeCounter::with_waker();
        assert!(poll_with(&mut handle, &waker).is_pending());
        let outcome = gosched::spawn_blocking(move || {
            futures::executor::block_on(async {
                assert!(futures::poll!(&mut handle).is_pending());
                let before = stale.count();
                finish.send(7).unwrap();
                (handle.await.unwrap(), stale.count() - before)
            })
        });
        assert_eq!(outcome.await.unwrap(), (Ok(7), 0));
    });
}

#[test]
fn a_goroutine_that_nothing_can_wake_keeps_its_state_until_shutdown() {
    for count in PROCS {
        let drops = DropCounter::default();
        let seen = drops.clone();
        on_runtime(procs(count), async move {
            let hold = |token| async move {
                let _token = token;
                pending::<()>().await;
            };
            go(hold(seen.token()));
            drop(started(hold(seen.token())).await);
            let last_waker_goes = poll_fn(|cx| {
                drop(cx.waker().clone());
                Poll::<()>::Pending
            });
            drop(started(futures::future::join(hold(seen.token()), last_waker_goes)).await);
            time::sleep(20 * MS).await;
            assert_eq!((seen.count(), gosched::runtime::num_goroutine()), (0, 4));
        });
        assert_eq!(drops.count(), 3);
    }
}

#[test]
fn a_long_chain_of_joins_unwinds_without_recursion() {
    for finish in [true, false] {
        on_runtime(procs(2).stack_size(256 << 10), async move {
            let (start, first) = oneshot::channel();
            let mut last = spawn(async { first.await.unwrap_or(0) });
            for _ in 0..20_000 {
                last = spawn(async { last.await.map_or(0, |length| length + 1) });
            }
            if finish {
                start.send(0).unwrap();
                assert_eq!(last.await.unwrap(), 20_000);
            }
        });
    }
}
