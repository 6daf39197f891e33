//! The socket's side: a registered descriptor, its readiness, and waiting for it.

use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::{error, fmt, io};

use crate::kernel::Watch;
use crate::netpoller::wake_all;
use crate::slot::{End, Locked, Slot};
use crate::waiters::Ticket;
use crate::{AsDescriptor, Interest, Netpoller, Ready, ReadyEvent};

/// A non-blocking descriptor that a [`Netpoller`] watches for as long as this value lives.
#[derive(Debug)]
pub struct Source<T> {
    // Dropped first: the descriptor must leave the poller before it is closed.
    registration: Registration,
    io: T,
}

impl<T: AsDescriptor> Source<T> {
    /// Registers `io`, with nothing ready until the kernel says so.
    pub fn new(
        poller: &Arc<Netpoller>,
        io: T,
        interest: Interest,
    ) -> Result<Self, RegisterError<T>> {
        match Registration::new(poller, &io, interest) {
            Ok(registration) => Ok(Self { registration, io }),
            Err(error) => Err(RegisterError { io, error }),
        }
    }
}

impl<T> Source<T> {
    /// The descriptor's readiness.
    #[inline]
    pub fn registration(&self) -> &Registration {
        &self.registration
    }

    /// The descriptor.
    #[inline]
    pub fn get_ref(&self) -> &T {
        &self.io
    }

    /// Stops watching the descriptor and returns it.
    pub fn into_inner(self) -> T {
        self.io
    }
}

/// A descriptor that could not be registered, and the reason.
pub struct RegisterError<T> {
    /// The descriptor, untouched.
    pub io: T,
    /// The reason.
    pub error: io::Error,
}

impl<T> fmt::Debug for RegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.error, f)
    }
}

impl<T> fmt::Display for RegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl<T> error::Error for RegisterError<T> {}

impl<T> From<RegisterError<T>> for io::Error {
    fn from(failure: RegisterError<T>) -> Self {
        failure.error
    }
}

/// The readiness of a [`Source`].
///
/// Its calls fail once it is [closed](Self::close) or its netpoller has shut down.
pub struct Registration {
    poller: Arc<Netpoller>,
    key: usize,
}

impl Registration {
    fn new(
        poller: &Arc<Netpoller>,
        io: &impl AsDescriptor,
        interest: Interest,
    ) -> io::Result<Self> {
        let occupy = |key, slot: &Slot| slot.lock().occupy(Watch::new(io, key, interest));
        let key = poller.table.insert(number_of(io), occupy)?;
        let poller = poller.clone();
        let registration = Self { poller, key };
        registration.locked(|slot, _| match slot.watch(key) {
            Some(watch) => registration.poller.kernel.add(watch),
            None => Err(End::ShutDown.error()),
        })?;
        Ok(registration)
    }

    /// The known readiness that satisfies `interest`, which may be none.
    #[inline]
    pub fn readiness(&self, interest: Interest) -> io::Result<ReadyEvent> {
        self.slot().readiness(interest)
    }

    /// Returns readiness that satisfies `interest`, or arranges for `waker` to be woken by it.
    ///
    /// Every waker given is woken, not just the last. A future should prefer a
    /// [`waiter`](Self::waiter), which lets go of its waker as soon as it is dropped.
    #[inline]
    pub fn poll_ready(&self, waker: &Waker, interest: Interest) -> Poll<io::Result<ReadyEvent>> {
        self.slot().poll(waker, interest, None)
    }

