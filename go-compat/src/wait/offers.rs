//! The one rule for a turn that is offered and not taken: a lock, a value or a signal.
//!
//! The waiter is woken, and moves to a second list until it comes. The offer *lapses*, and the turn
//! passes on, when the waiter has had its chance:
//!
//! - Its [host](Host) has ended two polls without it. The first may have begun before the offer.
//! - Its host has ended, or waits in a nested `block_on`.
//! - Time has passed, and the scheduler cannot speak for it. It belongs to another executor, or its
//!   host is stuck in one poll. Time is kept only while an offer keeps somebody out.
//!
//! So a waiter whose goroutine is merely queued keeps its turn. A waiter that comes after a lapse has
//! shown that it is only slow, and next time gets twice as long.
//!
//! # Invariant
//!
//! A host does not end before each open offer to its futures is overdue. So under the source's lock,
//! the host of an offer that is not overdue is alive.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::Arc;
use std::task::Waker;

use gosched_executor::wait::{Host, Occasion, Poller};

use super::list::{Offer, Offered};
use super::{Status, WaitList, Waiter, Watch};
use crate::primitives::{back_off, const_fn};

/// The polls, or the ticks, after which a waiter has had its chance.
const CHANCES: u16 = 2;
/// The ticks for which a host may stay queued, since its runtime may never be driven again.
const LONGEST_QUEUE: u16 = 500;
const MOST_DOUBLINGS: u32 = 14;

/// What offers turns. It keeps its [`Offers`] under its lock.
///
/// # Safety
///
/// It begins with the [`link`](super::link) for its type, and does not move while it has offers. Its
/// destructor calls [`Self::detach`].
pub(crate) unsafe trait Source: Sized {
    /// The value of a waiter.
    type Slot;

    /// The ticks after which a task of another executor has had its chance.
    const FOREIGN_TICKS: u16 = CHANCES;

    fn with_offers<R>(&self, body: impl FnOnce(&mut Offers<Self::Slot>) -> R) -> R;

    /// Passes on the turns that are [overdue](Offers::take_overdue), and keeps time if it must. It
    /// calls no waker, but adds it to `woken`.
    fn pass_on(&self, woken: &mut Vec<Waker>);

    /// Cuts every tie to hosts and timers. Only forgotten futures can have left any.
    fn detach(&self) {
        let mut round = 0;
        let watch = loop {
            if let Some(watch) = self.with_offers(|offers| offers.try_detach(self)) {
                break watch;
            }
            back_off(round);
            round += 1;
        };
        watch.inspect(|watch| watch.detach());
    }
}

/// The waiters that have been offered a turn, oldest first.
pub(crate) struct Offers<T> {
    open: WaitList<T>,
    /// Made when first needed.
    watch: Option<Arc<Watch>>,
    /// The hosts that may hold a link to the source.
    links: usize,
    has_overdue: bool,
    /// Whether the watch has been asked for a tick.
    is_timed: bool,
}

