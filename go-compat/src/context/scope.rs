//! The tree of contexts that can end.
//!
//! A child owns its parent, and is listed in it without being owned, so it frees itself.
//!
//! No timer runs for a deadline. Whoever looks at a scope, or tries to end it, first compares the
//! deadline with the clock, and whoever waits for it brings a timer along. A child's deadline is
//! never later than its parent's, so it need not look further up.
#![allow(unsafe_code)]

use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Instant;

use gosched_executor::time::now;

use super::{Cause, Error, drop_chain};
use crate::wait::{Latch, Lock, Status, WaitList, Waiter};

#[derive(Clone)]
pub(super) struct Deadline {
    pub(super) at: Instant,
    pub(super) cause: Option<Cause>,
}

#[derive(Clone)]
struct Ending {
    error: Error,
    cause: Option<Cause>,
}

pub(super) struct Scope {
    parent: Option<Arc<Scope>>,
    /// Its entry among its parent's children. A scope never leaves its `Arc`, so this is pinned.
    entry: Waiter<Weak<Scope>>,
    deadline: Option<Deadline>,
    /// Its summary is the [`code`] of the ending.
    state: Lock<State>,
    /// Set just after the ending.
    pub(super) ended: Latch,
}

struct State {
    children: WaitList<Weak<Scope>>,
    ending: Option<Ending>,
}

const LIVE: usize = 0;

fn code(error: Error) -> usize {
    1 + error as usize
}

impl Scope {
    pub(super) fn new(parent: Option<&Arc<Self>>, own: Option<Deadline>) -> Arc<Self> {
        let inherited = parent.and_then(|parent| parent.deadline.as_ref());
        let deadline = own.filter(|own| inherited.is_none_or(|other| own.at <= other.at));
        let sooner = deadline.is_some();
        let build = |this| Self {
            parent: parent.cloned(),
            entry: Waiter::new(this),
            deadline: deadline.or_else(|| inherited.cloned()),
            state: Lock::new(State {
                children: WaitList::new(),
                ending: None,
            }),
            ended: Latch::new(),
        };
        let Some(parent) = parent else {
            return Arc::new(build(Weak::new()));
        };
        let scope = Arc::new_cyclic(|this| build(this.clone()));
        // If both deadlines have passed, the parent's cause came first.
        if sooner {
            parent.err();
        }
        let mut state = parent.state.lock();
        if let Some(ending) = state.ending.clone() {
            drop(state);
            scope.mark(ending);
        } else {
            // SAFETY: the entry is pinned, this is its only list, and `drop` takes it out.
            unsafe {
                let entry = Pin::new_unchecked(&scope.entry);
                _ = state.children.push(entry, Waker::noop().clone());
            }
        }
        scope
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.deadline.as_ref().map(|deadline| deadline.at)
    }

    #[inline]
    pub(super) fn err(&self) -> Option<Error> {
        if self.state.summary() == LIVE {
            if self.deadline().is_none_or(|deadline| now() < deadline) {
                return None;
            }
            self.expire();
        }
        let canceled = self.state.summary() == code(Error::Canceled);
        Some(if canceled {
            Error::Canceled
        } else {
            Error::DeadlineExceeded
        })
    }

    pub(super) fn cause(&self) -> Option<Cause> {
        self.err()?;
        let Ending { error, cause } = self.state.lock().ending.clone()?;
        Some(cause.unwrap_or_else(|| Arc::new(error)))
    }

    /// Ends the scope because its deadline has passed.
    pub(super) fn expire(&self) {
        if let Some(deadline) = &self.deadline {
            self.end(deadline.ending());
        }
    }

    /// Cancels the scope, and says whether this call is what ended it.
    #[inline]
    pub(super) fn cancel(&self, cause: Option<Cause>) -> bool {
        let error = Error::Canceled;
        self.end(Ending { error, cause }) == Some(error)
    }

    /// Ends the scope and its descendants. Returns how, unless it had ended.
    fn end(&self, ending: Ending) -> Option<Error> {
        let mut clock = None;
        let ending = self.expiry(&mut clock).unwrap_or(ending);
        let error = ending.error;
        let (first, has_children) = self.mark(ending);
        if has_children {
            self.end_descendants(clock);
        }
        first.then_some(error)
    }

    /// The ending that the deadline has brought. Reads the time into `clock` if it is needed.
    fn expiry(&self, clock: &mut Option<Instant>) -> Option<Ending> {
        let passed = |deadline: &&Deadline| deadline.at <= *clock.get_or_insert_with(now);
        self.deadline.as_ref().filter(passed).map(Deadline::ending)
    }

    /// Ends this scope alone. Returns whether it was live, and whether it has children.
    fn mark(&self, ending: Ending) -> (bool, bool) {
        let mut state = self.state.lock();
        let (first, has_children) = (state.ending.is_none(), !state.children.is_empty());
        if first {
            state.set_summary(code(ending.error));
            state.ending = Some(ending);
            drop(state);
            self.ended.set();
        }
        (first, has_children)
    }

    /// Walks the subtree depth first. The links to parents serve as the stack.
    fn end_descendants(&self, mut clock: Option<Instant>) {
        let mut below: Option<Arc<Self>> = None;
        loop {
            let scope = below.as_deref().unwrap_or(self);
            if let Some((child, inherited)) = scope.take_child() {
                let (_, has_children) = child.mark(child.expiry(&mut clock).unwrap_or(inherited));
                if has_children {
                    below = Some(child);
                }
            } else if std::ptr::eq(scope, self) {
                return;
            } else {
                below = scope.parent.clone();
            }
        }
    }

    /// Unlists a living child of a scope that has ended, and says how it ended.
    fn take_child(&self) -> Option<(Arc<Self>, Ending)> {
        loop {
            let mut child = Weak::new();
            let mut state = self.state.lock();
            let _noop = (state.children).complete_first(|entry| child = std::mem::take(entry))?;
            let ending = state.ending.clone().expect("the scope has ended");
            drop(state);
            if let Some(child) = child.upgrade() {
                return Some((child, ending));
            }
        }
    }
}

impl Deadline {
    fn ending(&self) -> Ending {
        Ending {
            error: Error::DeadlineExceeded,
            cause: self.cause.clone(),
        }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        if let Some(parent) = &self.parent
            && self.entry.status() == Status::Queued
        {
            // SAFETY: this is the entry's only list.
            _ = unsafe { parent.state.lock().children.remove(&self.entry) };
        }
        drop_chain(self.parent.take(), |scope| &scope.parent);
    }
}
