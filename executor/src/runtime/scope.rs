//! Goroutines that borrow from their caller.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::panic::Location;
use std::{fmt, mem};

use super::start::start_borrowing;
use super::{Handle, block_on};
use crate::goroutine::{self, JoinError, JoinHandle, Kind};
use crate::panic::{Panic, ShutDown};
use crate::primitives::Lock;

/// Starts goroutines that may borrow the caller's variables, and blocks until they have all ended.
///
/// It blocks, rather than being awaited, because a future can be forgotten and a call cannot.
/// Other goroutines carry on meanwhile, as with [`block_on`].
///
/// ```
/// # use gosched_executor as gosched;
/// let mut numbers = [1, 2, 3, 4];
/// gosched::scope(|scope| {
///     for half in numbers.chunks_mut(2) {
///         scope.go(async move { half.reverse() });
///     }
/// });
/// assert_eq!(numbers, [2, 1, 4, 3]);
/// ```
///
/// # Panics
///
/// After they have all ended, with the first panic of `body` or of a goroutine. Also if the
/// runtime shuts down first, since the work is then not done. A goroutine of that runtime unwinds
/// silently instead, and counts as cancelled.
pub fn scope<'env, T>(body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> T) -> T {
    let scope = Scope {
        runtime: Handle::current(),
        members: Lock::default(),
        borrows: PhantomData,
    };
    let result = Panic::catch(|| body(&scope));
    let joining = AbortOnUnwind;
    // A goroutine adds its own children before it ends, so none is left when the list is empty.
    let take_running = || mem::take(&mut scope.members.lock().running);
    while let handles = take_running()
        && !handles.is_empty()
    {
        scope.join(handles);
    }
    mem::forget(joining);
    let mut failures = mem::take(&mut scope.members.lock().failures);
    // A cancellation must not hide a panic.
    failures.sort_by_key(JoinError::is_cancelled);
    let mut failures = failures.into_iter().map(JoinError::try_into_panic);
    match (result, failures.next()) {
        (Ok(output), None) => output,
        (Err(panic), _) | (_, Some(Ok(panic))) => panic.resume(),
        (_, Some(Err(_cancelled))) if goroutine::current_lives_in(&*scope.runtime.scheduler) => {
            ShutDown.unwind()
        }
        (_, Some(Err(_cancelled))) => panic!("{}", ShutDown::MESSAGE),
    }
}

/// Unwinding before the goroutines have ended would free what they borrow.
struct AbortOnUnwind;

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        std::process::abort();
    }
}

/// See [`scope`].
pub struct Scope<'scope, 'env: 'scope> {
    runtime: Handle,
    members: Lock<Members>,
    /// Invariant, as in `std::thread::Scope`.
    borrows: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

#[derive(Default)]
struct Members {
    running: Vec<JoinHandle<()>>,
    failures: Vec<JoinError>,
}

impl<'scope> Scope<'scope, '_> {
    /// Starts a goroutine that ends before the scope does.
    #[track_caller]
    pub fn go(&'scope self, future: impl Future<Output = ()> + Send + 'scope) {
        let scheduler = Some(&*self.runtime.scheduler);
        let keep = |handle| self.members.lock().running.push(handle);
        // SAFETY: `scope` joins every handle in the list before it returns or unwinds.
        unsafe { start_borrowing(scheduler, future, Location::caller(), Kind::Joinable, keep) };

        // Whenever the list is full, so that its size follows the goroutines that are alive.
        let running = &mut self.members.lock();
        if running.running.len() == running.running.capacity() {
            let Members { running, failures } = &mut **running;
            failures.extend(
                running
                    .extract_if(.., |handle| handle.is_finished())
                    .filter_map(failure_of),
            );
            running.reserve(running.len());
        }
    }

    fn join(&self, handles: Vec<JoinHandle<()>>) {
        block_on(async {
            for handle in handles {
                let failure = handle.await.err();
                self.members.lock().failures.extend(failure);
            }
        });
    }
}

fn failure_of(finished: JoinHandle<()>) -> Option<JoinError> {
    crate::budget::nested(|| futures::FutureExt::now_or_never(finished))?.err()
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
