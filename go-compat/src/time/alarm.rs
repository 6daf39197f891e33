//! What timers and tickers share.
//!
//! An alarm is only a schedule: nothing is sent when it falls due. A waiter compares it with the
//! clock and takes the value under the lock that `set` takes too, so no value can be stale. Each
//! waiter sleeps on a timer of its own, and is woken to set that again when the schedule changes.
#![allow(unsafe_code)]

use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use gosched_executor::budget;
use gosched_executor::wait::{self, WaitReason};
use pin_project_lite::pin_project;

use super::{Sleep, now, sleep_until};
use crate::select::{Clocked, IntoCase, Timed};
use crate::wait::{Lock, Status, WaitList, Waiter, wake_each};

#[derive(Clone, Copy, Debug)]
pub(super) struct Schedule {
    /// `None` is later than an `Instant` can say.
    due: Option<Instant>,
    period: Option<Duration>,
}

impl Schedule {
    pub(super) fn once(delay: Duration) -> Self {
        Self {
            due: now().checked_add(delay),
            period: None,
        }
    }

    #[track_caller]
    pub(super) fn every(period: Duration) -> Self {
        assert!(!period.is_zero(), "the period of a Ticker must not be zero");
        Self {
            period: Some(period),
            ..Self::once(period)
        }
    }

    /// What is left once the value that was due is taken at `now`.
    fn after(self, now: Instant) -> Option<Self> {
        let period = self.period?;
        let into_period = (now - self.due?).as_nanos() % period.as_nanos();
        let due = now.checked_add(period - Duration::from_nanos_u128(into_period));
        Some(Self { due, ..self })
    }
}

pub(super) struct Alarm(Lock<State>);

struct State {
    schedule: Option<Schedule>,
    /// How often the schedule has been replaced.
    edition: usize,
    /// Each holds the edition that it has seen.
    waiters: WaitList<usize>,
}

impl State {
    fn due(&self) -> Option<Instant> {
        self.schedule?.due
    }

    fn replace(&mut self, schedule: Option<Schedule>) -> Option<Schedule> {
        self.edition = self.edition.wrapping_add(1);
        std::mem::replace(&mut self.schedule, schedule)
    }
}

impl Alarm {
    pub(super) fn new(schedule: Schedule) -> Self {
        Self(Lock::new(State {
            schedule: Some(schedule),
            edition: 0,
            waiters: WaitList::new(),
        }))
    }

    /// Replaces the schedule, and says whether there was one.
    pub(super) fn set(&self, schedule: Option<Schedule>) -> bool {
        let mut state = self.0.lock();
        let was_set = state.replace(schedule).is_some();
        if !state.waiters.is_empty() {
            drop(state);
            wake_each(|| {
                let mut state = self.0.lock();
                // Those who have come back meanwhile are left alone, or this might never end.
                let outdated = *state.waiters.front()? != state.edition;
                outdated.then(|| state.waiters.complete_first(|_| ()))?
            });
        }
        was_set
    }

    #[track_caller]
    pub(super) fn tick(&self) -> Tick<'_> {
        Tick {
            alarm: self,
            waiter: Waiter::new(0),
            timer: None,
            site: Location::caller(),
        }
    }
}

impl fmt::Debug for Alarm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let schedule = self.0.lock().schedule;
        schedule.fmt(f)
    }
}

pin_project! {
    /// The future of [`Timer::wait`](super::Timer::wait) and [`Ticker::tick`](super::Ticker::tick).
    #[derive(Debug)]
    #[must_use = "futures do nothing unless awaited"]
    pub struct Tick<'a> {
        alarm: &'a Alarm,
        #[pin]
        waiter: Waiter<usize>,
        #[pin]
        timer: Option<Sleep>,
        site: &'static Location<'static>,
    }

    impl PinnedDrop for Tick<'_> {
        fn drop(this: Pin<&mut Self>) {
            if this.waiter.status() == Status::Queued {
                // SAFETY: this is the waiter's only list.
                let _waker = unsafe { this.alarm.0.lock().waiters.remove(&this.waiter) };
            }
        }
    }
}

impl Future for Tick<'_> {
    type Output = Instant;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(budget::spend(cx));
        let mut this = self.project();
        let mut time = now();
        loop {
            // Both wakers are declared before the guard, and so dropped after it.
            let (waker, _old_waker);
            waker = cx.waker().clone();
            let mut state = this.alarm.0.lock();
            // SAFETY: this is the waiter's only list.
            _old_waker = unsafe { state.waiters.remove(&this.waiter) };
            let due = state.due();
            if let Some(due) = due.filter(|&due| due <= time) {
                let rest = state.schedule.and_then(|schedule| schedule.after(time));
                state.replace(rest);
                return Poll::Ready(due);
            }
            *this.waiter.as_mut().reset() = state.edition;
            // SAFETY: this is the waiter's only list, and dropping `self` takes it out.
            _ = unsafe { state.waiters.push(this.waiter.as_ref(), waker) };
            drop(state);

            if this.timer.as_ref().as_pin_ref().map(|it| it.deadline()) != due {
                this.timer.set(due.map(sleep_until));
            }
            if let Some((due, timer)) = due.zip(this.timer.as_mut().as_pin_mut())
                && timer.poll_elapsed(cx.waker()).is_ready()
            {
                time = due.max(now());
                continue;
            }
            wait::note(WaitReason::Sleep, this.site);
            return Poll::Pending;
        }
    }
}

impl Timed for Tick<'_> {
    fn is_due(&self) -> bool {
        let due = self.alarm.0.lock().due();
        due.is_some_and(|due| due <= now())
    }

    fn lapses(&self) -> usize {
        self.alarm.0.lock().edition
    }
}

impl IntoCase for Tick<'_> {
    type Case = Clocked<Self>;

    fn into_case(self) -> Self::Case {
        Clocked::new(self)
    }
}
