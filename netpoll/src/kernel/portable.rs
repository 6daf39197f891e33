//! Collects events through `polling` alone.
//!
//! Any of `polling`'s waits consumes a notification, even one that does not block. So a
//! notification also sets a flag that only `wait` clears, and callers take turns: a `poll` that
//! consumed it has ended before the next `wait` reads the flag.

use std::io;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering::AcqRel};
use std::time::{Duration, Instant};

use polling::{Events, Poller};

use super::{BATCH, Collected, Event};
use crate::Ready;
use crate::primitives::{Mutex, lock};

#[derive(Debug)]
pub(super) struct Collector {
    /// Holding the buffer is the turn to call the poller.
    buffer: Mutex<Events>,
    /// Only swapped, so a `wait` sees all that came before the `notify` that ends it.
    notified: AtomicBool,
    alarm: Mutex<Option<Instant>>,
}

impl Collector {
    pub(super) fn new() -> Self {
        let capacity = const { NonZeroUsize::new(BATCH).unwrap() };
        Self {
            buffer: Mutex::new(Events::with_capacity(capacity)),
            notified: AtomicBool::new(false),
            alarm: Mutex::new(None),
        }
    }

    pub(super) fn wait(
        &self,
        poller: &Poller,
        collected: &mut Collected,
        mut timeout: Option<Duration>,
    ) -> io::Result<()> {
        let mut buffer = lock(&self.buffer);
        if self.notified.swap(false, AcqRel) {
            timeout = Some(Duration::ZERO);
        }
        let alarm = lock(&self.alarm).map(|at| at.saturating_duration_since(Instant::now()));
        let timeout = timeout.into_iter().chain(alarm).min();
        self.collect(poller, &mut buffer, collected, timeout)?;
        self.notified.swap(false, AcqRel);
        Ok(())
    }

    pub(super) fn poll(&self, poller: &Poller, collected: &mut Collected) -> io::Result<()> {
        match self.buffer.try_lock() {
            Ok(mut buffer) => self.collect(poller, &mut buffer, collected, Some(Duration::ZERO)),
            // Whoever has the turn collects the events.
            Err(_) => Ok(()),
        }
    }

    pub(super) fn notify(&self, poller: &Poller) -> io::Result<()> {
        self.notified.swap(true, AcqRel);
        poller.notify()
    }

    pub(super) fn set_alarm(&self, poller: &Poller, after: Option<Duration>) -> io::Result<()> {
        *lock(&self.alarm) = after.and_then(|after| Instant::now().checked_add(after));
        // A wait in progress has chosen its timeout already.
        if self.buffer.try_lock().is_err() {
            self.notify(poller)?;
        }
        Ok(())
    }

    /// Call it after adding or changing a watch.
    ///
    /// On Windows, `polling` queues the change if it sees no wait in progress, and a wait applies
    /// the queue only as it begins. One that begins in between would sleep without the change, so
    /// it is made to begin again. If the turn is free, the next wait comes after the change.
    pub(super) fn announce_change(&self, poller: &Poller) -> io::Result<()> {
        if cfg!(windows) && self.buffer.try_lock().is_err() {
            poller.notify()?;
        }
        Ok(())
    }

    fn collect(
        &self,
        poller: &Poller,
        buffer: &mut Events,
        collected: &mut Collected,
        mut timeout: Option<Duration>,
    ) -> io::Result<()> {
        loop {
            collect_batch(poller, buffer, collected, timeout)?;
            if !collected.may_have_missed_some(buffer.len()) {
                break;
            }
            timeout = Some(Duration::ZERO);
        }
        let is_due = |at: &mut Instant| *at <= Instant::now();
        collected.alarm |= lock(&self.alarm).take_if(is_due).is_some();
        Ok(())
    }
}

fn collect_batch(
    poller: &Poller,
    buffer: &mut Events,
    collected: &mut Collected,
    timeout: Option<Duration>,
) -> io::Result<()> {
    /// Every platform's timer can hold this much, and a wait may return early.
    const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

    buffer.clear();
    poller.wait(buffer, timeout.map(|timeout| timeout.min(LONGEST)))?;
    collected.events.extend(buffer.iter().map(|event| {
        let mut ready = Ready::empty();
        ready.set(Ready::READABLE, event.readable);
        ready.set(Ready::WRITABLE, event.writable);
        ready.set(Ready::PRIORITY, event.is_priority());
        ready.set(Ready::ERROR, event.is_err() == Some(true));
        ready.set(
            Ready::READ_CLOSED | Ready::WRITE_CLOSED,
            event.is_interrupt(),
        );
        let key = event.key;
        Event { key, ready }
    }));
    Ok(())
}
