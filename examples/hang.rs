//! Hangs on purpose. `docs/debugging.md` finds out why.
//!
//! With `--heartbeat` a timer is always armed, so no deadlock can be reported: press Ctrl-\.

use std::time::Duration;

use gosched::runtime::named;
use gosched::sync::WaitGroup;
use gosched::{chan, go, time};

#[gosched::main]
async fn main() {
    if std::env::args().any(|argument| argument == "--heartbeat") {
        go(named("heartbeat", heartbeat()));
    }

    let (results, collected) = chan::<u64>(2);
    let workers = WaitGroup::new();
    for n in 1..=10 {
        let own_results = results.clone();
        workers.go(named(format!("square {n}"), async move {
            own_results.send(n * n).await.ok();
        }));
    }
    workers.wait().await;
    results.close();

    while let Some(square) = collected.recv().await {
        println!("{square}");
    }
}

async fn heartbeat() {
    loop {
        time::sleep(Duration::from_secs(1)).await;
        println!("still here");
    }
}
