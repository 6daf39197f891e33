//! gosched's entrant.

use gosched_entrant::Gosched;
use workloads::{blocking, channels, compute, foreign, net, sync, tasks, timers};

fn main() {
    workloads::main::<Gosched>(&[
        tasks::run,
        timers::run,
        foreign::run,
        blocking::run,
        blocking::in_place,
        compute::run,
        compute::pipeline::<_, Gosched>,
        channels::one_to_one::<_, Gosched>,
        channels::many_to_one::<_, Gosched>,
        channels::many_to_many::<_, Gosched>,
        channels::select::<_, Gosched>,
        channels::oneshot,
        sync::locks,
        sync::wait_groups,
        sync::contexts,
        net::run,
    ])
}
