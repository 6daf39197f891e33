//! The growth check's operations that only tokio and the drop-in have.

use std::future::pending;
use std::time::Duration;
use std::{env, process};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Handle;
use tokio::sync::{Notify, OnceCell, Semaphore, broadcast, mpsc, watch};
use tokio::task::{self, JoinSet, LocalSet};
use tokio::{fs, time};
use tokio_entrant::Tokio;
use workloads::Job;
use workloads::adapter::Runtime;
use workloads::growth::{Waiters, crowd, leak, park, time, time_here};

pub fn run(runtime: &Tokio, job: &Job) -> Option<f64> {
    Some(match job.workload() {
        "join-set" => time(runtime, job, |n| join_set(n, JoinSet::spawn)),
        "join-set-abort" => time(runtime, job, join_set_abort),
        "local-set" => time_here(job, |n| {
            runtime.block_on(LocalSet::new().run_until(join_set(n, JoinSet::spawn_local)));
        }),
        "block-on" => time_here(job, |n| {
            (0..n).for_each(|id| assert_eq!(runtime.block_on(async { id }), id));
        }),
        "stats" => time(runtime, job, stats),
        "unbounded" => time(runtime, job, unbounded),
        "broadcast" => time(runtime, job, broadcast),
        "watch" => time(runtime, job, watch),
        "notify" => time(runtime, job, notify),
        "once" => time(runtime, job, once),
        "semaphore" => time(runtime, job, semaphore),
        "semaphore-cancel" => time(runtime, job, semaphore_cancel),
        "ticker" => time(runtime, job, ticker),
        "fs" => time(runtime, job, file),
        _ => return None,
    })
}

type Member = std::pin::Pin<Box<dyn Future<Output = u64> + Send>>;

async fn join_set(n: u64, spawn: fn(&mut JoinSet<u64>, Member) -> task::AbortHandle) {
    let mut set = JoinSet::new();
    for id in 0..n {
        let member = async move {
            task::yield_now().await;
            id
        };
        spawn(&mut set, Box::pin(member));
    }
    assert_eq!(set.join_all().await.iter().sum::<u64>(), (0..n).sum());
}

async fn join_set_abort(n: u64) {
    let mut set: JoinSet<()> = (0..n).map(|_| pending()).collect();
    set.shutdown().await;
    assert!(set.is_empty());
}

async fn stats(n: u64) {
    let ask = |_| async {
        assert!(Handle::current().metrics().num_alive_tasks() > 0);
        pending::<()>().await;
    };
    park::<Tokio, _>(n, ask).await;
}

async fn unbounded(n: u64) {
    let (tx, mut rx) = mpsc::unbounded_channel();
    tokio::spawn(async move { (0..n).for_each(|number| tx.send(number).expect("a receiver")) });
    for number in 0..n {
        assert_eq!(rx.recv().await, Some(number));
    }
}

async fn broadcast(n: u64) {
    let tx = broadcast::Sender::new(1);
    let receive = |_| {
        let mut rx = tx.subscribe();
        async move { rx.recv().await == Ok(n) }
    };
    crowd::<Tokio, _>(n, receive, || drop(tx.send(n))).await;
}

async fn watch(n: u64) {
    let tx = watch::Sender::new(0);
    let receive = |_| {
        let mut rx = tx.subscribe();
        async move { rx.changed().await.is_ok() && *rx.borrow() == n }
    };
    crowd::<Tokio, _>(n, receive, || _ = tx.send_replace(n)).await;
}

async fn notify(n: u64) {
    let notify = leak(Notify::new());
    let wait = |_| async move {
        notify.notified().await;
        true
    };
    crowd::<Tokio, _>(n, wait, || (0..n).for_each(|_| notify.notify_one())).await;
}

async fn once(n: u64) {
    let (once, gate) = (leak(OnceCell::new()), leak(Notify::new()));
    let init = move || async move {
        gate.notified().await;
        n
    };
    let get = |_| async move { *once.get_or_init(init).await == n };
    crowd::<Tokio, _>(n, get, || gate.notify_one()).await;
}

async fn semaphore(n: u64) {
    let semaphore = leak(Semaphore::new(0));
    let visit = |id| async move { semaphore.acquire_many(1 + id as u32 % 4).await.is_ok() };
    crowd::<Tokio, _>(n, visit, || semaphore.add_permits(8)).await;
    assert_eq!(semaphore.available_permits(), 8);
}

async fn semaphore_cancel(n: u64) {
    let semaphore = Semaphore::new(0);
    let waiters = Waiters::new::<Tokio>(n, || semaphore.acquire()).await;
    semaphore.add_permits(1);
    waiters.cancel();
    assert_eq!(semaphore.available_permits(), 1);
}

async fn ticker(n: u64) {
    let tick = |_| async {
        let period = Duration::from_micros(100);
        let mut ticker = time::interval_at(time::Instant::now() + period, period);
        ticker.tick().await < ticker.tick().await
    };
    crowd::<Tokio, _>(n, tick, || {}).await;
}

async fn file(n: u64) {
    let path = env::temp_dir().join(format!("gosched-growth-{}", process::id()));
    let mut writer = fs::File::create_new(&path).await.expect("create");
    let mut reader = fs::File::open(&path).await.expect("open");
    fs::remove_file(&path).await.expect("remove");
    for number in 0..n {
        writer.write_u64(number).await.expect("write");
        writer.flush().await.expect("flush");
        assert_eq!(reader.read_u64().await.expect("read"), number);
    }
}
