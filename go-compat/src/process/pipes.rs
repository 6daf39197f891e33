//! The pipes to and from a child.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::pin::Pin;
use std::process::{self, Stdio};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::io::{AsyncRead, AsyncWrite};

use super::system::{self, Owned, Reader, Writer};

/// The pipe to a child's standard input. Closing or dropping it is the end of the child's input.
#[derive(Debug)]
pub struct ChildStdin(Option<Writer>);

impl ChildStdin {
    pub(super) fn new(pipe: process::ChildStdin) -> io::Result<Self> {
        Ok(Self(Some(Writer::new(Owned::from(pipe).into())?)))
    }

    fn open(&mut self) -> io::Result<Pin<&mut Writer>> {
        self.0.as_mut().map(Pin::new).ok_or_else(closed)
    }
}

fn closed() -> io::Error {
    io::Error::new(
        io::ErrorKind::BrokenPipe,
        "the child's input has been closed",
    )
}

impl AsyncWrite for ChildStdin {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.open()?.poll_write(cx, buffer)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        (self.open()).map_or(Poll::Ready(Ok(())), |pipe| pipe.poll_flush(cx))
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = ready!(self.as_mut().poll_flush(cx));
        self.0 = None;
        Poll::Ready(flushed)
    }
}

/// The pipe from a child's standard output.
#[derive(Debug)]
pub struct ChildStdout {
    /// An error if reading ahead has failed. That closes the pipe, lest the child block on it.
    pipe: Result<Reader, Arc<io::Error>>,
    /// What was read while the child was waited for.
    ahead: VecDeque<u8>,
}

/// The pipe from a child's standard error.
pub type ChildStderr = ChildStdout;

impl ChildStdout {
    pub(super) fn new(pipe: impl Into<Owned>) -> io::Result<Self> {
        Ok(Self {
            pipe: Ok(Reader::new(pipe.into().into())?),
            ahead: VecDeque::new(),
        })
    }

    /// Empties the pipe, and has `cx` woken when there is more.
    pub(super) fn read_ahead(&mut self, cx: &mut Context<'_>, keeps: bool) {
        let mut chunk = [0; 8 << 10];
        // The budget ends the loop if the child keeps up with it.
        while let Ok(pipe) = &mut self.pipe {
            match Pin::new(pipe).poll_read(cx, &mut chunk) {
                Poll::Pending | Poll::Ready(Ok(0)) => return,
                Poll::Ready(Ok(count)) if keeps => self.ahead.extend(&chunk[..count]),
                Poll::Ready(Ok(_)) => {}
                Poll::Ready(Err(error)) => self.pipe = Err(Arc::new(error)),
            }
        }
    }
}

fn repeat(error: &Arc<io::Error>) -> io::Error {
    io::Error::new(error.kind(), error.clone())
}

impl AsyncRead for ChildStdout {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if !self.ahead.is_empty() {
            return Poll::Ready(self.ahead.read(buffer));
        }
        match &mut self.pipe {
            Ok(pipe) => Pin::new(pipe).poll_read(cx, buffer),
            Err(error) => Poll::Ready(Err(repeat(error))),
        }
    }
}

/// For a pipeline: one child's output as the next one's input. Convert it before reading or waiting.
impl TryFrom<ChildStdout> for Stdio {
    type Error = io::Error;

    fn try_from(ChildStdout { pipe, ahead }: ChildStdout) -> io::Result<Self> {
        let pipe = pipe.map_err(|error| repeat(&error))?;
        match system::into_stdio(pipe) {
            Some(converted) if ahead.is_empty() => converted,
            _ => Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "some of the child's output has been read into memory, and would be lost",
            )),
        }
    }
}
