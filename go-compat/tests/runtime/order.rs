//! Which goroutine runs next, and on which P.

use std::collections::HashSet;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::Poll;
use std::thread;

use futures::channel::oneshot;
use gosched::runtime::{GoroutineId, num_goroutine, stats};
use gosched::{Handle, go, spawn, time, yield_now};
use testkit::{CountingAllocator, PROCS, isolated, on_each_runtime, on_runtime};

use crate::support::*;

#[test]
fn a_goroutine_is_one_allocation() {
    isolated(|| {
        on_runtime(no_spare_threads(1).monitor(false), async {
            // By now the test's other threads have allocated what they need to wait.
            loop {
                let ran = Count::default();
                let before = CountingAllocator::allocations();
                (0..200).for_each(|_| go(ran.adder()));
                while ran.get() < 200 {
                    time::sleep(MS).await;
                }
                if CountingAllocator::allocations() - before == 200 {
                    break;
                }
                assert!(stats().spawns < 20_000, "a goroutine costs more");
            }
        });
    });
}

#[test]
fn every_goroutine_has_an_id_of_its_own() {
    assert_eq!(GoroutineId::current(), None);
    on_each_runtime(|| async {
        let family = || async {
            let children: Vec<_> = (0..1100)
                .map(|_| spawn(async { GoroutineId::current().unwrap() }))
                .collect();
            let ids: Vec<_> = children.iter().map(|child| child.id()).collect();
            assert_eq!(join_all(children).await, ids);
            ids
        };
        let ids = join_all((0..3).map(|_| spawn(family()))).await.concat();
        assert_eq!(HashSet::<_>::from_iter(ids).len(), 3300);
    });
}

#[test]
fn no_more_goroutines_run_at_once_than_there_are_ps() {
    for count in PROCS {
        on_runtime(procs(count).monitor(false), async move {
            let running = Arc::new(AtomicUsize::new(0));
            let visit = |running: Arc<AtomicUsize>| async move {
                let together = running.fetch_add(1, SeqCst) + 1;
                thread::sleep(MS);
                running.fetch_sub(1, SeqCst);
                together
            };
            let seen = join_all((0..100).map(|_| spawn(visit(running.clone())))).await;
            assert!(seen.into_iter().max().unwrap() <= count);
        });
    }
}

#[test]
fn a_new_goroutine_runs_next_and_displaces_the_last_to_the_back() {
    on_runtime(no_spare_threads(1), async {
        let log = Log::new();
        (1..=4).for_each(|number| go(log.entry(number)));
        assert_eq!(log.first(4).await, [4, 1, 2, 3]);
    });
}

#[test]
fn a_woken_goroutine_runs_next() {
    on_runtime(no_spare_threads(1), async {
        let log = Log::new();
        let ((wake, woken), entry) = (oneshot::channel(), log.entry("woken"));
        go(async move {
            woken.await.unwrap();
            entry.await;
        });
        yield_now().await;
        go(log.entry("queued"));
        wake.send(()).unwrap();
        assert_eq!(log.first(2).await, ["woken", "queued"]);
    });
}

#[test]
fn a_full_queue_moves_half_of_itself_to_the_global_one() {
    on_runtime(no_spare_threads(1), async {
        let ran = Count::default();
        let queues = || (stats().local_queues[0], stats().global_queue);
        (0..257).for_each(|_| go(ran.adder()));
        assert_eq!(queues(), (257, 0));
        go(ran.adder());
        assert_eq!(queues(), (130, 128));
        ran.yield_until(258).await;
    });
}

#[test]
fn the_global_queue_has_its_true_length() {
    on_runtime(procs(1).max_threads(1).monitor(false), async {
        (0..5).for_each(|_| go(async {}));
        // With no thread to give the P to, its queue moves to the global one.
        gosched::blocking(|| assert_eq!(stats().global_queue, 5));
    });
}

