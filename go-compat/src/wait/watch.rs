//! How a host or a timer reaches a [`Source`], which it can neither name nor keep alive.
#![allow(unsafe_code)]

use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};

use gosched_executor::Handle;
use gosched_executor::time::Sleep;
use gosched_executor::wait::{Host, Link, Occasion, Review};
use gosched_netpoll::wake_every;

use super::Source;
use super::timekeeper::start_tick;

/// The first field of a source of type `S`.
pub(crate) const fn link<S: Source>() -> Link {
    Link::new(|link, host| {
        // SAFETY: the source counts this link, and waits for it before it goes.
        let source = unsafe { link.cast::<S>().as_ref() };
        source.with_offers(|offers| offers.resolve(source, host))
    })
}

/// Why the offers are judged.
#[derive(Clone, Copy)]
enum Event<'a> {
    Host(&'a Host, Occasion),
    Tick { is_virtual: bool },
}

/// A source, with its type forgotten.
struct Target {
    source: NonNull<()>,
    judge: unsafe fn(NonNull<()>, Event<'_>, &mut Vec<Waker>) -> bool,
}

// SAFETY: `judge` works under the source's lock, and only moves values from one waiter to another.
// It neither uses nor drops them, so they need not be `Send`.
unsafe impl Send for Target {}

/// # Safety
///
/// `source` is an `S` that has not been detached.
unsafe fn judge<S: Source>(source: NonNull<()>, event: Event<'_>, woken: &mut Vec<Waker>) -> bool {
    // SAFETY: the caller's promise.
    let source = unsafe { source.cast::<S>().as_ref() };
    let is_open = source.with_offers(|offers| match event {
        Event::Host(host, occasion) => offers.count_poll(host, occasion),
        Event::Tick { is_virtual } => {
            offers.count_tick::<S>(is_virtual);
            false
        }
    });
    source.pass_on(woken);
    is_open
}

/// Stands for a source, and may outlive it.
pub(crate) struct Watch {
    /// Locked while the source is in use, so that detaching waits for that.
    target: Mutex<Option<Target>>,
    timing: Mutex<Timing>,
}

#[derive(Default)]
struct Timing {
    timer: Option<Pin<Box<Sleep>>>,
    /// Whether the latest runtime that asked for a tick had a paused clock.
    is_virtual: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Watch {
    #[cold]
    pub(super) fn new<S: Source>(source: &S) -> Arc<Self> {
        let target = Target {
            source: NonNull::from(source).cast(),
            judge: judge::<S>,
        };
        Arc::new(Self {
            target: Mutex::new(Some(target)),
            timing: Mutex::default(),
        })
    }

    /// Has the offers judged after one tick.
    #[cold]
    pub(crate) fn arm(self: Arc<Self>) {
        // Models run without time, so that it cannot hide a lost wake-up from them.
        if cfg!(all(test, gosched_loom)) {
            return;
        }
        let runtime = Handle::try_current();
        // Held meanwhile, so that a tick which comes at once cannot have its successor displaced.
        let mut timing = lock(&self.timing);
        timing.is_virtual = (runtime.as_ref()).map_or(timing.is_virtual, Handle::is_clock_paused);
        timing.timer = start_tick(runtime.as_ref(), self.clone().into());
    }

    pub(super) fn detach(&self) {
        *lock(&self.target) = None;
        lock(&self.timing).timer = None;
    }

    fn judge(&self, event: Event<'_>) -> bool {
        let mut woken = Vec::new();
        // SAFETY: the source has not been detached, and cannot be under this lock.
        let judge = |it: &Target| unsafe { (it.judge)(it.source, event, &mut woken) };
        let is_open = lock(&self.target).as_ref().is_some_and(judge);
        wake_every(woken.into_iter());
        is_open
    }
}

impl Review for Watch {
    fn review(&self, host: &Host, occasion: Occasion) -> bool {
        self.judge(Event::Host(host, occasion))
    }
}

impl Wake for Watch {
    fn wake(self: Arc<Self>) {
        let mut timing = lock(&self.timing);
        timing.timer = None;
        let is_virtual = timing.is_virtual;
        drop(timing);
        self.judge(Event::Tick { is_virtual });
    }
}
