//! "All goroutines are asleep", said only when nothing could ever wake one.
//!
//! The thread of `main` checks while it waits. A monitor interrupts it as its runtime goes idle, so
//! an idle process is checked twice, briefly, and then left alone.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::budget;
use crate::inspect::Dump;
use crate::inspect::asleep::all_asleep;
use crate::os::exit;
use crate::primitives::Parker;
use crate::scheduler::IDLE_LISTENER;

/// The wait before a second look, by when a thread that was ending has gone.
const SECOND_LOOK: Duration = Duration::from_millis(30);

pub(super) const VERDICT: &str = "all goroutines are asleep - deadlock!";

/// Blocks on `main`, and ends the process if that would be for ever.
pub(super) fn wait_for<F: Future>(main: F) -> F::Output {
    let mut main = pin!(main);
    let parker = Arc::new(Parker::for_this_thread());
    _ = IDLE_LISTENER.set(parker.clone());
    let waker = Waker::from(parker.clone());
    loop {
        budget::refill();
        if let Poll::Ready(output) = main.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        // Timed at first: the runtime may have gone idle while `main` ran on this thread.
        let mut timed = true;
        while !parker.park_briefly(timed.then_some(SECOND_LOOK)) {
            if all_asleep() && !parker.is_unparked() {
                let dump = Dump::of_process();
                exit::fail(format_args!("fatal error: {VERDICT}\n\n{dump}"));
            }
            timed = !timed;
        }
    }
}