#[test]
fn what_a_socket_wakes_goes_ahead_of_a_long_ring() {
    on_runtime(no_spare_threads(1), async {
        let (turns, served) = (Count::default(), Count::default());
        let mut senders = Vec::new();
        for _ in 0..3 {
            senders.push(reader(&served).await);
        }
        for _ in 0..200 {
            let (turns, served) = (turns.clone(), served.clone());
            go(async move {
                while served.get() < 3 {
                    compute_for(MS / 20);
                    turns.add();
                    yield_now().await;
                }
            });
        }
        turns.clone().yield_until(400).await;
        let before = turns.get();
        senders.into_iter().for_each(|send| send());
        served.yield_until(3).await;
        assert!(turns.get() - before < 20, "{turns:?} after {before}");
    });
}

#[test]
fn the_local_queue_comes_before_the_global_one() {
    on_runtime(no_spare_threads(1), async {
        let (log, runtime) = (Log::new(), Handle::current());
        on_foreign_thread(|| runtime.go(log.entry("global")));
        (0..3).for_each(|_| go(log.entry("local")));
        assert_eq!(log.first(4).await, ["local", "local", "local", "global"]);
    });
}

#[test]
fn an_idle_p_takes_global_work_and_then_steals_half_of_a_queue() {
    on_runtime(procs(2).monitor(false), async {
        let (step, log, runtime) = (Count::default(), Log::new(), Handle::current());
        let other = step.clone();
        go(async move {
            other.add();
            other.block_until(2);
        });
        step.block_until(1);

        for number in 0..101 {
            let (step, log) = (step.clone(), log.clone());
            go(async move {
                log.push(Some((number, stats().local_queues)));
                step.add();
                step.block_until(4);
            });
        }
        on_foreign_thread(|| runtime.go(log.entry(None)));
        step.add();
        step.block_until(3);
        let mut events = log.events();
        step.add();

        let (first, mut queues) = events.pop().unwrap().unwrap();
        queues.sort_unstable();
        // The thief runs the oldest of its fifty. The victim keeps fifty, and run-next.
        assert_eq!((events, first, queues), (vec![None], 0, vec![49, 51]));
    });
}

#[test]
fn a_yield_goes_behind_the_waiting_work() {
    on_runtime(no_spare_threads(1), async {
        let log = Log::new();
        for name in ['b', 'c', 'a'] {
            let log = log.clone();
            go(async move {
                for _ in 0..3 {
                    log.push(name);
                    yield_now().await;
                }
            });
        }
        assert_eq!(String::from_iter(log.first(9).await), "abcabcabc");
    });
}

#[test]
fn a_parked_goroutine_is_polled_again_only_when_woken() {
    on_each_runtime(|| async {
        let (polls, wakers) = (Count::default(), Log::new());
        let (counted, kept) = (polls.clone(), wakers.clone());
        let parked = started(poll_fn(move |cx| {
            kept.push(cx.waker().clone());
            match counted.add() {
                1 => Poll::Pending,
                _ => Poll::Ready(()),
            }
        }))
        .await;
        time::sleep(20 * MS).await;
        assert_eq!(polls.get(), 1);
        (0..3).for_each(|_| wakers.events()[0].wake_by_ref());
        parked.await.unwrap();
        assert_eq!(polls.get(), 2);
    });
}

#[test]
fn a_tree_of_awaited_children_never_exists_whole() {
    /// Returns the most goroutines that any of its leaves saw alive.
    fn tree(depth: u32) -> gosched::JoinHandle<usize> {
        spawn(async move {
            match depth {
                0 => num_goroutine(),
                _ => (join_all((0..10).map(|_| tree(depth - 1))).await.into_iter())
                    .max()
                    .unwrap(),
            }
        })
    }

    on_runtime(no_spare_threads(1), async {
        // A descent is cut short when its time slice ends, so the best of several counts.
        let mut fewest = usize::MAX;
        for _ in 0..10 {
            fewest = fewest.min(tree(3).await.unwrap());
        }
        assert!(fewest < 100, "{fewest} of 1,111 were alive at once");
    });
}
