//! Go's `recover`, and carrying on with a panic that was caught.

use std::panic;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::fatal;
use crate::panic::Panic;

impl Panic {
    /// Carries on unwinding.
    pub fn resume(self) -> ! {
        fatal::note_unwinding();
        panic::resume_unwind(self.into_payload())
    }
}

/// Turns a panic in `future` into an error, as Go's `recover` does.
///
/// ```
/// # use gosched_executor as gosched;
/// # gosched::block_on(async {
/// let outcome = gosched::recover(async { panic!("no such user") }).await;
/// assert_eq!(outcome.unwrap_err().to_string(), "no such user");
/// # });
/// ```
pub fn recover<F: IntoFuture>(future: F) -> Recover<F::IntoFuture> {
    Recover {
        future: future.into_future(),
    }
}

pin_project_lite::pin_project! {
    /// The future of [`recover`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless awaited"]
    pub struct Recover<F> {
        #[pin]
        future: F,
    }
}

impl<F: Future> Future for Recover<F> {
    type Output = Result<F::Output, Panic>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match Panic::catch(|| self.project().future.poll(cx)) {
            Ok(poll) => poll.map(Ok),
            Err(panic) => {
                fatal::note_recovered();
                Poll::Ready(Err(panic))
            }
        }
    }
}
