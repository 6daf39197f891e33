//! What `Async` does with the descriptor that it wraps.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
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
