//! smol with async-executor's opt-in `StaticExecutor`, which keeps no list of its tasks.

use async_executor::StaticExecutor;
use workloads::adapter::Portable;

static EXECUTOR: StaticExecutor = StaticExecutor::new();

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
