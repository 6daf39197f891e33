//! Moving bytes over TCP, with peers that behave and peers that do not.

use std::io::{ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::task::Context;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{join, join_all};
use gosched::io::{self, AsyncReadExt, AsyncWriteExt, Interest, Ready};
use gosched::net::{TcpListener, TcpStream};
use gosched::{go, spawn, yield_now};
use socket2::SockRef;
use testkit::{WakeCounter, on_each_runtime, on_procs};

use crate::{ANY_PORT, FLOOD, assert_fails, spawn_waiting, tcp_pair};

fn reset(stream: TcpStream) {
    let socket = SockRef::from(&stream);
    socket.set_linger(Some(Duration::ZERO)).unwrap();
}

async fn read_all(mut stream: impl io::AsyncRead + Unpin) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).await.unwrap();
    bytes
}

#[test]
fn bytes_come_back_whole_however_they_are_cut() {
    on_each_runtime(|| async {
        let clients = (0..8).map(|seed| {
            spawn(async move {
                let (client, server) = tcp_pair().await;
                go(async move { _ = io::copy(&server, &mut &server).await });
                let mut random = fastrand::Rng::with_seed(seed);
                let mut sent = vec![0; 1 << (6 + 2 * seed)];
                random.fill(&mut sent);
                let (reader, mut writer) = client.into_split();
                let write = async {
                    let mut rest = &sent[..];
                    while !rest.is_empty() {
                        let length = random.usize(1..=rest.len().min(1 << (3 * seed)));
                        rest = &rest[writer.write(&rest[..length]).await.unwrap()..];
                        yield_now().await;
                    }
                    drop(writer);
                };
                assert!(join(read_all(reader), write).await.0 == sent, "seed {seed}");
            })
        });
        for outcome in join_all(clients).await {
            outcome.unwrap();
        }
    });
}

