//! What these tests poll by hand.

pub(crate) use testkit::{Manual, now, waiting};

/// A `select!` as a future.
macro_rules! selecting {
    ($($cases:tt)*) => { async { gosched::select! { $($cases)* } } };
}
pub(crate) use selecting;
