//! Unix sockets and pipes.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::{env, fs, process};

use futures::future::join;
use gosched::io::{Async, AsyncReadExt, AsyncWriteExt};
use gosched::net::{UnixDatagram, UnixListener, UnixStream};
use testkit::on_each_runtime;
#[cfg(target_os = "linux")]
use testkit::on_procs;

use crate::{assert_fails, spawn_waiting};

/// A path for a socket, removed on drop.
struct Scratch(PathBuf);

impl Scratch {
    fn new() -> Self {
        let name = format!("gosched-{}-{:x}", process::id(), fastrand::u32(..));
        Self(env::temp_dir().join(name))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

#[test]
fn streams_connect_by_path_and_errors_name_it() {
    on_each_runtime(|| async {
        let path = Scratch::new();
        let name = path.0.display().to_string();
        assert_fails(
            UnixStream::connect(&path.0).await,
            ErrorKind::NotFound,
            &name,
        );
        let listener = UnixListener::bind(&path.0).unwrap();
        assert_fails(UnixListener::bind(&path.0), ErrorKind::AddrInUse, &name);

        let (accepted, client) = join(listener.accept(), UnixStream::connect(&path.0)).await;
        let ((mut server, _), (_reader, mut writer)) =
            (accepted.unwrap(), client.unwrap().into_split());
        let (sent, mut received) = (vec![3; 1 << 20], Vec::new());
        let write = async {
            writer.write_all(&sent).await.unwrap();
            drop(writer);
        };
        join(server.read_to_end(&mut received), write)
            .await
            .0
            .unwrap();
        assert!(received == sent);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn connect_waits_for_room_in_the_backlog() {
    on_procs(2, async {
        let path = Scratch::new();
        let listener = UnixListener::bind(&path.0).unwrap();
        socket2::SockRef::from(&listener).listen(0).unwrap();
        let _queued = UnixStream::connect(&path.0).await.unwrap();
        let late = spawn_waiting(UnixStream::connect(path.0.clone())).await;
        listener.accept().await.unwrap();
        late.await.unwrap().unwrap();
    });
}

#[cfg(target_os = "linux")]
#[test]
fn datagrams_wait_for_a_full_receiver() {
    const COUNT: u16 = 1000;
    on_procs(2, async {
        let path = Scratch::new();
        let receiver = UnixDatagram::bind(&path.0).unwrap();
        let [by_path, connected] = [(); 2].map(|()| UnixDatagram::unbound().unwrap());
        connected.connect(&path.0).unwrap();
        let send = async {
            for number in 0..COUNT {
                let bytes = number.to_be_bytes();
                match number < COUNT / 2 {
                    true => by_path.send_to(&bytes, &path.0).await.unwrap(),
                    false => connected.send(&bytes).await.unwrap(),
                };
            }
        };
        let receive = async {
            for number in 0..COUNT {
                let mut bytes = [0; 2];
                receiver.recv(&mut bytes).await.unwrap();
                assert_eq!(u16::from_be_bytes(bytes), number);
            }
        };
        join(send, receive).await;
    });
}

#[test]
fn a_stream_peek_waits_and_leaves_the_data() {
    on_each_runtime(|| async {
        let (left, right) = UnixStream::pair().unwrap();
        let reader = spawn_waiting(async move {
            let (mut peeked, mut read) = ([0; 2], [0; 8]);
            assert_eq!(right.peek(&mut peeked).await.unwrap(), 2);
            assert_eq!(right.read(&mut read).await.unwrap(), 5);
            assert_eq!((&peeked, &read[..5]), (b"he", &b"hello"[..]));
            assert_eq!(right.peek(&mut peeked).await.unwrap(), 0);
        })
        .await;
        left.write(b"hello").await.unwrap();
        drop(left);
        reader.await.unwrap();
    });
}

#[test]
fn a_short_peek_leaves_the_whole_datagram() {
    on_each_runtime(|| async {
        let (left, right) = UnixDatagram::pair().unwrap();
        let mut peeked = [0; 2];
        let (count, _) = join(right.peek(&mut peeked), left.send(b"hello")).await;
        assert_eq!((count.unwrap(), &peeked), (2, b"he"));
        assert_eq!(right.recv(&mut [0; 8]).await.unwrap(), 5);
    });
}

#[test]
fn a_pipe_closed_while_empty_ends_its_waiting_reader() {
    on_each_runtime(|| async {
        let (reader, writer) = std::io::pipe().unwrap();
        let reader = Async::new(reader).unwrap();
        let read = spawn_waiting(async move { (&reader).read(&mut [0]).await }).await;
        drop(writer);
        assert_eq!(read.await.unwrap().unwrap(), 0);
    });
}

#[test]
fn a_full_pipe_that_loses_its_reader_ends_its_waiting_writer() {
    on_each_runtime(|| async {
        let (reader, writer) = std::io::pipe().unwrap();
        let writer = Async::new(writer).unwrap();
        let write = spawn_waiting(async move { writer.write_all(&vec![0; 4 << 20]).await }).await;
        drop(reader);
        assert_fails(write.await.unwrap(), ErrorKind::BrokenPipe, "");
    });
}

#[cfg(all(target_os = "linux", not(polling_test_poll_backend)))]
#[test]
fn a_regular_file_is_refused_with_advice() {
    on_procs(1, async {
        let file = fs::File::open(env::current_exe().unwrap()).unwrap();
        assert_fails(Async::new(file), ErrorKind::PermissionDenied, "`blocking`");
    });
}
