use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::{self, coop};

use crate::{in_a_task, one_worker};

const OPERATIONS: usize = 10_000;
/// Upstream's budget.
const PER_POLL: usize = 128;

async fn yields(future: impl Future) -> usize {
    let mut future = pin!(future);
    let mut count = 0;
    poll_fn(|cx| {
        let poll = future.as_mut().poll(cx);
        count += usize::from(poll.is_pending());
        poll.map(drop)
    })
    .await;
    count
}

async fn drain_a_full_channel() {
    let (tx, mut rx) = mpsc::unbounded_channel();
    for _ in 0..OPERATIONS {
        tx.send(()).unwrap();
        rx.recv().await;
    }
}

#[test]
fn upstreams_channels_yield_in_a_task() {
    in_a_task(|| async { assert_eq!(yields(drain_a_full_channel()).await, OPERATIONS / PER_POLL) });
}

#[test]
fn unconstrained_lifts_the_budget_for_our_operations_too() {
    in_a_task(|| async {
        let sleeps = async {
            for _ in 0..OPERATIONS {
                tokio::time::sleep(Duration::ZERO).await;
            }
        };
        assert_eq!(yields(coop::unconstrained(sleeps)).await, 0);
    });
}

#[test]
fn a_spent_budget_does_not_reach_the_next_goroutine() {
    in_a_task(|| async {
        let goroutine = gosched::spawn(yields(drain_a_full_channel()));
        while coop::has_budget_remaining() {
            coop::consume_budget().await;
        }
        assert_eq!(goroutine.await.unwrap(), 0);
    });
}

#[test]
fn a_panic_leaves_no_budget_behind() {
    testkit::deadline(|| {
        let runtime = one_worker();
        let spend_and_panic = async {
            while coop::has_budget_remaining() {
                coop::consume_budget().await;
            }
            panic!("on purpose");
        };
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            runtime.block_on(spend_and_panic)
        }))
        .unwrap_err();
        assert!(coop::has_budget_remaining());
        assert_eq!(
            runtime.block_on(yields(drain_a_full_channel())),
            OPERATIONS / PER_POLL
        );
    });
}

#[test]
fn our_operations_yield_in_a_plain_goroutine() {
    in_a_task(|| async {
        let sleeps = yields(async {
            for _ in 0..OPERATIONS {
                tokio::time::sleep(Duration::ZERO).await;
            }
        });
        assert!(gosched::spawn(sleeps).await.unwrap() >= OPERATIONS / 200);
    });
}

#[test]
fn a_loop_of_expired_timeouts_yields() {
    in_a_task(|| async {
        let other = task::spawn(async {});
        while !other.is_finished() {
            tokio::time::timeout(Duration::ZERO, std::future::pending::<()>())
                .await
                .unwrap_err();
        }
    });
}
