//! What the monitor makes of a poll that lasts. Pure functions of what it has observed.
//!
//! Elapsed time alone cannot tell a thread that sleeps from one that the OS has descheduled, or
//! from the hundredth to wait for one lock. Adding threads for those makes things worse.

use std::time::Duration;

use super::BlockKind;
use super::probe::ThreadState;

/// The CPU time for which a poll may compute while others wait.
pub(super) const TIME_SLICE: Duration = Duration::from_millis(1);
/// How long a poll may last when the OS tells us nothing about it. Go's time slice.
const BLIND_SLICE: Duration = Duration::from_millis(10);

/// How long a sleeping poll keeps a P that nobody wants.
const DORMANT_AFTER: Duration = Duration::from_secs(1);

/// The period of the monitor right after a hand-off, and the gap between two sightings of a poll.
pub(super) const QUICKEST: Duration = Duration::from_micros(30);
/// Its period when nothing has blocked for a while: just inside the 10 ms that we promise.
pub(super) const SLOWEST: Duration = Duration::from_millis(9);
/// Its period after a `blocking` call or a poll that computed.
pub(super) const WARY: Duration = Duration::from_millis(1);
/// The period is this fraction of the time since a thread was last found asleep.
const COOLING: u32 = 256;

/// The fewest threads that may compute, or wait for one lock, without a P.
const MIN_CROWD: usize = 4;
/// How long a full crowd may go without any of its polls ending, before it grows: what its polls
/// wait for may be in the queue.
const PATIENCE: Duration = Duration::from_millis(500);
/// The same while a timer or I/O waits.
const URGENT_PATIENCE: Duration = Duration::from_millis(50);
/// The gap between hand-offs to a full crowd at a lock.
const LOCK_PACE: Duration = Duration::from_millis(10);
/// Threads that start without pause. Each one beyond adds `THREAD_PACE` to the gap between starts.
const UNPACED_THREADS: usize = 256;
const THREAD_PACE: Duration = Duration::from_nanos(50);

/// What is known of a poll that has been seen at least twice.
#[derive(Clone, Copy, Debug)]
pub(super) struct Evidence {
    pub(super) announced: bool,
    /// Since it was first seen.
    pub(super) held: Duration,
    /// The CPU time that the thread has used in it, as far as we know.
    pub(super) cpu: Option<Duration>,
    pub(super) state: Option<ThreadState>,
}

/// Why the poll lasts. `None` if it is only descheduled, or still within its slice.
pub(super) fn classify(evidence: Evidence) -> Option<BlockKind> {
    match evidence {
        Evidence {
            announced: true, ..
        } => Some(BlockKind::Announced),
        Evidence {
            state: Some(ThreadState::Asleep { .. }),
            ..
        } => Some(BlockKind::Asleep),
        Evidence { cpu: Some(cpu), .. } if cpu >= TIME_SLICE => Some(BlockKind::Computing),
        Evidence {
            state: Some(ThreadState::Runnable),
            ..
        } => None,
        Evidence { held, .. } => (held >= BLIND_SLICE).then_some(BlockKind::Unknown),
    }
}

/// Whether the poll lasts only because its thread waits for a CPU. Watching it closely would take
/// that CPU from another M.
pub(super) fn is_descheduled(evidence: Evidence) -> bool {
    evidence.state == Some(ThreadState::Runnable)
        && evidence.held >= TIME_SLICE / 2
        && evidence.cpu.is_some_and(|cpu| cpu.is_zero())
}

/// Whether the poll has slept for so long that it may never end, as a read of stdin might not.
pub(super) fn is_dormant(kind: BlockKind, held: Duration) -> bool {
    kind != BlockKind::Computing && held >= DORMANT_AFTER
}

/// What is held up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Demand {
    Nothing,
    /// Only the monitor, which cannot sleep for good while a P is held.
    Rest,
    Goroutines,
    /// A timer is due, or a descriptor is ready.
    Events,
}

