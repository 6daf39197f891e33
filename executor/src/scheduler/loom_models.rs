//! Models of the real run queue, status word, roster and watch.
//!
//! Goroutines are cells, so loom also checks that whoever takes one is ordered after whoever
//! queued it. Each fence has a model that fails without it, and says so.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gosched_netpoll::Events;
use loom::cell::UnsafeCell;
use loom::sync::atomic::Ordering::Relaxed;
use loom::sync::atomic::{AtomicBool, AtomicU64};
use loom::thread::{self, JoinHandle};

use super::idle::{Idle, Rest, Wake};
use super::machine::Machine;
use super::run_queue::{Owner, RunQueue, Thin};
use super::status::Status;
use super::watch::Watch;
use crate::time::Nanos;

fn model(body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(body);
}

fn beside<S: 'static, R: 'static>(
    shared: &Arc<S>,
    body: impl FnOnce(&S) -> R + 'static,
) -> JoinHandle<R> {
    let shared = shared.clone();
    thread::spawn(move || body(&shared))
}

/// Points at a count of its runs. It owns nothing, so a job taken twice fails an assertion.
struct Job(NonNull<UnsafeCell<u32>>);

// SAFETY: loom checks every access to the cell.
unsafe impl Send for Job {}

impl Thin for Job {
    fn into_raw(self) -> NonNull<()> {
        self.0.cast()
    }

    unsafe fn from_raw(raw: NonNull<()>) -> Self {
        Self(raw.cast())
    }
}

impl Job {
    fn run(self) {
        // SAFETY: the `Jobs` outlives its jobs, and loom checks the access.
        unsafe { self.0.as_ref().with_mut(|runs| *runs += 1) }
    }
}

/// A queue, and the jobs that pass through it.
struct Jobs {
    queue: RunQueue<Job>,
    runs: Vec<UnsafeCell<u32>>,
}

impl Jobs {
    fn new(count: usize) -> Self {
        Self {
            queue: RunQueue::new(),
            runs: (0..count).map(|_| UnsafeCell::new(u32::MAX)).collect(),
        }
    }

    fn job(&self, index: usize) -> Job {
        // SAFETY: loom checks the access.
        self.runs[index].with_mut(|runs| unsafe { *runs = 0 });
        Job(NonNull::from(&self.runs[index]))
    }

    fn owner(&self) -> Owner<'_, Job> {
        // SAFETY: each model has one owner at a time, or proves that it has.
        unsafe { self.queue.owner() }
    }

    /// A full ring runs the job at once.
    fn push(&self, index: usize) {
        self.owner()
            .push_back(self.job(index))
            .unwrap_or_else(Job::run);
    }

    fn steal(&self) {
        self.queue.steal_half().for_each(Job::run);
    }

    fn assert_each_runs_once(&self) {
        self.queue.take_next().map(Job::run);
        while let Some(job) = self.owner().pop_front() {
            job.run();
        }
        // SAFETY: loom checks the access.
        let read = |cell: &UnsafeCell<u32>| cell.with(|runs| unsafe { *runs });
        let runs: Vec<_> = self.runs.iter().map(read).collect();
        assert_eq!(runs, vec![1; runs.len()]);
    }
}

/// Queues `queued` of `count` jobs, and then races the owner with each thief.
fn race(count: usize, queued: usize, owner: fn(&Jobs), thieves: &'static [fn(&Jobs)]) {
    model(move || {
        let jobs = Arc::new(Jobs::new(count));
        (0..queued).for_each(|index| jobs.push(index));
        let thieves: Vec<_> = thieves.iter().map(|thief| beside(&jobs, thief)).collect();
        owner(&jobs);
        for thief in thieves {
            thief.join().unwrap();
        }
        jobs.assert_each_runs_once();
    });
}

#[test]
fn a_thief_races_pushes_and_pops() {
    let owner = |jobs: &Jobs| {
        (0..3).for_each(|index| jobs.push(index));
        jobs.owner().pop_front().map(Job::run);
    };
    race(3, 0, owner, &[Jobs::steal]);
}

#[test]
fn a_full_ring_reuses_the_slots_that_a_thief_is_copying() {
    let owner = |jobs: &Jobs| {
        jobs.owner().pop_front().map(Job::run);
        (4..6).for_each(|index| jobs.push(index));
    };
    race(6, 4, owner, &[Jobs::steal]);
}

#[test]
fn the_owner_overflows_while_a_thief_steals() {
    let owner = |jobs: &Jobs| {
        jobs.steal();
        assert!(jobs.owner().push_back(jobs.job(4)).is_ok());
    };
    race(5, 4, owner, &[Jobs::steal]);
}

#[test]
fn two_thieves_race_the_owner_at_the_back() {
    let owner = |jobs: &Jobs| _ = jobs.owner().pop_back().map(Job::run);
    race(2, 2, owner, &[Jobs::steal, Jobs::steal]);
}

