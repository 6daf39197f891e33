//! gosched's entrant.

use gosched_entrant::Gosched;
use workloads::{blocking, compute, foreign, net, sync, tasks, timers};

fn main() {
    workloads::main::<Gosched>(&[
        tasks::run,
        timers::run,
        foreign::run,
        blocking::run,
        blocking::in_place,
        compute::run,
        sync::wait_groups,
        net::run,
    ])
}
