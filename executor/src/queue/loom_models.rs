//! Models of the real ring, permits, sleepers and alarm.
//!
//! Goroutines are cells, so loom also checks that whoever takes one is ordered after whoever
//! queued it. Each fence has a model that fails without it, and says so.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::sync::Mutex;
use loom::sync::atomic::Ordering::Relaxed;
use loom::sync::atomic::{AtomicBool, AtomicU64};
use loom::thread::{self, JoinHandle};

use super::ring::{Owner, Ring, Thin};
use super::{Lender, Machine, Permit, Place, Processors, Sleepers, Wake};
use crate::clock::Nanos;
use crate::timer::Alarm;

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
    queue: Ring<Job>,
    runs: Vec<UnsafeCell<u32>>,
}

impl Jobs {
    fn new(count: usize) -> Self {
        Self {
            queue: Ring::new(),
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

/// Ps, each with a cell that only the holder of its permit may touch, and the Ms that want them.
/// `work` is published as queues publish theirs: without a fence.
struct Crew {
    processors: Processors,
    uses: Vec<UnsafeCell<u32>>,
    sleepers: Sleepers,
    machines: [Arc<Machine>; 2],
    work: AtomicBool,
}

impl Crew {
    fn new(procs: usize) -> Arc<Self> {
        Arc::new(Self {
            processors: Processors::new(procs, 2),
            uses: (0..2).map(|_| UnsafeCell::new(0)).collect(),
            sleepers: Sleepers::new(procs),
            machines: [0, 1].map(|id| Arc::new(Machine::new(id))),
            work: AtomicBool::new(false),
        })
    }

    fn acquire(&self, machine: usize) -> Option<Permit<'_>> {
        let permit = self.processors.acquire(0)?;
        (self.processors).assign(&permit, &self.machines[machine], Nanos::ZERO);
        Some(permit)
    }

    fn touch(&self, permit: &mut Permit<'_>) {
        // SAFETY: loom checks that the holders take turns.
        self.uses[permit.index].with_mut(|uses| unsafe { *uses += 1 });
    }

    /// Takes P0 from M0, if that is in a poll, and uses it.
    fn rescue(&self) -> bool {
        let (processor, machine) = (self.processors.get(0), &self.machines[0]);
        let taken = (machine.status.poll()).and_then(|poll| processor.take_from(machine, poll));
        taken.map(|mut permit| self.touch(&mut permit)).is_some()
    }

    /// Publishes work, and returns whom it woke. It can start a thread only if `may_start`.
    fn produce(&self, may_start: bool) -> Option<Wake> {
        self.work.store(true, Relaxed);
        self.wake_if(|| self.processors.has_idle(), may_start)
    }

    fn wake_if(&self, is_wanted: impl FnOnce() -> bool, may_start: bool) -> Option<Wake> {
        let mut woken = None;
        self.sleepers.wake_unless_searching(is_wanted, |wake| {
            woken = Some(wake).filter(|wake| may_start || !matches!(wake, Wake::NewThread));
            woken.is_some()
        });
        woken
    }

    fn has_work(&self) -> bool {
        self.work.load(Relaxed) && self.processors.has_idle()
    }

    fn park(
        &self,
        machine: usize,
        permit: Option<Permit<'_>>,
        is_searching: bool,
        seats: usize,
    ) -> Place {
        self.sleepers.enter(&self.machines[machine], 0, seats, || {
            if let Some(permit) = permit {
                self.processors.release(permit);
            }
            if is_searching {
                self.sleepers.stop_searching();
            }
        })
    }

    fn unpark(&self, machine: usize, place: Place) -> bool {
        self.sleepers.leave(&self.machines[machine], place)
    }
}

#[test]
fn a_p_has_one_holder_however_late_it_is_taken() {
    model(|| {
        let crew = Crew::new(1);
        let lender = Lender::new(&crew.machines[0], crew.processors.get(0));
        let mut permit = crew.acquire(0);
        let rescuer = beside(&crew, Crew::rescue);
        for _ in 0..2 {
            permit.iter_mut().for_each(|permit| crew.touch(permit));
            lender.lend(&mut permit, || {
                _ = lender.pinned((), |permit, ()| crew.touch(permit))
            });
        }
        assert_ne!(permit.is_some(), rescuer.join().unwrap());
    });
}

#[test]
fn a_decision_about_one_poll_spares_the_next() {
    model(|| {
        let crew = Crew::new(1);
        let lender = Lender::new(&crew.machines[0], crew.processors.get(0));
        let (mut permit, mut rescuer) = (crew.acquire(0), None);
        lender.lend(&mut permit, || {
            let poll = crew.machines[0].status.poll().unwrap();
            let take = move |crew: &Crew| {
                crew.processors
                    .get(0)
                    .take_from(&crew.machines[0], poll)
                    .is_some()
            };
            rescuer = Some(beside(&crew, take));
        });
        let kept = permit.is_some();
        lender.lend(&mut permit, || {});
        assert_eq!(permit.is_some(), kept);
        assert_ne!(kept, rescuer.unwrap().join().unwrap());
    });
}

/// The poll gives up P0 and goes on with P1, under the same number.
#[test]
fn a_poll_that_changes_its_p_loses_only_the_one_that_it_holds() {
    model(|| {
        let crew = Crew::new(2);
        let lender = Lender::new(&crew.machines[0], crew.processors.get(0));
        let mut permit = crew.acquire(0);
        let rescuer = beside(&crew, Crew::rescue);
        let mut released = false;
        lender.lend(&mut permit, || {
            released = crew.rescue();
            lender.attach(crew.acquire(0).unwrap());
        });
        assert_eq!(permit.map(|permit| permit.index), Some(1));
        assert_ne!(released, rescuer.join().unwrap());
    });
}

#[test]
fn a_p_that_is_released_or_orphaned_goes_to_one_m() {
    for is_orphan in [false, true] {
        model(move || {
            let crew = Crew::new(1);
            let mut permit = crew.acquire(0).unwrap();
            let take = |crew: &Crew| crew.acquire(1).map(|mut it| crew.touch(&mut it)).is_some();
            let other = beside(&crew, take);
            crew.touch(&mut permit);
            if is_orphan {
                crew.processors.orphan(permit);
            } else {
                crew.processors.release(permit);
            }
            assert_ne!(take(&crew), other.join().unwrap());
        });
    }
}

/// Fails without the fence in `resize`, or the one in `file`.
#[test]
fn a_p_that_is_released_during_a_resize_ends_up_where_it_belongs() {
    for (before, after) in [(1, 2), (2, 1)] {
        model(move || {
            let crew = Crew::new(2);
            let [_first, second] = [0, 1].map(|machine| crew.acquire(machine).unwrap());
            crew.processors.resize(before);
            let resizer = beside(&crew, move |crew| crew.processors.resize(after));
            crew.processors.release(second);
            resizer.join().unwrap();
            assert_eq!(crew.processors.idle_count(), after - 1);
        });
    }
}

/// Fails without the fence in `wake_unless_searching`.
#[test]
fn work_that_arrives_as_the_last_m_parks_is_seen_or_wakes_it_and_starts_no_thread() {
    for (is_searching, seats) in [(true, 0), (true, 1), (false, 0), (false, 1)] {
        model(move || {
            let crew = Crew::new(1);
            let permit = crew.acquire(0);
            if is_searching {
                crew.sleepers.start_searching();
            }
            let producer = beside(&crew, |crew| crew.produce(true));
            let place = crew.park(0, permit, is_searching, seats);
            let (is_seen, woken) = (crew.has_work(), producer.join().unwrap());
            assert!(is_seen || woken.is_some());
            assert!(!matches!(woken, Some(Wake::NewThread)));
            assert_eq!(crew.unpark(0, place), woken.is_some());
            assert_eq!((crew.sleepers.searching(), crew.sleepers.len()), (1, 0));
        });
    }
}

/// Fails without the fence in `stop_searching`.
#[test]
fn a_searcher_that_finds_work_sees_the_work_that_it_silenced() {
    model(|| {
        let crew = Crew::new(2);
        crew.sleepers.start_searching();
        let producer = beside(&crew, |crew| crew.produce(true));
        crew.sleepers.stop_searching();
        let is_seen = crew.has_work();
        assert!(producer.join().unwrap().is_some() || is_seen);
    });
}

#[test]
fn of_two_searchers_that_park_one_answers_for_new_work() {
    model(|| {
        let crew = Crew::new(1);
        (0..2).for_each(|_| crew.sleepers.start_searching());
        let search = |crew: &Crew, machine| (crew.park(machine, None, true, 1), crew.has_work()).1;
        let producer = beside(&crew, |crew| crew.produce(false));
        let peer = beside(&crew, move |crew| search(crew, 1));
        let is_seen = search(&crew, 0) | peer.join().unwrap();
        assert!(producer.join().unwrap().is_some() || is_seen);
    });
}

/// An M that has lost its P comes back, while a wake-up that can start no thread silences another.
/// Fails without the fence in `park`, or the retry in `wake_searcher`.
#[test]
fn a_wake_up_that_finds_no_thread_loses_nobodys_work() {
    model(|| {
        let crew = Crew::new(1);
        let failing = beside(&crew, |crew| crew.wake_if(|| true, false));
        let producer = beside(&crew, |crew| crew.produce(false));
        crew.park(0, None, false, 1);
        let is_seen = crew.has_work();
        let woken = [failing, producer].map(|it| it.join().unwrap().is_some());
        assert!(is_seen || woken.contains(&true));
    });
}

#[test]
fn an_m_that_wakes_by_itself_as_it_is_woken_is_one_searcher() {
    for seats in [0, 1] {
        model(move || {
            let crew = Crew::new(1);
            let place = crew.park(0, None, false, seats);
            let producer = beside(&crew, |crew| crew.produce(false));
            let was_woken = crew.unpark(0, place);
            assert_eq!(was_woken, producer.join().unwrap().is_some());
            assert_eq!((crew.sleepers.searching(), crew.sleepers.len()), (1, 0));
            assert!(!crew.sleepers.has_watcher());
        });
    }
}

/// One M releases the only P and finds the seat taken, by a watcher that woke and found no P.
#[test]
fn an_idle_p_is_never_left_without_a_watcher_unnoticed() {
    model(|| {
        let crew = Crew::new(1);
        let needs_watcher =
            |crew: &Crew| !crew.sleepers.has_watcher() && crew.processors.has_idle();
        let (permit, place) = (crew.acquire(0), crew.park(1, None, false, 1));
        let watcher = beside(&crew, move |crew| {
            crew.unpark(1, place);
            crew.park(1, None, true, 0);
            needs_watcher(crew)
        });
        crew.park(0, permit, false, 1);
        let is_noticed = needs_watcher(&crew) | watcher.join().unwrap();
        assert!(is_noticed || crew.sleepers.has_watcher());
    });
}

/// Fails without the fence in `request`, or the one in `clear`.
#[test]
fn a_request_that_finds_the_alarm_set_is_seen_by_whoever_answers_it() {
    model(|| {
        let shared = Arc::new((Alarm::new(), AtomicU64::new(0)));
        shared.0.request(Nanos::new(1), |_| {});
        let requester = beside(&shared, |(alarm, reason)| {
            reason.store(7, Relaxed);
            alarm.request(Nanos::new(7), |_| {});
        });
        let (alarm, reason) = &*shared;
        alarm.clear();
        let is_seen = reason.load(Relaxed) == 7;
        requester.join().unwrap();
        assert!(is_seen || alarm.deadline() == Nanos::new(7));
    });
}

#[test]
fn the_os_ends_up_with_the_earliest_of_two_requests() {
    const HOUR: u64 = 3_600_000_000_000;
    model(|| {
        let shared = Arc::new((Alarm::new(), Mutex::new(None)));
        let request = |(alarm, timer): &(Alarm, Mutex<_>), after| {
            alarm.request(Nanos::now().plus(after), |it| *timer.lock().unwrap() = it);
        };
        let later = beside(&shared, move |shared| request(shared, 2 * HOUR));
        request(&shared, HOUR);
        later.join().unwrap();
        assert!(shared.1.lock().unwrap().unwrap().as_nanos() <= HOUR.into());
    });
}
