//! tokio's entrant. It has neither a rendezvous nor a channel with several receivers.

use tokio_entrant::Tokio;
use workloads::{blocking, channels, compute, foreign, net, sync, tasks, timers};

fn main() {
    workloads::main::<Tokio>(&[
        tasks::run,
        timers::run,
        foreign::run,
        blocking::run,
        blocking::in_place,
        compute::run,
        compute::pipeline::<_, Tokio>,
        channels::one_to_one::<_, Tokio>,
        channels::many_to_one::<_, Tokio>,
        channels::select::<_, Tokio>,
        channels::oneshot,
        sync::locks,
        sync::wait_groups,
        sync::contexts,
        net::run,
    ])
}
