//! Points in time as one word, and a runtime's clock, which tests can pause.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::primitives::Lock;

/// Some way back, so that a deadline in the recent past keeps its value.
static EPOCH: LazyLock<Instant> = LazyLock::new(|| {
    let now = Instant::now();
    now.checked_sub(Duration::from_hours(24)).unwrap_or(now)
});

/// Nanoseconds since a process-wide epoch. Arithmetic saturates at [`Self::NEVER`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Nanos(u64);

impl Nanos {
    pub(crate) const ZERO: Self = Self(0);
    pub(crate) const NEVER: Self = Self(u64::MAX);

    pub(crate) const fn new(nanos: u64) -> Self {
        Self(nanos)
    }

    pub(crate) const fn get(self) -> u64 {
        self.0
    }

    /// The real time.
    #[inline]
    pub(crate) fn now() -> Self {
        Self::of(Instant::now())
    }

    #[inline]
    pub(crate) fn of(instant: Instant) -> Self {
        Self::ZERO.after(instant.saturating_duration_since(*EPOCH))
    }

    pub(crate) fn instant(self) -> Instant {
        // A century is as good as never, and fits in every platform's `Instant`.
        let century = Duration::from_hours(100 * 365 * 24);
        EPOCH
            .checked_add(Duration::from_nanos(self.0))
            .unwrap_or_else(|| *EPOCH + century)
    }

    #[inline]
    pub(crate) fn after(self, duration: Duration) -> Self {
        let whole = duration.as_secs().saturating_mul(1_000_000_000);
        Self(
            self.0
                .saturating_add(whole)
                .saturating_add(duration.subsec_nanos().into()),
        )
    }

    #[inline]
    pub(crate) fn plus(self, nanos: u64) -> Self {
        Self(self.0.saturating_add(nanos))
    }

    /// Nanoseconds since `earlier`, or zero.
    #[inline]
    pub(crate) fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }

    /// How long to wait for this time on the real clock, unless it is never.
    pub(crate) fn real_timeout(self) -> Option<Duration> {
        (self != Self::NEVER).then(|| Duration::from_nanos(self.since(Self::now())))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Clock {
    /// Whether `setting` has ever been set, so that the real clock costs no lock.
    is_virtual: AtomicBool,
    setting: Lock<Option<Setting>>,
}

#[derive(Clone, Copy, Debug)]
enum Setting {
    Paused(Nanos),
    /// It showed `shown` at the real time `at`.
    Running {
        shown: Nanos,
        at: Nanos,
    },
}

impl Setting {
    fn now(self) -> Nanos {
        match self {
            Self::Paused(now) => now,
            Self::Running { shown, at } => Nanos(shown.0.saturating_add(Nanos::now().since(at))),
        }
    }
}

impl Clock {
    pub(crate) fn now(&self) -> Nanos {
        self.virtual_now().unwrap_or_else(Nanos::now)
    }

    #[inline]
    pub(crate) fn virtual_now(&self) -> Option<Nanos> {
        if self.is_virtual.load(Relaxed) {
            self.setting.lock().map(Setting::now)
        } else {
            None
        }
    }

    /// The real time at which this clock, if it runs, will show `time`.
    pub(crate) fn real_time_of(&self, time: Nanos) -> Nanos {
        self.virtual_now()
            .map_or(time, |now| Nanos::now().plus(time.since(now)))
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.is_virtual.load(Relaxed) && matches!(*self.setting.lock(), Some(Setting::Paused(_)))
    }

    pub(crate) fn pause(&self) {
        let mut setting = self.setting.lock();
        *setting = Some(Setting::Paused(
            setting.map_or_else(Nanos::now, Setting::now),
        ));
        self.is_virtual.store(true, Relaxed);
    }

    pub(crate) fn resume(&self) {
        if let Some(setting) = &mut *self.setting.lock() {
            *setting = Setting::Running {
                shown: setting.now(),
                at: Nanos::now(),
            };
        }
    }

    /// Moves a paused clock forward.
    pub(crate) fn advance_to(&self, time: Nanos) {
        if let Some(Setting::Paused(now)) = &mut *self.setting.lock() {
            // Never must stay in the future.
            *now = time.min(Nanos(u64::MAX - 1)).max(*now);
        }
    }
}
