//! What is asked of the operating system, apart from the netpoller.

pub(crate) mod children;
pub(crate) mod cpus;
pub(crate) mod exit;
pub(crate) mod observer;
pub(crate) mod probe;
pub(crate) mod timer;
