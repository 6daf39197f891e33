//! The standard input.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::io::AsyncRead;
#[cfg(unix)]
use unix::Reader;
#[cfg(windows)]
use windows::Reader;

/// The process's standard input, whether that is a terminal, a pipe or a file.
///
/// A read that is cancelled loses nothing, and one that is waiting holds up neither a shutdown nor
/// an exit. The descriptor's flags are left alone, so `println!` and the shell are undisturbed.
///
/// Handles have no buffer, and any number may exist. On Unix they do not see what
/// [`std::io::stdin`] has read ahead into its own.
///
/// ```no_run
/// use gosched::io::{self, AsyncBufReadExt, BufReader, StreamExt};
///
/// # gosched::block_on(async {
/// let mut lines = BufReader::new(io::stdin()).lines();
/// while let Some(line) = lines.next().await {
///     println!("{}", line?.to_uppercase());
/// }
/// # std::io::Result::Ok(())
/// # }).unwrap();
/// ```
#[must_use]
pub fn stdin() -> Stdin {
    Stdin(Reader::default())
}

/// A handle to the standard input, from [`stdin`].
#[derive(Debug)]
pub struct Stdin(Reader);

impl AsyncRead for Stdin {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if buffer.is_empty() {
            return Poll::Ready(Ok(0));
        }
        self.0.poll_read(cx, buffer)
    }
}
