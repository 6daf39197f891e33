//! What the kernel is asked, and how, through the `polling` crate.
#![allow(unsafe_code)]

#[cfg(all(target_os = "linux", not(polling_test_poll_backend)))]
mod epoll;
mod portable;

use std::io;
#[cfg(unix)]
use std::os::fd::{AsFd as Borrow, AsRawFd, BorrowedFd as Borrowed, RawFd as Raw};
#[cfg(windows)]
use std::os::windows::io::{
    AsRawSocket, AsSocket as Borrow, BorrowedSocket as Borrowed, RawSocket as Raw,
};
use std::time::Duration;

use polling::{PollMode, Poller};

use crate::{Interest, Ready};

/// The most events that one system call takes. Go's number.
const BATCH: usize = 128;
/// The most events collected at once, in case they come as fast as they are taken.
const MOST_EVENTS: usize = 1 << 16;

/// Anything that can be watched: `AsFd` on Unix, `AsSocket` on Windows.
pub trait AsDescriptor: Borrow {}

impl<T: Borrow> AsDescriptor for T {}

/// How a [`Netpoller`](crate::Netpoller) learns of readiness.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// Edge-triggered, with Linux's additions: a wait is one system call, and the end of a stream
    /// is an event of its own.
    Native,
    /// Edge-triggered through `polling` alone, as on macOS and the BSDs.
    Edge,
    /// Armed again after each event, as on Windows and wherever there is only `poll(2)`.
    OneShot,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Event {
    pub(crate) key: usize,
    pub(crate) ready: Ready,
}

/// What waits and polls have found.
#[derive(Debug, Default)]
pub(crate) struct Collected {
    pub(crate) events: Vec<Event>,
    pub(crate) alarm: bool,
}

impl Collected {
    /// Whether to ask the kernel again, after a call that gave `count` events.
    fn may_have_missed_some(&self, count: usize) -> bool {
        count >= BATCH && self.events.len() < MOST_EVENTS
    }
}

/// A descriptor as the kernel knows it. Its `Source` keeps it open while this exists.
#[derive(Debug)]
pub(crate) struct Watch {
    pub(crate) key: usize,
    descriptor: Raw,
    interest: Interest,
    is_added: bool,
}

impl Watch {
    pub(crate) fn new(io: &impl AsDescriptor, key: usize, interest: Interest) -> Self {
        Self {
            key,
            #[cfg(unix)]
            descriptor: io.as_fd().as_raw_fd(),
            #[cfg(windows)]
            descriptor: io.as_socket().as_raw_socket(),
            interest,
            is_added: false,
        }
    }

    fn descriptor(&self) -> Borrowed<'_> {
        // SAFETY: a `Source` takes its `Watch` out of the slot, under the slot's lock, before it
        // gives up the descriptor, and a `Watch` is used only under that lock. A `Source` that is
        // forgotten never gives it up, since it borrows nothing.
        unsafe { Borrowed::borrow_raw(self.descriptor) }
    }

    /// Adds what an event means for this kind of descriptor. Linux reports a pipe that has lost
    /// its reader as a bare error, which on a socket can be a passing one.
    #[inline]
    pub(crate) fn interpret(&self, ready: Ready) -> Ready {
        let is_bare_error = ready & (Ready::ERROR | Ready::WRITE_CLOSED) == Ready::ERROR;
        if is_bare_error && self.is_pipe() {
            return ready | Ready::WRITE_CLOSED;
        }
        ready
    }

    #[cfg(target_os = "linux")]
    #[cold]
    fn is_pipe(&self) -> bool {
        use rustix::fs::{FileType, fstat};
        fstat(self.descriptor()).is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_fifo())
    }

    #[cfg(not(target_os = "linux"))]
    fn is_pipe(&self) -> bool {
        false
    }

    /// Asks for each direction of interest that `ready` does not already satisfy.
    fn request(&self, ready: Ready) -> polling::Event {
        let wants = |interest, direction: Interest| {
            self.interest.intersects(interest) && !ready.intersects(direction.satisfied_by())
        };
        let read = wants(Interest::READABLE | Interest::PRIORITY, Interest::READABLE);
        let write = wants(Interest::WRITABLE, Interest::WRITABLE);
        polling::Event::new(self.key, read, write)
    }
}

#[derive(Debug)]
pub(crate) struct Kernel {
    poller: Poller,
    mode: PollMode,
    collector: Collector,
}

#[derive(Debug)]
enum Collector {
    #[cfg(all(target_os = "linux", not(polling_test_poll_backend)))]
    Epoll(epoll::Collector),
    Portable(portable::Collector),
}