#[test]
fn the_owner_pops_from_the_back_into_a_thiefs_half() {
    let owner = |jobs: &Jobs| {
        for _ in 0..2 {
            jobs.owner().pop_back().map(Job::run);
        }
        jobs.push(3);
    };
    race(4, 3, owner, &[Jobs::steal]);
}

#[test]
fn a_lowered_tail_publishes_the_slots_before_it() {
    let owner = |jobs: &Jobs| {
        (0..2).for_each(|index| jobs.push(index));
        for _ in 0..3 {
            jobs.owner().pop_back().map(Job::run);
        }
    };
    race(2, 0, owner, &[Jobs::steal]);
}

#[test]
fn run_next_goes_to_the_owner_or_the_thief() {
    let owner = |jobs: &Jobs| {
        for index in 0..2 {
            jobs.owner().replace_next(jobs.job(index)).map(Job::run);
        }
        jobs.queue.take_next().map(Job::run);
    };
    race(
        2,
        0,
        owner,
        &[|jobs| _ = jobs.queue.take_next().map(Job::run)],
    );
}

/// A P, whose `turns` only its owner may touch, and the status of the M that starts with it.
struct Contested {
    status: Status,
    jobs: Jobs,
    turns: UnsafeCell<u32>,
}

impl Contested {
    fn push(&self, index: usize) {
        // SAFETY: loom checks that the owners take turns.
        self.turns.with_mut(|turns| unsafe { *turns += 1 });
        self.jobs.push(index);
    }
}

#[test]
fn a_p_has_one_owner_however_late_it_is_taken() {
    model(|| {
        let shared = Arc::new(Contested {
            status: Status::new(),
            jobs: Jobs::new(4),
            turns: UnsafeCell::new(0),
        });
        let monitor = beside(&shared, |shared| {
            let status = &shared.status;
            let taken = status.poll().is_some_and(|poll| status.detach(poll));
            if taken {
                shared.push(3);
            } else {
                shared.jobs.job(3).run();
            }
            taken
        });

        shared.push(0);
        let mut holding = true;
        for index in 1..3 {
            let poll = shared.status.begin(holding);
            if let Err(index) = shared.status.pinned(index, |index| shared.push(index)) {
                shared.jobs.job(index).run();
            }
            holding = shared.status.end(poll);
        }

        assert_ne!(holding, monitor.join().unwrap());
        shared.jobs.assert_each_runs_once();
    });
}

#[test]
fn a_decision_about_one_poll_spares_the_next() {
    model(|| {
        let status = Arc::new(Status::new());
        let first = status.begin(true);
        let monitor = beside(&status, move |status| status.detach(first));
        let kept = status.end(first);
        assert_eq!(status.end(status.begin(kept)), kept);
        assert_ne!(kept, monitor.join().unwrap());
    });
}

/// A roster, and one piece of work that is published as queues publish theirs: without a fence.
struct Crew {
    idle: Idle,
    work: AtomicBool,
}

impl Crew {
    fn new(procs: usize) -> Arc<Self> {
        Arc::new(Self {
            idle: Idle::new(procs, 8),
            work: AtomicBool::new(false),
        })
    }

    /// Starts an M, which is searching with the P that is returned.
    fn hire(&self) -> (Arc<Machine>, usize) {
        let Some(Wake::New(machine)) = self.idle.wake_for_work() else {
            panic!("no M was started");
        };
        let index = machine.take_grant().unwrap();
        (machine, index)
    }

    /// Starts an M that has found work.
    fn hire_busy(&self) -> (Arc<Machine>, usize) {
        let hired = self.hire();
        assert!(self.idle.stop_searching(|| false).is_none());
        hired
    }

    /// Leaves a runtime of two Ps with a watcher and a spare M, and returns the spare.
    fn hire_spare(&self) -> Arc<Machine> {
        let [(watcher, first), (spare, second)] = [self.hire_busy(), self.hire_busy()];
        assert_eq!(self.rest(&watcher, first, false), Ok(Rest::Watcher));
        assert_eq!(self.rest(&spare, second, false), Ok(Rest::Spare));
        spare
    }

    fn produce(&self) -> Option<Wake> {
        self.work.store(true, Relaxed);
        self.idle.wake_for_work()
    }

    fn has_work(&self) -> bool {
        self.work.load(Relaxed)
    }

    fn rest(&self, machine: &Arc<Machine>, index: usize, searching: bool) -> Result<Rest, usize> {
        self.idle
            .rest(machine, Some(index), searching, || self.has_work())
    }
}