/// The threads without a P that are stuck for the same reason as this one, where one more would
/// not get more done: all that compute, or all that wait for one lock.
#[derive(Clone, Copy, Debug)]
pub(super) struct Crowd {
    pub(super) size: usize,
    /// Since one of their polls last ended, or the crowd filled.
    pub(super) stalled: Duration,
    /// How long the last of their polls to end took.
    pub(super) last_poll: Duration,
    pub(super) since_growth: Duration,
}

impl Crowd {
    pub(super) fn is_full(&self, procs: usize) -> bool {
        self.size >= procs.max(MIN_CROWD)
    }

    pub(super) fn is_overfull(&self, procs: usize) -> bool {
        self.size > 2 * procs.max(MIN_CROWD)
    }

    pub(super) fn is_jammed(&self, procs: usize) -> bool {
        self.is_full(procs) && self.stalled >= PATIENCE
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Situation {
    pub(super) kind: BlockKind,
    pub(super) demand: Demand,
    pub(super) crowd: Option<Crowd>,
    pub(super) procs: usize,
    pub(super) threads: usize,
    pub(super) max_threads: usize,
    pub(super) has_spare_thread: bool,
    pub(super) since_thread_start: Duration,
}

/// Whether to take the P from the poll now.
pub(super) fn should_hand_off(situation: Situation) -> bool {
    situation.demand != Demand::Nothing
        && situation
            .crowd
            .is_none_or(|crowd| crowd_may_grow(crowd, situation))
        && (situation.has_spare_thread || may_start_thread(situation))
}

fn crowd_may_grow(crowd: Crowd, situation: Situation) -> bool {
    let patience = match situation.demand {
        Demand::Events => URGENT_PATIENCE,
        _ => (2 * crowd.last_poll).clamp(PATIENCE, 4 * PATIENCE),
    };
    let pace = if situation.kind == BlockKind::Computing {
        TIME_SLICE
    } else {
        LOCK_PACE
    };
    !crowd.is_full(situation.procs) || (crowd.stalled >= patience && crowd.since_growth >= pace)
}

fn may_start_thread(
    Situation {
        threads,
        max_threads,
        since_thread_start,
        ..
    }: Situation,
) -> bool {
    let paced = u32::try_from(threads.saturating_sub(UNPACED_THREADS)).unwrap_or(u32::MAX);
    threads < max_threads && since_thread_start >= THREAD_PACE * paced
}

/// How long the monitor sleeps: briefly only while hand-offs keep paying.
pub(super) fn period(since_asleep: Duration, since_wary: Duration) -> Duration {
    let after_sleeper = (since_asleep / COOLING).max(QUICKEST);
    let after_others = (since_wary / COOLING).max(WARY);
    after_sleeper.min(after_others).min(SLOWEST)
}

#[cfg(test)]
mod tests {
    use super::BlockKind::{Announced, Asleep, Computing, Unknown};
    use super::*;

    const fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    #[test]
    fn a_poll_is_descheduled_once_its_clock_has_stood_for_a_while() {
        let runnable = |held, cpu| Evidence {
            announced: false,
            held: ms(held),
            cpu: Some(ms(cpu)),
            state: Some(ThreadState::Runnable),
        };
        assert!(is_descheduled(runnable(1, 0)));
        assert!(!is_descheduled(runnable(0, 0)));
        assert!(!is_descheduled(runnable(9, 1)));
    }

    #[test]
    fn classification() {
        let (asleep, runnable) = (
            Some(ThreadState::Asleep { lock: None }),
            Some(ThreadState::Runnable),
        );
        for (case, announced, held, cpu, state, kind) in [
            ("announced", true, 0, None, None, Some(Announced)),
            ("asleep at once", false, 0, Some(0), asleep, Some(Asleep)),
            (
                "asleep after computing",
                false,
                9,
                Some(8),
                asleep,
                Some(Asleep),
            ),
            ("within its slice", false, 1, Some(0), runnable, None),
            (
                "past its slice",
                false,
                2,
                Some(2),
                runnable,
                Some(Computing),
            ),
            ("descheduled", false, 900, Some(0), runnable, None),
            (
                "only a CPU clock, computing",
                false,
                3,
                Some(3),
                None,
                Some(Computing),
            ),
            ("only a CPU clock, early", false, 9, Some(0), None, None),
            (
                "only a CPU clock, late",
                false,
                10,
                Some(0),
                None,
                Some(Unknown),
            ),
            ("blind, early", false, 9, None, None, None),
            ("blind, late", false, 10, None, None, Some(Unknown)),
        ] {
            assert_eq!(
                classify(Evidence {
                    announced,
                    held: ms(held),
                    cpu: cpu.map(ms),
                    state
                }),
                kind,
                "{case}"
            );
        }
    }

    #[test]
    fn hand_offs() {
        let base = Situation {
            kind: Asleep,
            demand: Demand::Goroutines,
            crowd: None,
            procs: 2,
            threads: 2,
            max_threads: 10_000,
            has_spare_thread: false,
            since_thread_start: ms(0),
        };
        let crowded = |kind, size, stalled, last_poll, since_growth| Situation {
            kind,
            crowd: Some(Crowd {
                size,
                stalled: ms(stalled),
                last_poll: ms(last_poll),
                since_growth: ms(since_growth),
            }),
            ..base
        };
        for (case, situation, expected) in [
            ("work waits", base, true),
            (
                "nothing waits",
                Situation {
                    demand: Demand::Nothing,
                    ..base
                },
                false,
            ),
            (
                "at the cap",
                Situation {
                    max_threads: 2,
                    ..base
                },
                false,
            ),
            (
                "a spare at the cap",
                Situation {
                    max_threads: 2,
                    has_spare_thread: true,
                    ..base
                },
                true,
            ),
            (
                "many threads, too soon",
                Situation {
                    threads: 5000,
                    ..base
                },
                false,
            ),
            (
                "many threads, paced",
                Situation {
                    threads: 5000,
                    since_thread_start: ms(1),
                    ..base
                },
                true,
            ),
            (
                "many threads, reuse",
                Situation {
                    threads: 5000,
                    has_spare_thread: true,
                    ..base
                },
                true,
            ),
            ("a few hogs", crowded(Computing, 3, 0, 0, 0), true),
            (
                "hogs that finish",
                crowded(Computing, 4, 400, 0, 400),
                false,
            ),
            (
                "hogs on many Ps",
                Situation {
                    procs: 64,
                    ..crowded(Computing, 63, 0, 0, 0)
                },
                true,
            ),
            ("spinners", crowded(Computing, 200, 500, 0, 2), true),
            (
                "spinners, within the slice",
                crowded(Computing, 200, 500, 0, 0),
                false,
            ),
            (
                "hogs known to be long",
                crowded(Computing, 4, 900, 600, 900),
                false,
            ),
            (
                "a timer behind them",
                Situation {
                    demand: Demand::Events,
                    ..crowded(Computing, 4, 50, 600, 50)
                },
                true,
            ),
            ("a convoy", crowded(Asleep, 4, 5, 1, 900), false),
            ("a barrier", crowded(Asleep, 40, 500, 0, 10), true),
            ("a barrier, too soon", crowded(Asleep, 40, 500, 0, 9), false),
        ] {
            assert_eq!(should_hand_off(situation), expected, "{case}");
        }
    }

    #[test]
    fn the_period_cools() {
        let long = Duration::MAX;
        assert_eq!(period(ms(0), long), QUICKEST);
        assert_eq!(period(ms(128), long), Duration::from_micros(500));
        assert_eq!(period(long, ms(0)), WARY);
        assert_eq!(period(ms(3000), ms(3000)), SLOWEST);
    }
}
