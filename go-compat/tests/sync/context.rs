use std::future::{pending, ready};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Wake, Waker};
use std::time::Duration;

use gosched::context::{Context, Done, Error};
use gosched::sync::WaitGroup;
use gosched::{chan, go, select, time};
use testkit::{DropCounter, on_each_runtime};

use crate::support::{HOUR, Log, Manual, ms, panic_message, settle, simulated, waiting};

fn cause(ctx: &Context) -> String {
    ctx.cause().expect("a cause").to_string()
}

/// Waits for `ctx` with a waker that calls `action`, and so runs it in the middle of a cancel.
fn on_wake(ctx: &Context, action: impl Fn() + Send + Sync + 'static) -> Pin<Box<Done<'_>>> {
    struct Action<F>(F);
    impl<F: Fn()> Wake for Action<F> {
        fn wake(self: Arc<Self>) {
            self.0();
        }
    }
    let (mut done, waker) = (Box::pin(ctx.done()), Waker::from(Arc::new(Action(action))));
    let mut cx = task::Context::from_waker(&waker);
    assert!(done.as_mut().poll(&mut cx).is_pending());
    done
}

#[test]
fn the_background_is_never_done() {
    let ctx = Context::background();
    assert!(ctx.err().is_none() && ctx.cause().is_none() && ctx.deadline().is_none());
    assert!(!waiting(ctx.done()).is_woken());
}

#[test]
fn cancelling_reaches_every_descendant_before_it_returns() {
    let (root, cancel) = Context::background().with_cancel();
    let valued = root.with_value(1);
    let (child, _) = valued.with_cancel();
    let (grandchild, _) = child.with_cancel().0.with_timeout(HOUR);
    let family = [&root, &valued, &child, &grandchild];
    let waiters = family.map(|ctx| waiting(ctx.done()));
    cancel.cancel();
    assert_eq!(family.map(Context::err), [Some(Error::Canceled); 4]);
    waiters.into_iter().for_each(Manual::finish);
}

#[test]
fn a_cancel_that_overtakes_another_also_reaches_every_descendant() {
    testkit::deadline(|| {
        let (root, first) = Context::background().with_cancel();
        let (child, _) = root.with_cancel();
        let (grandchild, _) = child.with_cancel();
        let _waiter = waiting(grandchild.done());
        let (second, watched, seen) = (first.clone(), grandchild.clone(), Log::default());
        let log = seen.clone();
        let _overtaker = on_wake(&child, move || {
            std::thread::scope(|threads| _ = threads.spawn(|| second.cancel()));
            log.push(watched.err());
        });
        first.cancel();
        assert_eq!(seen.take(), [Some(Error::Canceled)]);
    });
}

#[test]
fn wakers_that_panic_leave_no_descendant_live() {
    let (root, cancel) = Context::background().with_cancel();
    let ((child, _), (sibling, _)) = (root.with_cancel(), root.with_cancel());
    let (grandchild, _) = child.with_cancel();
    let _first = on_wake(&root, || panic!("first"));
    let _again = on_wake(&root, || panic!("again"));
    let _second = on_wake(&child, || panic!("second"));
    let waiters = [&root, &child, &grandchild, &sibling].map(|ctx| waiting(ctx.done()));
    assert_eq!(panic_message(|| cancel.cancel()), "first");
    waiters.into_iter().for_each(Manual::finish);
}

#[test]
fn cancelling_a_child_spares_its_parent_and_siblings() {
    let (parent, _) = Context::background().with_cancel();
    let ((child, cancel), (sibling, _)) = (parent.with_cancel(), parent.with_cancel());
    cancel.cancel();
    assert!(child.err().is_some() && parent.err().is_none() && sibling.err().is_none());
}

#[test]
fn a_child_of_a_cancelled_context_is_born_cancelled() {
    let (parent, cancel) = Context::background().with_cancel();
    cancel.cancel_with("too late");
    for (child, _) in [parent.with_cancel(), parent.with_timeout(Duration::ZERO)] {
        assert_eq!(
            (child.err(), &*cause(&child)),
            (Some(Error::Canceled), "too late")
        );
    }
}

#[test]
fn dropping_a_cancel_does_nothing_but_dropping_its_guard_cancels() {
    let (ctx, cancel) = Context::background().with_cancel();
    drop(cancel.clone());
    let guard = cancel.on_drop();
    assert_eq!(ctx.err(), None);
    drop(guard);
    assert_eq!(cause(&ctx), "context canceled");
}

#[test]
fn the_first_cause_wins() {
    let (parent, cancel_parent) = Context::background().with_cancel();
    let ((early, cancel_early), (late, cancel_late)) = (parent.with_cancel(), parent.with_cancel());
    cancel_early.cancel_with("early");
    cancel_parent.cancel_with("parent");
    cancel_parent.cancel_with("again");
    cancel_late.cancel_with("late");
    assert_eq!(
        [&early, &parent, &late].map(cause),
        ["early", "parent", "parent"]
    );
}

#[test]
fn a_cause_keeps_its_type() {
    let (ctx, cancel) = Context::background().with_cancel();
    cancel.cancel_with(std::fmt::Error);
    assert!(ctx.cause().unwrap().is::<std::fmt::Error>());
}

#[test]
fn a_deadline_ends_the_context_on_time_and_a_later_cancel_changes_nothing() {
    simulated(async || {
        let start = time::now();
        let (ctx, cancel) = Context::background().with_timeout(ms(30));
        let (child, _) = ctx.with_cancel();
        assert_eq!(child.deadline(), Some(start + ms(30)));
        child.done().await;
        assert_eq!(time::since(start), ms(30));
        cancel.cancel();
        assert_eq!([ctx.err(), child.err()], [Some(Error::DeadlineExceeded); 2]);
        assert_eq!(cause(&ctx), "context deadline exceeded");
    });
}

#[test]
fn the_earlier_of_two_deadlines_holds() {
    simulated(async || {
        let (parent, cancel) = Context::background().with_timeout(ms(20));
        let ((short, _), (long, _)) = (parent.with_timeout(ms(10)), parent.with_timeout(HOUR));
        assert_eq!(long.deadline(), parent.deadline());
        time::sleep(ms(15)).await;
        cancel.cancel();
        time::sleep(HOUR).await;
        assert_eq!(short.err(), Some(Error::DeadlineExceeded));
        assert_eq!(long.err(), Some(Error::Canceled));
    });
}

#[test]
fn a_past_deadline_is_done_at_once_and_a_huge_one_never() {
    simulated(async || {
        let (past, _) = Context::background().with_deadline(time::now());
        assert_eq!(past.err(), Some(Error::DeadlineExceeded));
        let (never, _) = Context::background().with_timeout(Duration::MAX);
        assert!(time::timeout(HOUR, never.done()).await.is_err());
    });
}

#[test]
fn a_deadline_may_have_a_cause_which_only_its_expiry_uses() {
    simulated(async || {
        let root = Context::background();
        let (expired, _) = root.with_timeout_cause(ms(1), "too slow");
        let (child, _) = expired.with_timeout_cause(HOUR, "far too slow");
        let (cancelled, cancel) = root.with_timeout_cause(ms(1), "too slow");
        cancel.cancel();
        child.done().await;
        assert_eq!(expired.err(), Some(Error::DeadlineExceeded));
        let causes = [&expired, &child, &cancelled].map(cause);
        assert_eq!(causes, ["too slow", "too slow", "context canceled"]);
    });
}

#[test]
fn an_expired_deadline_is_an_io_timeout() {
    let error = std::io::Error::from(Error::DeadlineExceeded);
    assert_eq!(error.kind(), std::io::ErrorKind::TimedOut);
}

#[test]
fn values_are_found_by_type_and_the_nearest_wins() {
    #[derive(Debug, PartialEq)]
    struct User(u32);
    let outer = Context::background().with_value(User(1)).with_value(7_u32);
    let inner = outer.with_cancel().0.with_value(User(2));
    assert_eq!(
        (outer.value(), inner.value()),
        (Some(&User(1)), Some(&User(2)))
    );
    assert_eq!(
        (inner.value::<u32>(), inner.value::<i32>()),
        (Some(&7), None)
    );
}

#[test]
fn without_cancel_keeps_the_values_alone() {
    let (parent, cancel) = Context::background().with_value(1).with_timeout(HOUR);
    let detached = parent.without_cancel();
    cancel.cancel_with("gone");
    assert!(detached.err().is_none() && detached.cause().is_none());
    assert_eq!((detached.deadline(), detached.value()), (None, Some(&1)));
}

#[test]
fn run_prefers_a_ready_future_and_drops_an_unfinished_one() {
    simulated(async || {
        let ((ctx, _), drops) = (
            Context::background().with_timeout(ms(5)),
            DropCounter::default(),
        );
        let token = drops.token();
        let endless = async move {
            let _owned = token;
            pending::<()>().await;
        };
        assert_eq!(ctx.run(endless).await, Err(Error::DeadlineExceeded));
        assert_eq!(drops.count(), 1);
        assert_eq!(ctx.run(ready(3)).await, Ok(3));
    });
}

#[test]
fn run_ends_a_future_that_always_spends_its_budget() {
    simulated(async || {
        let (ctx, cancel) = Context::background().with_cancel();
        go(async move { cancel.cancel() });
        let mutex = gosched::sync::Mutex::new(());
        let busy = async {
            loop {
                drop(mutex.lock().await);
            }
        };
        assert_eq!(ctx.run::<_>(busy).await, Err::<(), _>(Error::Canceled));
    });
}

#[test]
fn after_func_runs_in_a_goroutine_once_the_context_is_done() {
    simulated(async || {
        let log = Log::default();
        let record = |ctx: Context, name: &'static str| {
            let log = log.clone();
            ctx.after_func(move || log.push(name))
        };
        let (ctx, cancel) = Context::background().with_cancel();
        let cancelled = record(ctx.with_cancel().0, "cancelled");
        record(ctx.with_timeout(ms(5)).0, "expired");
        time::sleep(ms(10)).await;
        cancel.cancel();
        assert_eq!(log.take(), ["expired"]);
        assert!(!cancelled.stop());
        settle().await;
        record(ctx, "already");
        assert_eq!(log.take(), ["cancelled"]);
        settle().await;
        assert_eq!(log.take(), ["already"]);
    });
}

