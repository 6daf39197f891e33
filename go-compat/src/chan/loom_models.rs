//! Every interleaving, within a bound, of the real channel, select and latch.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use loom::future::block_on;
use loom::thread;

use super::{Receiver, Select, SendError, TryRecvError, chan};
use crate::select::Selection;
use crate::wait::Latch;
use crate::{__select::Pair, select};

fn model(body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(body);
}

fn poll_once<F: Future>(future: std::pin::Pin<&mut F>) -> Poll<F::Output> {
    // The budget belongs to the real thread, and would differ from run to run.
    gosched_executor::budget::nested(|| future.poll(&mut Context::from_waker(Waker::noop())))
}

fn wait<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    block_on(std::future::poll_fn(|cx| {
        gosched_executor::budget::nested(|| future.as_mut().poll(cx))
    }))
}

fn drain(rx: &Receiver<u8>) -> Vec<u8> {
    std::iter::from_fn(|| wait(rx.recv())).collect()
}

fn two_values_then_close(capacity: usize) {
    let (tx, rx) = chan(capacity);
    let sender = thread::spawn(move || (1..=2).for_each(|n| wait(tx.send(n)).unwrap()));
    assert_eq!(drain(&rx), [1, 2]);
    sender.join().unwrap();
}

#[test]
fn a_rendezvous_delivers_in_order() {
    model(|| two_values_then_close(0));
}

#[test]
fn a_buffer_delivers_in_order() {
    model(|| two_values_then_close(1));
}

#[test]
fn a_send_that_races_with_close_is_delivered_or_refused() {
    for sender_waits in [true, false] {
        model(move || {
            let (tx, rx) = chan(0);
            let (mut send, mut receive) = (pin!(tx.send(1)), pin!(rx.recv()));
            match sender_waits {
                true => assert!(poll_once(send.as_mut()).is_pending()),
                false => assert!(poll_once(receive.as_mut()).is_pending()),
            }
            let closer = tx.clone();
            let closer = thread::spawn(move || closer.close());
            let (received, sent) = match sender_waits {
                true => (wait(receive), wait(send)),
                false => {
                    let sent = wait(send);
                    (wait(receive), sent)
                }
            };
            assert_eq!(sent, received.map(drop).ok_or(SendError(1)));
            closer.join().unwrap();
        });
    }
}

#[test]
fn a_dropped_receive_gives_back_before_anyone_sees_closed() {
    model(|| {
        let (tx, rx) = chan(1);
        let other = rx.clone();
        let mut doomed = Box::pin(rx.recv());
        assert!(poll_once(doomed.as_mut()).is_pending());
        let peer = thread::spawn(move || {
            tx.try_send(1).unwrap();
            drop(tx);
            drain(&other)
        });
        drop(doomed);
        assert_eq!(peer.join().unwrap(), [1]);
    });
}

#[test]
fn collecting_the_last_hand_off_releases_other_receivers() {
    model(|| {
        let (tx, rx) = chan(0);
        let other = rx.clone();
        let mut first = pin!(rx.recv());
        assert!(poll_once(first.as_mut()).is_pending());
        tx.try_send(1).unwrap();
        let peer = thread::spawn(move || {
            drop(tx);
            wait(other.recv())
        });
        assert_eq!(wait(first), Some(1));
        assert_eq!(peer.join().unwrap(), None);
    });
}

#[test]
fn a_new_waker_is_the_one_woken() {
    model(|| {
        let (tx, rx) = chan(0);
        let mut receive = pin!(rx.recv());
        assert!(poll_once(receive.as_mut()).is_pending());
        let sender = thread::spawn(move || tx.try_send(1).unwrap());
        assert_eq!(wait(receive), Some(1));
        sender.join().unwrap();
    });
}