/// Fails without the fence in `wake_for_work`, or the one in `rest`.
#[test]
fn work_that_arrives_as_the_last_m_rests_is_seen_or_wakes_it() {
    for searching in [true, false] {
        model(move || {
            let crew = Crew::new(1);
            let (machine, index) = if searching {
                crew.hire()
            } else {
                crew.hire_busy()
            };
            let producer = beside(&crew, Crew::produce);
            let rest = crew.rest(&machine, index, searching);
            match (rest, producer.join().unwrap()) {
                (Err(kept), None) => assert_eq!(kept, index),
                (Ok(Rest::Watcher), Some(Wake::Watcher)) => {
                    assert_eq!(crew.idle.stop_watching(&machine), (Some(index), true));
                }
                _ => panic!("the work was missed, or has two takers"),
            }
        });
    }
}

/// Fails without the fence in `stop_searching`.
#[test]
fn a_searcher_that_finds_work_wakes_an_m_for_the_work_that_it_silenced() {
    model(|| {
        let crew = Crew::new(3);
        crew.hire();
        let producer = beside(&crew, Crew::produce);
        let by_searcher = crew.idle.stop_searching(|| crew.has_work());
        assert_ne!(by_searcher.is_some(), producer.join().unwrap().is_some());
    });
}

#[test]
fn of_two_searchers_that_rest_one_answers_for_new_work() {
    model(|| {
        let crew = Crew::new(2);
        let [(first, index), (second, other)] = [crew.hire_busy(), crew.hire()];
        let searching = crew.idle.start_searching();
        let producer = beside(&crew, Crew::produce);
        let peer = beside(&crew, move |crew| crew.rest(&second, other, true));
        let seen = crew.rest(&first, index, searching).is_err() | peer.join().unwrap().is_err();
        assert!(producer.join().unwrap().is_some() || seen);
    });
}

#[test]
fn a_parked_spare_wakes_with_its_grant() {
    model(|| {
        let crew = Crew::new(2);
        let spare = crew.hire_spare();
        spare.bind();
        let producer = beside(&crew, |crew| match crew.produce() {
            Some(Wake::Spare(machine)) => machine.unpark(),
            _ => panic!("the spare comes first"),
        });
        while spare.take_grant().is_none() {
            thread::park();
        }
        assert!(crew.has_work());
        producer.join().unwrap();
    });
}

#[test]
fn a_spare_retires_or_is_granted_a_p() {
    model(|| {
        let crew = Crew::new(2);
        let spare = crew.hire_spare();
        let producer = beside(&crew, Crew::produce);
        let retired = crew.idle.try_retire(&spare, true);
        let wake = producer.join().unwrap();
        assert_eq!(retired, matches!(wake, Some(Wake::Watcher)));
        assert_eq!(retired, spare.take_grant().is_none());
    });
}

#[test]
fn a_watcher_that_leaves_as_it_is_granted_a_p_holds_only_one() {
    model(|| {
        let crew = Crew::new(2);
        let (watcher, index) = crew.hire();
        assert_eq!(crew.rest(&watcher, index, true), Ok(Rest::Watcher));
        let producer = beside(&crew, Crew::produce);
        let (held, searching) = crew.idle.stop_watching(&watcher);
        let granted = matches!(producer.join().unwrap().unwrap(), Wake::Watcher);
        assert_eq!((held, searching), (Some(index), granted));
        assert_eq!(crew.idle.idle_procs(), usize::from(granted));
        assert_eq!(watcher.take_grant(), None);
    });
}

#[test]
fn the_monitor_and_the_m_do_not_both_hand_off_one_p() {
    model(|| {
        let crew = Crew::new(1);
        let (machine, _) = crew.hire_busy();
        let poll = machine.status.begin(true);
        let target = machine.clone();
        let monitor = beside(&crew, move |crew| {
            crew.idle.hand_off(&target, poll).is_some()
        });
        let released = crew.idle.hand_off(&machine, poll).is_some();
        assert!(!machine.status.end(poll));
        assert_ne!(released, monitor.join().unwrap());
        assert_eq!(crew.idle.census().threads, 2);
    });
}

/// Fails without the fence in `wait`, or the one in `cover`.
#[test]
fn a_timer_armed_as_the_watcher_sits_down_is_seen_or_ends_its_wait() {
    const DUE: Nanos = Nanos::new(7);
    const UNWOKEN: Duration = Duration::from_secs(30);
    model(|| {
        let shared = Arc::new((Watch::new().unwrap(), AtomicU64::new(Nanos::NEVER.get())));
        let arming = beside(&shared, |(watch, timer)| {
            timer.store(DUE.get(), Relaxed);
            watch.cover(DUE)
        });
        let (watch, timer) = &*shared;
        let start = Instant::now();
        watch.wait(&mut Events::new(), || {
            let deadline = Nanos::new(timer.load(Relaxed));
            // The netpoller is real, so the other thread must be done before this one blocks in it.
            let covered = arming.join().unwrap();
            assert!(deadline == DUE || covered);
            let timeout = if deadline == DUE {
                Duration::ZERO
            } else {
                UNWOKEN
            };
            (deadline, Some(timeout))
        });
        assert!(start.elapsed() < UNWOKEN);
    });
}
