//! Waiting on the netpoller, and the one loop that retries a system call, for sockets and `AsyncFd`.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::panic::Location;
use std::task::{Context, Poll, Waker, ready};

use gosched_executor::wait::{self, WaitReason};
use gosched_netpoll::{
    self as netpoll, AsDescriptor, ReadyEvent, RegisterError, Registration, Source,
};

use crate::budget;
use crate::io::{Interest, Ready};
use crate::runtime::context;

/// Registers a non-blocking descriptor with the current runtime.
#[track_caller]
pub(crate) fn register<T: AsDescriptor>(
    io: T,
    interest: Interest,
) -> Result<Source<T>, RegisterError<T>> {
    context::with_netpoller(|netpoller| Source::new(netpoller, io, to_netpoll(interest))).map_err(
        |RegisterError { io, error }| RegisterError {
            io,
            error: translate(error),
        },
    )
}

/// Waits for readiness. As in tokio, this alone spends no budget.
pub(crate) async fn wait(
    registration: &Registration,
    interest: Interest,
) -> io::Result<ReadyEvent> {
    let mut waiter = registration.waiter(to_netpoll(interest));
    poll_fn(|cx| noted(waiter.poll(cx.waker()))).await
}

/// Makes `call` once, unless it is known that it would block.
pub(crate) fn try_io<R>(
    registration: &Registration,
    interest: Interest,
    call: impl FnOnce() -> io::Result<R>,
) -> io::Result<R> {
    match registration.readiness(to_netpoll(interest)) {
        Ok(event) if event.ready().is_empty() => Err(ErrorKind::WouldBlock.into()),
        Ok(event) => {
            attempt(registration, event, call).unwrap_or_else(|| Err(ErrorKind::WouldBlock.into()))
        }
        // The runtime has gone, but the descriptor is still good.
        Err(_) => call(),
    }
}

#[inline]
pub(crate) fn poll_io<R>(
    registration: &Registration,
    cx: &mut Context<'_>,
    interest: Interest,
    call: impl FnMut(ReadyEvent) -> io::Result<R>,
) -> Poll<io::Result<R>> {
    retry(
        registration,
        cx,
        |waker| registration.poll_ready(waker, to_netpoll(interest)),
        call,
    )
}

pub(crate) async fn async_io<R>(
    registration: &Registration,
    interest: Interest,
    mut call: impl FnMut() -> io::Result<R>,
) -> io::Result<R> {
    let mut waiter = registration.waiter(to_netpoll(interest));
    poll_fn(|cx| retry(registration, cx, |waker| waiter.poll(waker), |_| call())).await
}

#[inline]
fn retry<R>(
    registration: &Registration,
    cx: &mut Context<'_>,
    mut readiness: impl FnMut(&Waker) -> Poll<io::Result<ReadyEvent>>,
    mut call: impl FnMut(ReadyEvent) -> io::Result<R>,
) -> Poll<io::Result<R>> {
    loop {
        // Each attempt is charged, so even a call that always blocks on a ready descriptor yields.
        let event = ready!(budget::charge(cx, |cx| noted(readiness(cx.waker()))))?;
        if let Some(outcome) = attempt(registration, event, || call(event)) {
            return Poll::Ready(outcome);
        }
    }
}

/// Makes `call`. If it would block, forgets `event` and gives `None`.
#[inline]
fn attempt<R>(
    registration: &Registration,
    event: ReadyEvent,
    call: impl FnOnce() -> io::Result<R>,
) -> Option<io::Result<R>> {
    match call() {
        Err(error) if error.kind() == ErrorKind::WouldBlock => {
            clear(registration, event, Ready::ALL);
            None
        }
        outcome => Some(outcome),
    }
}

/// Forgets `kinds` of `event`. As in tokio, a side that has closed stays ready.
#[inline]
pub(crate) fn clear(registration: &Registration, event: ReadyEvent, kinds: Ready) {
    let kinds = kinds - Ready::READ_CLOSED - Ready::WRITE_CLOSED;
    registration.clear(event.only(from_upstream(kinds)));
}

#[inline]
fn noted(poll: Poll<io::Result<ReadyEvent>>) -> Poll<io::Result<ReadyEvent>> {
    if poll.is_pending() {
        wait::note(WaitReason::Io, Location::caller());
    }
    poll.map_err(translate)
}

/// Gives the netpoller's shutdown error the form that `is_rt_shutdown_err` recognises.
#[cold]
fn translate(error: io::Error) -> io::Error {
    if error.to_string().ends_with("has shut down") {
        return io::Error::other(context::SHUTTING_DOWN);
    }
    error
}

#[inline]
fn to_netpoll(interest: Interest) -> netpoll::Interest {
    let mut converted = netpoll::Interest::empty();
    converted.set(netpoll::Interest::READABLE, interest.is_readable());
    converted.set(netpoll::Interest::WRITABLE, interest.is_writable());
    converted.set(netpoll::Interest::ERROR, interest.is_error());
    #[cfg(target_os = "linux")]
    converted.set(netpoll::Interest::PRIORITY, interest.is_priority());
    converted
}

const KINDS: &[(netpoll::Ready, Ready)] = &[
    (netpoll::Ready::READABLE, Ready::READABLE),
    (netpoll::Ready::WRITABLE, Ready::WRITABLE),
    (netpoll::Ready::READ_CLOSED, Ready::READ_CLOSED),
    (netpoll::Ready::WRITE_CLOSED, Ready::WRITE_CLOSED),
    (netpoll::Ready::ERROR, Ready::ERROR),
    #[cfg(target_os = "linux")]
    (netpoll::Ready::PRIORITY, Ready::PRIORITY),
];

pub(crate) fn to_upstream(ready: netpoll::Ready) -> Ready {
    let present = KINDS.iter().filter(|&&(ours, _)| ready.contains(ours));
    present.fold(Ready::EMPTY, |all, &(_, theirs)| all | theirs)
}

#[inline]
pub(crate) fn from_upstream(ready: Ready) -> netpoll::Ready {
    let present = KINDS
        .iter()
        .filter(|&&(_, theirs)| !(ready & theirs).is_empty());
    present.map(|&(ours, _)| ours).collect()
}
