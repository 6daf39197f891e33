//! smol with the executor that `smol::spawn` uses.

use smol::Executor;
use workloads::adapter::Portable;

static EXECUTOR: Executor<'_> = Executor::new();

struct Global;

impl smol_entrant::Global for Global {
    fn spawn<T: Portable>(task: impl Future<Output = T> + Portable) -> smol::Task<T> {
        EXECUTOR.spawn(task)
    }

    fn work() -> impl Future<Output = ()> {
        EXECUTOR.run(std::future::pending())
    }
}

fn main() {
    smol_entrant::main::<Global>()
}
