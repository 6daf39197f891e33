//! A descriptor's non-blocking flag.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(super) use unix::Mode;
#[cfg(windows)]
pub(super) use windows::Mode;
