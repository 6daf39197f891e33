//! Real races, on runtimes and on plain threads.

use std::pin::pin;
use std::thread;
use std::time::Duration;

use futures::StreamExt;
use futures::future::{self, Either, join_all};
use gosched::chan::{Receiver, Sender, chan};
use gosched::select;
use gosched_executor::time::timeout;
use gosched_executor::{block_on, go, spawn, yield_now};
use testkit::{deadline, on_each_runtime};

/// Runs each future on a thread of its own, so that they truly race.
fn on_threads<F: Future<Output: Send> + Send>(
    futures: impl IntoIterator<Item = F>,
) -> Vec<F::Output> {
    thread::scope(|scope| {
        let start = |future| scope.spawn(|| block_on(future));
        let threads: Vec<_> = futures.into_iter().map(start).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

#[test]
fn many_to_many_delivers_each_value_once_and_in_its_senders_order() {
    on_each_runtime(|| async {
        for capacity in [0, 1, 64] {
            let (tx, rx) = chan(capacity);
            for sender in 0..4 {
                let tx = tx.clone();
                go(async move {
                    for n in 0..1000 {
                        tx.send((sender, n)).await.unwrap();
                    }
                });
            }
            drop(tx);
            let receivers = (0..4).map(|receiver| {
                let mut rx = rx.clone();
                spawn(async move {
                    let mut got = Vec::new();
                    while let Some(value) = if receiver == 0 {
                        rx.next().await
                    } else {
                        rx.recv().await
                    } {
                        got.push(value);
                    }
                    assert_each_sender_in_order(&got);
                    got
                })
            });
            let mut all: Vec<_> = join_all(receivers)
                .await
                .into_iter()
                .flat_map(Result::unwrap)
                .collect();
            all.sort_unstable();
            assert!(
                all.into_iter()
                    .eq((0..4).flat_map(|sender| (0..1000).map(move |n| (sender, n))))
            );
        }
    });
}

#[track_caller]
fn assert_each_sender_in_order(values: &[(usize, u32)]) {
    for sender in 0..4 {
        assert!(
            values
                .iter()
                .filter(|value| value.0 == sender)
                .is_sorted_by(|a, b| a < b)
        );
    }
}

/// Polls `future` once, lets others run, then drops it without another look.
async fn impatiently<F: Future>(future: F) -> Option<F::Output> {
    match future::select(pin!(yield_now()), pin!(future)).await {
        Either::Left(_) => None,
        Either::Right((output, _)) => Some(output),
    }
}

#[test]
fn values_survive_foreign_selects_and_timeouts() {
    on_each_runtime(|| async {
        for capacity in [0, 1, 64] {
            let (tx, rx) = chan(capacity);
            for sender in 0..4 {
                let tx = tx.clone();
                go(async move {
                    for n in 0..300 {
                        let mut slot = Some((sender, n));
                        impatiently(tx.send_from(&mut slot)).await;
                        if let Some(unsent) = slot {
                            tx.send(unsent).await.unwrap();
                        }
                    }
                });
            }
            drop(tx);
            let mut got = Vec::new();
            for round in 0.. {
                let received = match round % 2 {
                    0 => impatiently(rx.recv()).await,
                    _ => timeout(Duration::from_micros(20), rx.recv()).await.ok(),
                };
                match received {
                    Some(Some(value)) => got.push(value),
                    Some(None) => break,
                    None => {}
                }
            }
            assert_eq!(got.len(), 1200);
            assert_each_sender_in_order(&got);
        }
    });
}

#[test]
fn selects_in_opposite_orders_agree_on_the_case() {
    deadline(|| {
        let ((a_tx, a), (b_tx, b)) = (&chan(0), &chan(0));
        let logs = on_threads([true, false].map(|sends| async move {
            let mut log = Vec::new();
            for n in 0..3000 {
                log.push(match sends {
                    true => select! { _ = a_tx.send(n) => ('a', n), _ = b_tx.send(n) => ('b', n) },
                    false => {
                        select! { Some(n) = b.recv() => ('b', n), Some(n) = a.recv() => ('a', n) }
                    }
                });
            }
            log
        }));
        assert_eq!(logs[0], logs[1]);
    });
}

#[test]
fn selects_that_both_send_and_receive_pair_only_with_each_other() {
    deadline(|| {
        let (tx, rx) = &chan(0);
        let received = on_threads([0, 1].map(|me| async move {
            let mut received = 0;
            for _ in 0..3000 {
                select! {
                    _ = tx.send(me) => {}
                    sender = rx.recv() => {
                        assert_eq!(sender, Some(1 - me));
                        received += 1;
                    }
                }
            }
            received
        }));
        assert_eq!(received.iter().sum::<u32>(), 3000);
    });
}

#[test]
fn selects_and_plain_operations_share_channels_of_every_capacity() {
    const EACH: u32 = 500;
    async fn work(role: usize, ends: &[(Sender<u32>, Receiver<u32>); 3]) -> u32 {
        let [(a_tx, a), (b_tx, b), (c_tx, c)] = ends;
        let (mut left, mut sum) = ([EACH; 3], 0);
        for _ in 0..3 * EACH {
            let (which, received) = match role {
                0 => select! {
                    _ = a_tx.send(left[0]), if left[0] > 0 => (0, 0),
                    _ = b_tx.send(left[1]), if left[1] > 0 => (1, 0),
                    _ = c_tx.send(left[2]), if left[2] > 0 => (2, 0),
                },
                1 => select! {
                    Some(n) = a.recv(), if left[0] > 0 => (0, n),
                    Some(n) = b.recv(), if left[1] > 0 => (1, n),
                    Some(n) = c.recv(), if left[2] > 0 => (2, n),
                },
                _ => break,
            };
            left[which] -= 1;
            sum += received;
        }
        if let Some(role) = role.checked_sub(2) {
            let (tx, rx) = &ends[role / 2];
            for n in 1..=EACH {
                match role % 2 {
                    0 => tx.send(n).await.unwrap(),
                    _ => sum += rx.recv().await.unwrap(),
                }
            }
        }
        sum
    }
    deadline(|| {
        let ends = [0, 1, 3].map(chan);
        let sums = on_threads((0..8).map(|role| work(role, &ends)));
        assert_eq!(sums.iter().sum::<u32>(), 3 * EACH * (EACH + 1));
    });
}

#[test]
fn a_channel_that_is_never_open_and_empty_is_never_reported_so() {
    on_each_runtime(|| async {
        for _ in 0..500 {
            let (tx, rx) = chan(1);
            tx.try_send(1).unwrap();
            let other = rx.clone();
            let racer = spawn(async move {
                select! { _ = other.recv() => {} default => panic!("full, then closed") }
            });
            tx.close();
            rx.recv().await;
            racer.await.unwrap();
        }
    });
}

#[test]
fn a_daisy_chain_passes_a_value_through_every_goroutine() {
    on_each_runtime(|| async {
        let (first, mut last) = chan(0);
        for _ in 0..5000 {
            let (tx, next) = chan(0);
            let rx = std::mem::replace(&mut last, next);
            go(async move { tx.send(rx.recv().await.unwrap() + 1).await.unwrap() });
        }
        first.send(0).await.unwrap();
        assert_eq!(last.recv().await, Some(5000));
    });
}

#[test]
fn a_sieve_finds_the_primes_and_unwinds_when_its_last_receiver_goes() {
    on_each_runtime(|| async {
        let (tx, mut candidates) = chan(0);
        let generator = spawn(async move {
            let mut n = 2;
            while tx.send(n).await.is_ok() {
                n += 1;
            }
        });
        for expected in (2..300).filter(|n| (2..*n).all(|divisor| n % divisor != 0)) {
            assert_eq!(candidates.recv().await, Some(expected));
            let (tx, next) = chan(0);
            let rx = std::mem::replace(&mut candidates, next);
            go(async move {
                while let Some(n) = rx.recv().await {
                    if n % expected != 0 && tx.send(n).await.is_err() {
                        break;
                    }
                }
            });
        }
        drop(candidates);
        generator.await.unwrap();
    });
}
