//! A blocking task: a job for the [pool](crate::runtime::blocking), and the way to its result.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use super::{Id, JoinError, JoinHandle};
use crate::runtime::blocking::Job;
use crate::unwind::{contain, lock};

/// Dropping the job cancels the task.
pub(crate) fn task<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> (Job, JoinHandle<T>) {
    let shared = Arc::new(Shared {
        status: Arc::new(Status {
            id: Id::for_blocking_task(),
            is_aborted: AtomicBool::new(false),
            is_finished: AtomicBool::new(false),
        }),
        mailbox: Mutex::new(Mailbox {
            result: None,
            joiner: None,
        }),
    });
    let mut queued = Queued {
        work: Some(work),
        shared: shared.clone(),
    };
    let job = Box::new(move || queued.finish(!queued.shared.status.is_aborted.load(Relaxed)));
    (job, JoinHandle::blocking(Outcome(shared)))
}

/// What an [`AbortHandle`](super::AbortHandle) needs, which does not know the output's type.
#[derive(Debug)]
pub(super) struct Status {
    pub(super) id: Id,
    is_aborted: AtomicBool,
    is_finished: AtomicBool,
}

impl Status {
    pub(super) fn abort(&self) {
        self.is_aborted.store(true, Relaxed);
    }

    pub(super) fn is_finished(&self) -> bool {
        // Acquire, with the store in `Shared::deliver`.
        self.is_finished.load(Acquire)
    }
}

struct Shared<T> {
    status: Arc<Status>,
    mailbox: Mutex<Mailbox<T>>,
}

struct Mailbox<T> {
    result: Option<Result<T, JoinError>>,
    joiner: Option<Waker>,
}

impl<T> Shared<T> {
    fn deliver(&self, result: Result<T, JoinError>) {
        let mut mailbox = lock(&self.mailbox);
        mailbox.result = Some(result);
        self.status.is_finished.store(true, Release);
        let joiner = mailbox.joiner.take();
        drop(mailbox);
        if let Some(joiner) = joiner {
            joiner.wake();
        }
    }
}

impl<T> Drop for Shared<T> {
    /// As for any task, an output that nobody took may panic as it is dropped.
    fn drop(&mut self) {
        let _current = self.status.id.enter();
        let result = lock(&self.mailbox).result.take();
        contain(|| drop(result));
    }
}

struct Queued<F: FnOnce() -> T, T> {
    work: Option<F>,
    shared: Arc<Shared<T>>,
}

impl<F: FnOnce() -> T, T> Queued<F, T> {
    /// Runs the work or drops it, unless that has been done.
    fn finish(&mut self, run: bool) {
        let Some(work) = self.work.take() else {
            return;
        };
        let id = self.shared.status.id;
        let _current = id.enter();
        let result = match catch_unwind(AssertUnwindSafe(|| run.then(work))) {
            Ok(Some(output)) => Ok(output),
            unfinished => Err(JoinError::new(id, unfinished.err())),
        };
        self.shared.deliver(result);
    }
}

impl<F: FnOnce() -> T, T> Drop for Queued<F, T> {
    fn drop(&mut self) {
        self.finish(false);
    }
}

/// The joiner's side.
pub(super) struct Outcome<T>(Arc<Shared<T>>);

impl<T> Outcome<T> {
    pub(super) fn status(&self) -> &Arc<Status> {
        &self.0.status
    }

    /// The waker is one of ours, so it may be cloned and dropped under the lock.
    pub(super) fn poll(&self, cx: &mut Context<'_>) -> Poll<Result<T, JoinError>> {
        let mut mailbox = lock(&self.0.mailbox);
        if let Some(result) = mailbox.result.take() {
            return Poll::Ready(result);
        }
        assert!(
            !self.status().is_finished(),
            "JoinHandle polled after completion"
        );
        mailbox.joiner = Some(cx.waker().clone());
        Poll::Pending
    }
}