#[test]
fn a_stopped_after_func_is_freed_and_never_runs() {
    simulated(async || {
        let (cancellable, cancel) = Context::background().with_cancel();
        let drops = DropCounter::default();
        for ctx in [cancellable, Context::background()] {
            let token = drops.token();
            let callback = ctx.after_func(move || std::mem::forget(token));
            assert!(callback.stop() && !callback.stop());
        }
        cancel.cancel();
        settle().await;
        assert_eq!(drops.count(), 2);
    });
}

#[test]
fn an_after_func_is_freed_once_nothing_can_end_its_context() {
    simulated(async || {
        let drops = DropCounter::default();
        let (parent, above) = Context::background().with_cancel();
        let (ctx, here) = parent.with_cancel();
        let (token, spare) = (drops.token(), above.clone());
        let ctx = ctx.with_value(drops.token());
        let handle = ctx
            .clone()
            .after_func(move || std::mem::forget((token, ctx)));
        drop(parent);
        for cancel in [here, above, spare] {
            settle().await;
            assert_eq!(drops.count(), 0);
            drop(cancel);
        }
        settle().await;
        assert_eq!(drops.count(), 2);
        assert!(handle.stop() && !handle.stop());
    });
}

#[test]
fn an_after_func_that_owns_its_cancel_is_freed_by_a_cancel_a_stop_or_the_shutdown() {
    let drops = DropCounter::default();
    let counted = drops.clone();
    simulated(async move || {
        let [(cancel, _), (_, stoppable), _] = [(); 3].map(|()| {
            let (ctx, cancel) = Context::background().with_cancel();
            let owned = (cancel.clone(), counted.token());
            (cancel, ctx.after_func(move || drop(owned)))
        });
        settle().await;
        cancel.cancel();
        assert!(stoppable.stop());
        settle().await;
        assert_eq!(counted.count(), 2);
    });
    assert_eq!(drops.count(), 3);
}

