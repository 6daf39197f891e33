//! Runs a test at several numbers of Ps.

use gosched_executor::{Builder, Runtime, entry};

use crate::deadline;

/// One, as many as a small machine has cores, and more.
pub const PROCS: [usize; 4] = [1, 2, 4, 16];

/// Runs `test` as a goroutine of a new runtime, under the deadline. Any goroutine's panic fails it.
#[track_caller]
pub fn on_runtime<T: Send + 'static>(
    builder: Builder,
    test: impl Future<Output = T> + Send + 'static,
) -> T {
    deadline(move || entry::AsGoroutine.run_test(builder, test))
}

/// [`on_runtime`] with `procs` Ps.
#[track_caller]
pub fn on_procs<T: Send + 'static>(
    procs: usize,
    test: impl Future<Output = T> + Send + 'static,
) -> T {
    on_runtime(Runtime::builder().procs(procs), test)
}

/// [`on_procs`] for each of [`PROCS`].
#[track_caller]
pub fn on_each_runtime<F: Future<Output = ()> + Send + 'static>(test: impl Fn() -> F) {
    for procs in PROCS {
        println!("with {procs} Ps");
        on_procs(procs, test());
    }
}
