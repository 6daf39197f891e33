//! Everything at once, with each message and each destructor counted.
//!
//! `SOAK_SECONDS` sets its length and `SOAK_SEED` its first seed. A round prints its seed, which
//! fixes the runtime's settings and each goroutine's actions, though not their interleaving.

use std::env;
use std::future::pending;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures::future::poll_immediate;
use gosched::chan::{Receiver, Sender};
use gosched::io::AsyncReadExt;
use gosched::sync::Mutex;
use gosched::{Handle, blocking, chan, go, scope, select, spawn, spawn_blocking, time, yield_now};
use testkit::{CountingAllocator, DropCounter, DropToken, deadline, wait_until};

use crate::support::*;

const ACTORS: usize = 24;
const ACTIONS: usize = 30;

/// A number that no other message of the round has.
type Message = (usize, DropToken);

#[derive(Clone)]
struct World {
    tx: Sender<Message>,
    rx: Receiver<Message>,
    lock: Arc<Mutex<usize>>,
    locked: Count,
    made: Count,
    dropped: DropCounter,
    sent: Log<usize>,
    received: Log<usize>,
}

impl World {
    fn new(capacity: usize) -> Self {
        let (tx, rx) = chan(capacity);
        Self {
            tx,
            rx,
            lock: Arc::new(Mutex::new(0)),
            locked: Count::default(),
            made: Count::default(),
            dropped: DropCounter::default(),
            sent: Log::new(),
            received: Log::new(),
        }
    }

    fn message(&self) -> Message {
        (self.made.add(), self.dropped.token())
    }

    async fn act(&self, random: &mut Rng) {
        let brief = Duration::from_micros(random.u64(..300));
        let message = self.message();
        let number = message.0;
        match random.u8(..18) {
            0 => yield_now().await,
            1 => time::sleep(brief).await,
            2 => {
                self.tx.send(message).await.unwrap();
                self.sent.push(number);
            }
            3 => select! {
                sent = self.tx.send(message) => self.sent.push(sent.map(|()| number).unwrap()),
                Some((other, _)) = self.rx.recv() => self.received.push(other),
                _ = time::sleep(brief) => {}
            },
            4 => {
                if let Ok(Some((other, _))) = time::timeout(brief, self.rx.recv()).await {
                    self.received.push(other);
                }
            }
            5 => {
                let victim = spawn(async move {
                    time::sleep(brief).await;
                    message
                });
                time::sleep(Duration::from_micros(random.u64(..300))).await;
                victim.abort();
                assert!(!victim.await.is_err_and(|error| error.is_panic()));
            }
            6 => {
                // Sometimes more than a ring holds.
                let child = |message| spawn(async { message });
                let children = (0..random.u16(..400)).map(|_| child(self.message()));
                for child in Vec::from_iter(children) {
                    _ = child.await;
                }
            }
            7 => go(async move {
                let _message = message;
                pending::<()>().await;
            }),
            8 => thread::sleep(brief * random.u32(..8)),
            9 => compute_for(brief * random.u32(..12)),
            10 => _ = spawn_blocking(move || (blocking(|| thread::sleep(brief)), message)).await,
            11 => {
                let mut turns = self.lock.lock().await;
                yield_now().await;
                *turns += 1;
                assert_eq!(*turns, self.locked.add());
            }
            12 => {
                // Once shutdown has cancelled its goroutine, it panics.
                _ = std::panic::catch_unwind(|| scope(|scope| scope.go(time::sleep(brief))));
            }
            13 => {
                if let Ok(sent) = time::timeout(brief, self.tx.send(message)).await {
                    self.sent.push(sent.map(|()| number).unwrap());
                }
            }
            14 => {
                // Shelved beside a send that may be its own partner.
                let mut shelved = Box::pin(self.rx.recv());
                if let Some(Some((other, _))) = poll_immediate(&mut shelved).await {
                    self.received.push(other);
                }
                self.tx.send(message).await.unwrap();
                self.sent.push(number);
                time::sleep(brief).await;
            }
            15 => {
                let mut shelved = Box::pin(self.lock.lock());
                drop(poll_immediate(&mut shelved).await);
                drop(self.lock.lock().await);
            }
            16 => {
                // Fills the run queues, so that whoever is woken waits there.
                (0..random.u16(..300)).for_each(|_| go(async move { compute_for(brief / 50) }));
            }
            _ => {
                let (mut stream, peer) = connection().await;
                let echo = spawn_blocking(move || std::io::copy(&mut &peer, &mut &peer));
                let mut echoed = [0; size_of::<usize>()];
                stream.write_all(&number.to_le_bytes()).await.unwrap();
                stream.read_exact(&mut echoed).await.unwrap();
                assert_eq!(usize::from_le_bytes(echoed), number);
                drop((stream, echo));
            }
        }
    }