/// Calls the same method on whichever collector is in use.
macro_rules! collector {
    ($kernel:ident.$method:ident($($argument:expr),*)) => {
        match &$kernel.collector {
            #[cfg(all(target_os = "linux", not(polling_test_poll_backend)))]
            Collector::Epoll(collector) => collector.$method(&$kernel.poller, $($argument),*),
            Collector::Portable(collector) => collector.$method(&$kernel.poller, $($argument),*),
        }
    };
}

#[cfg(all(target_os = "linux", not(polling_test_poll_backend)))]
impl Borrow for Kernel {
    fn as_fd(&self) -> Borrowed<'_> {
        self.poller.as_fd()
    }
}

impl Kernel {
    pub(crate) fn new(backend: Backend) -> io::Result<Self> {
        let poller = Poller::new()?;
        let mode = if backend != Backend::OneShot && poller.supports_edge() {
            PollMode::Edge
        } else {
            PollMode::Oneshot
        };
        let collector = match backend {
            #[cfg(all(target_os = "linux", not(polling_test_poll_backend)))]
            Backend::Native => Collector::Epoll(epoll::Collector::new(&poller)?),
            _ => Collector::Portable(portable::Collector::new()),
        };
        Ok(Self {
            poller,
            mode,
            collector,
        })
    }

    #[inline]
    pub(crate) fn is_one_shot(&self) -> bool {
        self.mode == PollMode::Oneshot
    }

    /// Whether an end of stream that arrives together with data is sure to be noticed.
    /// Arming a one-shot watch reports what is ready already, so it is there too.
    #[inline]
    pub(crate) fn reports_end_of_stream(&self) -> bool {
        self.is_one_shot() || !matches!(self.collector, Collector::Portable(_))
    }

    pub(crate) fn add(&self, watch: &mut Watch) -> io::Result<()> {
        match &self.collector {
            #[cfg(all(target_os = "linux", not(polling_test_poll_backend)))]
            Collector::Epoll(_) => epoll::add(&self.poller, watch),
            Collector::Portable(_) => self.add_portably(watch, watch.request(Ready::empty())),
        }
    }

    /// Arms a one-shot watch for whatever is not `ready`.
    pub(crate) fn rearm(&self, watch: &mut Watch, ready: Ready) -> io::Result<()> {
        let request = watch.request(ready);
        match (watch.is_added, request.readable || request.writable) {
            (true, true) => {
                self.poller.modify(watch.descriptor(), request)?;
                self.announce_change()
            }
            (false, true) => self.add_portably(watch, request),
            // `poll(2)` reports a hang-up even when asked for nothing, and would never sleep.
            (true, false) => {
                watch.is_added = false;
                self.poller.delete(watch.descriptor())
            }
            (false, false) => Ok(()),
        }
    }

    pub(crate) fn remove(&self, watch: Watch) {
        if watch.is_added {
            // It fails only if the kernel has forgotten the descriptor already.
            _ = self.poller.delete(watch.descriptor());
        }
    }

    pub(crate) fn wait(&self, collected: &mut Collected, timeout: Option<Duration>) {
        collector!(self.wait(collected, timeout)).expect("the netpoller's descriptor is valid");
    }

    pub(crate) fn poll(&self, collected: &mut Collected) {
        collector!(self.poll(collected)).expect("the netpoller's descriptor is valid");
    }

    pub(crate) fn notify(&self) {
        collector!(self.notify()).expect("the netpoller's notifier is valid");
    }

    pub(crate) fn set_alarm(&self, after: Option<Duration>) {
        collector!(self.set_alarm(after)).expect("the netpoller's notifier is valid");
    }

    #[inline]
    pub(crate) fn allows_many_waiters(&self) -> bool {
        !matches!(self.collector, Collector::Portable(_))
    }

    fn add_portably(&self, watch: &mut Watch, request: polling::Event) -> io::Result<()> {
        // SAFETY: the descriptor is deleted by `remove` before its `Source` gives it up.
        unsafe {
            self.poller
                .add_with_mode(watch.descriptor, request, self.mode)
        }?;
        watch.is_added = true;
        self.announce_change()
    }

    fn announce_change(&self) -> io::Result<()> {
        match &self.collector {
            #[cfg(all(target_os = "linux", not(polling_test_poll_backend)))]
            Collector::Epoll(_) => Ok(()),
            Collector::Portable(collector) => collector.announce_change(&self.poller),
        }
    }
}
