//! Real time for offers, without starting a runtime.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use gosched_executor::time::{self, Sleep};
use gosched_executor::{Handle, layer};

/// The grain of the time that a waiter has to come: Go's time slice.
pub(crate) const TICK: Duration = Duration::from_millis(10);

/// Calls `waker` after a [`TICK`], unless the timer that it may return is dropped first.
pub(super) fn start_tick(runtime: Option<&Handle>, waker: Waker) -> Option<Pin<Box<Sleep>>> {
    // A caller-driven runtime may never be driven again.
    if runtime.is_none_or(layer::is_caller_driven) {
        Queue::push(waker);
        return None;
    }
    loop {
        let mut timer = Box::pin(time::sleep(TICK));
        // It has elapsed already only if this thread was descheduled.
        if timer.as_mut().poll_elapsed(&waker).is_pending() {
            return Some(timer);
        }
    }
}

/// The ticks to come, and whether a thread is serving them. It ends when there is none.
struct Queue {
    ticks: VecDeque<(Instant, Waker)>,
    is_served: bool,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    ticks: VecDeque::new(),
    is_served: false,
});

impl Queue {
    fn lock() -> MutexGuard<'static, Self> {
        QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn push(waker: Waker) {
        let mut queue = Self::lock();
        queue.ticks.push_back((Instant::now() + TICK, waker));
        let builder = || thread::Builder::new().name("gosched-tick".into());
        // If the OS refuses, the next tick asks again.
        queue.is_served = queue.is_served || builder().spawn(Self::serve).is_ok();
    }

    fn serve() {
        let next = || {
            let mut queue = Self::lock();
            queue.is_served = !queue.ticks.is_empty();
            queue.ticks.pop_front()
        };
        while let Some((due, waker)) = next() {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            // The panic hook has printed a waker's panic, and the other ticks must go on.
            _ = std::panic::catch_unwind(|| waker.wake());
        }
    }
}