#[test]
fn a_dropped_send_from_is_delivered_or_restored() {
    model(|| {
        let (tx, rx) = chan(0);
        let (mut slot, other) = (Some(1), rx.clone());
        let mut send = Box::pin(tx.send_from(&mut slot));
        assert!(poll_once(send.as_mut()).is_pending());
        let receiver = thread::spawn(move || other.try_recv().ok());
        drop(send);
        assert_eq!(slot.xor(receiver.join().unwrap()), Some(1));
    });
}

#[test]
fn one_of_two_peers_wins_the_claim() {
    model(|| {
        let ((a_tx, a), (b_tx, b)) = (chan(0), chan(0));
        let mut selecting = pin!(async {
            select! { Some(n) = a.recv() => n, Some(n) = b.recv() => n }
        });
        assert!(poll_once(selecting.as_mut()).is_pending());
        let peer = thread::spawn(move || a_tx.try_send(1).is_ok());
        let second_won = b_tx.try_send(2).is_ok();
        assert_ne!(peer.join().unwrap(), second_won);
        assert_eq!(wait(selecting), if second_won { 2 } else { 1 });
    });
}

#[test]
fn two_selects_pair_on_one_case() {
    model(|| {
        let ((a_tx, a), (b_tx, b)) = (chan(0), chan(0));
        let _open = (a_tx.clone(), b_tx.clone());
        let sender = thread::spawn(move || {
            wait(async {
                select! { _ = a_tx.send(1) => 1, _ = b_tx.send(2) => 2 }
            })
        });
        let received = wait(async {
            select! { n = b.recv() => n, n = a.recv() => n }
        });
        assert_eq!(received, Some(sender.join().unwrap()));
    });
}

#[test]
fn a_paused_select_misses_nothing_and_keeps_order() {
    model(|| {
        let (tx, rx) = chan(2);
        let mut selecting = pin!(async {
            select! { n = rx.recv() => n }
        });
        assert!(poll_once(selecting.as_mut()).is_pending());
        let sender = thread::spawn(move || (1..=2).for_each(|n| tx.try_send(n).unwrap()));
        assert_eq!(wait(selecting), Some(1));
        sender.join().unwrap();
    });
}

#[test]
fn a_future_and_a_peer_never_both_commit() {
    model(|| {
        let (tx, rx) = chan(0);
        let (mut polls, other) = (0, rx.clone());
        let second_poll = std::future::poll_fn(move |_| {
            polls += 1;
            if polls > 1 {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        });
        let mut select = Select::new();
        select
            .case(tx.send(1), |_| true)
            .future(second_poll, |()| false);
        let mut selecting = pin!(select.wait());
        assert!(poll_once(selecting.as_mut()).is_pending());
        let receiver = thread::spawn(move || other.try_recv());
        let expected = if wait(selecting) {
            Ok(1)
        } else {
            Err(TryRecvError::Empty)
        };
        assert_eq!(receiver.join().unwrap(), expected);
    });
}

#[test]
fn default_never_runs_while_some_case_is_always_ready() {
    model(|| {
        let ((a_tx, a), (b_tx, b)) = (chan(1), chan(1));
        b_tx.try_send(2).unwrap();
        let (thief, _open) = (b.clone(), a_tx.clone());
        let peer = thread::spawn(move || {
            a_tx.try_send(1).unwrap();
            _ = thief.try_recv();
        });
        wait(async {
            select! { _ = a.recv() => {} _ = b.recv() => {} default => panic!("one was ready") }
        });
        peer.join().unwrap();
    });
}

#[test]
fn the_first_wait_on_a_latch_races_with_setting_it() {
    for as_case in [false, true] {
        model(move || {
            let latch = std::sync::Arc::new(Latch::new());
            let setter = latch.clone();
            let setter = thread::spawn(move || setter.set());
            if as_case {
                let cases = Pair {
                    left: Some(latch.wait()),
                    right: Some(latch.wait()),
                };
                assert!(wait(Selection::new(cases, [0; 2], false)).is_some());
            } else {
                wait(latch.wait());
            }
            assert!(latch.is_set());
            setter.join().unwrap();
        });
    }
}