#[test]
fn an_after_func_outlives_its_context_while_an_ancestor_or_a_deadline_can_end_it() {
    simulated(async || {
        let log = Log::default();
        let (cancellable, cancel) = Context::background().with_cancel();
        let (expiring, _) = Context::background().with_timeout(HOUR);
        for (ancestor, name) in [(cancellable, "cancelled"), (expiring, "expired")] {
            let (log, (ctx, _)) = (log.clone(), ancestor.with_cancel().0.with_cancel());
            ctx.after_func(move || log.push(name));
        }
        settle().await;
        cancel.cancel();
        drop(cancel);
        time::sleep(2 * HOUR).await;
        assert_eq!(log.take(), ["cancelled", "expired"]);
    });
}

#[test]
fn simultaneous_cancels_all_over_a_tree_agree_with_done() {
    on_each_runtime(|| async {
        for _ in 0..20 {
            let (wg, mut level) = (WaitGroup::new(), vec![Context::background().with_cancel()]);
            for _ in 0..4 {
                let children = level
                    .iter()
                    .flat_map(|(ctx, _)| [ctx.with_cancel(), ctx.with_cancel()]);
                let children = children.collect();
                for (ctx, cancel) in std::mem::replace(&mut level, children) {
                    wg.go(async move { cancel.cancel() });
                    wg.go(async move {
                        ctx.with_cancel().0.done().await;
                        assert_eq!(ctx.err(), Some(Error::Canceled));
                    });
                }
            }
            for (leaf, _) in level {
                leaf.done().await;
            }
            wg.wait().await;
        }
    });
}