impl<T> Offers<T> {
    const_fn! {
        pub(crate) fn new() -> Self {
            Self { open: WaitList::new(), watch: None, links: 0, has_overdue: false, is_timed: false }
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Whether to call [`Source::pass_on`] after unlocking.
    #[inline]
    pub(crate) fn has_overdue(&self) -> bool {
        self.has_overdue
    }

    /// Offers a turn to the first waiter of `line` that can be woken, whose value `fill` gets.
    #[inline(always)]
    #[must_use = "wake it after unlocking"]
    pub(crate) fn offer_first<S: Source<Slot = T>>(
        &mut self,
        source: &S,
        line: &mut WaitList<T>,
        fill: impl FnOnce(&mut T),
    ) -> Option<Waker> {
        line.offer_first(&mut self.open, fill, |open, poller| {
            let mut offer = Offer::default();
            // SAFETY: the waiter's waker keeps its host alive.
            if let Some(host) = poller.host().map(|host| unsafe { host.as_ref() }) {
                // SAFETY: `detach` waits for every link that is counted.
                offer.is_linked = unsafe { host.link(NonNull::from(source).cast()) };
                self.links += usize::from(offer.is_linked);
                if !offer.is_linked {
                    offer.is_overdue = !Self::note(open, &mut self.watch, source, host, poller);
                    self.has_overdue |= offer.is_overdue;
                }
            }
            offer
        })
    }

    /// Tells a host whose slot is in use. Returns false if it is away.
    #[cold]
    fn note<S: Source>(
        open: &mut WaitList<T>,
        watch: &mut Option<Arc<Watch>>,
        source: &S,
        host: &Host,
        poller: Poller,
    ) -> bool {
        // One note stands for all of a host's offers.
        let is_noted = |last: Offered<'_, T>| {
            last.poller == poller && !last.offer.is_linked && !last.offer.is_overdue
        };
        open.last_offered().is_some_and(is_noted)
            || host.note(watch.get_or_insert_with(|| Watch::new(source)).clone())
    }

    /// Closes the offer to `waiter`, which has come or is giving up. Returns false if there is none.
    ///
    /// # Safety
    ///
    /// `waiter` waits for nothing but `source`.
    #[inline(always)]
    pub(crate) unsafe fn close<S: Source>(&mut self, source: &S, waiter: &Waiter<T>) -> bool {
        let is_open = waiter.status() == Status::Offered;
        if is_open {
            let unlink = |it: Offered<'_, T>| Self::unlink(&mut self.links, source, &it);
            // SAFETY: the caller's promise.
            unsafe { self.open.remove_offered(waiter, unlink) };
        }
        is_open
    }

    #[inline(always)]
    fn unlink<S: Source>(links: &mut usize, source: &S, offered: &Offered<'_, T>) {
        let Some(host) = offered.poller.host().filter(|_| offered.offer.is_linked) else {
            return;
        };
        // SAFETY: the host has yet to resolve the link, which it does under this lock before it ends.
        let host = unsafe { host.as_ref() };
        if offered.poller.is_current() {
            host.unlink_in_poll();
        } else if !host.unlink(NonNull::from(source).cast()) {
            return;
        }
        *links -= 1;
    }

    /// The value of the oldest offer, if that is to a future of whoever is polling, and not to
    /// `own`. That future cannot be taking it now, and may have been shelved.
    #[inline(always)]
    pub(crate) fn oldest_to_sibling(
        &mut self,
        own: Option<&Waiter<T>>,
        waker: Option<&Waker>,
    ) -> Option<&mut T> {
        if own.is_some_and(|own| self.open.begins_with(own)) {
            return None;
        }
        let oldest = self.open.first_offered()?;
        oldest.poller.is_polling(waker).then_some(oldest.value)
    }

    /// Lets the oldest offer lapse, after `take` has had its value.
    pub(crate) fn take_oldest<S: Source>(&mut self, source: &S, mut take: impl FnMut(&mut T)) {
        self.open.remove_lapsed(1, |offered| {
            Self::unlink(&mut self.links, source, &offered);
            take(offered.value);
            true
        });
    }

    /// Lets the offers that are overdue lapse, after `take` has had their values.
    pub(crate) fn take_overdue<S: Source>(&mut self, source: &S, mut take: impl FnMut(&mut T)) {
        if std::mem::take(&mut self.has_overdue) {
            self.open.remove_lapsed(usize::MAX, |offered| {
                let is_overdue = offered.offer.is_overdue;
                if is_overdue {
                    Self::unlink(&mut self.links, source, &offered);
                    take(offered.value);
                }
                is_overdue
            });
        }
    }

    /// Whether the oldest offer is to a task of another executor.
    #[inline]
    pub(crate) fn oldest_is_foreign(&mut self) -> bool {
        (self.open.first_offered()).is_some_and(|oldest| oldest.poller.host().is_none())
    }

    pub(crate) fn is_timed(&self) -> bool {
        self.is_timed
    }

    /// The watch to [arm](Watch::arm) after unlocking, unless that has been done.
    #[cold]
    pub(crate) fn start_timing<S: Source>(&mut self, source: &S) -> Option<Arc<Watch>> {
        (!std::mem::replace(&mut self.is_timed, true)).then(|| self.watch(source))
    }

    fn watch<S: Source>(&mut self, source: &S) -> Arc<Watch> {
        (self.watch.get_or_insert_with(|| Watch::new(source))).clone()
    }

    /// Shows `judge` each offer that is not overdue. It says whether that now is.
    fn judge(&mut self, mut judge: impl FnMut(&mut Offered<'_, T>, u16) -> bool) {
        self.open.remove_lapsed(usize::MAX, |mut offered| {
            let patience = 1 << offered.lapses.min(MOST_DOUBLINGS);
            if !offered.offer.is_overdue && judge(&mut offered, patience) {
                (offered.offer.is_overdue, self.has_overdue) = (true, true);
            }
            false
        });
    }

    /// Trades the link that `host` has taken from its slot for a count on the watch.
    pub(super) fn resolve<S: Source>(&mut self, source: &S, host: &Host) -> Arc<Watch> {
        self.links -= 1;
        self.open.remove_lapsed(usize::MAX, |offered| {
            offered.offer.is_linked &= offered.poller.host() != Some(host.into());
            false
        });
        self.watch(source)
    }

    /// Counts a poll of `host` against its offers. Returns whether any is not overdue.
    pub(super) fn count_poll(&mut self, host: &Host, occasion: Occasion) -> bool {
        let mut is_open = false;
        self.judge(|Offered { offer, poller, .. }, patience| {
            poller.host() == Some(host.into()) && {
                offer.polls += 1;
                let is_overdue = occasion == Occasion::Away || offer.polls >= CHANCES * patience;
                is_open |= !is_overdue;
                is_overdue
            }
        });
        is_open
    }

    /// Counts a tick against every offer. A test in virtual time must not depend on real time, so
    /// there each gets as long as a host that is queued.
    pub(crate) fn count_tick<S: Source>(&mut self, is_virtual: bool) {
        self.is_timed = false;
        self.judge(|Offered { offer, poller, .. }, patience| {
            // SAFETY: the invariant.
            let limit = if is_virtual || unsafe { poller.is_between_polls() } {
                LONGEST_QUEUE
            } else {
                S::FOREIGN_TICKS
            };
            offer.ticks = offer.ticks.saturating_add(1);
            offer.ticks >= limit.saturating_mul(patience)
        });
    }

    /// Returns the watch, or `None` while a host is resolving a link.
    #[inline]
    fn try_detach<S: Source>(&mut self, source: &S) -> Option<Option<Arc<Watch>>> {
        while !self.is_empty() {
            self.take_oldest(source, |_| ());
        }
        (self.links == 0).then(|| self.watch.take())
    }
}
