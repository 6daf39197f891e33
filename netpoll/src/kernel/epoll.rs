//! What `polling` lacks on Linux, added through its epoll descriptor.
//!
//! - `EPOLLRDHUP`, without which a short read could hide the end of the stream.
//! - A wait that is one system call, where `polling` makes up to five.
//! - Waits and polls from many threads at once. The kernel wakes one waiter for each event.
//!
//! A raw wait would swallow `polling`'s one-shot notifier, so there is an eventfd of our own, the
//! bell. It is edge-triggered and never read. A `poll` can take its edge from a thread that sleeps
//! in `wait`, and then rings it again. The alarm is a timerfd, to which Linux adds no slack.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::time::Duration;

use polling::Poller;
use rustix::event::epoll::{self, EventData, EventFlags as Flags};
use rustix::event::{EventfdFlags, Timespec, eventfd};
use rustix::io::Errno;

use super::{BATCH, Collected, Event, Watch};
use crate::timer_fd::TimerFd;
use crate::{Interest, Ready};

const BELL_KEY: u64 = u64::MAX;
const ALARM_KEY: u64 = u64::MAX - 1;

const NOTIFIED: usize = 1;
const WAITER: usize = 2;

#[derive(Debug)]
pub(super) struct Collector {
    bell: OwnedFd,
    alarm: TimerFd,
    state: Box<State>,
}

/// `NOTIFIED`, and a `WAITER` for each thread in `wait`, on a line of their own. Every write is an
/// `AcqRel` exchange, so a `wait` sees all that came before the `notify` that ends it.
#[derive(Debug, Default)]
#[repr(align(128))]
struct State(AtomicUsize);

impl Collector {
    pub(super) fn new(poller: &Poller) -> io::Result<Self> {
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let alarm = TimerFd::new()?;
        let flags = Flags::IN | Flags::ET;
        epoll::add(poller, &bell, EventData::new_u64(BELL_KEY), flags)?;
        epoll::add(poller, &alarm, EventData::new_u64(ALARM_KEY), flags)?;
        Ok(Self {
            bell,
            alarm,
            state: Box::default(),
        })
    }

    pub(super) fn wait(
        &self,
        poller: &Poller,
        collected: &mut Collected,
        mut timeout: Option<Duration>,
    ) -> io::Result<()> {
        let state = &self.state.0;
        if state.fetch_add(WAITER, AcqRel) & NOTIFIED != 0 {
            timeout = Some(Duration::ZERO);
        }
        let outcome = collect(poller, collected, timeout);
        _ = state.fetch_update(AcqRel, Acquire, |state| Some((state - WAITER) & !NOTIFIED));
        outcome.map(drop)
    }

    pub(super) fn poll(&self, poller: &Poller, collected: &mut Collected) -> io::Result<()> {
        if collect(poller, collected, Some(Duration::ZERO))? {
            let state = self.state.0.load(Acquire);
            if state & NOTIFIED != 0 && state >= WAITER {
                self.ring()?;
            }
        }
        Ok(())
    }

    pub(super) fn notify(&self, _: &Poller) -> io::Result<()> {
        let state = self.state.0.fetch_or(NOTIFIED, AcqRel);
        if state & NOTIFIED == 0 && state >= WAITER {
            self.ring()?;
        }
        Ok(())
    }

    pub(super) fn set_alarm(&self, _: &Poller, after: Option<Duration>) -> io::Result<()> {
        self.alarm.set(after);
        Ok(())
    }

    fn ring(&self) -> io::Result<()> {
        rustix::io::write(&self.bell, &1_u64.to_ne_bytes())?;
        Ok(())
    }
}

/// Takes every event that the kernel holds, and says whether the bell was among them.
fn collect(
    poller: &Poller,
    collected: &mut Collected,
    timeout: Option<Duration>,
) -> io::Result<bool> {
    /// The longest that `epoll_wait` takes. A wait may return early.
    const LONGEST: Duration = Duration::from_millis(i32::MAX as u64);

    let mut timeout = timeout.and_then(|timeout| timeout.min(LONGEST).try_into().ok());
    let mut rang = false;
    loop {
        let mut buffer = [MaybeUninit::<epoll::Event>::uninit(); BATCH];
        let filled = match epoll::wait(poller, &mut buffer, timeout.as_ref()) {
            Err(Errno::INTR) => return Ok(rang),
            outcome => outcome?.0,
        };
        for &epoll::Event { flags, data, .. } in &*filled {
            match data.u64() {
                BELL_KEY => rang = true,
                ALARM_KEY => collected.alarm = true,
                key => collected.events.push(Event {
                    key: key as usize,
                    ready: readiness(flags),
                }),
            }
        }
        if !collected.may_have_missed_some(filled.len()) {
            return Ok(rang);
        }
        timeout = Some(Timespec::default());
    }
}

pub(super) fn add(poller: &Poller, watch: &mut Watch) -> io::Result<()> {
    let mut flags = Flags::ET;
    if watch.interest.contains(Interest::READABLE) {
        flags |= Flags::IN | Flags::RDHUP | Flags::PRI;
    }
    if watch.interest.contains(Interest::PRIORITY) {
        flags |= Flags::RDHUP | Flags::PRI;
    }
    if watch.interest.contains(Interest::WRITABLE) {
        flags |= Flags::OUT;
    }
    let key = EventData::new_u64(watch.key as u64);
    epoll::add(poller, watch.descriptor(), key, flags)?;
    watch.is_added = true;
    Ok(())
}

fn readiness(flags: Flags) -> Ready {
    // A failure is for both directions to find, each by its own next call.
    let failed = Flags::HUP | Flags::ERR;
    let mut ready = Ready::empty();
    ready.set(Ready::READABLE, flags.intersects(Flags::IN | failed));
    ready.set(Ready::WRITABLE, flags.intersects(Flags::OUT | failed));
    ready.set(Ready::PRIORITY, flags.contains(Flags::PRI));
    ready.set(Ready::ERROR, flags.contains(Flags::ERR));
    ready.set(
        Ready::READ_CLOSED,
        flags.intersects(Flags::RDHUP | Flags::HUP),
    );
    ready.set(Ready::WRITE_CLOSED, flags.contains(Flags::HUP));
    ready
}
