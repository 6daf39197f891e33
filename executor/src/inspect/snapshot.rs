//! Finding every goroutine without the help of the workers, which may all be stuck.
//!
//! One that has ever parked is in a registry. Any other is in its first poll, which its thread
//! advertises, or in a run queue. A dump leaves the queue of a `LocalSet` alone, and so lists a
//! goroutine of one only from its first poll.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Dump, GoroutineInfo, GoroutineState};
use crate::goroutine::{Goroutine, GoroutineId, LocalHome, Phase, Site, Stamp, name_of};
use crate::scheduler::Scheduler;

/// Held while a dump has goroutines out of their queues, when a runtime looks idler than it is.
pub(super) fn exclusive() -> MutexGuard<'static, ()> {
    static DUMPING: Mutex<()> = Mutex::new(());
    DUMPING.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Dump {
    /// The goroutines of one runtime, with the blocking calls of a caller-driven one.
    pub(crate) fn of(scheduler: &Scheduler) -> Self {
        let caller = scheduler.caller.as_ref();
        let helper = caller.and_then(|caller| caller.helper());
        Self::of_each([scheduler.to_arc()].into_iter().chain(helper))
    }

    /// The goroutines of every runtime.
    pub(crate) fn of_process() -> Self {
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

fn collect(scheduler: &Scheduler, found: &mut Vec<GoroutineInfo>) {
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
    scheduler.for_each_queued(|goroutine| {
        if !goroutine.has_parked() {
            add(goroutine, GoroutineState::Runnable);
        }
    });
    drop(guard);

    let processors = scheduler.processors.all();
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
    let machines = scheduler.threads.machines();
    let on_machines = machines.iter().filter_map(|machine| {
        machine.status.poll()?;
        let state = if machine.announced.load(Relaxed) {
            GoroutineState::Blocking
        } else if machine.status.is_detached() {
            GoroutineState::Preempted
        } else {
            GoroutineState::Running
        };
        Some((machine.running.get()?, state))
    });
    let caller = scheduler.caller.iter().map(|caller| &caller.running);
    let elsewhere = (caller.chain(sets.iter().map(|set| &set.running)))
        .filter_map(|running| Some((running.get()?, GoroutineState::Running)));
    let polls = on_machines.chain(elsewhere);
    polls
        .map(|((id, site), state)| (id, (state, site)))
        .collect()
}
