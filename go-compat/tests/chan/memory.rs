//! What channels and selects allocate.

use std::pin::pin;
use std::task::{Context, Waker};

use gosched::chan::{self, chan};
use testkit::{CountingAllocator, isolated};

use crate::by_hand::selecting;

#[test]
fn waiting_and_selecting_allocate_nothing() {
    isolated(|| {
        let ((tx, rx), (_open, idle)) = (chan(0), chan::<u8>(0));
        let cx = &mut Context::from_waker(Waker::noop());
        let round = |cx: &mut Context<'_>| {
            let mut select = pin!(selecting! {
                _ = idle.recv() => {}
                _ = rx.recv() => {}
                () = std::future::pending() => {}
            });
            assert!(select.as_mut().poll(cx).is_pending());
            assert!(pin!(tx.send(1)).poll(cx).is_ready());
            assert!(select.poll(cx).is_ready());
            assert!(pin!(tx.send(2)).poll(cx).is_pending());
        };
        round(cx);
        let before = CountingAllocator::allocations_here();
        (0..10).for_each(|_| round(cx));
        assert_eq!(CountingAllocator::allocations_here(), before);
    });
}

#[test]
fn a_huge_capacity_allocates_as_it_fills_and_frees_as_it_drains() {
    isolated(|| {
        for (tx, rx) in [chan(usize::MAX / 2), chan(1 << 30), chan::unbounded()] {
            let before = CountingAllocator::live_bytes();
            let grown = || CountingAllocator::live_bytes().saturating_sub(before);
            tx.try_send(0u64).unwrap();
            assert!(grown() < 1000, "{}", grown());
            (1..200_000).for_each(|n| tx.try_send(n).unwrap());
            assert!(grown() >= 1_600_000);
            (0..200_000).for_each(|n| assert_eq!(rx.try_recv(), Ok(n)));
            assert!(grown() < 40_000, "{}", grown());
        }
    });
}
