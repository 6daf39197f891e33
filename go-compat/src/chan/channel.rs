//! What the ends of a channel share: a buffer and two lists of waiters, under one lock.
//!
//! # Hand-offs
//!
//! Whoever arrives second does the work of both sides. A sender writes into a waiting receiver; a
//! receiver takes from a waiting sender. The woken side finds its result without locking.
//!
//! A receive can be dropped after it was handed a value. So each hand-off has a *ticket*, its
//! number in send order, and is *settled* when the value is collected or has come back.
//! Values that come back go ahead of the buffer, in the order of their tickets. Receivers are told
//! "closed" only when every hand-off is settled.
//!
//! # Invariants
//!
//! A receiver waits only while the buffer is empty, and a sender only while it is full. The
//! exception is a select that was passed over while paused, and it looks again before it sleeps.
//!
//! # The summary
//!
//! Every change is [published](Channel::publish) in the lock's word: one bit for "a send may be
//! ready", one for "a receive may be ready", and a count of changes. So an operation that must
//! wait clones its waker before it locks, and a select passes over idle channels without locking.
//! A third bit, [`PLAIN`], admits a short path that touches only the buffer.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::task::{Poll, Waker};

use event_listener::{Event, EventListener};

use crate::primitives::atomic::AtomicUsize;
use crate::primitives::atomic::Ordering::Relaxed;
use crate::primitives::back_off;
use crate::wait::{Claim, Guard, Lock, WaitList, wake_each};

pub(super) const MAY_SEND: usize = 1;
pub(super) const MAY_RECEIVE: usize = 2;
/// The channel is only a queue: it is open, nobody waits, and nothing was given back.
const PLAIN: usize = 4;
const ONE_CHANGE: usize = 8;

/// The parts of [`Channel::settled`].
const CLOSING: usize = 1;
const ONE_SETTLED: usize = 2;

/// A buffer of up to this many slots is never shrunk, so that ordinary channels stop allocating.
const KEPT_SLOTS: usize = 4096;
/// A draining buffer is considered for shrinking whenever its length is a multiple of this.
const SHRINK_STEP: usize = 512;

/// This many changes during a short back-off mean that another thread is in a burst.
const BURST: usize = 4;

pub(super) struct Channel<T> {
    pub(super) state: Lock<State<T>>,
    /// Counts settled hand-offs. Its [`CLOSING`] bit tells whoever settles one to take the lock.
    settled: AtomicUsize,
    /// What streams wait on. They are never handed a value: see `Receiver::poll_next`.
    streams: Event,
    pub(super) senders: AtomicUsize,
    pub(super) receivers: AtomicUsize,
}

pub(super) struct State<T> {
    buffer: VecDeque<T>,
    pub(super) capacity: usize,
    pub(super) senders: WaitList<Option<T>>,
    pub(super) receivers: WaitList<Inbox<T>>,
    pub(super) phase: Phase,
    /// Whether a stream is waiting.
    watched: bool,
    next_ticket: u64,
    /// The values that were given back, by ticket. They count as buffered, and come first.
    returned: BTreeMap<u64, T>,
}

/// Each phase's number is what it makes ready.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Open = 0,
    /// Closed to senders, but a value that was handed off may still come back.
    Closing = MAY_SEND as isize,
    Closed = (MAY_SEND | MAY_RECEIVE) as isize,
}

/// Where a receive gets its value. It stays empty if the channel is closed.
pub(super) struct Inbox<T> {
    /// The value, and its ticket if it was handed off.
    pub(super) value: Option<(T, u64)>,
    /// If not, a closed and drained channel is as good as nil.
    pub(super) sees_close: bool,
}

/// Whether an operation happened and, if it completed a waiter, that waiter's waker.
pub(super) type Outcome = Poll<Option<Waker>>;

impl<T> Inbox<T> {
    #[inline]
    pub(super) fn new(sees_close: bool) -> Self {
        let value = None;
        Self { value, sees_close }
    }

