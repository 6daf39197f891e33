//! UDP.

use gosched::net::UdpSocket;
use testkit::{on_each_runtime, on_procs};

use crate::{ANY_PORT, spawn_waiting};

async fn bind() -> UdpSocket {
    UdpSocket::bind(ANY_PORT).await.unwrap()
}

#[test]
fn queued_datagrams_are_all_received_however_short() {
    on_each_runtime(|| async {
        let (client, server) = (bind().await, bind().await);
        let (from, to) = (client.local_addr().unwrap(), server.local_addr().unwrap());
        let datagrams = [&b"first"[..], b"", b"third"];
        let receiver = spawn_waiting(async move {
            for datagram in datagrams {
                let mut buffer = [0; 64];
                let peeked = server.peek_from(&mut buffer).await.unwrap();
                assert_eq!(peeked, (datagram.len(), from));
                assert_eq!(server.recv_from(&mut buffer).await.unwrap(), peeked);
                assert_eq!(&buffer[..datagram.len()], datagram);
            }
        });
        let receiver = receiver.await;
        for datagram in datagrams {
            client
                .send_to(datagram, ("localhost", to.port()))
                .await
                .unwrap();
        }
        receiver.await.unwrap();
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_refusal_wakes_the_receiver_and_leaves_the_socket_usable() {
    on_each_runtime(|| async {
        let (client, server) = (bind().await, bind().await);
        // Connected elsewhere, the server refuses the client's datagrams.
        let address = server.local_addr().unwrap();
        server.connect(address).await.unwrap();
        client.connect(address).await.unwrap();
        let mut buffer = [0; 8];
        let (refusal, _) = futures::join!(client.recv(&mut buffer), client.send(b"anyone?"));
        crate::assert_fails(refusal, std::io::ErrorKind::ConnectionRefused, "");

        server.connect(client.local_addr().unwrap()).await.unwrap();
        let (received, _) = futures::join!(client.recv(&mut buffer), server.send(b"yes"));
        assert_eq!(received.unwrap(), 3);
    });
}

#[test]
fn an_empty_host_hears_and_answers_ipv4() {
    on_procs(1, async {
        let (client, server) = (bind().await, UdpSocket::bind(":0").await.unwrap());
        let port = server.local_addr().unwrap().port();
        client.connect(format!(":{port}")).await.unwrap();
        client.send(b"ping").await.unwrap();
        let (_, sender) = server.recv_from(&mut [0; 8]).await.unwrap();
        for address in [sender, client.local_addr().unwrap()] {
            server.send_to(b"pong", address).await.unwrap();
            assert_eq!(client.recv(&mut [0; 8]).await.unwrap(), 4);
        }
    });
}

#[test]
fn a_long_datagram_is_cut_short_and_keeps_its_sender() {
    on_procs(1, async {
        let (client, server) = (bind().await, bind().await);
        let (from, to) = (client.local_addr().unwrap(), server.local_addr().unwrap());
        for datagram in [b"first", b"other"] {
            client.send_to(datagram, to).await.unwrap();
        }
        let mut start = [0; 2];
        assert_eq!(server.peek(&mut start).await.unwrap(), 2);
        assert_eq!(server.peek_from(&mut start).await.unwrap(), (2, from));
        assert_eq!(server.recv_from(&mut start).await.unwrap(), (2, from));
        assert_eq!(&start, b"fi");
        assert_eq!(server.recv(&mut start).await.unwrap(), 2);
        assert_eq!(&start, b"ot");
    });
}

#[test]
fn a_client_that_has_gone_does_not_fail_the_next_receive() {
    on_procs(1, async {
        let (gone, client, server) = (bind().await, bind().await, bind().await);
        // Connected elsewhere, it refuses the server's datagrams and keeps its port.
        gone.connect(client.local_addr().unwrap()).await.unwrap();
        server
            .send_to(b"late", gone.local_addr().unwrap())
            .await
            .unwrap();
        client
            .send_to(b"next", server.local_addr().unwrap())
            .await
            .unwrap();
        let received = server.recv_from(&mut [0; 8]).await.unwrap();
        assert_eq!(received, (4, client.local_addr().unwrap()));
    });
}
