//! Fan-out: ask several services at once, and give up on all of them at the first error or at a
//! deadline.

use std::error::Error;
use std::time::Duration;

use gosched::context::Context;
use gosched::sync::ErrGroup;
use gosched::{chan, time};

type Failure = Box<dyn Error + Send + Sync>;

/// Stands in for a call over the network.
async fn ask(service: &str) -> Result<String, Failure> {
    let latency = match service {
        "archive" => Duration::from_secs(3600),
        _ => Duration::from_millis(10),
    };
    time::sleep(latency).await;
    match service {
        "maps" => Err("maps is down".into()),
        _ => Ok(format!("{service} answered")),
    }
}

async fn search(services: &[&'static str], patience: Duration) -> Result<Vec<String>, Failure> {
    let (ctx, _) = Context::background().with_timeout(patience);
    let (group, ctx) = ErrGroup::<Failure>::with_context(&ctx);
    let (tx, rx) = chan(services.len());
    for &service in services {
        let (ctx, tx) = (ctx.clone(), tx.clone());
        let request = async move {
            let answer = ctx.run(ask(service)).await??;
            tx.send(answer).await.ok();
            Ok(())
        };
        group.go(request).await;
    }
    group.wait().await?;

    let mut answers = Vec::from_iter(std::iter::from_fn(|| rx.try_recv().ok()));
    answers.sort();
    Ok(answers)
}

#[gosched::main]
async fn main() {
    let (ample, tight) = (Duration::from_secs(600), Duration::from_millis(100));
    for (services, patience) in [
        (["web", "images", "news"], ample),
        (["web", "maps", "archive"], ample),
        (["web", "news", "archive"], tight),
    ] {
        match search(&services, patience).await {
            Ok(answers) => println!("ok: {}", answers.join(", ")),
            Err(error) => println!("failed: {error}"),
        }
    }
}
