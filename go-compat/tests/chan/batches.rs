//! `recv_many`, and a sender as a sink.

use futures::{SinkExt, StreamExt, stream};
use gosched::chan::{SendError, chan};
use gosched::spawn;
use testkit::{DropCounter, on_each_runtime};

use crate::by_hand::{now, waiting};

#[test]
fn recv_many_takes_what_is_ready_up_to_its_limit() {
    let ((tx, rx), mut batch) = (chan(2), vec![0]);
    (1..=2).for_each(|n| tx.try_send(n).unwrap());
    let senders = [3, 4].map(|n| waiting(tx.send(n)));
    assert_eq!(now(rx.recv_many(&mut batch, 0)), 0);
    assert_eq!(now(rx.recv_many(&mut batch, 1)), 1);
    assert_eq!(now(rx.recv_many(&mut batch, usize::MAX)), 3);
    assert_eq!(batch, [0, 1, 2, 3, 4]);
    assert!(senders.into_iter().all(|send| send.finish().is_ok()));
}

#[test]
fn recv_many_waits_for_one_value_or_the_close_and_loses_none_if_dropped() {
    let ((tx, rx), mut batch) = (chan(2), Vec::new());
    let dropped = waiting(rx.recv_many(&mut batch, 5));
    tx.try_send(1).unwrap();
    drop(dropped);
    assert_eq!(now(rx.recv_many(&mut batch, 5)), 1);
    let last = waiting(rx.recv_many(&mut batch, 5));
    drop(tx);
    assert_eq!(last.finish(), 0);
    assert_eq!(batch, [1]);
}

#[test]
fn sinks_that_share_a_channel_close_it_when_the_last_is_done() {
    on_each_runtime(|| async {
        for capacity in [0, 3] {
            let (tx, rx) = chan(capacity);
            let forward = |(first, mut tx): (u32, gosched::chan::Sender<_>)| {
                spawn(async move {
                    let values = stream::iter(first..first + 100).map(Ok);
                    values.forward(&mut tx).await.unwrap();
                    assert_eq!(tx.feed(0).await, Err(SendError(0)));
                    tx
                })
            };
            let sinks = [(0, tx.clone()), (100, tx)].map(forward);
            let mut received: Vec<_> = rx.collect().await;
            received.sort_unstable();
            assert!(received.into_iter().eq(0..200));
            futures::future::try_join_all(sinks).await.unwrap();
        }
    });
}

#[test]
fn a_sink_gives_back_or_drops_the_value_that_it_holds() {
    let (mut tx, rx) = chan(0);
    now(tx.feed(1)).unwrap();
    let flush = waiting(tx.flush());
    drop(rx);
    assert_eq!(flush.finish(), Err(SendError(1)));

    let ((mut tx, rx), drops) = (chan(0), DropCounter::default());
    assert!(now(tx.feed(drops.token())).is_ok());
    drop(waiting(tx.flush()));
    drop(tx);
    assert!(drops.count() == 1 && now(rx.recv()).is_none());
}
