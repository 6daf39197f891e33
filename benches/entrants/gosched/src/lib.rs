//! gosched, with its default settings.

use std::pin::Pin;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use gosched::{JoinHandle, time};
use workloads::adapter::*;

mod channels;
mod net;
mod sync;

/// The runtime, and its channel.
pub struct Gosched(gosched::Runtime);

impl Runtime for Gosched {
    type Join<T: Portable> = Joined<JoinHandle<T>>;

    fn start(workers: usize) -> Self {
        Self(
            gosched::Runtime::builder()
                .procs(workers)
                .build()
                .expect("start gosched"),
        )
    }

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.0.block_on(future)
    }

    fn go_remote(&self, task: impl Future<Output = ()> + Portable) {
        self.0.go(task);
    }

    fn spawn_remote<T: Portable>(&self, task: impl Future<Output = T> + Portable) -> Self::Join<T> {
        Joined(self.0.spawn(task))
    }

    fn go(task: impl Future<Output = ()> + Portable) {
        gosched::go(task);
    }

    fn spawn<T: Portable>(task: impl Future<Output = T> + Portable) -> Self::Join<T> {
        Joined(gosched::spawn(task))
    }

    fn spawn_blocking<T: Portable>(call: impl FnOnce() -> T + Portable) -> Self::Join<T> {
        Joined(gosched::spawn_blocking(call))
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        gosched::yield_now()
    }

    fn sleep(time: Duration) -> impl Future + Send {
        time::sleep(time)
    }

    fn timeout(
        time: Duration,
        future: impl Future<Output = ()> + Send,
    ) -> impl Future<Output: Maybe<()>> + Send {
        time::timeout(time, future)
    }

    fn run_as_main(&self, future: impl Future<Output = f64> + Portable) -> f64 {
        // A `main` has neither arguments nor a result, and starts a runtime of its own.
        type Main = Pin<Box<dyn Future<Output = f64> + Send>>;
        static MAIN: Mutex<Option<Main>> = Mutex::new(None);
        static PROCS: OnceLock<usize> = OnceLock::new();
        static FIGURE: OnceLock<f64> = OnceLock::new();

        #[gosched::main(procs = *PROCS.wait())]
        async fn main() {
            let future = MAIN.lock().unwrap().take().expect("set below");
            FIGURE.set(future.await).expect("only one `main`");
        }

        *MAIN.lock().unwrap() = Some(Box::pin(future));
        PROCS.get_or_init(|| self.run(async { gosched::runtime::gomaxprocs(0) }));
        main();
        *FIGURE.get().expect("`main` finished")
    }
}

impl BlockInPlace for Gosched {
    fn block_in_place<T>(call: impl FnOnce() -> T) -> T {
        gosched::blocking(call)
    }
}
