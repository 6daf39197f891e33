//! What `Async` does with the descriptor that it wraps.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use futures::FutureExt;
use gosched::io::{Async, AsyncReadExt, AsyncWriteExt};
use gosched_executor::budget;
use gosched_netpoll::Interest;
use testkit::on_procs;

use crate::{assert_fails, spawn_waiting};

/// Writes until the pipe is full, and `writer` knows it.
async fn fill<T: AsFd>(writer: &Async<T>) {
    let mut pipe = PipeWriter::from(writer.as_fd().try_clone_to_owned().unwrap());
    writer.ready(Interest::WRITABLE).await.unwrap();
    while (writer.try_io(Interest::WRITABLE, |_| pipe.write(&[0; 4096]))).is_ok() {}
}

#[track_caller]
fn at_once<T>(future: impl Future<Output = T>) -> T {
    budget::nested(|| future.now_or_never()).expect("it waited")
}

#[test]
fn with_nothing_to_flush_a_full_pipe_flushes_and_closes_at_once() {
    on_procs(1, async {
        let (_reader, writer) = io::pipe().unwrap();
        let mut writer = Async::new(writer).unwrap();
        fill(&writer).await;
        at_once(writer.flush()).unwrap();
        at_once((&writer).flush()).unwrap();
        at_once(AsyncWriteExt::close(&mut writer)).unwrap();

        Async::close(&writer);
        assert!(at_once(writer.flush()).is_err());
    });
}

/// A pipe that always has one byte left to flush.
struct Trailing(PipeWriter);

impl AsFd for Trailing {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Write for &Trailing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_all(b"!")
    }
}

#[test]
fn with_something_to_flush_it_waits_for_room() {
    on_procs(1, async {
        let (reader, writer) = io::pipe().unwrap();
        let writer = Async::new(Trailing(writer)).unwrap();
        fill(&writer).await;
        let flush = spawn_waiting(async move { (&writer).flush().await }).await;
        let (mut reader, mut bytes) = (Async::new(reader).unwrap(), Vec::new());
        reader.read_to_end(&mut bytes).await.unwrap();
        flush.await.unwrap().unwrap();
        assert_eq!(bytes.last(), Some(&b'!'));
    });
}

#[test]
fn a_flush_reports_its_error() {
    on_procs(1, async {
        let (_, writer) = io::pipe().unwrap();
        let writer = Async::new(Trailing(writer)).unwrap();
        // A child that another test is starting may hold the reading end for a moment.
        let outcome = loop {
            if let Err(error) = (&writer).flush().await {
                break Err::<(), _>(error);
            }
        };
        assert_fails(outcome, ErrorKind::BrokenPipe, "");
    });
}

#[test]
fn a_watched_descriptor_cannot_be_replaced() {
    // An inherent method of this name would be preferred.
    trait Fallback {
        fn get_mut(&mut self) {}
    }
    impl<T> Fallback for Async<T> {}

    on_procs(1, async {
        let mut writer = Async::new(io::pipe().unwrap().1).unwrap();
        assert_eq!(std::any::type_name_of_val(&writer.get_mut()), "()");
    });
}

#[test]
fn the_output_of_a_child_is_read_as_a_pipe() {
    on_procs(1, async {
        let mut echo = Command::new("echo");
        let mut child = echo.arg("hello").stdout(Stdio::piped()).spawn().unwrap();
        let pipe = PipeReader::from(OwnedFd::from(child.stdout.take().unwrap()));
        let (mut pipe, mut text) = (Async::new(pipe).unwrap(), String::new());
        pipe.read_to_string(&mut text).await.unwrap();
        assert!(child.wait().unwrap().success());
        assert_eq!(text, "hello\n");
    });
}

fn is_nonblocking(descriptor: &impl AsFd) -> bool {
    socket2::SockRef::from(descriptor).nonblocking().unwrap()
}

#[test]
fn the_flags_go_back_to_what_they_were() {
    on_procs(1, async {
        let (reader, writer) = io::pipe().unwrap();
        let _other_end = Async::new(writer).unwrap();
        let watch = || Async::new(reader.try_clone().unwrap()).unwrap();
        let watched = watch();
        assert!(is_nonblocking(&reader));
        drop(watched);
        assert!(!is_nonblocking(&reader));
        assert!(!is_nonblocking(&watch().into_inner()));

        socket2::SockRef::from(&reader)
            .set_nonblocking(true)
            .unwrap();
        drop(watch());
        assert!(is_nonblocking(&reader));
    });
}

#[test]
fn the_flag_stays_while_a_duplicate_is_watched() {
    on_procs(1, async {
        let (socket, _peer) = UnixStream::pair().unwrap();
        let duplicate = || socket.try_clone().unwrap();
        let runtime = gosched::Handle::current();
        let watchers: [Box<dyn Send>; 4] = [
            Box::new(Async::new(duplicate()).unwrap()),
            Box::new(Async::new(duplicate()).unwrap()),
            Box::new(Async::register(&runtime, duplicate(), Interest::READABLE).unwrap()),
            Box::new(gosched::net::UnixStream::from_std(duplicate()).unwrap()),
        ];
        for watcher in watchers {
            assert!(is_nonblocking(&socket));
            drop(watcher);
        }
        assert!(!is_nonblocking(&socket));
    });
}

#[test]
fn closing_the_writer_of_a_pipe_ends_the_stream_before_the_drop() {
    on_procs(1, async {
        let (reader, writer) = io::pipe().unwrap();
        let (mut reader, writer) = (
            Async::new(reader).unwrap(),
            Async::new(Trailing(writer)).unwrap(),
        );
        writer.write_all(b"hello").await.unwrap();
        for _ in 0..2 {
            AsyncWriteExt::close(&mut &writer).await.unwrap();
        }
        let mut text = String::new();
        reader.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "hello!");
        assert_fails(writer.write_all(b"late").await, ErrorKind::NotConnected, "");
    });
}

#[test]
fn closing_a_socket_as_a_writer_leaves_it_reading() {
    on_procs(1, async {
        let (left, right) = UnixStream::pair().unwrap();
        let [mut left, mut right] = [left, right].map(|end| Async::new(end).unwrap());
        AsyncWriteExt::close(&mut left).await.unwrap();
        assert_eq!(right.read(&mut [0]).await.unwrap(), 0);
        right.write_all(b"x").await.unwrap();
        assert_eq!(left.read(&mut [0]).await.unwrap(), 1);
    });
}

#[cfg(all(target_os = "linux", not(polling_test_poll_backend)))]
#[test]
fn a_pipe_without_a_reader_is_closed_for_writing() {
    on_procs(1, async {
        let (reader, writer) = io::pipe().unwrap();
        let writer = Async::new(writer).unwrap();
        fill(&writer).await;
        drop(reader);
        let seen = writer.ready(Interest::WRITABLE).await.unwrap();
        assert!(seen.ready().contains(gosched::io::Ready::WRITE_CLOSED));
    });
}
