use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use gosched::sync::WaitGroup;
use gosched::{go, yield_now};
use testkit::{DropCounter, on_each_runtime};

use crate::support::{Manual, panic_message, waiting};

#[test]
fn an_empty_group_does_not_wait() {
    assert!(Manual::new(WaitGroup::new().wait()).poll().is_ready());
}

#[test]
fn the_last_done_releases_every_waiter() {
    let wg = WaitGroup::new();
    wg.add(2);
    let mut waiters = [(); 3].map(|()| waiting(wg.wait()));
    wg.done();
    assert!(
        waiters
            .iter_mut()
            .all(|w| !w.is_woken() && w.poll().is_pending())
    );
    wg.done();
    waiters.into_iter().for_each(Manual::finish);
}

#[test]
fn reuse_neither_strands_an_old_waiter_nor_releases_a_new_one() {
    let wg = WaitGroup::new();
    wg.add(1);
    let (old, abandoned) = (waiting(wg.wait()), waiting(wg.wait()));
    wg.done();
    wg.add(1);
    let mut new = waiting(wg.wait());
    drop(abandoned);
    old.finish();
    assert!(new.poll().is_pending());
    wg.done();
    new.finish();
}

#[test]
fn a_negative_count_panics_and_spoils_nothing() {
    let wg = WaitGroup::new();
    assert!(panic_message(|| wg.done()).contains("negative WaitGroup counter"));
    wg.add(1);
    let waiter = waiting(wg.wait());
    wg.done();
    waiter.finish();
}

#[test]
fn an_overflowing_count_panics_and_spoils_nothing() {
    let wg = WaitGroup::new();
    assert!(panic_message(|| wg.add(usize::MAX)).contains("overflow"));
    wg.add(1 << 38);
    assert!(panic_message(|| wg.add(1 << 38)).contains("overflow"));
    assert_eq!(format!("{wg:?}"), "WaitGroup { count: 274877906944 }");
}

#[test]
fn a_wait_never_ends_early_however_often_the_group_is_reused() {
    on_each_runtime(|| async {
        let (wg, finished) = (WaitGroup::new(), Arc::new(AtomicUsize::new(0)));
        for round in 1..=500 {
            for _ in 0..2 {
                let finished = finished.clone();
                wg.go(async move { _ = finished.fetch_add(1, Relaxed) });
            }
            wg.wait().await;
            assert_eq!(finished.load(Relaxed), round * 2);
        }
    });
}

#[test]
fn the_first_wait_on_a_fresh_group_races_with_its_release() {
    testkit::deadline(|| {
        for _ in 0..500 {
            let wg = WaitGroup::new();
            wg.add(1);
            let worker = wg.clone();
            go(async move { worker.done() });
            wg.wait_blocking();
        }
    });
}

#[test]
fn what_a_goroutine_owns_is_dropped_before_it_is_counted_out() {
    on_each_runtime(|| async {
        let (wg, drops) = (WaitGroup::new(), DropCounter::default());
        for round in 1..=200 {
            let token = drops.token();
            wg.go(std::future::poll_fn(move |_| {
                let _owned = &token;
                std::task::Poll::Ready(())
            }));
            wg.wait().await;
            assert_eq!(drops.count(), round);
        }
    });
}

#[test]
fn members_may_add_members() {
    fn tree(wg: WaitGroup, leaves: Arc<AtomicUsize>, depth: u32) {
        wg.clone().go(async move {
            yield_now().await;
            match depth {
                0 => _ = leaves.fetch_add(1, Relaxed),
                _ => (0..2).for_each(|_| tree(wg.clone(), leaves.clone(), depth - 1)),
            }
        });
    }
    on_each_runtime(|| async {
        let (wg, leaves) = (WaitGroup::new(), Arc::default());
        tree(wg.clone(), Arc::clone(&leaves), 8);
        wg.wait().await;
        assert_eq!(leaves.load(Relaxed), 256);
    });
}
