use std::future::poll_fn;
use std::pin::pin;

use super::Context;

fn wait_for(ctx: &Context) {
    let mut done = pin!(ctx.done());
    loom::future::block_on(poll_fn(|cx| done.as_mut().poll_err(cx)));
}

#[test]
fn the_first_wait_races_with_a_cancel_here_or_above() {
    for from_above in [false, true] {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = Some(2);
        builder.check(move || {
            let (parent, above) = Context::background().with_cancel();
            let (child, here) = parent.with_cancel();
            let cancel = if from_above { above } else { here };
            let canceller = loom::thread::spawn(move || cancel.cancel());
            wait_for(&child);
            canceller.join().unwrap();
        });
    }
}
