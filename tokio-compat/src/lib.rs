//! tokio's API on the gosched scheduler.
//!
//! One entry under `[patch.crates-io]` moves an application onto gosched, with its dependencies.
//! Tasks, runtimes, timers and sockets are thin layers over gosched. Whatever needs no scheduler
//! ([`sync`], the [`io`] traits, the macros) is tokio's own code, called *upstream* here. Files,
//! processes, signals and pipes are upstream's too. They and the blocking tasks run on a small
//! upstream runtime, the *helper*, that each [`Runtime`](runtime::Runtime) owns.
//!
//! That is on Linux and macOS. A patch applies to every target, so elsewhere this is tokio itself.
//!
//! [tokio's documentation](https://docs.rs/tokio) is the full reference.
//!
//! ```
//! // Stops the build if cargo has fallen back to the real tokio.
//! use tokio::gosched;
//!
//! let runtime = tokio::runtime::Runtime::new()?;
//! let (tx, rx) = gosched::chan(0);
//! runtime.spawn(async move { tx.send("from a task").await });
//! assert_eq!(runtime.block_on(rx.recv()), Some("from a task"));
//! # std::io::Result::Ok(())
//! ```

cfg_if::cfg_if! {
    if #[cfg(any(target_os = "linux", target_os = "macos"))] {
        #[macro_use]
        mod large;

        mod budget;
        pub mod io;
        pub mod net;
        mod readiness;
        pub mod runtime;
        mod scoped;
        pub mod task;
        pub mod time;
        mod unwind;

        /// gosched's own API, on the runtime that runs the tasks. The real tokio has no such name,
        /// so `use tokio::gosched as _;` fails to compile when the patch is not active.
        pub use gosched;
        pub use task::spawn;
        #[cfg(feature = "fs")]
        pub use upstream::fs;
        #[doc(hidden)]
        pub use upstream::macros;
        #[cfg(feature = "process")]
        pub use upstream::process;
        #[cfg(feature = "signal")]
        pub use upstream::signal;
        #[cfg(feature = "macros")]
        pub use upstream::{join, main, select, test, try_join};
        pub use upstream::{pin, stream, sync, task_local};
    } else {
        pub use upstream::*;
    }
}
