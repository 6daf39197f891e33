use std::any::Any;
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};
use std::{fmt, io};

use super::relay::Relay;
use super::{Id, blocking};
use crate::budget;
use crate::unwind::lock;

/// Awaits to a task's output. Dropping it lets the task run on.
pub struct JoinHandle<T> {
    task: Joinable<T>,
    relay: Option<Relay>,
    /// Gives the handle tokio's auto traits, so that what compiles here compiles there.
    sync_if_send: PhantomData<Mutex<Box<T>>>,
}

enum Joinable<T> {
    Goroutine(gosched_executor::JoinHandle<T>),
    Blocking(blocking::Outcome<T>),
}

impl<T> Joinable<T> {
    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<T, JoinError>> {
        match self {
            Self::Goroutine(task) => gosched_executor::budget::nested(|| Pin::new(task).poll(cx))
                .map_err(JoinError::of_goroutine),
            Self::Blocking(task) => task.poll(cx),
        }
    }
}

impl<T> JoinHandle<T> {
    #[inline]
    pub(crate) fn new(goroutine: gosched_executor::JoinHandle<T>) -> Self {
        Self::of(Joinable::Goroutine(goroutine))
    }

    pub(super) fn blocking(outcome: blocking::Outcome<T>) -> Self {
        Self::of(Joinable::Blocking(outcome))
    }

    #[inline]
    fn of(task: Joinable<T>) -> Self {
        Self {
            task,
            relay: None,
            sync_if_send: PhantomData,
        }
    }

    /// Drops the task's future instead of polling it again. A blocking task that has begun runs on.
    pub fn abort(&self) {
        match &self.task {
            Joinable::Goroutine(task) => task.abort(),
            Joinable::Blocking(task) => task.status().abort(),
        }
    }

    /// Whether the task has ended.
    pub fn is_finished(&self) -> bool {
        match &self.task {
            Joinable::Goroutine(task) => task.is_finished(),
            Joinable::Blocking(task) => task.status().is_finished(),
        }
    }

    /// A handle that can abort the task, but not join it.
    pub fn abort_handle(&self) -> AbortHandle {
        AbortHandle(match &self.task {
            Joinable::Goroutine(task) => Abortable::Goroutine(task.abort_handle()),
            Joinable::Blocking(task) => Abortable::Blocking(task.status().clone()),
        })
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        match &self.task {
            Joinable::Goroutine(task) => Id::of(task.id()),
            Joinable::Blocking(task) => task.status().id,
        }
    }

    /// Polls without spending any budget, so `Pending` means that the task has not ended. The
    /// waker must not panic.
    #[inline]
    pub(super) fn poll_free(&mut self, cx: &mut Context<'_>) -> Poll<Result<T, JoinError>> {
        self.task.poll(cx)
    }

    fn poll_relayed(&mut self, cx: &mut Context<'_>) -> Poll<Result<T, JoinError>> {
        if self.is_finished() {
            return self.task.poll(&mut Context::from_waker(Waker::noop()));
        }
        let relayed = self.relay.get_or_insert_default().to(cx.waker());
        self.task.poll(&mut Context::from_waker(&relayed))
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        budget::charge(cx, |cx| {
            if budget::is_task_waker(cx.waker()) {
                self.poll_free(cx)
            } else {
                self.poll_relayed(cx)
            }
        })
    }
}

impl<T> UnwindSafe for JoinHandle<T> {}
impl<T> RefUnwindSafe for JoinHandle<T> {}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle")
            .field("id", &self.id())
            .finish()
    }
}

/// Aborts a task, but cannot join it.
#[derive(Clone)]
pub struct AbortHandle(Abortable);

#[derive(Clone)]
enum Abortable {
    Goroutine(gosched_executor::AbortHandle),
    Blocking(Arc<blocking::Status>),
}

impl UnwindSafe for AbortHandle {}
impl RefUnwindSafe for AbortHandle {}

impl AbortHandle {
    /// See [`JoinHandle::abort`].
    pub fn abort(&self) {
        match &self.0 {
            Abortable::Goroutine(task) => task.abort(),
            Abortable::Blocking(task) => task.abort(),
        }
    }

    /// Whether the task has ended.
    pub fn is_finished(&self) -> bool {
        match &self.0 {
            Abortable::Goroutine(task) => task.is_finished(),
            Abortable::Blocking(task) => task.is_finished(),
        }
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        match &self.0 {
            Abortable::Goroutine(task) => Id::of(task.id()),
            Abortable::Blocking(task) => task.id,
        }
    }
}

impl fmt::Debug for AbortHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortHandle")
            .field("id", &self.id())
            .finish()
    }
}

type Payload = Box<dyn Any + Send>;

/// A task gave no output: it panicked, or was cancelled.
pub struct JoinError {
    id: Id,
    /// The mutex makes it `Sync`, and the box keeps results small.
    panic: Option<Box<Mutex<Payload>>>,
}

impl JoinError {
    #[cold]
    pub(super) fn new(id: Id, panic: Option<Payload>) -> Self {
        let panic = panic.map(|payload| Box::new(Mutex::new(payload)));
        Self { id, panic }
    }

    #[cold]
    fn of_goroutine(error: gosched_executor::JoinError) -> Self {
        let id = Id::of(error.id());
        Self::new(id, error.try_into_panic().ok().map(|it| it.into_payload()))
    }

    /// The message of a panic whose payload is a string.
    fn message(&self) -> Option<String> {
        let payload = lock(self.panic.as_ref()?);
        let literal = payload.downcast_ref::<&str>().map(ToString::to_string);
        literal.or_else(|| payload.downcast_ref().cloned())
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
        let panic = self.panic.take().ok_or(self)?;
        Ok(panic.into_inner().unwrap_or_else(PoisonError::into_inner))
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
        match self.message() {
            None if self.is_cancelled() => f.write_str("was cancelled"),
            None => f.write_str("panicked"),
            Some(message) => write!(f, "panicked with message {message:?}"),
        }
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = self.id;
        match self.message() {
            None if self.is_cancelled() => write!(f, "JoinError::Cancelled({id:?})"),
            None => write!(f, "JoinError::Panic({id:?}, ...)"),
            Some(message) => write!(f, "JoinError::Panic({id:?}, {message:?}, ...)"),
        }
    }
}

impl std::error::Error for JoinError {}

impl From<JoinError> for io::Error {
    fn from(error: JoinError) -> Self {
        Self::other(error)
    }
}
