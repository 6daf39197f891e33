use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::{Duration, Instant, LONGEST, MissedTickBehavior, Sleep, sleep_until};

/// A tick that is no later than this does not count as missed. The value is tokio's.
const TOLERANCE: Duration = Duration::from_millis(5);

/// Ticks at once, and then every `period`. Panics if `period` is zero.
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    interval_at(Instant::now(), period)
}

/// Ticks at `start`, and then every `period`. Panics if `period` is zero.
#[track_caller]
pub fn interval_at(start: Instant, period: Duration) -> Interval {
    assert!(
        !period.is_zero(),
        "an interval's period must be more than zero"
    );
    Interval {
        next: Box::pin(sleep_until(start)),
        period,
        on_miss: MissedTickBehavior::default(),
    }
}

/// A source of evenly spaced ticks.
#[derive(Debug)]
pub struct Interval {
    next: Pin<Box<Sleep>>,
    period: Duration,
    on_miss: MissedTickBehavior,
}

impl Interval {
    /// Waits for the next tick, and gives the time it was due. Cancelling loses no tick.
    pub async fn tick(&mut self) -> Instant {
        poll_fn(|cx| self.poll_tick(cx)).await
    }

    /// The polling form of [`tick`](Self::tick).
    pub fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(self.next.as_mut().poll(cx));
        let due = self.deadline();
        let late = due.elapsed();
        let shift = match self.on_miss {
            _ if late <= TOLERANCE => Duration::ZERO,
            MissedTickBehavior::Burst => Duration::ZERO,
            MissedTickBehavior::Delay => late,
            MissedTickBehavior::Skip => {
                late - Duration::from_nanos_u128(late.as_nanos() % self.period.as_nanos())
            }
        };
        self.reset_at(due + shift + self.period.min(LONGEST));
        Poll::Ready(due)
    }

    /// Puts the next tick one period from now.
    pub fn reset(&mut self) {
        self.reset_after(self.period);
    }

    /// Makes the next tick due now.
    pub fn reset_immediately(&mut self) {
        self.reset_after(Duration::ZERO);
    }

    /// Puts the next tick `after` from now.
    pub fn reset_after(&mut self, after: Duration) {
        self.reset_at(Instant::now() + after.min(LONGEST));
    }

    /// Puts the next tick at `deadline`.
    pub fn reset_at(&mut self, deadline: Instant) {
        self.next.as_mut().reset(deadline);
    }

    /// What happens after a late tick.
    pub fn missed_tick_behavior(&self) -> MissedTickBehavior {
        self.on_miss
    }

    /// Chooses what happens after a late tick.
    pub fn set_missed_tick_behavior(&mut self, behavior: MissedTickBehavior) {
        self.on_miss = behavior;
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.period
    }

    /// When the next tick is due.
    pub fn deadline(&self) -> Instant {
        self.next.deadline()
    }
}
