//! Addresses, names, binding and connecting.

use std::io::ErrorKind::{AddrInUse, ConnectionRefused, InvalidInput};
use std::net::SocketAddr;
use std::pin::pin;
use std::task::Poll;

use gosched::net::{TcpListener, TcpSocket, TcpStream, lookup_host};
use gosched::yield_now;
use testkit::{on_each_runtime, on_procs};

use crate::{ANY_PORT, assert_fails};

/// A port that is taken, and that nobody listens on.
fn deaf_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(ANY_PORT.parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

#[test]
fn a_refused_connection_is_an_error_however_often_it_is_polled() {
    on_each_runtime(|| async {
        let (_socket, address) = deaf_port();
        for _ in 0..50 {
            let mut connect = pin!(TcpStream::connect(address));
            let outcome = loop {
                match futures::poll!(&mut connect) {
                    Poll::Ready(outcome) => break outcome,
                    Poll::Pending => yield_now().await,
                }
            };
            assert_fails(outcome, ConnectionRefused, &format!("connect to {address}"));
        }
    });
}

#[test]
fn connect_tries_each_address_and_names_all_that_failed() {
    on_procs(2, async {
        let ((_first, first), (_second, second)) = (deaf_port(), deaf_port());
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let open = listener.local_addr().unwrap();
        let stream = TcpStream::connect(&[first, second, open][..])
            .await
            .unwrap();
        assert_eq!(stream.peer_addr().unwrap(), open);

        for named in [first, second] {
            let outcome = TcpStream::connect(&[first, second][..]).await;
            assert_fails(outcome, ConnectionRefused, &named.to_string());
        }
        assert_fails(
            TcpStream::connect(&[][..]).await,
            InvalidInput,
            "empty list",
        );
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_silent_address_does_not_hold_up_the_next() {
    on_procs(2, async {
        // Linux ignores connections to a listener whose queue is full.
        let (socket, silent) = deaf_port();
        let full = socket.listen(0).unwrap();
        let _queued = TcpStream::connect(silent).await.unwrap();

        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let open = listener.local_addr().unwrap();
        let stream = TcpStream::connect(&[silent, open][..]).await.unwrap();
        assert_eq!(stream.peer_addr().unwrap(), open);

        // A connection that has to wait finishes once there is room.
        let late = crate::spawn_waiting(TcpStream::connect(silent)).await;
        full.accept().await.unwrap();
        assert_eq!(late.await.unwrap().unwrap().peer_addr().unwrap(), silent);
    });
}

#[test]
fn names_and_literals_resolve() {
    on_procs(1, async {
        let listener = TcpListener::bind(("127.0.0.1", 0)).await.unwrap();
        let port = listener.local_addr().unwrap().port();
        TcpStream::connect(format!("localhost:{port}"))
            .await
            .unwrap();

        for (written, expected) in [
            ("[::1]:80", &["[::1]:80"][..]),
            ("127.0.0.1:65535", &["127.0.0.1:65535"]),
            (":8080", &["[::]:8080", "0.0.0.0:8080"]),
        ] {
            let found = lookup_host(written).await.unwrap();
            assert_eq!(found.map(|a| a.to_string()).collect::<Vec<_>>(), expected);
        }
    });
}

#[test]
fn a_bad_address_is_named_with_its_flaw() {
    on_procs(1, async {
        for (written, flaw) in [
            ("", "has no port"),
            ("localhost", "\"localhost\" has no port"),
            ("[::1]", "has no port"),
            ("localhost:", "needs a port"),
            ("localhost:65536", "needs a port from 0 to 65535"),
            ("::1:80", "too many colons"),
            ("nul\0byte:80", "cannot look up \"nul\\0byte\""),
        ] {
            assert_fails(lookup_host(written).await, InvalidInput, flaw);
        }
    });
}

#[test]
fn a_port_in_use_is_named() {
    on_procs(1, async {
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let address = listener.local_addr().unwrap();
        let outcome = TcpListener::bind(address).await;
        assert_fails(outcome, AddrInUse, &format!("cannot listen on {address}"));
    });
}

#[test]
fn ipv6_works_exactly_where_it_works_for_std() {
    on_procs(1, async {
        let listener = TcpListener::bind("[::1]:0").await;
        assert_eq!(
            listener.is_ok(),
            std::net::TcpListener::bind("[::1]:0").is_ok()
        );
        if let Ok(listener) = listener {
            let stream = TcpStream::connect(listener.local_addr().unwrap()).await;
            let (_, peer) = listener.accept().await.unwrap();
            assert!(peer.is_ipv6());
            assert_eq!(peer, stream.unwrap().local_addr().unwrap());
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn options_apply_before_bind_and_connect() {
    on_procs(1, async {
        let share = |address| {
            let socket = TcpSocket::new_v4().unwrap();
            socket.set_reuse_port(true).unwrap();
            socket.bind(address).unwrap();
            socket.listen(8).unwrap()
        };
        let first = share(ANY_PORT.parse().unwrap());
        let address = first.local_addr().unwrap();
        let _second = share(address);

        let (socket, local) = deaf_port();
        socket.set_send_buffer_size(8192).unwrap();
        let stream = socket.connect(address).await.unwrap();
        assert_eq!(stream.local_addr().unwrap(), local);
        // Linux doubles it, for its own bookkeeping.
        let size = socket2::SockRef::from(&stream).send_buffer_size();
        assert_eq!(size.unwrap(), 2 * 8192);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_connection_to_itself_is_refused_and_leaves_the_port_free() {
    // Alone, since another test's child process would hold the socket until its `exec`.
    testkit::isolated(|| {
        on_procs(1, async {
            // The system gives a socket the port that it dials only now and then.
            let (socket, address) = deaf_port();
            assert_fails(socket.connect(address).await, ConnectionRefused, "itself");
            TcpSocket::new_v4().unwrap().bind(address).unwrap();
        });
    });
}

#[test]
fn a_port_that_the_system_picked_badly_is_picked_again_twice() {
    use std::io::ErrorKind::AddrNotAvailable;

    for (clashes, expected) in [(2, Ok(())), (3, Err(AddrNotAvailable))] {
        let dials = std::cell::Cell::new(0);
        let dial = || async {
            match dials.replace(dials.get() + 1) < clashes {
                true => Err(AddrNotAvailable.into()),
                false => Ok(()),
            }
        };
        let outcome = testkit::now(gosched::net::layer::retry_port_clash(dial));
        assert_eq!(
            (outcome.map_err(|it| it.kind()), dials.get()),
            (expected, 3)
        );
    }
}

#[test]
fn dialling_the_wildcard_reaches_this_host() {
    on_procs(1, async {
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let address = listener.local_addr().unwrap();
        for host in ["", "0.0.0.0", "[::]"] {
            let stream = TcpStream::connect(format!("{host}:{}", address.port())).await;
            assert_eq!(stream.unwrap().peer_addr().unwrap(), address);
        }
    });
}
