//! `close`, on sockets that others are using.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use futures::StreamExt;
use gosched::net::TcpListener;
use testkit::on_each_runtime;

use crate::{ANY_PORT, FLOOD, assert_fails, spawn_waiting, tcp_pair};

#[track_caller]
fn assert_closed<T>(outcome: io::Result<T>) {
    assert_fails(outcome, ErrorKind::NotConnected, "closed socket");
}

#[test]
fn closing_a_connection_ends_every_call_and_tells_the_peer() {
    on_each_runtime(|| async {
        let (client, server) = tcp_pair().await;
        let client = Arc::new(client);
        let (reading, writing) = (client.clone(), client.clone());
        let reader = spawn_waiting(async move { reading.read(&mut [0]).await }).await;
        let flood = async move { writing.write_all(&vec![0; FLOOD]).await };
        let writer = spawn_waiting(flood).await;

        client.close();
        assert_closed(reader.await.unwrap());
        assert_closed(writer.await.unwrap());
        assert_closed(client.write(b"late").await);
        assert_closed(client.peer_addr());
        client.close();
        assert_eq!(format!("{client:?}"), "TcpStream(closed)");
        let drained = gosched::io::copy(server, &mut futures::io::sink()).await;
        assert!(drained.unwrap() < FLOOD as u64);
    });
}

#[test]
fn closing_a_listener_ends_every_kind_of_accept() {
    on_each_runtime(|| async {
        let listener = Arc::new(TcpListener::bind(ANY_PORT).await.unwrap());
        let [first, second, third] = [(); 3].map(|()| listener.clone());
        let accept = spawn_waiting(async move { first.accept().await }).await;
        let next = spawn_waiting(async move { second.next_connection().await }).await;
        let incoming = spawn_waiting(async move { third.incoming().count().await }).await;
        listener.close();
        assert_closed(accept.await.unwrap());
        assert!(next.await.unwrap().is_none());
        assert_eq!(incoming.await.unwrap(), 0);
    });
}

#[cfg(unix)]
#[test]
fn closing_frees_the_port_before_the_drop() {
    use gosched::net::{TcpStream, UdpSocket};

    // Alone, since another test's child process would hold the socket until its `exec`.
    testkit::isolated(|| {
        testkit::on_procs(1, async {
            let listener = TcpListener::bind(ANY_PORT).await.unwrap();
            let address = listener.local_addr().unwrap();
            let _queued = TcpStream::connect(address).await.unwrap();
            listener.close();
            TcpListener::bind(address).await.unwrap();

            let socket = UdpSocket::bind(ANY_PORT).await.unwrap();
            let address = socket.local_addr().unwrap();
            socket.close();
            UdpSocket::bind(address).await.unwrap();
        });
    });
}
