//! The futures that receive.
#![allow(unsafe_code)]

use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use gosched_executor::wait::WaitReason;
use pin_project_lite::pin_project;

use super::channel::{Channel, Inbox, MAY_RECEIVE, Outcome, State};
use super::operation::{Direction, Operation, case_by_operation};
use crate::wait::{Claim, WaitList, Waiter};

struct Receiving<const SEES_CLOSE: bool>;

impl<T, const SEES_CLOSE: bool> Direction<T> for Receiving<SEES_CLOSE> {
    type Slot = Inbox<T>;
    type Output = Option<T>;

    const KIND: usize = MAY_RECEIVE;
    const WAIT: WaitReason = WaitReason::ChanReceive;
    const WAIT_ON_NIL: WaitReason = WaitReason::ChanReceiveNil;

    #[inline]
    fn waiters(state: &mut State<T>) -> &mut WaitList<Inbox<T>> {
        &mut state.receivers
    }

    #[inline]
    fn is_ready(state: &State<T>, own: Option<&Claim>) -> bool {
        state.can_receive(own, SEES_CLOSE)
    }

    #[inline(always)]
    fn perform_plainly(channel: &Channel<T>, inbox: &mut Inbox<T>, waker: &Waker) -> bool {
        channel.receive_plainly(inbox, Some(waker))
    }

    #[inline(always)]
    fn perform(
        state: &mut State<T>,
        channel: &Channel<T>,
        inbox: &mut Inbox<T>,
        waker: &Waker,
    ) -> Outcome {
        state.receive(channel, inbox, Some(waker))
    }

    #[inline]
    fn output(inbox: &mut Inbox<T>) -> Option<T> {
        inbox.take()
    }

    #[inline]
    unsafe fn accept(
        channel: &Channel<T>,
        waiter: Pin<&mut Waiter<Inbox<T>>>,
        waker: &Waker,
    ) -> bool {
        // SAFETY: the caller's promise.
        unsafe { channel.accept(waiter, waker) }
    }

    unsafe fn reject(channel: &Channel<T>, waiter: Pin<&mut Waiter<Inbox<T>>>) {
        // SAFETY: the caller's promise.
        unsafe { channel.give_back(waiter) }
    }
}

pin_project! {
    /// The future of [`Receiver::recv`](super::Receiver::recv).
    #[must_use = "nothing is received unless this is awaited"]
    pub struct RecvFuture<'a, T> {
        #[pin]
        operation: Operation<'a, T, Receiving<true>>,
        location: &'static Location<'static>,
    }
}

impl<'a, T> RecvFuture<'a, T> {
    #[inline]
    #[track_caller]
    pub(super) fn new(channel: Option<&'a Channel<T>>) -> Self {
        Self {
            operation: Operation::new(channel, Inbox::new(true)),
            location: Location::caller(),
        }
    }
}

impl<T> Future for RecvFuture<'_, T> {
    type Output = Option<T>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        let this = self.project();
        this.operation.poll(cx, this.location)
    }
}

case_by_operation!(RecvFuture, Option<T>, |_, received| received);

pin_project! {
    /// The case `Some(value) = rx.recv()`, to which a closed and drained channel is nil.
    pub struct RecvValue<'a, T> {
        #[pin]
        operation: Operation<'a, T, Receiving<false>>,
    }
}

impl<'a, T> RecvValue<'a, T> {
    #[inline]
    pub(crate) fn new(receive: RecvFuture<'a, T>) -> Self {
        let operation = Operation::new(receive.operation.channel(), Inbox::new(false));
        Self { operation }
    }
}

case_by_operation!(RecvValue, T, |_, received: Option<T>| {
    received.expect("this case is never told of closing")
});
