//! Random requests, polls, drops, releases and pauses, against a count of what is held.

use std::any::Any;
use std::task::Poll;

use futures::FutureExt;
use gosched::sync::{Mutex, RwLock, Semaphore};
use gosched::time;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::support::{Manual, check_seeded, ms, simulated};

/// The weight of exclusive access, and the capacity of the semaphore.
const ALL: usize = 64;

#[derive(Clone, Debug)]
enum Step {
    Request(usize),
    Poll(Index),
    Abandon(Index),
    Release(Index),
    Pause(u64),
    /// Polls whoever is woken until nobody is, and checks that the others have to wait.
    Drain,
}

fn steps(weight: impl Strategy<Value = usize> + 'static) -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        5 => weight.prop_map(Step::Request),
        3 => any::<Index>().prop_map(Step::Poll),
        2 => any::<Index>().prop_map(Step::Abandon),
        4 => any::<Index>().prop_map(Step::Release),
        1 => prop::sample::select(&[2, 15][..]).prop_map(Step::Pause),
        1 => Just(Step::Drain),
    ];
    prop::collection::vec(step, 0..60)
}

type Guard = Box<dyn Any>;

#[derive(Default)]
struct Model {
    waiting: Vec<(usize, Manual<'static, Guard>)>,
    held: Vec<(usize, Guard)>,
}

impl Model {
    fn free(&self) -> usize {
        let held: usize = self.held.iter().map(|(weight, _)| weight).sum();
        ALL.checked_sub(held).expect("at most the capacity is held")
    }

    fn poll(&mut self, index: usize) {
        if let Poll::Ready(guard) = self.waiting[index].1.poll() {
            self.held.push((self.waiting.remove(index).0, guard));
            self.free();
        }
    }

    fn drain(&mut self) {
        while let Some(index) = self
            .waiting
            .iter()
            .position(|(_, waiter)| waiter.is_woken())
        {
            self.poll(index);
        }
        // Somebody at the head of the line must be too heavy, or else a wake-up was lost.
        let heaviest = self.waiting.iter().map(|(weight, _)| *weight).max();
        assert!(heaviest.is_none_or(|weight| weight > self.free()));
    }

    async fn run(steps: Vec<Step>, request: impl Fn(usize) -> Manual<'static, Guard>) {
        let mut model = Self::default();
        for step in steps {
            let (waiting, held) = (model.waiting.len(), model.held.len());
            match step {
                Step::Request(weight) => {
                    let must_succeed = waiting == 0 && weight <= model.free();
                    model.waiting.push((weight, request(weight)));
                    model.poll(waiting);
                    assert!(!must_succeed || model.waiting.is_empty());
                }
                Step::Poll(any) if waiting > 0 => model.poll(any.index(waiting)),
                Step::Abandon(any) if waiting > 0 => drop(model.waiting.remove(any.index(waiting))),
                Step::Release(any) if held > 0 => drop(model.held.remove(any.index(held))),
                Step::Pause(millis) => time::sleep(ms(millis)).await,
                _ => model.drain(),
            }
        }
        while !(model.held.is_empty() && model.waiting.is_empty()) {
            model.held.clear();
            model.drain();
        }
        assert!(request(ALL).poll().is_ready(), "something is still held");
    }
}

fn boxed<G: Any>(future: impl Future<Output = G> + 'static) -> Manual<'static, Guard> {
    Manual::new(future.map(|guard| Box::new(guard) as Guard))
}

#[test]
fn a_mutex_is_exclusive_and_loses_no_wake_up() {
    check_seeded(steps(Just(ALL)), |steps| {
        let mutex: &Mutex<()> = Box::leak(Box::default());
        simulated(async || Model::run(steps, |_| boxed(mutex.lock())).await);
    });
}

#[test]
fn a_rw_lock_keeps_writers_alone_and_loses_no_wake_up() {
    check_seeded(steps(prop::sample::select(&[1, 1, ALL][..])), |steps| {
        let lock: &RwLock<()> = Box::leak(Box::default());
        let request = move |weight| match weight {
            ALL => boxed(lock.write()),
            _ => boxed(lock.read()),
        };
        simulated(async move || Model::run(steps, request).await);
    });
}

#[test]
fn a_semaphore_keeps_to_its_capacity_and_loses_no_wake_up() {
    check_seeded(steps((0..=4_usize).prop_map(|n| n * ALL / 4)), |steps| {
        let semaphore: &Semaphore = Box::leak(Box::new(Semaphore::new(ALL)));
        simulated(async || Model::run(steps, |weight| boxed(semaphore.acquire(weight))).await);
    });
}