    #[inline(always)]
    fn fill(&mut self, slot: &mut Option<T>, ticket: u64) {
        if let Some(value) = slot.take() {
            self.value = Some((value, ticket));
        }
    }

    #[inline(always)]
    pub(super) fn take(&mut self) -> Option<T> {
        self.value.take().map(|(value, _)| value)
    }
}

impl<T> State<T> {
    /// Sends the value in `slot`, where it stays if the channel is closed.
    #[inline(always)]
    pub(super) fn send(&mut self, slot: &mut Option<T>) -> Outcome {
        if self.phase != Phase::Open {
            return Poll::Ready(None);
        }
        if let Some(receiver) = self.hand_off(slot, self.next_ticket) {
            self.next_ticket += 1;
            return Poll::Ready(Some(receiver));
        }
        if self.len() >= self.capacity {
            return Poll::Pending;
        }
        Self::push(&mut self.buffer, slot);
        Poll::Ready(None)
    }

    /// Receives into `inbox`.
    #[inline(always)]
    pub(super) fn receive(&mut self, inbox: &mut Inbox<T>) -> Outcome {
        if !self.returned.is_empty() && self.pop_returned(inbox) || self.pop(inbox) {
            return Poll::Ready(self.refill());
        }
        match self.phase {
            Phase::Open => (self.senders)
                .complete_first(|slot| inbox.fill(slot, 0))
                .map_or(Poll::Pending, |sender| Poll::Ready(Some(sender))),
            Phase::Closed if inbox.sees_close => Poll::Ready(None),
            Phase::Closed | Phase::Closing => Poll::Pending,
        }
    }

    /// Whether a send would happen now, for a select that must not pair with its `own` cases.
    #[inline]
    pub(super) fn can_send(&self, own: Option<&Claim>) -> bool {
        self.phase != Phase::Open
            || self.len() < self.capacity
            || (self.len() == 0 && self.receivers.has_peer(own))
    }

    /// Like [`can_send`](Self::can_send), for a receive.
    #[inline]
    pub(super) fn can_receive(&self, own: Option<&Claim>, sees_close: bool) -> bool {
        self.len() > 0
            || match self.phase {
                Phase::Open => self.senders.has_peer(own),
                Phase::Closing => false,
                Phase::Closed => sees_close,
            }
    }

    #[inline(always)]
    fn hand_off(&mut self, slot: &mut Option<T>, ticket: u64) -> Option<Waker> {
        // What is buffered was sent earlier, and must not be overtaken.
        if self.receivers.is_empty() || self.len() > 0 {
            return None;
        }
        (self.receivers).complete_first(|inbox| inbox.fill(slot, ticket))
    }

    #[inline]
    fn push(buffer: &mut VecDeque<T>, slot: &mut Option<T>) {
        if let Some(value) = slot.take() {
            buffer.push_back(value);
        }
    }

    /// Follows the removal of a buffered value: the first waiting sender takes the room.
    #[inline(always)]
    fn refill(&mut self) -> Option<Waker> {
        if self.senders.is_empty() || self.len() >= self.capacity || self.phase != Phase::Open {
            return None;
        }
        (self.senders).complete_first(|slot| Self::push(&mut self.buffer, slot))
    }

    #[inline(always)]
    fn pop(&mut self, inbox: &mut Inbox<T>) -> bool {
        let Some(value) = self.buffer.pop_front() else {
            return false;
        };
        inbox.value = Some((value, 0));
        let (len, slots) = (self.buffer.len(), self.buffer.capacity());
        if size_of::<T>() > 0
            && slots > KEPT_SLOTS
            && len.is_multiple_of(SHRINK_STEP)
            && len <= slots / 8
        {
            self.shrink();
        }
        true
    }

    #[cold]
    fn shrink(&mut self) {
        self.buffer.shrink_to(self.buffer.capacity() / 4);
    }