#[test]
fn the_first_wait_on_a_fresh_context_races_with_its_cancel() {
    testkit::deadline(|| {
        for _ in 0..500 {
            let (ctx, cancel) = Context::background().with_cancel();
            go(async move { cancel.cancel() });
            futures::executor::block_on(ctx.done());
        }
    });
}

#[test]
fn a_deep_chain_is_cancelled_and_dropped_without_recursion() {
    for cancelled in [true, false] {
        let (mut ctx, cancel) = Context::background().with_value("root").with_cancel();
        for depth in 0..100_000 {
            ctx = ctx.with_cancel().0.with_value(depth);
        }
        if cancelled {
            cancel.cancel();
        }
        assert_eq!(
            (ctx.err().is_some(), ctx.value()),
            (cancelled, Some(&"root"))
        );
    }
}

#[test]
fn done_is_a_select_case_that_is_chosen_fairly() {
    simulated(async || {
        let ((ctx, cancel), (tx, rx)) = (Context::background().with_cancel(), chan::<()>(0));
        select! {
            _ = ctx.done() => panic!("nobody has cancelled"),
            default => {}
        }
        go(async move { cancel.cancel() });
        select! {
            _ = ctx.done() => {}
            _ = rx.recv() => panic!("nobody has sent"),
        }
        tx.close();
        let mut done = 0;
        for _ in 0..2000 {
            select! {
                _ = ctx.done() => done += 1,
                _ = rx.recv() => {}
                default => panic!("both cases are ready"),
            }
        }
        assert!((800..1200).contains(&done), "{done}");
    });
}

#[test]
fn a_cause_reaches_a_child_that_is_derived_and_polled_during_the_cancel() {
    on_each_runtime(|| async {
        for _ in 0..200 {
            let (parent, cancel) = Context::background().with_cancel();
            go(async move { cancel.cancel_with("closing") });
            let (child, _) = parent.with_cancel();
            while child.cause().is_none() {
                gosched::yield_now().await;
            }
            assert_eq!(cause(&child), "closing");
            select! {
                _ = child.done() => {}
                default => panic!("it has a cause, but is not done"),
            }
        }
    });
}

#[test]
fn a_child_that_has_expired_unseen_keeps_its_cause_when_its_parent_is_cancelled() {
    simulated(async || {
        let (parent, cancel) = Context::background().with_cancel();
        let children = [ms(0), HOUR].map(|after| parent.with_timeout_cause(after, "slow").0);
        cancel.cancel_with("closing");
        assert_eq!(children.each_ref().map(cause), ["slow", "closing"]);
    });
}
