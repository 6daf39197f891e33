//! `Timer` and `Ticker`: an [`Alarm`] that goes off once, and one that repeats.

use std::time::Duration;

use super::alarm::{Alarm, Schedule, Tick};

/// Delivers one value after a delay, and can be stopped and set again.
///
/// Once [`stop`](Self::stop) or [`reset`](Self::reset) has returned, no value from before arrives.
/// A timer that nobody waits for costs the scheduler nothing, so there is no need to stop it.
///
/// ```
/// use gosched::time::Timer;
/// use gosched::{chan, select};
/// use std::time::Duration;
///
/// # gosched::block_on(async {
/// let (_tx, rx) = chan::<u32>(0);
/// let idle = Timer::new(Duration::from_millis(5));
/// loop {
///     select! {
///         _ = rx.recv() => _ = idle.reset(Duration::from_millis(5)),
///         _ = idle.wait() => break,
///     }
/// }
/// # });
/// ```
#[derive(Debug)]
pub struct Timer(Alarm);

impl Timer {
    /// A timer that is due after `delay`.
    pub fn new(delay: Duration) -> Self {
        Self(Alarm::new(Schedule::once(delay)))
    }

    /// Waits for the timer's value, which is the time when it was due.
    ///
    /// One waiter gets it. A wait that is dropped, or loses a `select!`, consumes nothing.
    #[track_caller]
    pub fn wait(&self) -> Tick<'_> {
        self.0.tick()
    }

    /// Stops the timer. Returns `false` if its value had been received, or it was stopped.
    pub fn stop(&self) -> bool {
        self.0.set(None)
    }

    /// Makes the timer due `delay` from now. Returns what [`stop`](Self::stop) would have.
    pub fn reset(&self, delay: Duration) -> bool {
        self.0.set(Some(Schedule::once(delay)))
    }
}

/// Delivers a value every period.
///
/// A slow receiver gets one late tick and misses the rest. Later ticks keep the original phase.
///
/// ```
/// use gosched::time::Ticker;
/// use std::time::Duration;
///
/// # gosched::block_on(async {
/// let ticker = Ticker::new(Duration::from_millis(2));
/// let (first, second) = (ticker.tick().await, ticker.tick().await);
/// assert!(second - first >= Duration::from_millis(2));
/// # });
/// ```
#[derive(Debug)]
pub struct Ticker(Alarm);

impl Ticker {
    /// A ticker whose first tick is due after one `period`.
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    #[track_caller]
    pub fn new(period: Duration) -> Self {
        Self(Alarm::new(Schedule::every(period)))
    }

    /// Waits for a tick, whose value is the time when it was due.
    ///
    /// One waiter gets each. A wait that is dropped, or loses a `select!`, consumes nothing.
    #[track_caller]
    pub fn tick(&self) -> Tick<'_> {
        self.0.tick()
    }

    /// Stops the ticks, and discards one that is due.
    pub fn stop(&self) {
        self.0.set(None);
    }

    /// Starts afresh with a new `period`, and discards a tick that is due.
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    #[track_caller]
    pub fn reset(&self, period: Duration) {
        self.0.set(Some(Schedule::every(period)));
    }
}
