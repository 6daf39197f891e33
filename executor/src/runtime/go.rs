//! Starting goroutines, and yielding to them.

use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::start::start;
use crate::goroutine::{JoinHandle, Kind};

/// Starts a goroutine on the current runtime, or else on the default one.
///
/// A panic that leaves it ends the process with status 2, as in Go. Libraries should prefer
/// [`spawn`], whose panics are contained.
///
/// ```
/// # use gosched_executor as gosched;
/// let name = String::from("gopher");
/// gosched::go(async move { println!("hello, {name}") });
/// ```
#[inline]
#[track_caller]
pub fn go(future: impl Future<Output = ()> + Send + 'static) {
    start(None, future, Location::caller(), Kind::Detached, drop);
}

/// [`go`] for wrappers that start the goroutine where `#[track_caller]` cannot reach.
#[inline]
pub fn go_at(site: &'static Location<'static>, future: impl Future<Output = ()> + Send + 'static) {
    start(None, future, site, Kind::Detached, drop);
}

/// Starts a goroutine whose output, or panic, goes to the handle.
///
/// Children that their parent awaits run newest first, so a tree of them needs little memory.
///
/// ```
/// # use gosched_executor as gosched;
/// # gosched::block_on(async {
/// let squares = [2, 3].map(|n| gosched::spawn(async move { n * n }));
/// let mut sum = 0;
/// for square in squares {
///     sum += square.await.unwrap();
/// }
/// assert_eq!(sum, 13);
///
/// let failed = gosched::spawn(async { panic!("contained") });
/// assert!(failed.await.unwrap_err().is_panic());
/// # });
/// ```
#[inline]
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    start(None, future, Location::caller(), Kind::Joinable, |handle| {
        handle
    })
}

/// Goes behind the goroutines that are waiting to run. Go's `runtime.Gosched`.
#[inline]
pub fn yield_now() -> YieldNow {
    YieldNow { yielded: false }
}

/// The future of [`yield_now`].
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct YieldNow {
    yielded: bool,
}

impl Future for YieldNow {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if std::mem::replace(&mut self.yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}
