//! Who waits, who has been called, and who is starving.
//!
//! A called waiter is in no list. The line only keeps the sum of what it has promised, in two
//! generations: the calls that the watchdog is timing, and those made since. A call remembers its
//! generation, so a whole generation lapses without anybody being visited.

use std::task::Waker;
use std::time::{Duration, Instant};

use super::{ALL, NOTIFY, OCCUPIED, RESERVED, Request, WRITER};
use crate::wait::WaitList;

/// How long a waiter may be passed by newcomers: Go's starvation threshold.
const PATIENCE: Duration = Duration::from_millis(1);
/// How often it may be passed, which bounds the wait when a virtual clock stands still.
const MOST_PASSES: u8 = 64;

/// What the line knows of one waiter.
pub(super) struct Ticket {
    request: Request,
    since: Instant,
    /// How often it was called and found the permits gone.
    passes: u8,
    starving: bool,
    /// The generation of its call, or zero.
    called_in: u64,
}

impl Ticket {
    pub(super) fn new(request: Request, since: Instant) -> Self {
        Self {
            request,
            since,
            passes: 0,
            starving: false,
            called_in: 0,
        }
    }

    pub(super) fn pass_over(&mut self) {
        self.passes = self.passes.saturating_add(1);
    }
}

/// The sums of one generation's open calls.
#[derive(Default)]
struct Calls {
    permits: u64,
    starving: usize,
}

/// The right and the duty to time one generation of calls.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Watch(u64);

pub(super) struct Line {
    pub(super) waiters: WaitList<Ticket>,
    /// How many of them want every permit.
    pub(super) writers: usize,
    generation: u64,
    recent: Calls,
    /// The generation before, until it lapses.
    watched: Option<Calls>,
    last_call: Option<Instant>,
}

impl Line {
    pub(super) fn new() -> Self {
        Self {
            waiters: WaitList::new(),
            writers: 0,
            generation: 1,
            recent: Calls::default(),
            watched: None,
            last_call: None,
        }
    }

    /// The permits that called waiters are coming for.
    pub(super) fn promised(&self) -> u64 {
        self.recent.permits + self.watched.as_ref().map_or(0, |calls| calls.permits)
    }

    /// Whether the first waiter should be called when `free` permits are.
    ///
    /// Readers are called in relay, each by the one before. Waking them all at once spreads them
    /// over the cores, where they collide with the next writer and all wait again.
    pub(super) fn next_fits(&mut self, free: u64) -> bool {
        let promised = self.promised();
        (self.waiters.front()).is_some_and(|Ticket { request, .. }| {
            promised + request.permits <= free && (!request.is_shared() || promised == 0)
        })
    }

    /// What the fast paths must know.
    pub(super) fn flags(&mut self) -> u64 {
        let occupied = !self.waiters.is_empty() || self.promised() > 0;
        let reserved = self.waiters.front().is_some_and(|next| next.starving)
            || self.recent.starving > 0
            || self
                .watched
                .as_ref()
                .is_some_and(|calls| calls.starving > 0);
        let writer = self.writers > 0 || self.promised() >= ALL;
        // If the next waiter could not fit beside the called ones, they will call it.
        let notify = self.next_fits(ALL);
        let flag = |flag: u64, set: bool| if set { flag } else { 0 };
        flag(NOTIFY, notify)
            | flag(OCCUPIED, occupied)
            | flag(RESERVED, reserved)
            | flag(WRITER, writer)
    }

    /// Decides whether the first waiter is starving.
    ///
    /// Age alone is not enough while the line moves quickly. Everybody in a long line is old, and
    /// reserving the lock for each would cost a switch for every acquisition, without end.
    pub(super) fn review(&mut self, now: Instant) {
        let long_ago = |then| now.saturating_duration_since(then) > PATIENCE;
        if let Some(next) = self.waiters.front() {
            let held_up = next.passes > 0 || self.last_call.is_none_or(long_ago);
            next.starving |= (held_up && long_ago(next.since)) || next.passes >= MOST_PASSES;
        }
    }

    #[must_use = "wake it after unlocking"]
    pub(super) fn call_next(&mut self, now: Instant) -> Option<Waker> {
        self.waiters.complete_first(|ticket| {
            self.writers -= ticket.request.writers();
            ticket.called_in = self.generation;
            self.recent.permits += ticket.request.permits;
            self.recent.starving += usize::from(ticket.starving);
            self.last_call = Some(now);
        })
    }

    /// Strikes off the call of a waiter that has come or has given up, unless it has lapsed.
    pub(super) fn close_call(&mut self, ticket: &mut Ticket) {
        let calls = match (std::mem::take(&mut ticket.called_in), &mut self.watched) {
            (called_in, _) if called_in == self.generation => &mut self.recent,
            (called_in, Some(watched)) if called_in + 1 == self.generation => watched,
            _ => return,
        };
        calls.permits -= ticket.request.permits;
        calls.starving -= usize::from(ticket.starving);
    }

    /// Starts timing the recent calls, if they keep somebody out and no others are being timed.
    pub(super) fn start_watch(&mut self, refused: bool) -> Option<Watch> {
        let in_the_way = self.recent.permits > 0 && (refused || !self.waiters.is_empty());
        (in_the_way && self.watched.is_none()).then(|| {
            self.watched = Some(std::mem::take(&mut self.recent));
            self.generation += 1;
            Watch(self.generation)
        })
    }

    pub(super) fn is_latest(&self, watch: Watch) -> bool {
        watch.0 == self.generation
    }

    /// Ends the watch, and says whether any call has lapsed with it.
    pub(super) fn end_watch(&mut self) -> bool {
        self.watched.take().is_some_and(|calls| calls.permits > 0)
    }
}