    #[cold]
    fn pop_returned(&mut self, inbox: &mut Inbox<T>) -> bool {
        inbox.value = self.returned.pop_first().map(|(_, value)| (value, 0));
        inbox.value.is_some()
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.buffer.len() + self.returned.len()
    }

    #[inline(always)]
    fn buffer_readiness(&self, len: usize) -> usize {
        (usize::from(len < self.capacity) * MAY_SEND) | (usize::from(len > 0) * MAY_RECEIVE)
    }

    #[inline(always)]
    fn readiness(&self) -> usize {
        let others = (usize::from(!self.receivers.is_empty()) * MAY_SEND)
            | (usize::from(!self.senders.is_empty()) * MAY_RECEIVE)
            | self.phase as usize;
        let plain = others == 0 && !self.watched && self.returned.is_empty();
        self.buffer_readiness(self.len()) | others | (usize::from(plain) * PLAIN)
    }
}

impl<T> Channel<T> {
    pub(super) fn new(capacity: usize) -> Self {
        let state = State {
            buffer: VecDeque::new(),
            capacity,
            senders: WaitList::new(),
            receivers: WaitList::new(),
            phase: Phase::Open,
            watched: false,
            next_ticket: 0,
            returned: BTreeMap::new(),
        };
        let summary = state.readiness();
        Self {
            state: Lock::with_summary(state, summary),
            settled: AtomicUsize::new(0),
            streams: Event::new(),
            senders: AtomicUsize::new(1),
            receivers: AtomicUsize::new(1),
        }
    }

