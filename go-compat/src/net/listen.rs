//! What TCP and Unix listeners have in common.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::panic::Location;
use std::pin::pin;
use std::time::Duration;

use gosched_executor::time::sleep;
use gosched_executor::wait::{self, WaitReason};

/// The pauses of Go's HTTP server after a failed `accept`.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Repeats `accept` with growing pauses, until it succeeds or the listener is of no more use.
/// A dump shows it waiting at `site`.
pub(super) async fn accept_patiently<T, F>(
    site: &'static Location<'static>,
    accept: impl Fn() -> F,
    is_usable: impl Fn() -> bool,
) -> Option<T>
where
    F: Future<Output = io::Result<T>>,
{
    let mut pause = FIRST_PAUSE;
    loop {
        let mut accepting = pin!(accept());
        let accepted = poll_fn(|cx| {
            let poll = accepting.as_mut().poll(cx);
            if poll.is_pending() {
                wait::note(WaitReason::Io, site);
            }
            poll
        });
        match accepted.await.map_err(|error| error.kind()) {
            Ok(connection) => return Some(connection),
            // The socket is not listening.
            Err(ErrorKind::InvalidInput | ErrorKind::Unsupported) => return None,
            Err(_) if !is_usable() => return None,
            Err(_) => sleep(pause).await,
        }
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Gives `$listener`, which has an `accept`, the methods that are built on it.
macro_rules! listener_methods {
    ($listener:ident, $std:ty, $stream:ty, $address:ty) => {
        super::socket::socket_methods!($listener, $std, $address);

        impl $listener {
            /// [`accept`](Self::accept) for a server's main loop: it pauses and tries again after
            /// an error such as running out of descriptors.
            ///
            /// Returns `None` once the listener is closed, its runtime has shut down, or its
            /// deadline has passed.
            #[track_caller]
            pub fn next_connection(&self) -> impl Future<Output = Option<($stream, $address)>> {
                let site = std::panic::Location::caller();
                // The kernel has timeouts too, so only the listener knows of its deadline.
                let is_usable = || self.io.check(crate::io::Interest::READABLE).is_ok();
                super::listen::accept_patiently(site, || self.accept(), is_usable)
            }

            /// The outcomes of [`accept`](Self::accept), until the listener is closed.
            pub fn incoming(
                &self,
            ) -> impl futures::Stream<Item = std::io::Result<$stream>> + Unpin {
                Box::pin(futures::stream::unfold((), move |()| async move {
                    match self.accept().await {
                        Err(_) if self.std().is_err() => None,
                        accepted => Some((accepted.map(|(stream, _)| stream), ())),
                    }
                }))
            }

            /// From `deadline` on, `accept` fails with `TimedOut`, even if it is already waiting.
            pub fn set_deadline(&self, deadline: Option<std::time::Instant>) {
                self.io.set_read_deadline(deadline);
            }
        }
    };
}

pub(super) use listener_methods;
