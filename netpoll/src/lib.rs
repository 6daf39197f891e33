//! The netpoller of gosched: turns descriptor readiness into wake-ups.
//!
//! It has two sides. A scheduler drives a [`Netpoller`]: it collects [`Events`] from the kernel
//! and dispatches them. A socket is a [`Source`]: it tries its system call while its
//! [`Registration`] says that it may succeed, clears that readiness when the call would block,
//! and leaves a waker for the next event. [`Attempt`] is that loop. The crate starts no thread and
//! knows no scheduler.
//!
//! ```
//! use gosched_netpoll::{Events, Interest, Netpoller, Source};
//! use std::net::UdpSocket;
//! use std::task::Waker;
//!
//! let poller = Netpoller::new()?;
//! let socket = UdpSocket::bind("127.0.0.1:0")?;
//! socket.set_nonblocking(true)?;
//! let source = Source::new(&poller, socket, Interest::READABLE)?;
//! let (socket, registration) = (source.get_ref(), source.registration());
//!
//! socket.send_to(b"hello", socket.local_addr()?)?;
//! let mut events = Events::new();
//! while registration.poll_ready(Waker::noop(), Interest::READABLE).is_pending() {
//!     poller.wait(&mut events, None);
//!     poller.dispatch(&mut events);
//! }
//! assert_eq!(socket.recv(&mut [0; 16])?, 5);
//! # std::io::Result::Ok(())
//! ```

mod attempt;
mod kernel;
#[cfg(all(test, gosched_loom))]
mod loom_models;
mod netpoller;
mod primitives;
mod ready;
mod registration;
mod slot;
mod source;
mod table;
#[cfg(target_os = "linux")]
mod timer_fd;
mod waiters;

pub use attempt::{Attempt, Rules};
pub use kernel::{AsDescriptor, Backend};
pub use netpoller::{Events, Netpoller, wake_every};
pub use ready::{Interest, Ready, ReadyEvent};
pub use registration::{Registration, Waiter};
pub use slot::ShutDown;
pub use source::{RegisterError, Source};
#[cfg(target_os = "linux")]
pub use timer_fd::TimerFd;
