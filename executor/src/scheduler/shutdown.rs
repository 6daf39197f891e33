//! Ending a runtime.
//!
//! Once a runtime is closing, polling a goroutine cancels it. So shutdown wakes every parked
//! goroutine and empties the queues, with the help of whichever Ms are free, and the scheduler
//! otherwise works as before. An M that is stuck in a poll cleans up after itself when it returns.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use super::{Machine, PollId, Scheduler};
use crate::{context, goroutine};

/// How long one poll must last before shutdown counts it as stuck, however short the timeout.
const STUCK_AFTER: Duration = Duration::from_millis(100);
/// The longest pause between looks at the Ms that remain.
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

impl Scheduler {
    /// Returns the number of polls that were still running after `timeout`.
    pub(crate) fn shut_down(self: &Arc<Self>, timeout: Duration) -> usize {
        if self.closing.swap(true, SeqCst) {
            return 0;
        }
        let start = Instant::now();
        let _current = context::enter(self.clone());
        self.monitor.stop();
        for processor in self.processors.iter() {
            processor.parked.close(self.clone());
        }
        self.idle.unpark_spares();
        self.watch.netpoller.notify();

        let remaining = self.wind_down(start, timeout);
        self.threads.join_except(&remaining);
        // What waits on these now is polled by someone else, and must not wait for ever.
        self.watch.netpoller.shutdown();
        self.processors
            .iter()
            .for_each(|processor| processor.timers.close());

        let stuck = remaining
            .iter()
            .filter(|machine| !machine.is_this_thread())
            .count();
        let Some(caller) = &self.caller else {
            return stuck;
        };
        self.global.close();
        self.cancel_queued();
        caller.shut_down(timeout.saturating_sub(start.elapsed()))
    }

    /// Cancels goroutines until the only ones left are stuck in a poll. Returns their Ms.
    fn wind_down(&self, start: Instant, timeout: Duration) -> Vec<Arc<Machine>> {
        let mut pause = Duration::from_micros(10);
        let mut seen: Vec<(u64, Option<PollId>)> = Vec::new();
        let mut changed = start;
        loop {
            self.cancel_queued();
            let machines = self.idle.machines();
            let polls: Vec<_> = machines
                .iter()
                .map(|machine| (machine.id, machine.status.poll()))
                .collect();
            if polls != seen {
                (seen, changed) = (polls, Instant::now());
            }
            let all_polling = seen.iter().all(|(_, poll)| poll.is_some());
            let only_us = machines.iter().all(|machine| machine.is_this_thread());
            let timed_out = start.elapsed() >= timeout && changed.elapsed() >= STUCK_AFTER;
            // A goroutine beyond these is on its way from a waker to the queue.
            let accounted = self.goroutines() <= machines.len();
            if (only_us && accounted) || (all_polling && timed_out) {
                return machines;
            }
            thread::sleep(pause);
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    fn cancel_queued(&self) {
        while self.has_queued_work() {
            self.processors
                .iter()
                .for_each(|processor| self.evacuate(processor));
            std::iter::from_fn(|| self.global.pop_injected()).for_each(goroutine::run);
            std::iter::from_fn(|| self.global.pop_overflow())
                .flatten()
                .for_each(goroutine::run);
        }
    }
}
