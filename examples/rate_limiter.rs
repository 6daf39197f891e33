//! A token bucket: a channel holds the tokens, and a ticker refills it.

use std::time::Duration;

use gosched::chan::Receiver;
use gosched::context::Context;
use gosched::time::{self, Ticker};
use gosched::{chan, go, select};

/// Yields `burst` tokens at once and then one each `interval`, until `ctx` is done.
fn token_bucket(ctx: Context, burst: usize, interval: Duration) -> Receiver<()> {
    let (refill, tokens) = chan(burst);
    while refill.try_send(()).is_ok() {}
    go(async move {
        let ticker = Ticker::new(interval);
        loop {
            select! {
                // A full bucket spills the token.
                _ = ticker.tick() => _ = refill.try_send(()),
                _ = ctx.done() => break,
            }
        }
    });
    tokens
}

#[gosched::main]
async fn main() {
    let (ctx, cancel) = Context::background().with_cancel();
    let _cancel = cancel.on_drop();

    let start = time::now();
    let tokens = token_bucket(ctx, 3, Duration::from_millis(50));
    for request in 1..=8 {
        tokens.recv().await;
        println!("request {request} at {} ms", time::since(start).as_millis());
    }
}
