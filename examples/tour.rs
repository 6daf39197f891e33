//! A tour of gosched: `cargo run --release --example tour`.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use gosched::io::{AsyncReadExt, AsyncWriteExt, copy};
use gosched::net::{TcpListener, TcpStream};
use gosched::sync::WaitGroup;
use gosched::{chan, go, runtime, time};

#[gosched::main]
async fn main() -> io::Result<()> {
    let procs = runtime::gomaxprocs(0);
    println!("gosched runs goroutines: futures that share a few threads.");
    println!("Here {procs} can run at once, one on each processor, or \"P\".");
    a_million_goroutines().await;
    a_pipeline().await;
    a_round_trip().await?;
    a_heartbeat(procs).await;
    Ok(())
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
            _ = to_squarer.send(number).await;
        }
    });
    go(async move {
        // A channel closes when its last sender goes, which ends this loop and then the next.
        while let Some(number) = numbers.recv().await {
            _ = to_main.send(number * number).await;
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
    println!("   The monitor saw them asleep, and moved a P to a fresh thread {handoffs} time(s).");
    blockers.wait().await;
}
