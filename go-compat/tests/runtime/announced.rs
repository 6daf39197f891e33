//! `blocking`, `spawn_blocking`, `block_on` and `scope`.

use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{panic, thread};

use gosched::runtime::stats;
use gosched::{block_on, blocking, go, scope, spawn, spawn_blocking, time, yield_now};
use testkit::{PROCS, deadline, on_each_runtime, on_procs, on_runtime, wait_until};

use crate::support::*;

fn with_and_without_the_monitor<F: Future<Output = ()> + Send + 'static>(test: fn() -> F) {
    for count in PROCS {
        for monitor in [true, false] {
            on_runtime(procs(count).monitor(monitor), test());
        }
    }
}

#[test]
fn blocking_runs_in_place_and_may_borrow() {
    assert_eq!(blocking(|| thread::current().id()), thread::current().id());
    on_each_runtime(|| async {
        let mut threads = vec![thread::current().id()];
        blocking(|| threads.push(thread::current().id()));
        assert_eq!(threads[0], threads[1]);
    });
}

#[test]
fn a_call_that_lasts_hands_off_its_p() {
    for monitor in [true, false] {
        on_runtime(procs(1).monitor(monitor), async {
            let ran = Count::default();
            blocking(|| {
                go(ran.adder());
                ran.block_until(1);
                wait_until(|| stats().handoffs_announced > 0);
            });
        });
    }
}

#[test]
fn calls_that_return_at_once_keep_their_p() {
    on_procs(1, async {
        let ran = Count::default();
        go(ran.clone().yield_until(1));
        for _ in 0..1000 {
            blocking(|| {});
            yield_now().await;
        }
        // A few may be caught while the OS has descheduled them.
        assert!(stats().handoffs < 100, "{}", stats());
        ran.add();
    });
}

#[test]
fn after_the_call_the_m_takes_an_idle_p() {
    on_runtime(procs(1).monitor(false), async {
        blocking(|| wait_until(|| stats().idle_procs == 1));
        assert_eq!(stats().idle_procs, 0);
        go(async {});
        assert_eq!(stats().local_queues, [1]);
    });
}

#[test]
fn with_no_p_idle_the_m_finishes_the_poll_and_parks() {
    on_runtime(procs(1).monitor(false), async {
        let (step, first) = (Count::default(), thread::current().id());
        let holder = step.clone();
        go(async move {
            holder.add();
            holder.block_until(2);
            wait_until(|| stats().idle_threads == 1);
        });
        blocking(|| step.block_until(1));
        step.add();
        yield_now().await;
        assert_ne!(thread::current().id(), first);
    });
}

#[test]
fn blocking_calls_nest() {
    with_and_without_the_monitor(|| async {
        let innermost = || async {
            time::sleep(MS).await;
            spawn_blocking(|| block_on(spawn(async { 7 }))).await
        };
        let nested = blocking(|| block_on(async { blocking(|| block_on(innermost())) }));
        assert_eq!(nested.unwrap().unwrap(), 7);
    });
}

#[test]
fn a_panic_in_a_blocking_call_leaves_the_worker_usable() {
    with_and_without_the_monitor(|| async {
        let failed = spawn_blocking(|| blocking(|| panic!("expected"))).await;
        assert!(failed.unwrap_err().is_panic());
        assert_eq!(spawn(async { 7 }).await.unwrap(), 7);
    });
}

#[test]
fn spawn_blocking_runs_many_calls_at_once() {
    with_and_without_the_monitor(|| async {
        let arrived = Count::default();
        let arrive = |arrived: Count| {
            spawn_blocking(move || {
                arrived.add();
                arrived.block_until(40);
            })
        };
        join_all((0..40).map(|_| arrive(arrived.clone()))).await;
    });
}

#[test]
fn block_on_needs_neither_send_nor_static() {
    let borrow = || {
        let local = Rc::new(6);
        block_on(async {
            time::sleep(MS).await;
            *local * spawn(async { 7 }).await.unwrap()
        })
    };
    assert_eq!(deadline(borrow), 42);
    assert_eq!(on_procs(1, async move { borrow() }), 42);
}

#[test]
fn block_on_lets_others_run_even_if_its_future_only_yields() {
    with_and_without_the_monitor(|| async {
        let ran = Count::default();
        go(ran.adder());
        block_on(ran.yield_until(1));
    });
}

#[test]
fn an_inner_block_on_does_not_swallow_the_outer_ones_wake_up() {
    deadline(|| {
        let mut outer = Box::pin(yield_now());
        block_on(std::future::poll_fn(|cx| {
            let poll = outer.as_mut().poll(cx);
            block_on(time::sleep(MS));
            poll
        }));
    });
}

#[test]
fn scoped_goroutines_borrow_run_in_parallel_and_end_before_the_scope() {
    with_and_without_the_monitor(|| async {
        let (arrived, mut slots) = (&Count::default(), vec![0; stats().procs]);
        let count = slots.len();
        let output = scope(|scope| {
            for slot in &mut slots {
                scope.go(async move {
                    arrived.add();
                    arrived.block_until(count);
                    time::sleep(MS).await;
                    *slot += 1;
                });
            }
            "done"
        });
        assert_eq!((output, slots), ("done", vec![1; count]));
    });
}

#[test]
fn a_scope_waits_for_grandchildren_and_inner_scopes() {
    with_and_without_the_monitor(|| async {
        let ended = &AtomicUsize::new(0);
        let leaf = move || async move {
            yield_now().await;
            ended.fetch_add(1, SeqCst);
        };
        scope(|outer| {
            for _ in 0..20 {
                outer.go(async move { (0..10).for_each(|_| outer.go(leaf())) });
                outer.go(async move { scope(|inner| inner.go(leaf())) });
            }
        });
        assert_eq!(ended.load(SeqCst), 220);
    });
}

#[test]
fn a_scope_passes_on_a_panic_once_all_have_ended() {
    for in_body in [true, false] {
        on_procs(2, async move {
            let ended = Count::default();
            let outcome = panic::catch_unwind(|| {
                scope(|scope| {
                    scope.go(async move { assert!(in_body, "expected") });
                    for _ in 0..100 {
                        scope.go(async {
                            time::sleep(5 * MS).await;
                            ended.add();
                        });
                    }
                    assert!(!in_body, "expected");
                });
            });
            assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"expected"));
            assert_eq!(ended.get(), 100);
        });
    }
}

#[test]
fn a_scope_whose_goroutines_were_cancelled_does_not_pass_for_done() {
    deadline(|| {
        let gone = procs(1).build().unwrap().handle().clone();
        let _current = gone.enter();
        assert!(panic::catch_unwind(|| scope(|scope| scope.go(async {}))).is_err());
    });
}
