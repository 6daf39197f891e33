//! Subprocesses: `std::process` with waits that park the goroutine, and Go's `CommandContext`.
//!
//! ```
//! use gosched::{context::Context, process::Command};
//! use std::{io::ErrorKind, time::Duration};
//!
//! # #[cfg(unix)]
//! # gosched::block_on(async {
//! let output = Command::new("echo").arg("hello").output().await?;
//! assert_eq!(output.stdout, b"hello\n");
//!
//! let (ctx, _) = Context::background().with_timeout(Duration::from_millis(10));
//! let outcome = Command::new("sleep").arg("60").context(&ctx).status().await;
//! assert_eq!(outcome.unwrap_err().kind(), ErrorKind::TimedOut);
//! # std::io::Result::Ok(())
//! # }).unwrap();
//! ```

mod child;
mod command;
mod pipes;
mod supervisor;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use std::process::{ExitStatus, Output, Stdio};

pub use child::Child;
pub use command::Command;
pub use pipes::{ChildStderr, ChildStdin, ChildStdout};
