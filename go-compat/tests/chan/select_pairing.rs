//! Selects against each form of peer, and what they leave behind in a channel's queue.

use gosched::chan::{Receiver, Select, Sender, chan};
use gosched::select;

use crate::by_hand::{now, selecting, waiting};

/// The ways to write one operation that waits.
#[derive(Clone, Copy)]
enum Form {
    Plain,
    OnlyCase,
    BesideAnIdleCase,
    Dynamic,
}

impl Form {
    const ALL: [Self; 4] = [
        Self::Plain,
        Self::OnlyCase,
        Self::BesideAnIdleCase,
        Self::Dynamic,
    ];

    async fn send(self, tx: &Sender<u8>, n: u8) -> bool {
        let (idle, _open) = chan(0);
        let sent = match self {
            Self::Plain => tx.send(n).await,
            Self::OnlyCase => select! { sent = tx.send(n) => sent },
            Self::BesideAnIdleCase => {
                select! { _ = idle.send(()) => unreachable!(), sent = tx.send(n) => sent }
            }
            Self::Dynamic => {
                let mut select = Select::new();
                select.case(tx.send(n), |sent| sent);
                select.wait().await
            }
        };
        sent.is_ok()
    }

    async fn recv(self, rx: &Receiver<u8>) -> Option<u8> {
        let (_open, idle) = chan::<()>(0);
        match self {
            Self::Plain => rx.recv().await,
            Self::OnlyCase => select! { n = rx.recv() => n },
            Self::BesideAnIdleCase => {
                select! { _ = idle.recv() => unreachable!(), n = rx.recv() => n }
            }
            Self::Dynamic => {
                let mut select = Select::new();
                select.case(rx.recv(), |n| n);
                select.wait().await
            }
        }
    }
}

#[test]
fn every_form_of_send_meets_every_form_of_receive_whichever_waits() {
    let (tx, rx) = chan(0);
    for sender in Form::ALL {
        for receiver in Form::ALL {
            let receive = waiting(receiver.recv(&rx));
            assert!(now(sender.send(&tx, 1)));
            assert_eq!(receive.finish(), Some(1));

            let send = waiting(sender.send(&tx, 2));
            assert_eq!(now(receiver.recv(&rx)), Some(2));
            assert!(send.finish());
        }
    }
}

#[test]
fn every_form_drains_a_closed_channel_and_adds_nothing_to_it() {
    for form in Form::ALL {
        let (tx, rx) = chan(2);
        tx.try_send(1).unwrap();
        tx.close();
        assert!(!now(form.send(&tx, 2)));
        assert_eq!([(); 3].map(|()| now(form.recv(&rx))), [Some(1), None, None]);
    }
}

#[test]
fn a_losing_case_at_the_back_of_a_queue_leaves_it_usable() {
    let ((tx, rx), (stop_tx, stop)) = (chan(0), chan(0));
    let first = waiting(rx.recv());
    let select = waiting(selecting! { n = rx.recv() => n, n = stop.recv() => n });
    stop_tx.try_send(0).unwrap();
    assert_eq!(select.finish(), Some(0));
    let second = waiting(rx.recv());
    (1..=2).for_each(|n| tx.try_send(n).unwrap());
    assert_eq!((first.finish(), second.finish()), (Some(1), Some(2)));
}

#[test]
fn two_sends_on_one_channel_each_win_and_only_one_at_a_time() {
    let (tx, rx) = chan(2);
    let mut wins = [0; 2];
    for _ in 0..200 {
        let winner = now(selecting! { _ = tx.send(0) => 0, _ = tx.send(1) => 1 });
        assert_eq!((rx.try_recv(), rx.len()), (Ok(winner), 0));
        wins[winner] += 1;
    }
    assert!(wins.iter().all(|&count| count > 40), "{wins:?}");
}

#[test]
fn a_select_with_default_skips_nil_channels_but_evaluates_their_values() {
    let (tx, rx, mut evaluated) = (Sender::nil(), Receiver::<u8>::nil(), 0);
    let mut value = || {
        evaluated += 1;
        evaluated
    };
    assert!(now(selecting! {
        _ = tx.send(value()) => false,
        _ = rx.recv() => false,
        default => true,
    }));
    assert_eq!(evaluated, 1);
}
