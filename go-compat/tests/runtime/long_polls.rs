//! Goroutines that compute for long use the cores, and stand in front of nobody.

use std::io::{Read, Write};
use std::thread;

use gosched::io::AsyncReadExt;
use gosched::{JoinHandle, go, spawn, time, yield_now};
use testkit::{on_procs, on_runtime, wait_until};

use crate::support::*;

const JOBS: usize = 16;

/// Goroutines that compute and yield, and count their slices, until told to stop.
struct Batch {
    slices: Vec<Count>,
    stop: Count,
    jobs: Vec<JoinHandle<()>>,
}

impl Batch {
    /// Returns once each job has had enough slices to be known as long.
    async fn start() -> Self {
        let slices: Vec<_> = (0..JOBS).map(|_| Count::default()).collect();
        let stop = Count::default();
        let job = |slices: &Count| {
            let (slices, stop) = (slices.clone(), stop.clone());
            spawn(async move {
                while stop.get() == 0 {
                    compute_for(2 * MS);
                    slices.add();
                    yield_now().await;
                }
            })
        };
        let jobs = slices.iter().map(job).collect();
        while slices.iter().any(|slices| slices.get() < 4) {
            time::sleep(10 * MS).await;
        }
        Self { slices, stop, jobs }
    }

    fn total(&self) -> usize {
        self.slices.iter().map(Count::get).sum()
    }

    /// Repeats `wait`, which counts the slices that end meanwhile, until it usually gets past most of
    /// the jobs. On a loaded machine the monitor takes a while to see that they are long.
    fn get_past(&self, mut wait: impl FnMut(&dyn Fn() -> usize) -> usize) {
        wait_until(|| {
            let mut delays: Vec<_> = (0..15).map(|_| wait(&|| self.total())).collect();
            delays.sort_unstable();
            delays[7] < JOBS / 2
        });
    }

    async fn stop(self) {
        self.stop.add();
        join_all(self.jobs).await;
    }
}

/// Echoes each byte, after computing for that many milliseconds.
async fn echo_server() -> std::net::TcpStream {
    let (mut stream, peer) = connection().await;
    go(async move {
        let mut byte = [0];
        while stream.read_exact(&mut byte).await.is_ok() {
            compute_for(MS * byte[0].into());
            stream.write_all(&byte).await.unwrap();
        }
    });
    peer
}

fn ask(peer: &mut std::net::TcpStream, millis: u8) {
    peer.write_all(&[millis]).unwrap();
    peer.read_exact(&mut [0]).unwrap();
}

#[test]
fn a_request_does_not_queue_behind_a_batch_even_after_long_ones_on_its_connection() {
    for long_requests in [0, 10] {
        on_procs(1, async move {
            let (mut peer, batch) = (echo_server().await, Batch::start().await);
            gosched::blocking(|| {
                batch.get_past(|slices| {
                    (0..long_requests).for_each(|_| ask(&mut peer, 1));
                    let before = slices();
                    ask(&mut peer, 0);
                    slices() - before
                })
            });
            batch.stop().await;
        });
    }
}

#[test]
fn a_new_goroutine_does_not_queue_behind_a_batch() {
    on_procs(1, async {
        let batch = Batch::start().await;
        batch.get_past(|slices| {
            let before = slices();
            gosched::block_on(spawn(async {})).unwrap();
            slices() - before
        });
        batch.stop().await;
    });
}

#[test]
fn every_job_of_a_batch_progresses_beside_short_goroutines_that_never_rest() {
    on_procs(2, async {
        let stop = Count::default();
        let short: Vec<_> = (0..300)
            .map(|_| spawn(stop.clone().yield_until(1)))
            .collect();
        let batch = Batch::start().await;
        while batch.slices.iter().any(|slices| slices.get() < 10) {
            time::sleep(10 * MS).await;
        }
        stop.add();
        join_all(short).await;
        batch.stop().await;
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_flood_of_goroutines_or_blocking_calls_that_compute_gets_few_threads() {
    use gosched::{runtime::stats, spawn_blocking};

    let floods: [fn() -> JoinHandle<()>; 3] = [
        || spawn(async { compute_for(2 * MS) }),
        || spawn_blocking(|| compute_for(2 * MS)),
        || {
            spawn(async {
                yield_now().await;
                compute_for(2 * MS);
            })
        },
    ];
    for start in floods {
        on_procs(2, async move {
            join_all((0..300).map(|_| start())).await;
            assert!(stats().peak_threads <= 25, "{}", stats().peak_threads);
        });
    }
}

#[test]
fn goroutines_that_compute_and_then_block_until_all_have_arrived_all_do() {
    for inspect_threads in [true, false] {
        on_runtime(procs(2).inspect_threads(inspect_threads), async {
            let hold = |arrived: &Count, count| {
                compute_for(MS / 2);
                while arrived.get() < count {
                    thread::sleep(20 * MS);
                }
            };
            meeting(100, hold).await;
        });
    }
}

#[test]
fn a_batch_leaves_the_last_threads_to_the_ps() {
    for max_threads in [2, 3, 4, 5] {
        on_runtime(procs(2).max_threads(max_threads), async {
            Batch::start().await.stop().await;
        });
    }
}

#[test]
fn a_batch_is_in_dumps_and_is_cancelled_by_a_shutdown() {
    let batch = on_procs(1, async {
        let batch = Batch::start().await;
        assert_eq!(gosched::runtime::dump().goroutines().len(), JOBS + 1);
        batch
    });
    for job in batch.jobs {
        let outcome = testkit::deadline(|| futures::executor::block_on(job));
        assert!(outcome.unwrap_err().is_cancelled());
    }
}
