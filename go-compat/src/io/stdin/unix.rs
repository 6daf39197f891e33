//! Reads a blocking descriptor only when `poll(2)` says that it will not block, and waits in the
//! netpoller in between. So no thread waits in `read`, and nothing is taken for a caller that left.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll, ready};

use gosched_executor::{blocking, budget};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use crate::io::{Async, Interest};

#[derive(Debug, Default)]
pub(super) struct Reader {
    /// Made by the first read that has to wait, which a file's never does. It is a duplicate, since
    /// a netpoller takes each descriptor only once.
    watched: Option<Async<OwnedFd>>,
}

impl Reader {
    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let watched = match &mut self.watched {
            Some(watched) => watched,
            vacant => {
                ready!(budget::spend(cx));
                match read_now(buffer) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    outcome => return Poll::Ready(outcome),
                }
                let duplicate = io::stdin().as_fd().try_clone_to_owned()?;
                vacant.insert(Async::register_here(duplicate, Interest::READABLE)?)
            }
        };
        watched.poll_io(cx, Interest::READABLE, |_| read_now(buffer))
    }
}

fn read_now(buffer: &mut [u8]) -> io::Result<usize> {
    /// Of two handles that saw the same input, the second would block.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

    let stdin = io::stdin();
    // It can block all the same: on a slow disk, or if another process takes the input first.
    blocking(|| {
        let _alone = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let mut question = [PollFd::new(&stdin, PollFlags::IN)];
        if retry_on_intr(|| poll(&mut question, Some(&Timespec::default())))? == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        Ok(retry_on_intr(|| rustix::io::read(&stdin, &mut *buffer))?)
    })
}