    /// A place among those who wait for `interest`.
    #[inline]
    pub fn waiter(&self, interest: Interest) -> Waiter<'_> {
        Waiter {
            slot: self.slot(),
            interest,
            ticket: None,
        }
    }

    /// Forgets `seen`, because a call made after seeing it would have blocked.
    #[inline]
    pub fn clear(&self, seen: ReadyEvent) {
        self.clear_unless(seen, Ready::empty());
    }

    /// Forgets `seen`, because a read from a TCP stream filled less than its buffer.
    ///
    /// That saves the read which would only say "would block". It is skipped wherever something
    /// may hide behind the data: the end of the stream, an error, or an urgent mark.
    #[inline]
    pub fn clear_after_short_read(&self, seen: ReadyEvent) {
        if self.poller.kernel.reports_end_of_stream() {
            let more_to_read = Ready::READ_CLOSED | Ready::ERROR | Ready::PRIORITY;
            self.clear_unless(seen.only(Ready::READABLE), more_to_read);
        }
    }

    /// Marks `ready` without word from the kernel, so that the next call is tried at once.
    pub fn assume(&self, ready: Ready) {
        self.locked(|slot, woken| slot.deliver(ready, woken));
    }

    /// Wakes those who wait for `interest`, so that they look at something else that changed.
    ///
    /// A waiter cannot miss the change if it looks after its poll has returned `Pending`.
    pub fn interrupt(&self, interest: Interest) {
        self.locked(|slot, woken| slot.interrupt(interest.satisfied_by(), woken));
    }

    /// A waker that [interrupts](Self::interrupt), for a timer to hold.
    pub fn interrupter(&self, interest: Interest) -> Waker {
        Waker::from(Arc::new(Interrupter {
            poller: self.poller.clone(),
            key: self.key,
            interest,
        }))
    }

    /// Stops watching the descriptor, and fails every wait, present and future.
    pub fn close(&self) {
        self.locked(|slot, woken| self.poller.end(slot, End::Closed, woken));
    }

    /// Whether the calls fail because the netpoller has shut down.
    pub fn is_shut_down(&self) -> bool {
        self.slot().has_ended(End::ShutDown)
    }

    #[inline]
    fn clear_unless(&self, seen: ReadyEvent, unless: Ready) {
        self.slot().clear(seen, unless);
        if self.poller.kernel.is_one_shot() {
            self.locked(|slot, woken| self.poller.rearm(slot, self.key, woken));
        }
    }

    #[inline]
    fn slot(&self) -> &Slot {
        self.poller.table.slot(self.key)
    }

    fn locked<R>(&self, change: impl FnOnce(&mut Locked<'_>, &mut Vec<Waker>) -> R) -> R {
        change_and_wake(self.slot(), change)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // Nobody can be waiting, so wakers that were left behind are dropped unwoken.
        let mut abandoned = Vec::new();
        self.poller
            .end(&mut self.slot().lock(), End::Closed, &mut abandoned);
        self.poller.table.remove(self.key);
    }
}

impl fmt::Debug for Registration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ready = self.readiness(Interest::all()).map(ReadyEvent::ready);
        f.debug_tuple("Registration").field(&ready).finish()
    }
}

#[cfg(unix)]
fn number_of(io: &impl AsDescriptor) -> usize {
    std::os::fd::AsRawFd::as_raw_fd(&io.as_fd()) as usize
}

/// Handles are multiples of four, which would leave most of the table's shards unused.
#[cfg(windows)]
fn number_of(io: &impl AsDescriptor) -> usize {
    std::os::windows::io::AsRawSocket::as_raw_socket(&io.as_socket()) as usize / 4
}

/// Runs `change` under the slot's lock, then wakes the waiters that it took.
fn change_and_wake<R>(
    slot: &Slot,
    change: impl FnOnce(&mut Locked<'_>, &mut Vec<Waker>) -> R,
) -> R {
    let mut woken = Vec::new();
    let outcome = change(&mut slot.lock(), &mut woken);
    wake_all(&mut woken);
    outcome
}

/// One caller's wait for readiness. Dropping it gives up its place and its waker.
#[derive(Debug)]
pub struct Waiter<'a> {
    slot: &'a Slot,
    interest: Interest,
    ticket: Option<Ticket>,
}

impl Waiter<'_> {
    /// Returns readiness, or arranges for `waker` to be woken in place of the previous one.
    #[inline]
    pub fn poll(&mut self, waker: &Waker) -> Poll<io::Result<ReadyEvent>> {
        self.slot.poll(waker, self.interest, Some(&mut self.ticket))
    }
}

impl Drop for Waiter<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.slot.cancel(ticket);
        }
    }
}

struct Interrupter {
    poller: Arc<Netpoller>,
    key: usize,
    interest: Interest,
}

impl Wake for Interrupter {
    fn wake(self: Arc<Self>) {
        change_and_wake(self.poller.table.slot(self.key), |slot, woken| {
            if slot.watch(self.key).is_some() {
                slot.interrupt(self.interest.satisfied_by(), woken);
            }
        });
    }
}
