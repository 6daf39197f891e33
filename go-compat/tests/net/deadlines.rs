//! Read, write and accept deadlines.

use std::io::ErrorKind::TimedOut;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gosched::io::AsyncReadExt;
use gosched::net::TcpListener;
use gosched::time::sleep;
use testkit::on_each_runtime;

use crate::{ANY_PORT, FLOOD, assert_fails, spawn_waiting, tcp_pair};

const SOON: Duration = Duration::from_millis(5);
const NEVER: Duration = Duration::from_secs(1 << 30);

fn after(delay: Duration) -> Option<Instant> {
    Some(Instant::now() + delay)
}

#[test]
fn a_deadline_covers_every_call_that_is_already_waiting() {
    on_each_runtime(|| async {
        let (_client, server) = tcp_pair().await;
        let server = Arc::new(server);
        server.set_read_deadline(after(NEVER));
        let (first, second) = (server.clone(), server.clone());
        let read = spawn_waiting(async move { first.read(&mut [0]).await }).await;
        let exact = spawn_waiting(async move { (&*second).read_exact(&mut [0]).await }).await;

        let deadline = after(SOON);
        server.set_read_deadline(deadline);
        assert_fails(read.await.unwrap(), TimedOut, "read deadline");
        assert_fails(exact.await.unwrap(), TimedOut, "read deadline");
        assert!(Some(Instant::now()) >= deadline);
    });
}

#[test]
fn a_passed_deadline_fails_its_own_direction_until_it_is_lifted() {
    on_each_runtime(|| async {
        let (client, server) = tcp_pair().await;
        client.write(b"x").await.unwrap();
        server.peek(&mut [0]).await.unwrap();
        server.set_read_deadline(after(Duration::ZERO));
        assert_fails(server.read(&mut [0]).await, TimedOut, "");
        server.write(b"y").await.unwrap();
        server.set_read_deadline(None);
        assert_eq!(server.read(&mut [0]).await.unwrap(), 1);
    });
}

#[test]
fn a_deadline_that_was_moved_does_not_fire() {
    on_each_runtime(|| async {
        let (client, server) = tcp_pair().await;
        let mut byte = [0];
        server.set_read_deadline(after(SOON));
        let mut read = server.read(&mut byte);
        // On a slow machine the first deadline may have passed already.
        if futures::poll!(&mut read).is_pending() {
            server.set_read_deadline(after(NEVER));
            sleep(SOON * 2).await;
            assert!(futures::poll!(&mut read).is_pending());
            client.write(b"x").await.unwrap();
            assert_eq!(read.await.unwrap(), 1);
        }
    });
}

#[test]
fn writes_to_a_stalled_peer_and_accepts_time_out() {
    on_each_runtime(|| async {
        let (client, _server) = tcp_pair().await;
        client.set_deadline(after(SOON));
        let outcome = client.write_all(&vec![0; FLOOD]).await;
        assert_fails(outcome, TimedOut, "write deadline");

        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        listener.set_deadline(after(SOON));
        assert_fails(listener.accept().await, TimedOut, "");
        assert!(listener.next_connection().await.is_none());
    });
}