#[test]
fn the_end_is_not_lost_behind_the_data_that_came_with_it() {
    on_each_runtime(|| async {
        for _ in 0..50 {
            let (client, server) = tcp_pair().await;
            // With the reader waiting, one event brings both the data and the end.
            let send = async move { client.write(b"0123456789").await.unwrap() };
            let (count, _) = join(server.read(&mut [0; 64]), send).await;
            assert_eq!(count.unwrap(), 10);
            assert_eq!(server.read(&mut [0; 64]).await.unwrap(), 0);
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_short_read_saves_the_read_that_would_block() {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    on_procs(1, async {
        let (client, server) = tcp_pair().await;
        let reads = AtomicUsize::new(0);
        let read = || {
            std::future::poll_fn(|cx| {
                server.as_async().poll_tcp_read(cx, 64, |mut stream| {
                    reads.fetch_add(1, SeqCst);
                    stream.read(&mut [0; 64])
                })
            })
        };
        for _ in 0..100 {
            let (count, _) = join(read(), client.write(b"ping")).await;
            assert_eq!(count.unwrap(), 4);
        }
        // Without the shortcut there would be 200.
        assert!(reads.load(SeqCst) < 150, "{reads:?} reads");
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_read_that_stops_at_an_urgent_mark_has_not_drained_the_socket() {
    on_procs(1, async {
        let (client, mut server) = tcp_pair().await;
        client.write(b"before").await.unwrap();
        SockRef::from(&client).send_out_of_band(b"!").unwrap();
        client.write(b"after").await.unwrap();
        let mut text = [0; 11];
        server.read_exact(&mut text).await.unwrap();
        assert_eq!(&text, b"beforeafter");
    });
}

#[test]
fn a_writer_sleeps_while_a_half_closed_peer_stalls_and_then_finishes() {
    on_each_runtime(|| async {
        let (client, server) = tcp_pair().await;
        server.shutdown(Shutdown::Write).unwrap();
        assert_eq!(client.read(&mut [0]).await.unwrap(), 0);
        let writer = spawn_waiting(async move { client.write_all(&vec![7; FLOOD]).await }).await;
        assert!(!writer.is_finished());
        let received = io::copy(server, &mut futures::io::sink()).await.unwrap();
        assert_eq!(received, FLOOD as u64);
        writer.await.unwrap().unwrap();
    });
}

#[test]
fn a_reset_ends_a_waiting_reader_and_a_waiting_writer() {
    on_each_runtime(|| async {
        let (client, server) = tcp_pair().await;
        let reader = spawn_waiting(async move { client.read(&mut [0]).await }).await;
        reset(server);
        assert_fails(reader.await.unwrap(), ErrorKind::ConnectionReset, "");

        let (client, server) = tcp_pair().await;
        let writer = spawn_waiting(async move { client.write_all(&vec![0; FLOOD]).await }).await;
        reset(server);
        assert!(writer.await.unwrap().is_err());
    });
}

#[test]
fn descriptors_are_reused_while_events_are_in_flight() {
    on_each_runtime(|| async {
        let churn = |_| {
            spawn(async {
                for round in 0..40_u8 {
                    let (client, server) = tcp_pair().await;
                    client.write(&[round]).await.unwrap();
                    let mut byte = [0];
                    assert_eq!(server.read(&mut byte).await.unwrap(), 1);
                    assert_eq!(byte, [round]);
                    server.write(b"never read").await.unwrap();
                    reset(server);
                }
            })
        };
        for outcome in join_all((0..4).map(churn)).await {
            outcome.unwrap();
        }
    });
}

#[test]
fn a_crowd_of_goroutines_waits_on_one_socket() {
    on_each_runtime(|| async {
        let (client, server) = tcp_pair().await;
        let server = Arc::new(server);
        let mut readers = Vec::new();
        for index in 0..60 {
            let server = server.clone();
            let read = async move {
                let mut byte = [0];
                match index % 2 {
                    0 => assert_eq!(TcpStream::read(&server, &mut byte).await.unwrap(), 1),
                    _ => (&*server).read_exact(&mut byte).await.unwrap(),
                }
                byte[0]
            };
            readers.push(spawn_waiting(read).await);
        }
        let sent: Vec<u8> = (0..60).collect();
        client.write_all(&sent).await.unwrap();
        let mut received = futures::future::try_join_all(readers).await.unwrap();
        received.sort_unstable();
        assert_eq!(received, sent);
    });
}

#[test]
fn a_cancelled_read_lets_go_of_its_waker_and_loses_nothing() {
    on_procs(1, async {
        let (client, server) = tcp_pair().await;
        let (counter, waker) = WakeCounter::with_waker();
        let mut byte = [0];
        let mut read = server.read(&mut byte);
        let poll = read.poll_unpin(&mut Context::from_waker(&waker));
        assert!(poll.is_pending());
        drop((read, waker));
        assert_eq!(Arc::strong_count(&counter), 1);
        client.write(b"x").await.unwrap();
        assert_eq!(server.read(&mut byte).await.unwrap(), 1);
    });
}

#[test]
fn peek_vectored_calls_and_half_close() {
    on_procs(2, async {
        let (mut client, mut server) = tcp_pair().await;
        let too_many = vec![IoSlice::new(b"ab"); 2000];
        assert_eq!(client.write_vectored(&too_many).await.unwrap(), 2048);
        AsyncWriteExt::close(&mut client).await.unwrap();

        let (mut one, mut two) = ([0; 1], [0; 2]);
        assert_eq!(server.peek(&mut two).await.unwrap(), 2);
        let mut buffers = [IoSliceMut::new(&mut one), IoSliceMut::new(&mut two)];
        assert_eq!(server.read_vectored(&mut buffers).await.unwrap(), 3);
        assert_eq!((&one, &two), (b"a", b"ba"));
        assert_eq!(read_all(&server).await.len(), 2045);

        server.write_all(b"still open").await.unwrap();
        drop(server);
        assert_eq!(read_all(client).await, b"still open");
    });
}

#[test]
fn readiness_can_be_handled_by_hand() {
    on_procs(2, async {
        let (client, server) = tcp_pair().await;
        let io = server.as_async();
        let try_read = || io.try_io(Interest::READABLE, |mut stream| stream.read(&mut [0; 8]));
        assert_fails(try_read(), ErrorKind::WouldBlock, "");
        client.write(b"abc").await.unwrap();
        let count = loop {
            let seen = io.ready(Interest::READABLE).await.unwrap();
            assert_eq!(seen.ready(), Ready::READABLE);
            if let Ok(count) = try_read() {
                break count;
            }
        };
        assert_eq!(count, 3);
        assert_fails(try_read(), ErrorKind::WouldBlock, "");
        assert!(io.readiness(Interest::READABLE).unwrap().ready().is_empty());
    });
}

#[test]
fn nodelay_is_on_and_sockets_pass_to_and_from_std() {
    on_procs(2, async {
        let (client, server) = tcp_pair().await;
        assert!(client.nodelay().unwrap() && server.nodelay().unwrap());
        client.set_keepalive(Some(Duration::MAX)).unwrap();
        assert!(SockRef::from(&client).keepalive().unwrap());

        let listener = std::net::TcpListener::bind(ANY_PORT).unwrap();
        let early = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let listener = TcpListener::from_std(listener).unwrap();
        let (accepted, peer) = listener.accept().await.unwrap();
        assert!(accepted.nodelay().unwrap());
        assert_eq!(peer, early.local_addr().unwrap());

        let mut blocking = accepted.into_std().unwrap();
        #[cfg(unix)]
        assert!(!SockRef::from(&blocking).nonblocking().unwrap());
        blocking.write_all(b"back").unwrap();
        drop(TcpStream::from_std(blocking).unwrap());
        assert_eq!(read_all(TcpStream::from_std(early).unwrap()).await, b"back");
    });
}
