//! A tour of gosched: `cargo run --release --example tour`.

use std::hint::black_box;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use gosched::io::{AsyncReadExt, copy};
use gosched::net::{TcpListener, TcpStream};
use gosched::sync::WaitGroup;
use gosched::{chan, go, runtime, spawn_blocking, time, yield_now};

#[gosched::main]
async fn main() -> io::Result<()> {
    let procs = runtime::gomaxprocs(0);
    println!("gosched runs goroutines: futures that share a few threads.");
    println!("Here {procs} can run at once, one on each processor, or \"P\".");
    a_million_goroutines().await;
    a_pipeline().await;
    a_round_trip().await?;
    a_heartbeat(procs).await;
    a_busy_service(procs).await
}

async fn a_million_goroutines() {
    println!("\n1. Goroutines are cheap.");
    let start = Instant::now();
    let sum = Arc::new(AtomicU64::new(0));
    let (gate, workers) = (WaitGroup::new(), WaitGroup::new());
    gate.add(1);
    for number in 1..=1_000_000 {
        let (sum, gate) = (sum.clone(), gate.clone());
        workers.go(async move {
            gate.wait().await;
            sum.fetch_add(number, Relaxed);
        });
    }
    let alive = runtime::num_goroutine() - 1;
    println!("   {alive} of them are alive now, besides this one.");
    gate.done();
    workers.wait().await;
    let (sum, took) = (sum.load(Relaxed), start.elapsed());
    println!("   Each added its number to a total, {sum}, in {took:.0?} all told.");
}

async fn a_pipeline() {
    println!("\n2. They talk over channels.");
    let (to_squarer, numbers) = chan(0);
    let (to_main, squares) = chan(0);
    go(async move {
        for number in 1..=8_u32 {
            to_squarer.send(number).await.ok();
        }
    });
    go(async move {
        // A channel closes when its last sender goes, which ends this loop and then the next.
        while let Some(number) = numbers.recv().await {
            to_main.send(number * number).await.ok();
        }
    });
    let mut received = Vec::new();
    while let Some(square) = squares.recv().await {
        received.push(square);
    }
    println!("   One counts, one squares, and this one collects: {received:?}");
}

async fn a_round_trip() -> io::Result<()> {
    println!("\n3. One that waits for the network holds no thread.");
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let server = gosched::spawn(async move {
        let (peer, _) = listener.accept().await?;
        copy(&peer, &mut &peer).await
    });

    let mut client = TcpStream::connect(address).await?;
    let mut reply = [0; 5];
    let start = Instant::now();
    client.write_all(b"hello").await?;
    client.read_exact(&mut reply).await?;
    let (reply, took) = (String::from_utf8_lossy(&reply), start.elapsed());
    println!("   The echo server at {address} answered {reply:?} in {took:.0?}.");
    drop(client);
    server.await??;
    Ok(())
}

async fn a_heartbeat(procs: usize) {
    const BEAT: Duration = Duration::from_millis(100);
    const BEATS: u32 = 5;

    println!("\n4. One that blocks its thread stalls nobody else.");
    println!("   Every P now gets a goroutine that calls std::thread::sleep for a second.");
    let earlier = runtime::stats().handoffs;
    let blockers = WaitGroup::new();
    for _ in 0..procs {
        blockers.go(async { std::thread::sleep(Duration::from_secs(1)) });
    }
    let start = Instant::now();
    for beat in 1..=BEATS {
        let due = start + beat * BEAT;
        time::sleep_until(due).await;
        println!("   Heartbeat {beat} is {:.1?} late.", due.elapsed());
    }
    let handoffs = runtime::stats().handoffs - earlier;
    println!("   The runtime saw them asleep, and moved a P to a fresh thread {handoffs} time(s).");
    blockers.wait().await;
}

const SHORT: u8 = 0;
const BLOCKING: u8 = 1;

async fn a_busy_service(procs: usize) -> io::Result<()> {
    static STOP: AtomicBool = AtomicBool::new(false);

    println!("\n5. Short requests stay fast beside anything. Nothing here is annotated.");
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    go(async move {
        while let Ok((stream, _)) = listener.accept().await {
            go(serve(stream));
        }
    });

    let (jobs, batch) = (4 * procs, WaitGroup::new());
    for _ in 0..jobs {
        batch.go(async {
            while !STOP.load(Relaxed) {
                let start = Instant::now();
                while black_box(start.elapsed()) < Duration::from_millis(5) {}
                yield_now().await;
            }
        });
    }
    println!("   {jobs} goroutines compute for 5 ms at a time, and fill every core.");
    println!("   Two clients send requests whose handler blocks its thread for 10 ms.");
    let client = |request, count| spawn_blocking(move || ask(address, request, count));
    let slow = [client(BLOCKING, 120), client(BLOCKING, 120)];
    time::sleep(Duration::from_millis(200)).await;

    let mut waits = client(SHORT, 2000).await??;
    waits.sort_unstable();
    let [p50, p99] = [50, 99].map(|percent| waits[waits.len() * percent / 100]);
    println!(
        "   A third sent {} short ones: median {p50:.0?}, p99 {p99:.0?}.",
        waits.len()
    );
    for client in slow {
        client.await??;
    }
    STOP.store(true, Relaxed);
    batch.wait().await;
    Ok(())
}

/// Echoes each byte, which is also the request.
async fn serve(mut stream: TcpStream) {
    let mut request = [SHORT];
    while stream.read_exact(&mut request).await.is_ok() {
        if request == [BLOCKING] {
            std::thread::sleep(Duration::from_millis(10));
        }
        if stream.write_all(&request).await.is_err() {
            break;
        }
    }
}

/// A client that knows nothing of gosched. Returns how long each reply took.
fn ask(address: SocketAddr, request: u8, count: usize) -> io::Result<Vec<Duration>> {
    let mut stream = std::net::TcpStream::connect(address)?;
    let mut round_trip = || {
        std::thread::sleep(Duration::from_micros(300));
        let start = Instant::now();
        stream.write_all(&[request])?;
        stream.read_exact(&mut [0])?;
        Ok(start.elapsed())
    };
    (0..count).map(|_| round_trip()).collect()
}
