use std::any::Any;
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll};
use std::{fmt, io};

use gosched_executor::{GoroutineId, Panic};

use crate::budget;

/// Awaits to a task's output. Dropping it lets the task run on.
pub struct JoinHandle<T>(gosched_executor::JoinHandle<T>, SyncIfSend<T>);

/// Gives the handle tokio's auto traits, so that what compiles here compiles there.
type SyncIfSend<T> = PhantomData<Mutex<Box<T>>>;

impl<T> JoinHandle<T> {
    #[inline]
    pub(crate) fn new(goroutine: gosched_executor::JoinHandle<T>) -> Self {
        Self(goroutine, PhantomData)
    }

    /// Drops the task's future instead of polling it again.
    pub fn abort(&self) {
        self.0.abort();
    }

    /// Whether the task has ended.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// A handle that can abort the task, but not join it.
    pub fn abort_handle(&self) -> AbortHandle {
        AbortHandle(self.0.abort_handle())
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        Id(self.0.id())
    }

    /// Polls without spending any budget, so `Pending` means that the task has not ended.
    #[inline]
    pub(super) fn poll_free(&mut self, cx: &mut Context<'_>) -> Poll<Result<T, JoinError>> {
        gosched_executor::budget::nested(|| Pin::new(&mut self.0).poll(cx)).map_err(JoinError::new)
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        budget::charge(cx, |cx| self.poll_free(cx))
    }
}

impl<T> UnwindSafe for JoinHandle<T> {}
impl<T> RefUnwindSafe for JoinHandle<T> {}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Aborts a task, but cannot join it.
#[derive(Clone, Debug)]
pub struct AbortHandle(gosched_executor::AbortHandle);

impl UnwindSafe for AbortHandle {}
impl RefUnwindSafe for AbortHandle {}

impl AbortHandle {
    /// See [`JoinHandle::abort`].
    pub fn abort(&self) {
        self.0.abort();
    }

    /// Whether the task has ended.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        Id(self.0.id())
    }
}

/// Names a task. It prints as the goroutine's number in gosched's dumps.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(super) GoroutineId);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Id({self})")
    }
}

/// A task gave no output: it panicked, or was cancelled.
pub struct JoinError {
    id: Id,
    panic: Option<Panic>,
}

impl JoinError {
    #[cold]
    fn new(error: gosched_executor::JoinError) -> Self {
        Self {
            id: Id(error.id()),
            panic: error.try_into_panic().ok(),
        }
    }

    /// Whether the task was aborted, or its runtime shut down.
    pub fn is_cancelled(&self) -> bool {
        self.panic.is_none()
    }

    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        self.panic.is_some()
    }

    /// The panic's payload. Panics if the task was cancelled.
    #[track_caller]
    pub fn into_panic(self) -> Box<dyn Any + Send> {
        self.try_into_panic().expect("the task did not panic")
    }

    /// The panic's payload, or the error itself if the task was cancelled.
    pub fn try_into_panic(mut self) -> Result<Box<dyn Any + Send>, Self> {
        self.panic.take().map(Panic::into_payload).ok_or(self)
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.id
    }
}

// Both formats are tokio's, because they end up in logs that people search.
impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {} ", self.id)?;
        match self.panic.as_ref().map(Panic::message) {
            None => f.write_str("was cancelled"),
            Some(None) => f.write_str("panicked"),
            Some(Some(message)) => write!(f, "panicked with message {message:?}"),
        }
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = self.id;
        match self.panic.as_ref().map(Panic::message) {
            None => write!(f, "JoinError::Cancelled({id:?})"),
            Some(None) => write!(f, "JoinError::Panic({id:?}, ...)"),
            Some(Some(message)) => write!(f, "JoinError::Panic({id:?}, {message:?}, ...)"),
        }
    }
}

impl std::error::Error for JoinError {}

impl From<JoinError> for io::Error {
    fn from(error: JoinError) -> Self {
        Self::other(error)
    }
}
