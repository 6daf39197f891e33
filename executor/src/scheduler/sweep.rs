//! Cancelling the queued goroutines of a runtime that is closing.
//!
//! That runs their destructors, which may block, perhaps until the shutdown has returned. So it is
//! done by a thread of its own, and by more if that one sticks.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::{io, iter};

use super::shutdown::STUCK_AFTER;
use super::{Scheduler, context};
use crate::goroutine;

#[derive(Default)]
pub(super) struct Sweepers {
    stuck: Vec<JoinHandle<()>>,
}

impl Sweepers {
    /// Cancels what is queued now. Not what follows, since a stuck poll can feed a queue for ever.
    pub(super) fn sweep(&mut self, scheduler: &Arc<Scheduler>) {
        let left = Arc::new(AtomicUsize::new(scheduler.gather()));
        // Doubling gets past any number of destructors that block in a few rounds.
        let mut crew = 1;
        while left.load(Relaxed) > 0 {
            let (alive, ended) = mpsc::channel();
            // A caller-driven runtime has promised to run nothing on another thread.
            let wanted = if scheduler.caller.is_some() { 0 } else { crew };
            let start = |alive| start_sweeper(scheduler, &left, alive).ok();
            let sweepers: Vec<_> = iter::repeat_n(alive, wanted).map_while(start).collect();
            if sweepers.is_empty() {
                scheduler.cancel(&left);
            } else if keep_moving(&left, &ended) {
                sweepers.into_iter().for_each(|it| drop(it.join()));
            } else {
                self.stuck.extend(sweepers);
                // They may be waiting for one of them.
                scheduler.turn_out_waiters();
                crew = left.load(Relaxed).min(2 * crew);
            }
        }
    }

    /// How many are still in a destructor.
    pub(super) fn stuck(&mut self) -> usize {
        let ended = self.stuck.extract_if(.., |sweeper| sweeper.is_finished());
        ended.for_each(|sweeper| drop(sweeper.join()));
        self.stuck.len()
    }
}

/// The thread holds `alive` until it is done.
fn start_sweeper(
    scheduler: &Arc<Scheduler>,
    left: &Arc<AtomicUsize>,
    alive: Sender<Infallible>,
) -> io::Result<JoinHandle<()>> {
    let builder = scheduler.config.thread("gosched-sweeper".to_owned());
    let (scheduler, left) = (scheduler.clone(), left.clone());
    builder.spawn(move || {
        let _alive = alive;
        let _current = context::enter(scheduler.clone());
        scheduler.cancel(&left);
    })
}

/// Waits for the sweepers to end, and returns false if they stop making progress first.
fn keep_moving(left: &AtomicUsize, ended: &Receiver<Infallible>) -> bool {
    loop {
        let before = left.load(Relaxed);
        if ended.recv_timeout(STUCK_AFTER) == Err(RecvTimeoutError::Disconnected) {
            return true;
        }
        if left.load(Relaxed) == before {
            return false;
        }
    }
}

impl Scheduler {
    /// Moves every queued goroutine to where it can be taken singly, and returns their number.
    fn gather(&self) -> usize {
        self.background.send_back(self, usize::MAX);
        for runnable in self.take_queued() {
            // A caller-driven runtime has closed its queue, and is being swept on its own thread.
            if let Err(runnable) = self.global.injected.try_push(runnable) {
                goroutine::run(runnable);
            }
        }
        self.global.injected.len()
    }

    /// Cancels goroutines until `left` is used up.
    fn cancel(&self, left: &AtomicUsize) {
        let take_one = |left: usize| left.checked_sub(1);
        while left.fetch_update(Relaxed, Relaxed, take_one).is_ok() {
            self.global.injected.pop().map(goroutine::run);
        }
    }
}
