//! Seeded mixes of futures that finish, time out, are dropped, or are shelved and never polled again.
//! Every message that is reported sent must be received once, and everybody must finish.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use gosched::chan::{Receiver, Sender};
use gosched::sync::{Mutex, WaitGroup};
use gosched::{Runtime, chan, select, spawn, time, yield_now};
use testkit::{deadline, on_procs};

const ACTORS: u32 = 6;
const STEPS: u32 = 40;

type Shelf<'a> = Vec<Pin<Box<dyn Future<Output = Option<u32>> + Send + 'a>>>;

fn brief(random: &mut Rng) -> Duration {
    Duration::from_micros(random.u64(..60))
}

/// Returns what it sent.
async fn send(tx: Sender<u32>, first: u32, mut random: Rng) -> Vec<u32> {
    let mut sent = Vec::new();
    for n in first..first + STEPS {
        let limit = brief(&mut random);
        let is_sent = match random.u8(..4) {
            0 => tx.send(n).await.is_ok(),
            1 => time::timeout(limit, tx.send(n)).await.is_ok(),
            2 => select! { _ = tx.send(n) => true, _ = time::sleep(limit) => false },
            _ => {
                select! { _ = async { tx.send(n).await } => true, _ = time::sleep(limit) => false }
            }
        };
        sent.extend(is_sent.then_some(n));
    }
    sent
}

/// Returns what it received. What it has shelved stays alive until everybody is `done`.
async fn receive(
    rx: Receiver<u32>,
    lock: Arc<Mutex<()>>,
    done: WaitGroup,
    mut random: Rng,
) -> Vec<u32> {
    let (mut received, mut shelf) = (Vec::new(), Shelf::new());
    for step in 0.. {
        let mut future = match random.u8(..4) {
            0 => rx.recv().boxed(),
            1 => async {
                select! { n = rx.recv() => n }
            }
            .boxed(),
            2 => async { FuturesUnordered::from_iter([rx.recv()]).next().await? }.boxed(),
            _ => async { (drop(lock.lock().await), rx.recv().await).1 }.boxed(),
        };
        let outcome = match random.u8(..if step < STEPS { 5 } else { 1 }) {
            0 => Some((&mut future).await),
            1 => time::timeout(brief(&mut random), &mut future).await.ok(),
            2 => {
                let _held = lock.lock().await;
                time::sleep(brief(&mut random)).await;
                continue;
            }
            _ => futures::future::poll_immediate(&mut future).await,
        };
        match outcome {
            Some(Some(value)) => received.push(value),
            Some(None) => break,
            None if random.bool() => shelf.push(future),
            None => (yield_now().await, drop(future)).1,
        }
    }
    done.done();
    done.wait().await;
    received
}

async fn round(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let ((tx, rx), lock, done) = (chan(random.usize(..3)), Arc::default(), WaitGroup::new());
    done.add(ACTORS as _);
    let (mut senders, mut receivers) = (Vec::new(), Vec::new());
    for actor in 0..ACTORS {
        senders.push(spawn(send(tx.clone(), actor * STEPS, random.fork())));
        let (rx, lock, done) = (rx.clone(), Arc::clone(&lock), done.clone());
        receivers.push(spawn(receive(rx, lock, done, random.fork())));
    }
    drop(tx);
    let mut lists = Vec::new();
    for actors in [senders, receivers] {
        let mut all = futures::future::try_join_all(actors)
            .await
            .unwrap()
            .concat();
        all.sort_unstable();
        lists.push(all);
    }
    assert_eq!(lists[0], lists[1], "with seed {seed}");
}

#[test]
fn each_message_is_counted_once_in_virtual_time() {
    deadline(|| {
        let runtime = Runtime::builder().caller_driven(true).build().unwrap();
        runtime.handle().pause_clock();
        for seed in 0..150 {
            let limited = async { time::timeout(Duration::from_secs(1), round(seed)).await };
            runtime.block_on(limited).expect("somebody is stuck");
        }
    });
}

#[test]
fn each_message_is_counted_once_on_threads() {
    for procs in [2, 8] {
        on_procs(procs, async {
            for seed in 0..60 {
                round(seed).await;
            }
        });
    }
}
