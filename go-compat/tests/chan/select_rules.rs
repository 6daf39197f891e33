//! Which case a select commits.

use std::cell::Cell;
use std::future::{self, poll_fn};
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use gosched::chan::{Receiver, Select, Sender, TryRecvError, TrySendError, chan};
use gosched::select;
use gosched_executor::time::sleep;

use crate::by_hand::{now, selecting, waiting};

#[test]
fn default_runs_only_when_nothing_is_ready() {
    let (tx, rx) = chan(1);
    let receive = || now(selecting! { n = rx.recv() => n, default => None });
    let send = |n| now(selecting! { _ = tx.send(n) => true, default => false });
    assert_eq!(receive(), None);
    assert!(send(1) && !send(2));
    assert_eq!((receive(), receive()), (Some(1), None));
    assert_eq!(now(selecting! { default => 3 }), 3);
}

#[test]
fn a_select_with_default_pairs_with_a_waiting_peer() {
    let (tx, rx) = chan(0);
    let receive = waiting(rx.recv());
    assert!(now(selecting! { _ = tx.send(1) => true, default => false }));
    assert_eq!(receive.finish(), Some(1));
    let send = waiting(tx.send(2));
    assert_eq!(
        now(selecting! { n = rx.recv() => n, default => None }),
        Some(2)
    );
    assert_eq!(send.finish(), Ok(()));
}

#[test]
fn with_no_case_that_can_happen_it_waits_for_ever() {
    let (tx, rx, (_, closed)) = (Sender::nil(), Receiver::<u8>::nil(), chan::<u8>(0));
    waiting::<()>(selecting! {}).still_waits();
    waiting(Select::<()>::new().wait()).still_waits();
    waiting(selecting! { _ = tx.send(1) => {} _ = rx.recv() => {} }).still_waits();
    waiting(selecting! { _ = closed.recv(), if false => {} }).still_waits();
    waiting(selecting! { Some(_) = closed.recv() => {} }).still_waits();
}

#[test]
fn a_waiting_select_commits_one_case_only() {
    let ((a_tx, a), (b_tx, b), (c_tx, c)) = (chan(0), chan(0), chan(0));
    let select = waiting(selecting! {
        n = a.recv() => n,
        n = b.recv() => n,
        _ = c_tx.send(3) => None,
    });
    b_tx.try_send(2).unwrap();
    assert_eq!(a_tx.try_send(1), Err(TrySendError::Full(1)));
    assert_eq!(c.try_recv(), Err(TryRecvError::Empty));
    assert_eq!(select.finish(), Some(2));
}

#[test]
fn a_select_never_pairs_with_itself() {
    let (tx, rx) = chan(0);
    let both = |n| {
        let (tx, rx) = (&tx, &rx);
        async move {
            select! { _ = tx.send(n) => None, got = rx.recv() => got }
        }
    };
    let mut first = waiting(both(1));
    first.still_waits();
    let second = now(both(2));
    assert!(matches!(
        (first.finish(), second),
        (Some(2), None) | (None, Some(1))
    ));
}

#[test]
fn a_channel_may_appear_twice_and_other_waiters_are_kept() {
    let ((tx, rx), (stop_tx, stop)) = (chan(0), chan(0));
    let twice = || selecting! { n = rx.recv() => n, n = rx.recv() => n, n = stop.recv() => n };
    let (first, second, last) = (waiting(twice()), waiting(twice()), waiting(rx.recv()));
    stop_tx.try_send(0).unwrap();
    assert_eq!(first.finish(), Some(0));
    (1..=2).for_each(|n| tx.try_send(n).unwrap());
    assert_eq!((second.finish(), last.finish()), (Some(1), Some(2)));
}

#[test]
fn a_select_keeps_its_place_when_polled_for_nothing() {
    let (tx, rx) = chan(0);
    let mut first = waiting(selecting! { n = rx.recv() => n });
    let _second = waiting(rx.recv());
    first.still_waits();
    tx.try_send(1).unwrap();
    assert_eq!(first.finish(), Some(1));
}

#[test]
fn some_treats_a_drained_channel_as_nil() {
    let ((a_tx, a), (b_tx, b)) = (chan(1), chan(0));
    let either = || selecting! { Some(n) = a.recv() => n, Some(n) = b.recv() => n };
    let mut select = waiting(either());
    drop(a_tx);
    select.still_waits();
    b_tx.try_send(2).unwrap();
    assert_eq!(select.finish(), 2);

    let (tx, rx) = chan(1);
    tx.try_send(1).unwrap();
    drop(tx);
    let drain = || now(selecting! { Some(n) = rx.recv() => n, default => 0 });
    assert_eq!((drain(), drain()), (1, 0));
}

#[test]
fn no_peer_commits_while_another_future_is_polled() {
    let (tx, rx) = chan(0);
    let finish = Cell::new(false);
    let meddler = poll_fn(|_| match finish.get() {
        true => Poll::Ready(rx.try_recv()),
        false => Poll::Pending,
    });
    let mut select = waiting(selecting! { _ = tx.send(1) => None, got = meddler => Some(got) });
    finish.set(true);
    assert_eq!(select.poll(), Poll::Ready(Some(Err(TryRecvError::Empty))));
}

