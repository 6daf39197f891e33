//! Passing messages. An entrant names its best channel for each shape of traffic.

use std::array;
use std::time::Instant;

use crate::Job;
use crate::adapter::{Channel, Maybe, Oneshot, Portable, Runtime, Select};
use crate::latch::Latch;
use crate::measure::{nanos_each, sum_below};
use crate::tasks::join_all;

/// A 256-byte message.
pub type Large = [u64; 32];

/// A message that carries a number.
trait Message: Portable {
    fn new(number: u64) -> Self;
    fn number(&self) -> u64;
}

impl Message for u64 {
    fn new(number: u64) -> Self {
        number
    }

    fn number(&self) -> u64 {
        *self
    }
}

impl Message for Large {
    fn new(number: u64) -> Self {
        [number; 32]
    }

    fn number(&self) -> u64 {
        assert_eq!(self[0], self[31], "a message was torn");
        self[0]
    }
}

/// The job's capacity, if this channel can have it.
pub(crate) fn capacity<C: Channel<u64>>(job: &Job) -> Option<usize> {
    let capacity = job.get("capacity") as usize;
    (capacity > 0 || C::RENDEZVOUS).then_some(capacity)
}

/// Runs `ping-pong`, `ping-pong-main` and `sieve`.
pub fn one_to_one<R: Runtime, C: Channel<u64>>(runtime: &R, job: &Job) -> Option<f64> {
    let n = || job.get("n");
    Some(match job.workload() {
        "ping-pong" => runtime.run(ping_pong::<R, C>(n(), capacity::<C>(job)?)),
        "ping-pong-main" => runtime.run_as_main(ping_pong::<R, C>(n(), capacity::<C>(job)?)),
        "sieve" => runtime.run(sieve::<R, C>(n().max(2), capacity::<C>(job)?)),
        _ => return None,
    })
}

/// Runs `fan-in`.
pub fn many_to_one<R, C>(runtime: &R, job: &Job) -> Option<f64>
where
    R: Runtime,
    C: Channel<u64, Sender: Clone>,
{
    if job.workload() != "fan-in" {
        return None;
    }
    let (tx, rx) = C::bounded(capacity::<C>(job)?);
    Some(runtime.run(exchange::<R, u64, C>(tx, vec![rx], job.split("senders"))))
}

/// Runs `many-to-many` and `many-to-many-large`.
pub fn many_to_many<R, C>(runtime: &R, job: &Job) -> Option<f64>
where
    R: Runtime,
    C: Channel<u64, Sender: Clone, Receiver: Clone>,
    C: Channel<Large, Sender: Clone, Receiver: Clone>,
{
    fn run<R: Runtime, T: Message, C>(runtime: &R, job: &Job, capacity: usize) -> f64
    where
        C: Channel<T, Sender: Clone, Receiver: Clone>,
    {
        let (tx, rx) = C::bounded(capacity);
        let receivers = vec![rx; job.get("receivers") as usize];
        runtime.run(exchange::<R, T, C>(tx, receivers, job.split("senders")))
    }

    Some(match job.workload() {
        "many-to-many" => run::<R, u64, C>(runtime, job, capacity::<C>(job)?),
        "many-to-many-large" => run::<R, Large, C>(runtime, job, capacity::<C>(job)?),
        _ => return None,
    })
}

/// Runs `select`.
pub fn select<R, C>(runtime: &R, job: &Job) -> Option<f64>
where
    R: Runtime,
    C: Select<2> + Select<4> + Select<16>,
{
    if job.workload() != "select" {
        return None;
    }
    let (capacity, (channels, each)) = (capacity::<C>(job)?, job.split("channels"));
    Some(match channels {
        2 => runtime.run(select_among::<R, C, 2>(each, capacity)),
        4 => runtime.run(select_among::<R, C, 4>(each, capacity)),
        16 => runtime.run(select_among::<R, C, 16>(each, capacity)),
        _ => panic!("select is written for 2, 4 and 16 channels"),
    })
}

/// Runs `oneshot-pairs`: many tasks each start a partner and trade one message with it.
pub fn oneshot<R: Runtime + Oneshot>(runtime: &R, job: &Job) -> Option<f64> {
    if job.workload() != "oneshot-pairs" {
        return None;
    }
    let (batch, rounds) = job.split("batch");
    let latch = Latch::new();
    let pair = move |id| async move {
        let ((ask, question), (reply, answer)) = (R::oneshot(), R::oneshot());
        R::go(async move { reply(question.await.value().expect("a question") + 1) });
        ask(id);
        assert_eq!(answer.await.value(), Some(id + 1));
        latch.done();
    };
    Some(runtime.run(async move {
        let start = Instant::now();
        for _ in 0..rounds {
            latch.add(batch);
            (0..batch).map(pair).for_each(R::go);
            latch.wait().await;
        }
        nanos_each(start, batch * rounds)
    }))
}

