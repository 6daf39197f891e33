//! How and why a context ends.

use std::sync::Arc;
use std::{error, fmt, io};

/// Why a context ended, in the words of whoever ended it.
pub type Cause = Arc<dyn error::Error + Send + Sync>;

/// What any error, and any string, converts into.
pub(super) type BoxError = Box<dyn error::Error + Send + Sync>;

/// How a context ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Error {
    /// It or an ancestor was cancelled.
    #[doc(alias = "Cancelled")]
    Canceled,
    /// Its deadline passed.
    DeadlineExceeded,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Canceled => "context canceled",
            Self::DeadlineExceeded => "context deadline exceeded",
        })
    }
}

impl error::Error for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        match error {
            // Not `Interrupted`, which I/O loops take as a reason to try again.
            Error::Canceled => Self::other(error),
            Error::DeadlineExceeded => Self::new(io::ErrorKind::TimedOut, error),
        }
    }
}
