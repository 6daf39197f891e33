//! Which of a P's goroutines runs next.
//!
//! 1. Run-next, so that goroutines which talk share a cache. Such a chain gets one slice.
//! 2. Arrivals and the ring, by turns. So a request waits for one queued poll, not for all.
//! 3. In the ring, awaited children come first, newest first. A tree of goroutines then never
//!    exists whole. Such a *descent* gets a longer slice, and is then set aside in one piece.
//! 4. The rest of the ring, oldest first, with the global queue on every 61st turn.

use std::iter;

use super::Scheduler;
use super::local::Pushed;
use crate::clock::Nanos;
use crate::goroutine::Runnable;
use crate::policy::{DESCENT_SLICE, GLOBAL_TURN, SLICE};
use crate::queue::{Batch, HALF, Permit};

#[derive(Debug)]
pub(super) struct Order {
    /// Whether the latest goroutine was an arrival, or in the run-next chain of one.
    serves_arrival: bool,
    /// How many goroutines at the back of the ring are awaited children.
    descent: usize,
    turns_to_global: u32,
    /// A batch may push another out of the ring, so each gets the turns to run through.
    turns_to_batch: usize,
    /// The first checkpoint of the run-next chain.
    chain_since: Option<Nanos>,
    /// The first checkpoint since the front of the ring had a turn.
    descent_since: Option<Nanos>,
}

impl Order {
    pub(super) fn new() -> Self {
        Self {
            serves_arrival: false,
            descent: 0,
            turns_to_global: GLOBAL_TURN,
            turns_to_batch: 0,
            chain_since: None,
            descent_since: None,
        }
    }

    /// Starts on a P that has nothing queued.
    pub(super) fn restart(&mut self) {
        *self = Self {
            turns_to_global: self.turns_to_global,
            ..Self::new()
        };
    }

    /// Starts on a P that was taken from another M. If every poll loses its P, each M has only one
    /// turn, so the turns go by how often the P has changed hands.
    pub(super) fn inherit(&mut self, own: &mut Permit<'_>) {
        let turn = own.count_inheritance();
        *self = Self {
            serves_arrival: turn % 2 == 1,
            turns_to_global: GLOBAL_TURN - turn % GLOBAL_TURN,
            ..Self::new()
        };
        if self.serves_arrival {
            self.end_chain(own);
        }
    }

    pub(super) fn serves_arrival(&self) -> bool {
        self.serves_arrival
    }

    #[inline(always)]
    pub(super) fn next(&mut self, own: &mut Permit<'_>, scheduler: &Scheduler) -> Option<Runnable> {
        if let Some(next) = own.ring.take_next() {
            return Some(next);
        }
        self.chain_since = None;
        if !std::mem::take(&mut self.serves_arrival)
            && let Some(arrival) = self.next_arrival(own)
        {
            return Some(arrival);
        }
        if self.descent > 0
            && let Some(child) = self.next_child(own)
        {
            return Some(child);
        }
        self.descent_since = None;
        self.turns_to_global -= 1;
        if self.turns_to_global == 0
            && let Some(global) = self.global_turn(own, scheduler)
        {
            return Some(global);
        }
        (own.own_ring().pop_front()).or_else(|| self.next_arrival(own))
    }

    #[inline(always)]
    fn next_arrival(&mut self, own: &mut Permit<'_>) -> Option<Runnable> {
        (own.own_arrivals().pop_front()).inspect(|_| self.serves_arrival = true)
    }

    #[inline(always)]
    fn next_child(&mut self, own: &mut Permit<'_>) -> Option<Runnable> {
        let child = own.own_ring().pop_back();
        // Thieves take from the front, so they reach the descent only when it is all there is.
        self.descent = if child.is_some() { self.descent - 1 } else { 0 };
        child
    }

    #[inline(never)]
    fn global_turn(&mut self, own: &mut Permit<'_>, scheduler: &Scheduler) -> Option<Runnable> {
        self.turns_to_global = GLOBAL_TURN;
        self.turns_to_batch = self.turns_to_batch.saturating_sub(GLOBAL_TURN as usize);
        let batch = || {
            scheduler
                .global
                .evacuated
                .pop()
                .or_else(|| own.overflow.pop())
        };
        let batch = (self.turns_to_batch == 0).then(batch).flatten();
        let spilled = batch.and_then(|batch| self.adopt_batch(own, batch));
        let Some(injected) = scheduler.global.injected.pop() else {
            return spilled;
        };
        self.push_all(own, spilled);
        Some(injected)
    }

    /// Takes from the global queue, for a P that has nothing else.
    pub(super) fn next_global(
        &mut self,
        own: &mut Permit<'_>,
        scheduler: &Scheduler,
    ) -> Option<Runnable> {
        let (global, procs) = (&scheduler.global, scheduler.processors.procs());
        self.adopt_arrivals(own, scheduler, global.arrivals.take_share(procs))
            .or_else(|| self.adopt(own, global.injected.take_share(procs)))
            .or_else(|| {
                let batch = own.overflow.pop().or_else(|| global.evacuated.pop())?;
                self.adopt_batch(own, batch)
            })
    }

