//! UDP.

use gosched::net::UdpSocket;
use testkit::on_each_runtime;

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
