//! What `polling` lacks on Linux, added through its epoll descriptor.
//!
//! - `EPOLLRDHUP`, without which a short read could hide the end of the stream.
//! - A wait that is one system call, where `polling` makes up to five.
//! - Polls from many threads at once.
//!
//! A raw wait would swallow `polling`'s one-shot notifier, so there is an eventfd of our own. It is
//! edge-triggered and never read. A `poll` can take its edge from a thread that sleeps in `wait`,
//! and then rings it again.

use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::time::Duration;
use std::{io, ptr, slice};

use polling::Poller;
use rustix::event::epoll::{self, EventData, EventFlags as Flags};
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd};
use rustix::io::Errno;

use super::{BATCH, Event, Watch};
use crate::{Interest, Ready};

const BELL_KEY: u64 = u64::MAX;

const WAITING: u8 = 1;
const NOTIFIED: u8 = 2;

type Buffer = [MaybeUninit<epoll::Event>; BATCH];

#[derive(Debug)]
pub(super) struct Collector {
    bell: OwnedFd,
    /// False before Linux 5.11, and under a seccomp filter that refuses the call.
    has_pwait2: AtomicBool,
    state: Box<State>,
}

/// `WAITING` and `NOTIFIED`, on a line of their own. Every write is an `AcqRel` exchange, so a
/// `wait` sees all that came before the `notify` that ends it.
#[derive(Debug, Default)]
#[repr(align(128))]
struct State(AtomicU8);

impl Collector {
    pub(super) fn new(poller: &Poller) -> io::Result<Self> {
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let key = EventData::new_u64(BELL_KEY);
        epoll::add(poller, &bell, key, Flags::IN | Flags::ET)?;
        Ok(Self {
            bell,
            has_pwait2: AtomicBool::new(true),
            state: Box::default(),
        })
    }

    pub(super) fn wait(
        &self,
        poller: &Poller,
        events: &mut Vec<Event>,
        mut timeout: Option<Duration>,
    ) -> io::Result<()> {
        if self.state.0.fetch_or(WAITING, AcqRel) & NOTIFIED != 0 {
            timeout = Some(Duration::ZERO);
        }
        let outcome = self.collect(poller, events, timeout);
        self.state.0.swap(0, AcqRel);
        outcome.map(drop)
    }

    pub(super) fn poll(&self, poller: &Poller, events: &mut Vec<Event>) -> io::Result<()> {
        let rang = self.collect(poller, events, Some(Duration::ZERO))?;
        if rang && self.state.0.load(Acquire) == WAITING | NOTIFIED {
            self.ring()?;
        }
        Ok(())
    }

    pub(super) fn notify(&self, _: &Poller) -> io::Result<()> {
        if self.state.0.fetch_or(NOTIFIED, AcqRel) == WAITING {
            self.ring()?;
        }
        Ok(())
    }

    fn ring(&self) -> io::Result<()> {
        rustix::io::write(&self.bell, &1_u64.to_ne_bytes())?;
        Ok(())
    }

    /// Appends to `events`, and says whether the bell was among them.
    fn collect(
        &self,
        poller: &Poller,
        events: &mut Vec<Event>,
        timeout: Option<Duration>,
    ) -> io::Result<bool> {
        let mut buffer = [MaybeUninit::uninit(); BATCH];
        let count = match self.fill(poller, &mut buffer, timeout) {
            Err(Errno::INTR) => 0,
            outcome => outcome?,
        };
        // SAFETY: the kernel has written the first `count` events.
        let filled: &[epoll::Event] =
            unsafe { slice::from_raw_parts(buffer.as_ptr().cast(), count) };
        let mut rang = false;
        for &epoll::Event { flags, data, .. } in filled {
            match data.u64() {
                BELL_KEY => rang = true,
                key => events.push(Event {
                    key: key as usize,
                    ready: readiness(flags),
                }),
            }
        }
        Ok(rang)
    }

    fn fill(
        &self,
        poller: &Poller,
        buffer: &mut Buffer,
        timeout: Option<Duration>,
    ) -> Result<usize, Errno> {
        let mut limit = timespec(timeout);
        if let Some(exact) = limit.filter(|&limit| limit != Timespec::default()) {
            if self.has_pwait2.load(Relaxed) {
                match epoll_pwait2(poller, buffer, &exact) {
                    Err(Errno::NOSYS | Errno::PERM) => self.has_pwait2.store(false, Relaxed),
                    outcome => return outcome,
                }
            }
            // `epoll_wait` counts in milliseconds, so `ppoll` does the sleeping.
            if !has_events(poller, timeout) {
                return Ok(0);
            }
            limit = Some(Timespec::default());
        }
        Ok(epoll::wait(poller, buffer, limit.as_ref())?.0.len())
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

/// Waits for the epoll descriptor to hold an event, and takes none.
pub(super) fn has_events(poller: &Poller, timeout: Option<Duration>) -> bool {
    let mut descriptors = [PollFd::new(poller, PollFlags::IN)];
    rustix::event::poll(&mut descriptors, timespec(timeout).as_ref()) != Ok(0)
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

/// A timeout too long for the kernel means none.
fn timespec(timeout: Option<Duration>) -> Option<Timespec> {
    timeout?.try_into().ok()
}

/// rustix reaches this call only through a feature that drops support for older kernels.
fn epoll_pwait2(poller: &Poller, buffer: &mut Buffer, timeout: &Timespec) -> Result<usize, Errno> {
    // SAFETY: `buffer` has room for `BATCH` events, rustix's `Event` and `Timespec` have the
    // kernel's layouts, and a null signal mask is allowed.
    let count = unsafe {
        libc::syscall(
            libc::SYS_epoll_pwait2,
            libc::c_long::from(poller.as_raw_fd()),
            buffer.as_mut_ptr(),
            BATCH,
            ptr::from_ref(timeout),
            ptr::null::<libc::sigset_t>(),
            0_usize,
        )
    };
    usize::try_from(count)
        .map_err(|_| Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::INVAL))
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    #[test]
    fn a_kernel_without_epoll_pwait2_still_times_out_and_hears_the_bell() {
        testkit::deadline(|| {
            let poller = Poller::new().unwrap();
            let collector = Collector::new(&poller).unwrap();
            collector.has_pwait2.store(false, Relaxed);
            let collect = |timeout| collector.collect(&poller, &mut Vec::new(), Some(timeout));

            let (start, short) = (Instant::now(), Duration::from_micros(300));
            assert!(!collect(short).unwrap());
            assert!(start.elapsed() >= short);

            collector.ring().unwrap();
            assert!(collect(Duration::from_secs(3600)).unwrap());
        });
    }
}