    /// Locks for a send or a receive.
    #[inline(always)]
    pub(super) fn lock(&self) -> Guard<'_, State<T>> {
        self.state.lock_after(|| self.give_way())
    }

    /// Lets a thread that is in a burst go on for a few microseconds. Taking turns with it would
    /// move the channel between cores for every value, which costs several times the operation.
    #[cold]
    fn give_way(&self) {
        let changes = || self.state.hint() / ONE_CHANGE;
        for round in [2, 5, 5, 5] {
            let before = changes();
            back_off(round);
            if changes().wrapping_sub(before) < BURST {
                break;
            }
        }
    }

    /// Locks if the summary has [`PLAIN`] and `operation`.
    #[inline(always)]
    fn lock_plain(&self, operation: usize) -> Option<Guard<'_, State<T>>> {
        let admits = |summary| summary & (PLAIN | operation) == PLAIN | operation;
        let state = admits(self.state.hint()).then(|| self.lock())?;
        admits(state.summary()).then_some(state)
    }

    /// Buffers the value in `slot` if that is all that a send has to do.
    #[inline(always)]
    pub(super) fn send_plainly(&self, slot: &mut Option<T>) -> bool {
        let Some(mut state) = self.lock_plain(MAY_SEND) else {
            return false;
        };
        State::push(&mut state.buffer, slot);
        Self::publish_plainly(state);
        true
    }

    /// Takes a buffered value if that is all that a receive has to do.
    #[inline(always)]
    pub(super) fn receive_plainly(&self, inbox: &mut Inbox<T>) -> bool {
        let Some(mut state) = self.lock_plain(MAY_RECEIVE) else {
            return false;
        };
        state.pop(inbox);
        Self::publish_plainly(state);
        true
    }

    /// `false` if the operation, [`MAY_SEND`] or [`MAY_RECEIVE`], would have to wait.
    #[inline]
    pub(super) fn may(&self, operation: usize) -> bool {
        (self.state.peek()).is_none_or(|summary| summary & operation != 0)
    }

    /// The number of changes so far, wrapping.
    #[inline]
    pub(super) fn version(&self) -> usize {
        self.state.summary() / ONE_CHANGE
    }

    /// Unlocks after a change, then wakes `peer` and any streams that the change concerns.
    #[inline(always)]
    pub(super) fn publish(&self, mut state: Guard<'_, State<T>>, peer: Option<Waker>) {
        let readiness = state.readiness();
        let changes = (state.summary() | (ONE_CHANGE - 1)) + 1;
        state.set_summary(changes | readiness);
        let streams = state.watched && readiness & MAY_RECEIVE != 0;
        if streams {
            state.watched = false;
        }
        drop(state);
        if streams {
            self.wake_streams();
        }
        if let Some(peer) = peer {
            peer.wake();
        }
    }

    #[inline(always)]
    fn publish_plainly(mut state: Guard<'_, State<T>>) {
        let changes = (state.summary() | (ONE_CHANGE - 1)) + 1;
        let readiness = PLAIN | state.buffer_readiness(state.buffer.len());
        state.set_summary(changes | readiness);
    }

    #[cold]
    fn wake_streams(&self) {
        self.streams.notify(usize::MAX);
    }

    /// Performs `operation` unless it would have to wait. `kind` is as for [`may`](Self::may).
    #[inline]
    pub(super) fn try_now(
        &self,
        kind: usize,
        operation: impl FnOnce(&mut State<T>) -> Outcome,
    ) -> bool {
        if !self.may(kind) {
            return false;
        }
        let mut state = self.lock();
        operation(&mut state)
            .map(|peer| self.publish(state, peer))
            .is_ready()
    }

    /// A listener for the next chance to receive, or `None` if there is one now.
    pub(super) fn watch(&self) -> Option<EventListener> {
        let listener = self.streams.listen();
        let mut state = self.state.lock();
        let waits = !state.can_receive(None, true);
        if waits {
            state.watched = true;
            state.set_summary(state.summary() & !PLAIN);
        }
        drop(state);
        waits.then_some(listener)
    }

    /// Records that a value that was handed off will not come back.
    #[inline]
    pub(super) fn settle(&self) {
        // `Relaxed`: updates of one word are ordered, so either `close` sees this one, or this one
        // sees `CLOSING`.
        if self.settled.fetch_add(ONE_SETTLED, Relaxed) & CLOSING != 0 {
            self.close();
        }
    }

    /// Takes back the value of a dropped receive.
    #[cold]
    pub(super) fn give_back(&self, value: T, ticket: u64) {
        let mut slot = Some(value);
        let mut state = self.state.lock();
        let receiver = state.hand_off(&mut slot, ticket);
        let Some(value) = slot else {
            return self.publish(state, receiver);
        };
        state.returned.insert(ticket, value);
        self.publish(state, None);
        self.settle();
    }

    /// Refuses further sends, and releases the waiters that have nothing left to wait for.
    #[cold]
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        let settled = self.settled.fetch_or(CLOSING, Relaxed) & !CLOSING;
        let handed_off = (state.next_ticket as usize).wrapping_mul(ONE_SETTLED);
        state.phase = if settled == handed_off {
            Phase::Closed
        } else {
            Phase::Closing
        };
        let waiters = !(state.senders.is_empty() && state.receivers.is_empty());
        self.publish(state, None);
        if waiters {
            wake_each(|| self.release_one());
        }
    }

    fn release_one(&self) -> Option<Waker> {
        let mut state = self.state.lock();
        let sender = state.senders.complete_first(|_| ());
        if sender.is_some() || state.phase != Phase::Closed || state.len() > 0 {
            return sender;
        }
        (state.receivers).complete_first_if(|inbox| inbox.sees_close, |_| ())
    }

    /// Closes a channel that has no receiver left, and drops what nobody can receive.
    pub(super) fn abandon(&self) {
        self.close();
        let mut state = self.state.lock();
        let _values = (mem::take(&mut state.returned), mem::take(&mut state.buffer));
        drop(state);
    }

    pub(super) fn len(&self) -> usize {
        self.state.lock().len()
    }

    pub(super) fn capacity(&self) -> usize {
        self.state.lock().capacity
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().phase != Phase::Open
    }
}
