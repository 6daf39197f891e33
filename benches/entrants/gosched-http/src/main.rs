//! hyper on gosched, joined as in the HTTP example.

#[allow(dead_code, reason = "HTTP/1 without timeouts needs only the stream")]
#[path = "../../../../examples/servers/src/bin/http/adapter.rs"]
mod adapter;

use adapter::Connection;
use gosched_entrant::Gosched;

fn main() {
    workloads::main::<Gosched>(&[|runtime, job| http_workload::run(runtime, job, Connection)])
}