    async fn live(self, mut random: Rng) {
        for _ in 0..ACTIONS {
            self.act(&mut random).await;
        }
    }

    async fn drain(self) {
        while let Some((number, _)) = self.rx.recv().await {
            self.received.push(number);
        }
    }

    /// Resizes the runtime and sends from a foreign thread, until the channel is closed.
    fn meddle(&self, runtime: &Handle, mut random: Rng) {
        loop {
            runtime.set_procs(procs_for(&mut random)).unwrap();
            let message = self.message();
            let number = message.0;
            if self.tx.send_blocking(message).is_err() {
                return;
            }
            self.sent.push(number);
            thread::sleep(Duration::from_micros(random.u64(..2000)));
        }
    }
}

fn procs_for(random: &mut Rng) -> usize {
    1 << random.u8(..=6)
}

fn round(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let builder = procs(procs_for(&mut random)).monitor(random.u8(..4) > 0);
    let builder = builder.max_blocking_threads(1 << random.u8(..8));
    let runtime = builder.inspect_threads(random.bool()).build().unwrap();
    let (world, handle) = (World::new(random.usize(..3)), runtime.handle().clone());
    let (interrupted, meddling) = (random.u8(..3) == 0, random.fork());

    thread::scope(|threads| {
        threads.spawn(|| world.meddle(&handle, meddling));
        let drain = runtime.spawn(world.clone().drain());
        let start = |_| runtime.spawn(world.clone().live(random.fork()));
        let actors: Vec<_> = (0..ACTORS).map(start).collect();
        let closer = OnDrop(|| world.tx.close());
        if interrupted {
            thread::sleep(Duration::from_micros(random.u64(..20_000)));
        } else {
            runtime.block_on(join_all(actors));
            world.tx.close();
            runtime.block_on(drain).unwrap();
        }
        assert_eq!(runtime.shutdown(Duration::MAX), 0);
        drop(closer);
    });

    let [mut sent, mut received] = [&world.sent, &world.received].map(Log::events);
    sent.sort_unstable();
    received.sort_unstable();
    // Shutdown can come between a send or a receive and its record.
    assert!(received.is_sorted_by(|earlier, later| earlier < later));
    assert!(interrupted || sent == received, "{sent:?} {received:?}");

    let (made, dropped) = (world.made.clone(), world.dropped.clone());
    drop(world);
    wait_until(|| handle.num_goroutine() == 0 && dropped.count() == made.get());
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| {
        (text.parse()).unwrap_or_else(|_| panic!("{name} is {text:?}, but must be a whole number"))
    })
}

#[test]
fn soak() {
    let length = Duration::from_secs(setting("SOAK_SECONDS", 3));
    let (start, mut seed) = (Instant::now(), setting("SOAK_SEED", 1));
    while start.elapsed() < length {
        println!("seed {seed}, {} bytes", CountingAllocator::live_bytes());
        deadline(move || round(seed));
        seed = seed.wrapping_add(1);
    }
}
