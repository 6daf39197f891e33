//! Panics as values.

use std::any::Any;
use std::error::Error;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, PoisonError};
use std::{fmt, mem};

/// A panic that was caught. It prints as its message.
// The mutex makes it `Sync`, as an error should be, and the box keeps results small.
pub struct Panic(Box<Mutex<Box<dyn Any + Send>>>);

/// The payload's destructor is user code, and may panic in its turn.
impl Drop for Panic {
    fn drop(&mut self) {
        let payload = AssertUnwindSafe(self.take_payload());
        mem::forget(panic::catch_unwind(|| drop(payload)));
    }
}

impl Panic {
    #[inline(always)]
    pub(crate) fn catch<R>(body: impl FnOnce() -> R) -> Result<R, Self> {
        panic::catch_unwind(AssertUnwindSafe(body)).map_err(Self::new)
    }

    #[cold]
    fn new(payload: Box<dyn Any + Send>) -> Self {
        Self(Box::new(Mutex::new(payload)))
    }

    /// The message, unless the payload is not a string.
    pub fn message(&self) -> Option<String> {
        let payload = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let literal = payload.downcast_ref::<&str>().map(ToString::to_string);
        let shut_down = payload
            .is::<ShutDown>()
            .then(|| ShutDown::MESSAGE.to_owned());
        literal
            .or(shut_down)
            .or_else(|| payload.downcast_ref().cloned())
    }

    pub(crate) fn is_shut_down(&self) -> bool {
        self.0.lock().is_ok_and(|payload| payload.is::<ShutDown>())
    }

    /// The value that was given to `panic!`.
    pub fn into_payload(mut self) -> Box<dyn Any + Send> {
        self.take_payload()
    }

    fn take_payload(&mut self) -> Box<dyn Any + Send> {
        let payload = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        mem::replace(payload, Box::new(()))
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            self.message()
                .as_deref()
                .unwrap_or("a value that is not a string"),
        )
    }
}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Panic").field(&self.to_string()).finish()
    }
}

impl Error for Panic {}

/// The payload that cancels a goroutine from inside a poll, where it waits in a scope.
pub(crate) struct ShutDown;

impl ShutDown {
    pub(crate) const MESSAGE: &str =
        "the runtime shut down before the goroutines of a scope had ended";

    /// Past the panic hook, since nothing has gone wrong.
    pub(crate) fn unwind(self) -> ! {
        panic::resume_unwind(Box::new(self))
    }
}

/// Runs user code whose panic has nowhere to go but the panic hook, which has printed it.
#[inline(always)]
pub(crate) fn contain(body: impl FnOnce()) {
    _ = Panic::catch(body);
}
