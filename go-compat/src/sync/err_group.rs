//! Goroutines that succeed or fail together.

use std::fmt;
use std::panic::Location;
use std::sync::{Arc, Mutex, PoisonError};

use futures::FutureExt;
use gosched_executor::layer::go_at;

use super::{Permit, Semaphore, WaitGroup};
use crate::context::{Cancel, Context};

/// A group of goroutines that reports the first error among them. Clones share one group.
///
/// ```
/// use gosched::context::Context;
/// use gosched::sync::ErrGroup;
///
/// # gosched::block_on(async {
/// let (group, ctx) = ErrGroup::with_context(&Context::background());
/// group.go(async move { Ok(ctx.done().await) }).await;
/// group.go(async { Err("no such host") }).await;
/// assert_eq!(group.wait().await, Err("no such host"));
/// # });
/// ```
pub struct ErrGroup<E> {
    running: WaitGroup,
    limit: Option<Semaphore>,
    verdict: Arc<Verdict<E>>,
}

struct Verdict<E> {
    first_error: Mutex<Option<E>>,
    context: Option<GroupContext<E>>,
}

struct GroupContext<E> {
    cancel: Cancel,
    describe: fn(&E) -> String,
}

impl<E: Send + 'static> ErrGroup<E> {
    /// A group with no limit and no context.
    pub fn new() -> Self {
        Self::around(None)
    }

    /// A group, and a child of `parent` that is cancelled by the first error or when
    /// [`wait`](Self::wait) returns. The error's message becomes its [cause](Context::cause).
    pub fn with_context(parent: &Context) -> (Self, Context)
    where
        E: fmt::Display,
    {
        let (context, cancel) = parent.with_cancel();
        let describe = E::to_string;
        let group = Self::around(Some(GroupContext { cancel, describe }));
        (group, context)
    }

    fn around(context: Option<GroupContext<E>>) -> Self {
        Self {
            running: WaitGroup::new(),
            limit: None,
            verdict: Arc::new(Verdict {
                first_error: Mutex::new(None),
                context,
            }),
        }
    }

    /// Lets at most `limit` goroutines run at once, of those started from now on through this
    /// handle and its later clones.
    ///
    /// # Panics
    ///
    /// If `limit` is zero, since nothing could ever start.
    #[track_caller]
    pub fn set_limit(&mut self, limit: usize) {
        assert!(limit > 0, "the limit of an ErrGroup must be at least 1");
        self.limit = Some(Semaphore::new(limit));
    }

    /// Waits until the group is below its limit, then starts `task` as a goroutine.
    #[track_caller]
    #[must_use = "the goroutine starts only when this is awaited"]
    pub fn go<F>(&self, task: F) -> impl Future<Output = ()>
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
    {
        // Boxed at once, since a large one could not be moved through the combinators.
        let (task, site) = (Box::pin(task), Location::caller());
        let admission = match &self.limit {
            Some(limit) => limit.acquire(1).map(Some).left_future(),
            None => std::future::ready(None).right_future(),
        };
        admission.map(move |permit| self.start(task, permit, site))
    }

    /// Starts `task` as a goroutine, or hands it back if the group is at its limit.
    #[track_caller]
    pub fn try_go<F>(&self, task: F) -> Result<(), F>
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
    {
        match self.limit.as_ref().map(|limit| limit.try_acquire(1)) {
            Some(None) => return Err(task),
            permit => self.start(Box::pin(task), permit.flatten(), Location::caller()),
        }
        Ok(())
    }

    fn start<F>(&self, task: F, permit: Option<Permit>, site: &'static Location<'static>)
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
    {
        let verdict = self.verdict.clone();
        let judged = task.map(move |result| {
            if let Err(error) = result {
                verdict.fail(error);
            }
            // Only now, so that whoever starts next finds the context cancelled.
            drop(permit);
        });
        go_at(site, self.running.counting(judged));
    }

    /// Waits for all the goroutines, and moves the first error out of the group.
    #[track_caller]
    pub fn wait(&self) -> impl Future<Output = Result<(), E>> {
        self.running.wait().map(|()| {
            if let Some(context) = &self.verdict.context {
                context.cancel.cancel();
            }
            self.verdict.first_error().take().map_or(Ok(()), Err)
        })
    }
}

impl<E> Verdict<E> {
    fn first_error(&self) -> std::sync::MutexGuard<'_, Option<E>> {
        (self.first_error.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    fn fail(&self, error: E) {
        // `Display` is the user's code, so it runs before the lock is taken.
        let cancellation = (self.context.as_ref()).map(|it| (&it.cancel, (it.describe)(&error)));
        let mut first_error = self.first_error();
        if first_error.is_none() {
            *first_error = Some(error);
            drop(first_error);
            if let Some((cancel, cause)) = cancellation {
                cancel.cancel_with(cause);
            }
        }
    }
}

impl<E> Clone for ErrGroup<E> {
    fn clone(&self) -> Self {
        Self {
            running: self.running.clone(),
            limit: self.limit.clone(),
            verdict: self.verdict.clone(),
        }
    }
}

impl<E: Send + 'static> Default for ErrGroup<E> {
    fn default() -> Self {
        Self::new()
    }
}

impl<E> fmt::Debug for ErrGroup<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ErrGroup")
            .field("running", &self.running)
            .field("limit", &self.limit.as_ref().map(Semaphore::capacity))
            .finish_non_exhaustive()
    }
}
