//! TCP on loopback.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Instant;
use std::{io, process};

use crate::Job;
use crate::adapter::{Portable, Tcp};
use crate::blocking::occupy;
use crate::compute::Work;
use crate::measure::nanos_each;
use crate::tasks::join_all;

/// The bytes in a request, and in its echo.
pub const MESSAGE: usize = 64;

/// Runs `echo`, with both ends in this process, and `echo-server`, which the driver talks to.
pub fn run<R: Tcp>(runtime: &R, job: &Job) -> Option<f64> {
    match job.workload() {
        "echo" => Some(runtime.run(echo::<R>(job.split("connections")))),
        "echo-server" => {
            let (hogs, offload) = (job.get("hogs"), job.flag("offload"));
            let work = Work::new(job.get("spins"));
            serve(runtime, move |stream| {
                occupy::<R>(hogs, offload, move || work.perform());
                answer::<R>(stream)
            })
        }
        _ => None,
    }
}

/// Prints `port=NUMBER`, then starts a task for each connection until standard input closes.
pub fn serve<R: Tcp, F>(runtime: &R, handler: impl Fn(R::Stream) -> F + Portable) -> !
where
    F: Future<Output = ()> + Portable,
{
    println!("port={}", runtime.run(listen::<R, F>(handler)).port());
    io::copy(&mut io::stdin(), &mut io::sink()).expect("read standard input");
    process::exit(0);
}

async fn listen<R: Tcp, F>(handler: impl Fn(R::Stream) -> F + Portable) -> SocketAddr
where
    F: Future<Output = ()> + Portable,
{
    let (listener, address) = R::bind((Ipv4Addr::LOCALHOST, 0).into())
        .await
        .expect("listen");
    R::go(async move {
        loop {
            let stream = R::accept(&listener).await.expect("accept");
            R::go(handler(stream));
        }
    });
    address
}

async fn answer<R: Tcp>(mut stream: R::Stream) {
    let mut buffer = [0; 1024];
    while let length @ 1.. = R::receive(&mut stream, &mut buffer).await.expect("read") {
        R::transmit(&mut stream, &buffer[..length])
            .await
            .expect("write");
    }
}

async fn ask<R: Tcp>(mut stream: R::Stream, trips: u64) -> u64 {
    // As in the server, room to spare: a short read can tell a runtime that the socket is drained.
    let mut buffer = [0; 1024];
    for trip in 0..trips {
        let request = [trip as u8; MESSAGE];
        R::transmit(&mut stream, &request).await.expect("write");
        let mut filled = 0;
        while filled < MESSAGE {
            let length = R::receive(&mut stream, &mut buffer[filled..])
                .await
                .expect("read");
            assert_ne!(length, 0, "the server hung up");
            filled += length;
        }
        assert_eq!(buffer[..filled], request);
    }
    trips
}

async fn echo<R: Tcp>((connections, each): (u64, u64)) -> f64 {
    let address = listen::<R, _>(answer::<R>).await;
    let mut streams = Vec::new();
    for _ in 0..connections {
        streams.push(R::connect(address).await.expect("connect"));
    }
    let start = Instant::now();
    let clients = streams
        .into_iter()
        .map(|stream| R::spawn(ask::<R>(stream, each)))
        .collect();
    let trips = join_all(clients).await;
    nanos_each(start, trips) / 1e3
}
