//! Closing, by a call or by dropping an end.

use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use gosched::chan::{SendError, Sender, TryRecvError, TrySendError, chan};
use testkit::{DropCounter, deadline};

use crate::by_hand::{now, selecting, waiting};

#[test]
fn a_closed_channel_drains_then_stays_closed_in_every_form() {
    for capacity in [0, 3] {
        let (tx, rx) = chan(capacity);
        (0..capacity).for_each(|n| tx.try_send(n).unwrap());
        tx.close();
        tx.close();
        assert!(tx.is_closed() && rx.is_closed());
        (0..capacity).for_each(|n| assert_eq!(now(rx.recv()), Some(n)));
        for _ in 0..2 {
            assert_eq!(now(rx.recv()), None);
            assert_eq!(rx.try_recv(), Err(TryRecvError::Closed));
            assert_eq!(rx.recv_blocking(), None);
            let selected = selecting! { n = rx.recv() => n, default => Some(9) };
            assert_eq!(now(selected), None);

            assert_eq!(now(tx.send(1)), Err(SendError(1)));
            assert_eq!(tx.try_send(2), Err(TrySendError::Closed(2)));
            assert_eq!(tx.send_blocking(3), Err(SendError(3)));
            let selected = selecting! { sent = tx.send(4) => sent, default => Ok(()) };
            assert_eq!(now(selected), Err(SendError(4)));
        }
    }
}

#[test]
fn closing_releases_every_receiver() {
    let (tx, rx) = chan::<u8>(2);
    let receives: Vec<_> = (0..100).map(|_| waiting(rx.recv())).collect();
    let select = waiting(selecting! { n = rx.recv() => n });
    tx.close();
    receives
        .into_iter()
        .for_each(|receive| assert_eq!(receive.finish(), None));
    assert_eq!(select.finish(), None);
}

#[test]
fn closing_gives_every_waiting_sender_its_value() {
    let (tx, rx) = chan(1);
    tx.try_send(0).unwrap();
    let sends: Vec<_> = (1..100).map(|n| (n, waiting(tx.send(n)))).collect();
    let select = waiting(selecting! { sent = tx.send(100) => sent });
    tx.close();
    assert_eq!((now(rx.recv()), now(rx.recv())), (Some(0), None));
    sends
        .into_iter()
        .for_each(|(n, send)| assert_eq!(send.finish(), Err(SendError(n))));
    assert_eq!(select.finish(), Err(SendError(100)));
}

#[test]
fn only_the_last_sender_closes() {
    let (tx, rx) = chan::<u8>(0);
    let (last, mut receive) = (tx.clone(), waiting(rx.recv()));
    drop(tx);
    receive.still_waits();
    drop(last);
    assert_eq!(receive.finish(), None);
}

#[test]
fn the_last_receiver_fails_senders_and_drops_the_buffer() {
    let drops = DropCounter::default();
    let (tx, rx) = chan(1);
    tx.try_send(drops.token()).unwrap();
    let (last, mut send) = (rx.clone(), waiting(tx.send(drops.token())));
    drop(rx);
    send.still_waits();
    drop(last);
    assert_eq!(drops.count(), 1);
    assert!(send.finish().is_err() && tx.is_closed());
    assert_eq!(drops.count(), 2);
}

/// Takes the channel's lock when woken or dropped, which would hang if that were held.
struct Reentrant(Sender<Reentrant>);

impl Drop for Reentrant {
    fn drop(&mut self) {
        assert!(self.0.len() <= 1);
    }
}

impl Wake for Reentrant {
    fn wake(self: Arc<Self>) {
        assert!(self.0.len() <= 1);
    }
}

#[test]
fn wakers_and_destructors_may_use_the_channel() {
    fn park(future: std::pin::Pin<&mut impl Future>, tx: &Sender<Reentrant>) {
        let waker = Waker::from(Arc::new(Reentrant(tx.clone())));
        assert!(future.poll(&mut Context::from_waker(&waker)).is_pending());
    }
    deadline(|| {
        let (tx, rx) = chan(1);
        let value = || Reentrant(tx.clone());
        park(pin!(rx.recv()), &tx);
        {
            let mut select = pin!(selecting! { _ = rx.recv() => {} });
            (0..2).for_each(|_| park(select.as_mut(), &tx));
            tx.try_send(value()).unwrap();
        }
        park(pin!(tx.send(value())), &tx);
        let mut send = pin!(tx.send(value()));
        (0..2).for_each(|_| park(send.as_mut(), &tx));
        drop(rx);
        assert!(now(async { send.await.is_err() }));
    });
}

#[test]
fn a_panicking_waker_strands_nobody() {
    struct Panics;
    impl Wake for Panics {
        fn wake(self: Arc<Self>) {
            panic!("in a waker");
        }
    }
    let (tx, rx) = chan::<u8>(0);
    let (mut first, waker) = (pin!(rx.recv()), Waker::from(Arc::new(Panics)));
    assert!(
        first
            .as_mut()
            .poll(&mut Context::from_waker(&waker))
            .is_pending()
    );
    let second = waiting(rx.recv());
    assert!(panic::catch_unwind(AssertUnwindSafe(|| tx.close())).is_err());
    assert_eq!(second.finish(), None);
}

#[test]
fn a_panicking_destructor_strands_nobody() {
    struct Panics(bool);
    impl Drop for Panics {
        fn drop(&mut self) {
            assert!(!self.0, "in a destructor");
        }
    }
    let (tx, rx) = chan(1);
    tx.try_send(Panics(true)).unwrap();
    let send = waiting(tx.send(Panics(false)));
    assert!(panic::catch_unwind(AssertUnwindSafe(|| drop(rx))).is_err());
    assert!(send.finish().is_err());
}
