//! What tokio's own tests cannot check: the seams between upstream, the drop-in and gosched.

mod budget;
mod helper;
mod mixing;
mod runtime;

use tokio::runtime::{Builder, Runtime};

fn current_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

fn one_worker() -> Runtime {
    Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .unwrap()
}

/// Runs `test` as a task on each kind of runtime, under a deadline.
fn in_a_task<F: Future<Output = ()> + Send + 'static>(test: fn() -> F) {
    testkit::deadline(move || {
        for runtime in [current_thread(), one_worker()] {
            runtime.block_on(runtime.spawn(test())).unwrap();
        }
    });
}
