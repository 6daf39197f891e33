//! Time: the clock, each P's timers, and the two futures on which every other timer is built.

mod clock;
mod sleep;
mod timeout;
mod timers;
mod wheel;
#[cfg(test)]
mod wheel_tests;

pub use self::clock::now;
pub(crate) use self::clock::{Clock, Nanos};
pub use self::sleep::{Sleep, sleep, sleep_until};
pub use self::timeout::{Elapsed, Timeout, timeout, timeout_at};
pub(crate) use self::timers::Timers;