#[test]
fn a_value_sent_while_the_select_was_running_is_found() {
    let (tx, rx) = chan(1);
    let sender = poll_fn(|_| {
        _ = tx.try_send(1);
        Poll::<()>::Pending
    });
    assert_eq!(
        now(selecting! { n = rx.recv() => n, () = sender => None }),
        Some(1)
    );
}

#[test]
fn default_notices_a_case_that_became_ready_behind_it() {
    for _ in 0..100 {
        // The value moves from one channel to the other, and is always in one of them.
        let ((a_tx, a), (b_tx, b)) = (chan(1), chan(1));
        b_tx.try_send(1).unwrap();
        let mover = poll_fn(|_| {
            if a_tx.try_send(1).is_ok() {
                _ = b.try_recv();
            }
            Poll::<()>::Pending
        });
        now(selecting! {
            _ = a.recv() => {}
            _ = b.recv() => {}
            () = mover => {}
            default => panic!("a case was ready at every moment"),
        });
    }
}

/// Waits in a select of its own on `rx`, and panics rather than be polled without end.
async fn nested_select(rx: &Receiver<u8>) {
    let (mut inner, mut polls) = (pin!(selecting! { _ = rx.recv() => {} }), 0);
    poll_fn(|cx| {
        polls += 1;
        assert!(polls < 1000, "the outer select is spinning");
        inner.as_mut().poll(cx)
    })
    .await;
}

#[test]
fn default_runs_although_another_future_selects_on_the_same_channel() {
    let (_tx, rx) = chan(0);
    assert!(now(selecting! {
        _ = rx.recv() => false,
        () = nested_select(&rx) => false,
        default => true,
    }));

    let mut select = Select::new();
    select
        .case(rx.recv(), drop)
        .future(nested_select(&rx), drop);
    assert_eq!(now(select.or_default()), None);
}

/// Each of three counts of 6,000 draws, within eight standard deviations of a third.
#[track_caller]
fn assert_uniform(mut draw: impl FnMut() -> usize) {
    let mut counts = [0; 3];
    (0..6000).for_each(|_| counts[draw()] += 1);
    assert!(
        counts.iter().all(|n| (1708..2292).contains(n)),
        "{counts:?}"
    );
}

#[test]
fn the_choice_is_uniform_however_the_ready_cases_are_spread() {
    let ((_open, idle), (_, closed), (tx, _rx)) = (chan::<()>(0), chan::<()>(0), chan(usize::MAX));
    assert_uniform(|| {
        now(selecting! {
            _ = idle.recv() => unreachable!(),
            () = future::pending() => unreachable!(),
            Some(()) = closed.recv() => unreachable!(),
            _ = sleep(Duration::MAX) => unreachable!(),
            _ = closed.recv() => 0,
            _ = tx.send(()) => 1,
            _ = sleep(Duration::ZERO) => 2,
        })
    });
}

#[test]
fn a_dynamic_choice_is_uniform_too() {
    let ((_open, idle), (_, closed)) = (chan::<()>(0), chan::<()>(0));
    assert_uniform(|| {
        let mut select = Select::new();
        (0..5).for_each(|_| _ = select.case(idle.recv(), |_| unreachable!()));
        select.case(closed.recv(), |_| 0).case(closed.recv(), |_| 1);
        select.future(async {}, |()| 2);
        now(select.wait())
    });
}

#[test]
fn a_dynamic_select_waits_on_many_channels() {
    let (senders, receivers): (Vec<_>, Vec<_>) = (0..1000).map(|_| chan(0)).unzip();
    let select = || {
        let mut select = Select::new();
        for (index, rx) in receivers.iter().enumerate() {
            select.case(rx.recv(), move |n| (index, n));
        }
        select
    };
    assert_eq!(now(select().or_default()), None);
    let all = waiting(select().wait());
    senders[777].try_send(7).unwrap();
    assert!(senders.iter().all(|tx| tx.try_send(0).is_err()));
    assert_eq!(all.finish(), (777, Some(7)));
}

#[test]
fn a_dynamic_select_cannot_move_while_channels_point_into_it() {
    // Method lookup prefers the inherent method, which exists only for `Unpin` types.
    struct Probe<T>(T);
    impl<T: Unpin> Probe<T> {
        fn is_unpin(&self) -> bool {
            true
        }
    }
    trait Otherwise {
        fn is_unpin(&self) -> bool {
            false
        }
    }
    impl<T> Otherwise for Probe<T> {}

    assert!(Probe(Box::pin(Select::<()>::new().wait())).is_unpin());
    assert!(!Probe(Select::<()>::new().wait()).is_unpin());
    assert!(!Probe(Select::<()>::new().or_default()).is_unpin());
}