    /// Takes in goroutines from elsewhere, and returns the one to run now.
    pub(super) fn adopt(
        &mut self,
        own: &mut Permit<'_>,
        mut runnables: impl Iterator<Item = Runnable>,
    ) -> Option<Runnable> {
        let first = runnables.next()?;
        self.push_all(own, runnables);
        Some(first)
    }

    pub(super) fn adopt_batch(&mut self, own: &mut Permit<'_>, batch: Batch) -> Option<Runnable> {
        let count = batch.runnables.len();
        self.turns_to_batch = own.ring.len() + count;
        if !batch.is_descent {
            return self.adopt(own, batch.runnables.into_iter());
        }
        self.push_all(own, batch.runnables);
        self.descent = count;
        self.next_child(own)
    }

    pub(super) fn adopt_arrivals(
        &mut self,
        own: &mut Permit<'_>,
        scheduler: &Scheduler,
        mut arrivals: impl Iterator<Item = Runnable>,
    ) -> Option<Runnable> {
        let first = arrivals.next()?;
        arrivals.for_each(|it| own.push_arrival(it, &scheduler.global));
        self.serves_arrival = true;
        Some(first)
    }

    /// Adds to the back of the ring, which ends a descent.
    #[inline(always)]
    fn push_all(&mut self, own: &mut Permit<'_>, runnables: impl IntoIterator<Item = Runnable>) {
        for runnable in runnables {
            own.push_back(runnable);
            self.descent = 0;
        }
    }

    #[inline(always)]
    pub(super) fn after_poll(&mut self, pushed: Pushed) {
        match pushed {
            Pushed::Nothing => {}
            // Not for an arrival, or each request's children would overtake those of the last.
            Pushed::AwaitedChildren(count) if !self.serves_arrival => self.descent += count,
            Pushed::AwaitedChildren(_) | Pushed::Others => self.descent = 0,
        }
    }

    /// Puts a goroutine that has yielded behind those that wait.
    #[inline(always)]
    pub(super) fn after_yield(
        &mut self,
        own: &mut Permit<'_>,
        scheduler: &Scheduler,
        runnable: Runnable,
    ) {
        if own.ring.len() == 0 && !own.ring.has_next() {
            self.let_global_go_first(own, scheduler);
        }
        self.push_all(own, [runnable]);
    }

    #[inline(never)]
    fn let_global_go_first(&mut self, own: &mut Permit<'_>, scheduler: &Scheduler) {
        if !(scheduler.global.is_empty() && own.overflow.is_empty()) {
            let first = self.next_global(own, scheduler);
            self.push_all(own, first);
        }
    }

    /// Ends a slice that has run out, and makes room for the global queue.
    pub(super) fn checkpoint(&mut self, own: &mut Permit<'_>, scheduler: &Scheduler, now: Nanos) {
        let has_lasted =
            |since: &mut Option<Nanos>, slice| now.since(*since.get_or_insert(now)) >= slice;
        let (global, backlog) = (&scheduler.global, own.backlog());
        if backlog == 0 && global.is_empty() {
            (self.chain_since, self.descent_since) = (None, None);
        } else if has_lasted(&mut self.descent_since, DESCENT_SLICE) {
            self.set_descent_aside(own);
        } else if has_lasted(&mut self.chain_since, SLICE) {
            self.end_chain(own);
        }
        // The 61st turn takes only one, and is far off when polls are slow.
        if self.descent == 0 && own.ring.len() <= HALF {
            self.push_all(
                own,
                global.injected.take_share(scheduler.processors.procs()),
            );
        }
    }

    /// Run-next goes to the back of the ring, or in a descent, behind one sibling.
    fn end_chain(&mut self, own: &mut Permit<'_>) {
        let Some(next) = own.ring.take_next() else {
            return;
        };
        let sibling = (self.descent > 0).then(|| self.next_child(own)).flatten();
        own.push_back(next);
        if let Some(sibling) = sibling {
            own.push_back(sibling);
            self.descent += 2;
        }
    }

    /// The oldest child becomes a descent of its own, since its younger siblings may never end.
    #[cold]
    fn set_descent_aside(&mut self, own: &mut Permit<'_>) {
        let next = own.ring.take_next();
        let children = iter::from_fn(|| own.own_ring().pop_back()).take(self.descent);
        let mut younger: Vec<_> = next.into_iter().chain(children).collect();
        let oldest = Vec::from_iter(younger.pop());
        younger.reverse();
        for runnables in [oldest, younger] {
            let is_descent = true;
            own.overflow.push(Batch {
                runnables,
                is_descent,
            });
        }
        (self.descent, self.descent_since) = (0, None);
    }
}
