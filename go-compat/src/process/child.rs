//! A child process that has started.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::process::{self, ExitStatus, Output};
use std::sync::Arc;
use std::task::Poll;

use futures::future::try_join;
use futures::io::AsyncReadExt;

use super::supervisor::{self, Process};
use super::{ChildStderr, ChildStdin, ChildStdout};
use crate::context::Context;

/// A child process. Dropping it leaves the child running, and it is still reaped when it ends, and
/// still killed when its [context](super::Command::context) is done.
#[derive(Debug)]
pub struct Child {
    /// The pipe to its standard input, if one was asked for.
    pub stdin: Option<ChildStdin>,
    /// The pipe from its standard output, if one was asked for.
    pub stdout: Option<ChildStdout>,
    /// The pipe from its standard error, if one was asked for.
    pub stderr: Option<ChildStderr>,
    process: Arc<Process>,
    /// Whether [`wait`](Self::wait) keeps what it reads.
    keeps_output: bool,
}

impl Child {
    pub(super) fn new(mut child: process::Child, context: Context) -> io::Result<Self> {
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let process = supervisor::start(child, context);
        let with_pipes = || {
            Ok(Self {
                stdin: stdin.map(ChildStdin::new).transpose()?,
                stdout: stdout.map(ChildStdout::new).transpose()?,
                stderr: stderr.map(ChildStderr::new).transpose()?,
                process: process.clone(),
                keeps_output: true,
            })
        };
        with_pipes().inspect_err(|_| _ = process.kill())
    }

    /// Its process id, which the system may reuse once the child has ended.
    pub fn id(&self) -> u32 {
        self.process.id
    }

    /// Kills it, unless it has ended. That takes effect a moment later: see [`wait`](Self::wait).
    pub fn kill(&self) -> io::Result<()> {
        self.process.kill()
    }

    /// What [`wait`](Self::wait) would return, or `None` while the child runs.
    pub fn try_wait(&self) -> io::Result<Option<ExitStatus>> {
        self.process.outcome()
    }

    /// Closes [`stdin`](Self::stdin), and waits until the child has ended and been reaped.
    ///
    /// Meanwhile it empties [`stdout`](Self::stdout) and [`stderr`](Self::stderr) into memory,
    /// unless they have been taken, so the child cannot block on them. Later reads get all of it.
    ///
    /// # Errors
    ///
    /// The [context](super::Command::context)'s, if the child was killed for that.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.stdin = None;
        let mut ended = pin!(self.process.ended());
        poll_fn(|cx| {
            if let Poll::Ready(outcome) = ended.as_mut().poll(cx) {
                return Poll::Ready(outcome);
            }
            for pipe in self.stdout.iter_mut().chain(&mut self.stderr) {
                pipe.read_ahead(cx, self.keeps_output);
            }
            Poll::Pending
        })
        .await
    }

    /// Like [`wait`](Self::wait), and collects its output.
    ///
    /// It reads each pipe to its end, which a process that the child has left behind can put off,
    /// but only until the [context](super::Command::context) is done.
    pub async fn wait_with_output(mut self) -> io::Result<Output> {
        async fn collect(pipe: Option<ChildStdout>) -> io::Result<Vec<u8>> {
            let mut bytes = Vec::new();
            if let Some(mut pipe) = pipe {
                pipe.read_to_end(&mut bytes).await?;
            }
            Ok(bytes)
        }

        self.stdin = None;
        let reading = try_join(collect(self.stdout.take()), collect(self.stderr.take()));
        let (stdout, stderr) = match self.process.context.run(reading).await {
            Ok(collected) => collected?,
            Err(error) => return self.wait().await.and(Err(error.into())),
        };
        let status = self.wait().await?;
        Ok(Output {
            status,
            stdout,
            stderr,
        })
    }

    pub(super) fn discard_output(&mut self) {
        self.keeps_output = false;
    }

    /// Kills the child when it is dropped, for a caller who has no other way to reach it.
    pub(super) fn kill_guard(&self) -> impl Drop + Send + use<> {
        struct Guard(Arc<Process>);
        impl Drop for Guard {
            fn drop(&mut self) {
                _ = self.0.kill();
            }
        }
        Guard(self.process.clone())
    }
}
