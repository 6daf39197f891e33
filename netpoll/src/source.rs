//! The socket's side: a descriptor that is registered for as long as it is held.

use std::sync::Arc;
use std::{error, fmt, io};

use crate::{AsDescriptor, Interest, Netpoller, Registration};

/// A non-blocking descriptor that a [`Netpoller`] watches for as long as this value lives.
#[derive(Debug)]
pub struct Source<T> {
    // Dropped first: the descriptor must leave the poller before it is closed.
    registration: Registration,
    io: T,
}

impl<T: AsDescriptor + 'static> Source<T> {
    /// Registers `io`, with nothing ready until the kernel says so.
    ///
    /// `io` must not borrow its descriptor. A source can be forgotten, which ends the borrow while
    /// the netpoller still uses the number.
    pub fn new(
        poller: &Arc<Netpoller>,
        io: T,
        interest: Interest,
    ) -> Result<Self, RegisterError<T>> {
        match Registration::new(poller, &io, interest) {
            Ok(registration) => Ok(Self { registration, io }),
            Err(error) => Err(RegisterError { io, error }),
        }
    }
}

impl<T> Source<T> {
    /// A source that no kernel watches. Its readiness comes from [`Registration::assume`] alone.
    pub fn in_memory(io: T) -> Self {
        let registration = Registration::in_memory();
        Self { registration, io }
    }

    /// The descriptor's readiness.
    #[inline]
    pub fn registration(&self) -> &Registration {
        &self.registration
    }

    /// The descriptor.
    #[inline]
    pub fn get_ref(&self) -> &T {
        &self.io
    }

    /// Stops watching the descriptor and returns it.
    pub fn into_inner(self) -> T {
        self.io
    }
}

/// A descriptor that could not be registered, and the reason.
pub struct RegisterError<T> {
    /// The descriptor, untouched.
    pub io: T,
    /// The reason.
    pub error: io::Error,
}

impl<T> fmt::Debug for RegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.error, f)
    }
}

impl<T> fmt::Display for RegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl<T> error::Error for RegisterError<T> {}

impl<T> From<RegisterError<T>> for io::Error {
    fn from(failure: RegisterError<T>) -> Self {
        failure.error
    }
}