async fn ping_pong<R: Runtime, C: Channel<u64>>(messages: u64, capacity: usize) -> f64 {
    let (mut ping, mut pinged) = C::bounded(capacity);
    let (mut pong, mut ponged) = C::bounded(capacity);
    R::go(async move {
        while let Some(ball) = C::recv(&mut pinged).await.value() {
            C::send(&mut pong, ball + 1)
                .await
                .value()
                .expect("a receiver");
        }
    });
    let trips = messages.div_ceil(2);
    let start = Instant::now();
    for ball in 0..trips {
        C::send(&mut ping, ball).await.value().expect("a receiver");
        assert_eq!(C::recv(&mut ponged).await.value(), Some(ball + 1));
    }
    nanos_each(start, 2 * trips)
}

/// Sends the numbers, and returns the sender so that the caller decides when it closes.
async fn produce<T: Message, C: Channel<T>>(
    mut tx: C::Sender,
    numbers: impl Iterator<Item = u64>,
) -> C::Sender {
    for number in numbers {
        C::send(&mut tx, T::new(number))
            .await
            .value()
            .expect("a receiver");
    }
    tx
}

async fn exchange<R: Runtime, T: Message, C: Channel<T, Sender: Clone>>(
    tx: C::Sender,
    receivers: Vec<C::Receiver>,
    (senders, each): (u64, u64),
) -> f64 {
    let consume = |mut rx| async move {
        let mut sum = 0;
        while let Some(message) = C::recv(&mut rx).await.value() {
            sum += message.number();
        }
        sum
    };
    let expected = senders * sum_below(each + 1);
    let start = Instant::now();
    for tx in vec![tx; senders as usize] {
        R::go(async move { drop(produce::<T, C>(tx, 1..each + 1).await) });
    }
    let consumers = receivers.into_iter().map(consume).map(R::spawn).collect();
    assert_eq!(join_all(consumers).await, expected);
    nanos_each(start, senders * each)
}

async fn select_among<R: Runtime, C: Select<N>, const N: usize>(each: u64, capacity: usize) -> f64 {
    let (messages, expected) = (N as u64 * each, N as u64 * sum_below(each + 1));
    let start = Instant::now();
    // The handles keep the senders, so that no case becomes ready by being closed.
    let mut producers = Vec::new();
    let mut receivers = array::from_fn(|_| {
        let (tx, rx) = C::bounded(capacity);
        producers.push(R::spawn(produce::<u64, C>(tx, 1..each + 1)));
        rx
    });
    let mut sum = 0;
    for _ in 0..messages {
        sum += C::select(&mut receivers).await.value().expect("a message");
    }
    assert_eq!(sum, expected);
    let figure = nanos_each(start, messages);
    for producer in producers {
        producer.await;
    }
    figure
}

async fn sieve<R: Runtime, C: Channel<u64>>(limit: u64, capacity: usize) -> f64 {
    let (expected, messages) = sieve_in_one_loop(limit);
    let start = Instant::now();
    let (tx, mut rx) = C::bounded(capacity);
    R::go(async move { drop(produce::<u64, C>(tx, 2..limit + 1).await) });
    let mut primes = Vec::new();
    while let Some(prime) = C::recv(&mut rx).await.value() {
        primes.push(prime);
        let (mut output, next) = C::bounded(capacity);
        let mut input = std::mem::replace(&mut rx, next);
        R::go(async move {
            while let Some(number) = C::recv(&mut input).await.value() {
                if number % prime != 0 {
                    C::send(&mut output, number)
                        .await
                        .value()
                        .expect("a receiver");
                }
            }
        });
    }
    assert_eq!(primes, expected);
    nanos_each(start, messages)
}

/// The primes up to `limit`, and how many messages the chain of filters passes to find them.
fn sieve_in_one_loop(limit: u64) -> (Vec<u64>, u64) {
    let (mut primes, mut messages) = (Vec::new(), 0);
    for number in 2..=limit {
        let stopped_at = primes.iter().position(|prime| number % prime == 0);
        messages += 1 + stopped_at.unwrap_or(primes.len()) as u64;
        if stopped_at.is_none() {
            primes.push(number);
        }
    }
    (primes, messages)
}
