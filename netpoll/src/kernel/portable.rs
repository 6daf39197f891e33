//! Collects events through `polling` alone.
//!
//! Any of `polling`'s waits consumes a notification, even one that does not block. So a
//! notification also sets a flag that only `wait` clears, and callers take turns: a `poll` that
//! consumed it has ended before the next `wait` reads the flag.

use std::io;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering::AcqRel};
use std::time::Duration;

use polling::{Events, Poller};

use super::{BATCH, Event};
use crate::Ready;
use crate::primitives::{Mutex, lock};

#[derive(Debug)]
pub(super) struct Collector {
    /// Holding the buffer is the turn to call the poller.
    buffer: Mutex<Events>,
    /// Only swapped, so a `wait` sees all that came before the `notify` that ends it.
    notified: AtomicBool,
}

impl Collector {
    pub(super) fn new() -> Self {
        let capacity = const { NonZeroUsize::new(BATCH).unwrap() };
        Self {
            buffer: Mutex::new(Events::with_capacity(capacity)),
            notified: AtomicBool::new(false),
        }
    }

    pub(super) fn wait(
        &self,
        poller: &Poller,
        events: &mut Vec<Event>,
        mut timeout: Option<Duration>,
    ) -> io::Result<()> {
        let mut buffer = lock(&self.buffer);
        if self.notified.swap(false, AcqRel) {
            timeout = Some(Duration::ZERO);
        }
        collect(poller, &mut buffer, events, timeout)?;
        self.notified.swap(false, AcqRel);
        Ok(())
    }

    pub(super) fn poll(&self, poller: &Poller, events: &mut Vec<Event>) -> io::Result<()> {
        match self.buffer.try_lock() {
            Ok(mut buffer) => collect(poller, &mut buffer, events, Some(Duration::ZERO)),
            // Whoever has the turn collects the events.
            Err(_) => Ok(()),
        }
    }

    pub(super) fn notify(&self, poller: &Poller) -> io::Result<()> {
        self.notified.swap(true, AcqRel);
        poller.notify()
    }
}

fn collect(
    poller: &Poller,
    buffer: &mut Events,
    events: &mut Vec<Event>,
    timeout: Option<Duration>,
) -> io::Result<()> {
    /// Every platform's timer can hold this much, and a wait may return early.
    const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

    buffer.clear();
    poller.wait(buffer, timeout.map(|timeout| timeout.min(LONGEST)))?;
    events.extend(buffer.iter().map(|event| {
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
