//! hyper on tokio.

use hyper_util::rt::TokioIo;
use tokio_entrant::Tokio;

fn main() {
    workloads::main::<Tokio>(&[|runtime, job| http_workload::run(runtime, job, TokioIo::new)])
}
