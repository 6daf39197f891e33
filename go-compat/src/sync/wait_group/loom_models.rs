use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Waker;

use loom::future::block_on;
use loom::sync::atomic::AtomicBool;
use loom::sync::atomic::Ordering::Relaxed;
use loom::thread::{self, JoinHandle};
use testkit::WakeCounter;

use super::{Wait, WaitGroup};

fn model(check: fn(WaitGroup)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(move || check(WaitGroup::new()));
}

fn finish(mut wait: Pin<&mut Wait<'_>>) {
    block_on(poll_fn(|cx| wait.as_mut().poll_release(cx.waker())));
}

/// A thread that is counted in the group, and whose work only the group publishes.
struct Member(Arc<AtomicBool>, JoinHandle<()>);

impl Member {
    fn start(group: &WaitGroup) -> Self {
        group.add(1);
        let work = Arc::new(AtomicBool::new(false));
        let (group, its_work) = (group.clone(), work.clone());
        let thread = thread::spawn(move || {
            its_work.store(true, Relaxed);
            group.done();
        });
        Self(work, thread)
    }

    fn has_worked(&self) -> bool {
        self.0.load(Relaxed)
    }

    fn join(self) {
        self.1.join().unwrap();
    }
}

#[test]
fn a_wait_ends_and_sees_the_work_of_every_member() {
    model(|group| {
        let members = [(); 2].map(|()| Member::start(&group));
        finish(pin!(group.wait()));
        assert!(members.iter().all(Member::has_worked));
        members.into_iter().for_each(Member::join);
    });
}

#[test]
fn the_late_end_of_one_round_neither_releases_nor_strands_the_next() {
    model(|group| {
        let member = Member::start(&group);
        finish(pin!(group.wait()));
        group.add(1);
        let mut next = pin!(group.wait());
        assert!(next.as_mut().poll_release(Waker::noop()).is_pending());
        member.join();
        let (wakes, waker) = WakeCounter::with_waker();
        assert!(next.as_mut().poll_release(&waker).is_pending());
        group.done();
        assert_eq!(wakes.count(), 1);
    });
}

#[test]
fn reuse_by_one_waiter_does_not_strand_another() {
    model(|group| {
        group.add(1);
        let (mut early, (wakes, waker)) = (pin!(group.wait()), WakeCounter::with_waker());
        assert!(early.as_mut().poll_release(&waker).is_pending());
        let member = Member::start(&group);
        group.done();
        finish(pin!(group.wait()));
        group.add(1);
        member.join();
        assert_eq!(wakes.count(), 1);
        assert!(early.poll_release(&waker).is_ready());
    });
}
