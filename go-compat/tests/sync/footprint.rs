//! Memory follows what is alive.

use gosched::context::Context;
use gosched::sync::{Mutex, WaitGroup};
use gosched::time::{self, Ticker, Timer};
use testkit::CountingAllocator;

use crate::support::{HOUR, settle, simulated, waiting};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// Checks that many `round`s, each of which leaves nothing alive, leave no memory behind.
async fn assert_no_growth(mut round: impl AsyncFnMut()) {
    round().await;
    let before = CountingAllocator::live_bytes();
    for _ in 0..20_000 {
        round().await;
    }
    let growth = CountingAllocator::live_bytes().saturating_sub(before);
    assert!(growth < 16_384, "{growth} bytes");
}

#[test]
fn a_parent_forgets_children_that_are_cancelled_or_dropped() {
    testkit::isolated(|| {
        simulated(async || {
            let (parent, _cancel) = Context::background().with_cancel();
            assert_no_growth(async || {
                parent.with_cancel().1.cancel();
                drop(waiting(parent.with_timeout(HOUR).0.done()));
                parent.after_func(|| ()).stop();
                settle().await;
            })
            .await;
            let before = CountingAllocator::live_bytes();
            drop(Vec::from_iter((0..20_000).map(|_| parent.with_cancel())));
            assert!(CountingAllocator::live_bytes() < before + 16_384);
        });
    });
}

#[test]
fn a_context_that_is_dropped_uncancelled_takes_its_after_func_along() {
    testkit::isolated(|| {
        simulated(async || {
            assert_no_growth(async || {
                let (ctx, _cancel) = Context::background().with_cancel();
                ctx.after_func(|| unreachable!());
                settle().await;
            })
            .await;
        });
    });
}

#[test]
fn abandoned_waits_and_timers_are_freed_behind_a_live_timer() {
    testkit::isolated(|| {
        simulated(async || {
            let (mutex, wg, live) = (Mutex::new(()), WaitGroup::new(), Timer::new(HOUR / 2));
            let _held = (mutex.lock().await, wg.add(1), waiting(live.wait()));
            assert_no_growth(async || {
                drop(waiting(mutex.lock()));
                drop(waiting(wg.wait()));
                drop(waiting(live.wait()));
                drop(waiting(Ticker::new(HOUR).tick()));
                time::after_func(HOUR, || ()).stop();
                settle().await;
            })
            .await;
        });
    });
}

#[test]
fn selecting_on_contexts_and_timers_allocates_nothing() {
    testkit::isolated(|| {
        simulated(async || {
            let (ctx, _) = Context::background().with_timeout(HOUR);
            let (timer, ticker) = (Timer::new(HOUR), Ticker::new(HOUR / 10_000));
            let mut before = 0;
            for round in 0..1100 {
                if round == 100 {
                    before = CountingAllocator::allocations_here();
                }
                gosched::select! {
                    _ = ctx.done() => unreachable!(),
                    _ = timer.wait() => unreachable!(),
                    _ = ticker.tick() => {}
                }
            }
            assert_eq!(CountingAllocator::allocations_here(), before);
        });
    });
}
