//! Children on Windows, where the netpoller watches only sockets. So a thread waits for each child,
//! and one for each pipe that is in use.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::pin::Pin;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::task::{Context, Poll, ready};
use std::thread;

use futures::io::{AsyncRead, AsyncWrite};
use futures::stream::StreamExt;
use windows_sys::Win32::System::Threading::{INFINITE, WaitForSingleObject};

use super::supervisor::Process;
use crate::chan::{Receiver, Sender, chan};

/// The most that one call reads or writes.
const CHUNK: usize = 64 << 10;

pub(super) type Owned = OwnedHandle;

fn start_thread(body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let builder = thread::Builder::new().name("gosched-process".to_owned());
    builder.spawn(body).map(drop)
}

/// Nothing that we change reaches a child here.
pub(super) fn prepare(_command: &mut Command) -> bool {
    false
}

/// Word that a child has ended.
pub(super) struct Watch(Receiver<()>);

impl Watch {
    pub(super) fn new(process: &Process) -> io::Result<Self> {
        let (handle, (sender, ended)) = (process.handle()?, chan(1));
        start_thread(move || {
            // SAFETY: the handle is ours, and open.
            unsafe { WaitForSingleObject(handle.as_raw_handle(), INFINITE) };
            _ = sender.try_send(());
        })?;
        Ok(Self(ended))
    }

    pub(super) async fn changed(&self) -> io::Result<()> {
        (self.0.recv().await).ok_or_else(|| io::Error::other("the child is no longer watched"))
    }
}

#[derive(Debug)]
pub(super) struct Reader {
    /// Until the first read, so that it can still be given to another child.
    unread: Option<(ChildStdout, Sender<io::Result<Vec<u8>>>)>,
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: VecDeque<u8>,
}

impl Reader {
    pub(super) fn new(pipe: ChildStdout) -> io::Result<Self> {
        let (sender, chunks) = chan(1);
        Ok(Self {
            unread: Some((pipe, sender)),
            chunks,
            chunk: VecDeque::new(),
        })
    }
}

/// `None` if it has been read from.
pub(super) fn into_stdio(reader: Reader) -> Option<io::Result<Stdio>> {
    reader.unread.map(|(pipe, _)| Ok(pipe.into()))
}

fn read_chunks(mut pipe: ChildStdout, chunks: &Sender<io::Result<Vec<u8>>>) {
    let mut buffer = vec![0; CHUNK];
    loop {
        let chunk = match pipe.read(&mut buffer) {
            Ok(0) => return,
            outcome => outcome.map(|count| buffer[..count].to_vec()),
        };
        let is_last = chunk.is_err();
        if chunks.send_blocking(chunk).is_err() || is_last {
            return;
        }
    }
}

impl AsyncRead for Reader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if let Some((pipe, chunks)) = self.unread.take() {
            start_thread(move || read_chunks(pipe, &chunks))?;
        }
        if self.chunk.is_empty()
            && let Some(chunk) = ready!(self.chunks.poll_next_unpin(cx))
        {
            self.chunk = chunk?.into();
        }
        Poll::Ready(self.chunk.read(buffer))
    }
}

/// A write returns once its thread has the bytes, and the next call reports how that went.
#[derive(Debug)]
pub(super) struct Writer {
    chunks: Sender<Vec<u8>>,
    outcomes: Receiver<io::Result<()>>,
    is_writing: bool,
}

impl Writer {
    pub(super) fn new(mut pipe: ChildStdin) -> io::Result<Self> {
        let ((chunks, to_write), (report, outcomes)) = (chan::<Vec<u8>>(1), chan(1));
        start_thread(move || {
            while let Some(chunk) = to_write.recv_blocking() {
                _ = report.try_send(pipe.write_all(&chunk));
            }
        })?;
        Ok(Self {
            chunks,
            outcomes,
            is_writing: false,
        })
    }
}

impl AsyncWrite for Writer {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.as_mut().poll_flush(cx))?;
        let count = buffer.len().min(CHUNK);
        let sent = self.chunks.try_send(buffer[..count].to_vec());
        sent.expect("the thread has finished the last chunk");
        self.is_writing = true;
        Poll::Ready(Ok(count))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.is_writing {
            return Poll::Ready(Ok(()));
        }
        let outcome = ready!(self.outcomes.poll_next_unpin(cx));
        self.is_writing = false;
        Poll::Ready(outcome.expect("the thread outlives its writer"))
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}
