//! Finding every goroutine without the help of the workers, which may all be stuck.
//!
//! One that has ever parked is in a registry. Any other is in its first poll, which its thread
//! advertises, or in a run queue. A queue can be read only by taking from it, so a dump takes the
//! queued goroutines as a thief would, and then puts them on the global queue. It leaves the queue
//! of a `LocalSet` alone, and so lists a goroutine of one only from its first poll.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use super::names::name_of;
use super::{Dump, GoroutineInfo, GoroutineState};
use crate::goroutine::{Goroutine, GoroutineId, Phase, Site};
use crate::local_set::LocalHome;
use crate::primitives::Lock;
use crate::scheduler::Scheduler;
use crate::time::Nanos;

/// Held while a dump has goroutines out of their queues, when a runtime looks idler than it is.
pub(super) fn exclusive() -> MutexGuard<'static, ()> {
    static DUMPING: Mutex<()> = Mutex::new(());
    DUMPING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A time in four bytes, with a grain of 17 ms. It wraps after a year, and zero is no time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp(pub(crate) u32);

impl Stamp {
    const GRAIN_BITS: u32 = 24;

    #[inline]
    pub(crate) fn of(time: Nanos) -> Self {
        Self((time.get() >> Self::GRAIN_BITS) as u32)
    }

    /// Rounded up, so that a whole number of seconds on a virtual clock prints as that number.
    fn until(self, now: Self) -> Option<Duration> {
        // A poll may have begun since `now` was read.
        let grains = now.0.wrapping_sub(self.0).cast_signed().max(0) as u64 + 1;
        (self.0 != 0).then(|| Duration::from_nanos(grains << Self::GRAIN_BITS))
    }
}

/// The [`LocalSet`](crate::LocalSet)s that were first polled on a runtime.
#[derive(Debug, Default)]
pub(crate) struct LocalSets(Lock<Vec<Weak<LocalHome>>>);

impl LocalSets {
    pub(crate) fn add(&self, set: &Arc<LocalHome>) {
        let mut sets = self.0.lock();
        sets.retain(|set| set.strong_count() > 0);
        sets.push(Arc::downgrade(set));
    }

    fn all(&self) -> Vec<Arc<LocalHome>> {
        self.0.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

impl Dump {
    /// The goroutines of one runtime, with the blocking calls of a caller-driven one.
    pub(crate) fn of(scheduler: &Arc<Scheduler>) -> Self {
        let caller = scheduler.caller.as_ref();
        let helper = caller.and_then(|caller| caller.helper());
        Self::of_each([scheduler.clone()].into_iter().chain(helper))
    }

    /// The goroutines of every runtime.
    pub(super) fn of_process() -> Self {
        Self::of_each(Scheduler::all().into_iter())
    }

    fn of_each(schedulers: impl Iterator<Item = Arc<Scheduler>>) -> Self {
        let mut goroutines = Vec::new();
        schedulers.for_each(|scheduler| collect(&scheduler, &mut goroutines));
        goroutines.sort_unstable_by_key(|goroutine| goroutine.id);
        goroutines.dedup_by_key(|goroutine| goroutine.id);
        for goroutine in &mut goroutines {
            goroutine.name = name_of(goroutine.id);
        }
        Self { goroutines }
    }
}

fn collect(scheduler: &Arc<Scheduler>, found: &mut Vec<GoroutineInfo>) {
    let sets = scheduler.local_sets.all();
    let mut polling = polls_in_progress(scheduler, &sets);
    let now = Stamp::of(scheduler.clock.now());
    let mut add = |goroutine: &Goroutine, state| {
        found.push(GoroutineInfo {
            id: goroutine.id,
            name: None,
            state,
            duration: goroutine.polled_at().until(now),
            started_at: goroutine.site,
        });
    };

    let guard = exclusive();
    let queued = scheduler.take_queued();
    for goroutine in queued.iter().map(|runnable| runnable.metadata()) {
        if !goroutine.has_parked() {
            add(goroutine, GoroutineState::Runnable);
        }
    }
    scheduler.put_back(queued);
    drop(guard);

    let processors = scheduler.processors.iter();
    let registries = processors.map(|processor| &*processor.parked);
    for registry in registries.chain(sets.iter().map(|set| &set.parked)) {
        registry.for_each(|goroutine| {
            let poll = polling.remove(&goroutine.id).map(|(state, _)| state);
            let state = match (goroutine.phase(), goroutine.wait()) {
                (Phase::Runnable, _) => GoroutineState::Runnable,
                (Phase::Running, _) => poll.unwrap_or(GoroutineState::Running),
                (Phase::Parked, Some((reason, at))) => GoroutineState::Waiting { reason, at },
                (Phase::Parked, None) => GoroutineState::Pending,
            };
            add(goroutine, state);
        });
    }
    let first_polls = polling.into_iter();
    found.extend(first_polls.map(|(id, (state, started_at))| GoroutineInfo {
        id,
        name: None,
        state,
        duration: None,
        started_at,
    }));
}

fn polls_in_progress(
    scheduler: &Scheduler,
    sets: &[Arc<LocalHome>],
) -> BTreeMap<GoroutineId, (GoroutineState, Site)> {
    let machines = scheduler.idle.machines();
    let on_machines = machines.iter().filter_map(|machine| {
        machine.status.poll()?;
        let state = if machine.announced.load(Relaxed) {
            GoroutineState::Blocking
        } else if machine.status.is_detached() {
            GoroutineState::Preempted
        } else {
            GoroutineState::Running
        };
        Some((machine.running()?, state))
    });
    let caller = scheduler.caller.iter().map(|caller| &caller.running);
    let elsewhere = (caller.chain(sets.iter().map(|set| &set.running)))
        .filter_map(|running| Some((running.get()?, GoroutineState::Running)));
    let polls = on_machines.chain(elsewhere);
    polls
        .map(|((id, site), state)| (id, (state, site)))
        .collect()
}
