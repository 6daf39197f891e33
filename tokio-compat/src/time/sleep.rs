use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use gosched_executor::time as timers;
use gosched_executor::wait::{self, WaitReason};
use pin_project_lite::pin_project;

use super::{Duration, Instant, LONGEST, clock};
use crate::budget;
use crate::runtime::context;

/// Waits for `duration`. Panics outside a runtime that has timers enabled.
#[inline]
#[track_caller]
pub fn sleep(duration: Duration) -> Sleep {
    let duration = duration.min(LONGEST);
    let rounding = clock::rounding(|| Instant::now() + duration);
    Sleep::new(timers::sleep(duration + rounding), rounding)
}

/// Waits until `deadline`. Panics outside a runtime that has timers enabled.
#[inline]
#[track_caller]
pub fn sleep_until(deadline: Instant) -> Sleep {
    let rounding = clock::rounding(|| deadline);
    Sleep::new(
        timers::sleep_until(deadline.into_std() + rounding),
        rounding,
    )
}

pin_project! {
    /// The future of [`sleep`] and [`sleep_until`].
    #[project(!Unpin)]
    #[derive(Debug)]
    #[must_use = "a sleep does nothing until it is awaited"]
    pub struct Sleep {
        #[pin]
        timer: timers::Sleep,
        started: bool,
        // The nanoseconds by which the timer is later than the deadline that was asked for.
        rounding: u32,
        site: &'static Location<'static>,
    }
}

impl Sleep {
    #[inline]
    #[track_caller]
    fn new(timer: timers::Sleep, rounding: Duration) -> Self {
        context::require_timers();
        Self {
            timer,
            started: false,
            rounding: rounding.subsec_nanos(),
            site: Location::caller(),
        }
    }

    /// When this sleep ends.
    pub fn deadline(&self) -> Instant {
        Instant::from(self.timer.deadline()) - Duration::from_nanos(self.rounding.into())
    }

    /// Whether the deadline has passed. False until the first poll or reset.
    pub fn is_elapsed(&self) -> bool {
        self.started && self.timer.is_elapsed()
    }

    /// Moves the deadline, whether or not the old one has passed.
    pub fn reset(self: Pin<&mut Self>, deadline: Instant) {
        let this = self.project();
        *this.started = true;
        let rounding = clock::rounding(|| deadline);
        *this.rounding = rounding.subsec_nanos();
        this.timer.reset(deadline.into_std() + rounding);
    }

    /// Polls the timer, spending no budget and recording no wait.
    #[inline]
    pub(super) fn poll_elapsed(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        *this.started = true;
        this.timer.poll_elapsed(cx.waker())
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let site = self.site;
        budget::charge(cx, |cx| {
            let poll = self.poll_elapsed(cx);
            if poll.is_pending() {
                wait::note(WaitReason::Sleep, site);
            }
            poll
        })
    }
}
