//! Sockets away from the runtime that opened them.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join;
use gosched::Runtime;
use gosched::io::AsyncReadExt;
use gosched::net::TcpStream;
use testkit::{DEADLINE, deadline};

use crate::{assert_fails, spawn_waiting, tcp_pair};

fn runtime() -> Runtime {
    Runtime::builder().procs(1).build().unwrap()
}

/// The read comes first, so it has to wait.
async fn exchange((client, mut server): (TcpStream, TcpStream)) {
    let mut word = [0; 5];
    let (read, written) = join(server.read_exact(&mut word), client.write_all(b"hello")).await;
    read.and(written).unwrap();
    assert_eq!(&word, b"hello");
    server.set_read_deadline(Some(Instant::now() + Duration::from_millis(2)));
    assert_fails(server.read(&mut word).await, ErrorKind::TimedOut, "");
}

#[test]
fn a_socket_works_from_another_runtime_and_from_a_foreign_executor() {
    deadline(|| {
        let (home, away) = (runtime(), runtime());
        away.block_on(exchange(home.block_on(tcp_pair())));
        futures::executor::block_on(exchange(home.block_on(tcp_pair())));
        futures::executor::block_on(async { exchange(tcp_pair().await).await });
    });
}

#[test]
fn a_socket_that_outlives_its_runtime_fails_instead_of_hanging() {
    deadline(|| {
        let (home, away) = (runtime(), runtime());
        let (client, server) = home.block_on(tcp_pair());
        let server = Arc::new(server);
        let reading = server.clone();
        let reader = away.block_on(spawn_waiting(async move { reading.read(&mut [0]).await }));
        _ = home.shutdown(DEADLINE);
        away.block_on(async {
            assert_fails(reader.await.unwrap(), ErrorKind::Other, "shut down");
            assert_fails(client.write(b"x").await, ErrorKind::Other, "shut down");
        });
    });
}

#[test]
fn a_socket_that_is_always_ready_does_not_starve_other_goroutines() {
    deadline(|| {
        let runtime = Runtime::builder().procs(1).monitor(false).build().unwrap();
        runtime.block_on(async {
            let (client, server) = tcp_pair().await;
            drop(client);
            let server = Arc::new(server);
            let closer = server.clone();
            let spin = gosched::spawn(async move {
                server.read(&mut [0]).await.unwrap();
                gosched::go(async move { closer.close() });
                while server.read(&mut [0]).await.is_ok() {}
            });
            spin.await.unwrap();
        });
    });
}
