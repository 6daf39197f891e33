//! Goroutines and timers, as hyper asks for them.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use gosched::time;
use hyper::rt;
use pin_project_lite::pin_project;

/// Runs each of hyper's tasks as a goroutine of the current runtime. A panic ends that one alone.
#[derive(Clone, Copy, Debug, Default)]
pub struct Executor;

impl<F: Future<Output: Send> + Send + 'static> rt::Executor<F> for Executor {
    fn execute(&self, future: F) {
        gosched::spawn(future);
    }
}

/// Gives hyper the timers and the clock of the current runtime, virtual time included.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timer;

impl rt::Timer for Timer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn rt::Sleep>> {
        Sleep::boxed(time::sleep(duration))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn rt::Sleep>> {
        Sleep::boxed(time::sleep_until(deadline))
    }

    fn now(&self) -> Instant {
        time::now()
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn rt::Sleep>>, deadline: Instant) {
        match sleep.as_mut().downcast_mut_pin::<Sleep>() {
            Some(ours) => ours.reset(deadline),
            None => *sleep = self.sleep_until(deadline),
        }
    }
}

pin_project! {
    /// hyper postpones the header timeout at every request. Here that only notes the new deadline,
    /// and the timer is moved when it goes off.
    struct Sleep {
        #[pin]
        timer: time::Sleep,
        postponed_to: Option<Instant>,
    }
}

impl Sleep {
    fn boxed(timer: time::Sleep) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(Self {
            timer,
            postponed_to: None,
        })
    }

    fn reset(self: Pin<&mut Self>, deadline: Instant) {
        let this = self.project();
        *this.postponed_to = (deadline > this.timer.deadline()).then_some(deadline);
        if this.postponed_to.is_none() {
            this.timer.reset(deadline);
        }
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut this = self.project();
        loop {
            // Unlike `poll`, this lets a dump show a connection as waiting for its socket.
            ready!(this.timer.as_mut().poll_elapsed(cx.waker()));
            match this.postponed_to.take() {
                Some(deadline) => this.timer.as_mut().reset(deadline),
                None => return Poll::Ready(()),
            }
        }
    }
}

impl rt::Sleep for Sleep {}
