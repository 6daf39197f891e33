//! Many goroutines that write to one stream.

use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use futures::future::{join, try_join_all};
use futures::poll;
use gosched::io::{self, AsyncRead, AsyncReadExt, AsyncWriteExt};
use gosched::net::{self, TcpStream};
use gosched::{spawn, time};
use testkit::{Manual, now, on_each_runtime, on_procs, waiting};

use crate::{FLOOD, assert_fails, spawn_waiting, tcp_pair};

const WRITERS: u8 = 6;
const MESSAGES: usize = 8;
/// Too long for one `write` to a pipe or a busy socket, and no multiple of any buffer.
const LENGTH: usize = 300_007;
/// The byte of those who write one at a time.
const STRAY: u8 = u8::MAX;

/// Has goroutines write messages to `$stream`, and two more write single bytes by other means.
macro_rules! assert_messages_stay_whole {
    ($stream:expr, $peer:expr) => {{
        let stream = Arc::new($stream);
        let writers = (0..WRITERS + 2).map(|writer| {
            let stream = stream.clone();
            spawn(async move {
                for _ in 0..MESSAGES {
                    match writer.checked_sub(WRITERS) {
                        None => (&*stream).write_all(&vec![writer; LENGTH]).await.unwrap(),
                        Some(0) => _ = (&*stream).write(&[STRAY]).await.unwrap(),
                        _ => _ = AsyncWriteExt::write(&mut &*stream, &[STRAY]).await.unwrap(),
                    }
                }
            })
        });
        join(try_join_all(writers), read_messages($peer))
            .await
            .0
            .unwrap();
    }};
}

async fn read_messages(mut peer: impl AsyncRead + Unpin) {
    let mut message = vec![0; LENGTH];
    for _ in 0..usize::from(WRITERS + 2) * MESSAGES {
        peer.read_exact(&mut message[..1]).await.unwrap();
        if message[0] != STRAY {
            peer.read_exact(&mut message[1..]).await.unwrap();
            assert!(message == vec![message[0]; LENGTH], "a torn message");
        }
    }
}

#[test]
fn messages_stay_whole_on_tcp() {
    on_each_runtime(|| async {
        let (client, server) = tcp_pair().await;
        socket2::SockRef::from(&client)
            .set_send_buffer_size(100_000)
            .unwrap();
        assert_messages_stay_whole!(client, server);
    });
}

#[cfg(unix)]
#[test]
fn messages_stay_whole_on_a_unix_stream_and_on_any_descriptor() {
    on_each_runtime(|| async {
        let (left, right) = net::UnixStream::pair().unwrap();
        assert_messages_stay_whole!(left, right);
        let (reader, writer) = std::io::pipe().unwrap();
        assert_messages_stay_whole!(
            io::Async::new(writer).unwrap(),
            io::Async::new(reader).unwrap()
        );
    });
}

#[test]
fn messages_stay_whole_in_memory() {
    on_each_runtime(|| async {
        let (left, right) = net::pipe();
        assert_messages_stay_whole!(left, io::BufReader::new(right));
    });
}

#[test]
fn a_writer_that_never_pauses_does_not_starve_another() {
    on_each_runtime(|| async {
        let (client, server) = tcp_pair().await;
        let (client, is_done) = (Arc::new(client), Arc::new(AtomicBool::new(false)));
        let bulk = spawn_waiting({
            let (client, is_done, message) = (client.clone(), is_done.clone(), vec![0; FLOOD / 4]);
            async move {
                while !is_done.load(SeqCst) {
                    client.write_all(&message).await.unwrap();
                }
            }
        });
        let bulk = bulk.await;
        let drain = spawn(async { io::copy(server, &mut futures::io::sink()).await });
        client.write_all(b"heartbeat").await.unwrap();
        TcpStream::write(&client, b"!").await.unwrap();
        is_done.store(true, SeqCst);
        bulk.await.unwrap();
        drop(client);
        drain.await.unwrap().unwrap();
    });
}

#[test]
fn a_write_that_has_sent_nothing_can_be_left_unpolled() {
    on_procs(1, async {
        let (left, right) = net::pipe();
        let _shelved = waiting(left.write_all(b"first"));
        let mut buffer = [0; 8];
        let read = waiting(right.read(&mut buffer));
        now(left.write_all(b"second")).unwrap();
        assert_eq!(read.finish().unwrap(), 6);
    });
}

/// Leaves a message half written, and three writers of different kinds behind it.
fn behind_half_a_message<'a>(
    left: &'a net::PipeStream,
    right: &net::PipeStream,
) -> (
    Manual<'a, std::io::Result<()>>,
    [Manual<'a, std::io::Result<()>>; 3],
) {
    let mut byte = [0];
    let read = waiting(right.read(&mut byte));
    let mut half = Manual::new(left.write_all(b"ab"));
    assert!(half.poll().is_pending());
    read.finish().unwrap();
    // A reader's offer, which only the rest of that message may take.
    let offer = std::pin::Pin::new(&mut &*right).poll_read(
        &mut std::task::Context::from_waker(std::task::Waker::noop()),
        &mut byte,
    );
    assert!(offer.is_pending());
    let behind = [
        waiting(left.write_all(b"c")),
        waiting(async move { left.write(b"c").await.map(drop) }),
        waiting(async move { AsyncWriteExt::write(&mut &*left, b"c").await.map(drop) }),
    ];
    (half, behind)
}

#[test]
fn a_close_or_a_deadline_ends_those_who_wait_behind_a_message() {
    on_procs(1, async {
        for kind in [ErrorKind::NotConnected, ErrorKind::TimedOut] {
            let (left, right) = net::pipe();
            let (_half, behind) = behind_half_a_message(&left, &right);
            match kind {
                ErrorKind::TimedOut => left.set_write_deadline(Some(time::now())),
                _ => left.close(),
            }
            for write in behind {
                assert_fails(write.finish(), kind, "");
            }
        }
    });
}

#[test]
fn dropping_half_a_message_lets_the_others_write() {
    on_procs(1, async {
        let (left, right) = net::pipe();
        let (half, [queued, _, polled]) = behind_half_a_message(&left, &right);
        drop(half);
        assert!(polled.is_woken());
        queued.finish().unwrap();
    });
}

#[test]
fn a_finished_write_that_is_kept_holds_up_nobody() {
    on_procs(1, async {
        let (client, _server) = tcp_pair().await;
        let mut kept = client.write_all(b"first");
        assert!(poll!(&mut kept).is_ready());
        client.write_all(b"second").await.unwrap();
    });
}
