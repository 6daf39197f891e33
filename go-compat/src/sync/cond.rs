//! Condition variables.

use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use event_listener::{Event, EventListener, Listener};
use gosched_executor::budget;
use gosched_executor::wait::{self, WaitReason};

use super::MutexGuard;

/// Lets goroutines wait, with a [`Mutex`](super::Mutex) unlocked, for a change to its data.
///
/// ```
/// use gosched::sync::{Cond, Mutex};
///
/// static READY: Mutex<bool> = Mutex::new(false);
/// static CHANGED: Cond = Cond::new();
///
/// # gosched::block_on(async {
/// gosched::go(async {
///     *READY.lock().await = true;
///     CHANGED.broadcast();
/// });
/// let mut ready = READY.lock().await;
/// while !*ready {
///     ready = CHANGED.wait(ready).await;
/// }
/// # });
/// ```
#[derive(Default)]
pub struct Cond {
    event: Event,
    /// How many broadcasts there have been. The event's lock orders it with the notifications.
    broadcasts: AtomicUsize,
}

impl Cond {
    /// A condition variable that nobody waits on.
    pub const fn new() -> Self {
        Self {
            event: Event::new(),
            broadcasts: AtomicUsize::new(0),
        }
    }

    /// Unlocks the mutex, waits for a [`signal`] or a [`broadcast`], and locks it again.
    ///
    /// Dropping the future leaves the mutex unlocked, and passes on a signal that it had received.
    ///
    /// [`signal`]: Self::signal
    /// [`broadcast`]: Self::broadcast
    #[track_caller]
    pub fn wait<'a, T: ?Sized>(
        &self,
        guard: MutexGuard<'a, T>,
    ) -> impl Future<Output = MutexGuard<'a, T>> {
        let relock = MutexGuard::mutex(&guard).lock();
        let site = Location::caller();
        async move {
            let mut ticket = Ticket {
                cond: self,
                stage: Stage::Listening(self.event.listen()),
                broadcasts: self.broadcasts.load(Relaxed),
                site,
            };
            drop(guard);
            (&mut ticket).await;
            let guard = relock.await;
            ticket.stage = Stage::Used;
            guard
        }
    }

    /// Wakes the goroutine that has waited longest, if there is one.
    #[doc(alias = "notify_one")]
    pub fn signal(&self) {
        self.event.notify_additional(1);
    }

    /// Wakes every goroutine that is waiting.
    #[doc(alias = "notify_all")]
    pub fn broadcast(&self) {
        self.broadcasts.fetch_add(1, Relaxed);
        self.event.notify(usize::MAX);
    }
}

impl fmt::Debug for Cond {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cond").finish_non_exhaustive()
    }
}

/// A place among the waiters, which is ready once it has been notified.
struct Ticket<'a> {
    cond: &'a Cond,
    stage: Stage,
    broadcasts: usize,
    site: &'static Location<'static>,
}

enum Stage {
    Listening(EventListener),
    Notified,
    Used,
}

impl Future for Ticket<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        ready!(budget::spend(cx));
        if let Stage::Listening(listener) = &mut self.stage
            && Pin::new(listener).poll(cx).is_pending()
        {
            wait::note(WaitReason::Cond, self.site);
            return Poll::Pending;
        }
        self.stage = Stage::Notified;
        Poll::Ready(())
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let notified = match std::mem::replace(&mut self.stage, Stage::Used) {
            Stage::Listening(listener) => listener.discard(),
            Stage::Notified => true,
            Stage::Used => false,
        };
        // A broadcast has reached everybody who could have had this notification instead.
        if notified && self.cond.broadcasts.load(Relaxed) == self.broadcasts {
            self.cond.signal();
        }
    }
}
