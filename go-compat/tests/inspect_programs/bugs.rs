//! Classic bugs. A `stuck` comment marks each line that the report must name, and its reason.

use std::sync::Arc;
use std::time::Duration;

use gosched::chan::Receiver;
use gosched::context::Context;
use gosched::signal::{self, SIGUSR1};
use gosched::sync::{Cond, Mutex, Once, RwLock, Semaphore, WaitGroup};
use gosched::{Runtime, chan, go, select, spawn, time, yield_now};

pub(crate) async fn forgotten_close() {
    let (tx, rx) = chan(1);
    _ = tx.send(1).await;
    while rx.recv().await.is_some() {} // stuck: chan receive
}

pub(crate) async fn lock_order_inversion() {
    let locks = Arc::new((Mutex::new(()), Mutex::new(())));
    let (theirs, (holding, held)) = (locks.clone(), chan(1));
    let _first = locks.0.lock().await;
    go(async move {
        let _second = theirs.1.lock().await;
        _ = holding.send(()).await;
        let _first = theirs.0.lock().await; // stuck: sync.Mutex
    });
    held.recv().await;
    let _second = locks.1.lock().await; // stuck: sync.Mutex
}

pub(crate) async fn sender_leaked_by_a_timeout() {
    let ((tx, rx), (gave_up, slow)) = (chan(0), chan::<()>(0));
    let workers = WaitGroup::new();
    workers.go(async move {
        slow.recv().await;
        _ = tx.send("answer").await; // stuck: chan send
    });
    _ = time::timeout(Duration::from_millis(5), rx.recv()).await;
    gave_up.close();
    workers.wait().await; // stuck: sync.WaitGroup
}

pub(crate) async fn missing_done() {
    let workers = WaitGroup::new();
    for job in 0..3 {
        workers.add(1);
        let workers = workers.clone();
        go(async move {
            if job != 1 {
                workers.done();
            }
        });
    }
    workers.wait().await; // stuck: sync.WaitGroup
}

pub(crate) async fn recursive_read_lock() {
    let lock = Arc::new(RwLock::new(0));
    let theirs = lock.clone();
    let _outer = lock.read().await;
    go(async move {
        *theirs.write().await += 1; // stuck: sync.RwLock.write
    });
    while lock.try_read().is_some() {
        yield_now().await;
    }
    let _inner = lock.read().await; // stuck: sync.RwLock.read
}

pub(crate) async fn send_before_the_receiver_starts() {
    let (tx, rx) = chan(0);
    _ = tx.send(1).await; // stuck: chan send
    go(async move { _ = rx.recv().await });
}

pub(crate) async fn wait_before_draining() {
    let (tx, rx) = chan(1);
    let producer = async move {
        for n in 0..2 {
            _ = tx.send(n).await; // stuck: chan send
        }
    };
    _ = spawn(producer).await; // stuck: join
    while rx.recv().await.is_some() {}
}

pub(crate) async fn lost_signal() {
    let (ready, changed) = (Mutex::new(()), Cond::new());
    changed.signal();
    let guard = ready.lock().await;
    drop(changed.wait(guard).await); // stuck: sync.Cond
}

pub(crate) async fn nil_channel() {
    let results = Receiver::<u32>::nil();
    results.recv().await; // stuck: chan receive (nil chan)
}

pub(crate) async fn forgotten_cancel() {
    let (context, _cancel) = Context::background().with_cancel();
    let (_jobs, queue) = chan::<u32>(0);
    let theirs = context.clone();
    go(async move {
        select! { _ = queue.recv() => {}, _ = theirs.done() => {} } // stuck: select
    });
    context.done().await; // stuck: context done
}

pub(crate) async fn leaked_permit() {
    let slots = Semaphore::new(2);
    for _ in 0..3 {
        slots.acquire(1).await.forget(); // stuck: sync.Semaphore
    }
}

pub(crate) async fn recursive_once() {
    let setup = Once::new();
    let again = async {
        setup.call(async {}).await; // stuck: sync.Once
    };
    setup.call(again).await;
}

pub(crate) async fn in_another_runtime() {
    let other = Runtime::new().unwrap();
    let ((_ping, pings), (_pong, pongs)) = (chan::<()>(0), chan::<()>(0));
    other.go(async move {
        time::sleep(Duration::from_millis(150)).await;
        pings.recv().await; // stuck: chan receive
    });
    pongs.recv().await; // stuck: chan receive
}

pub(crate) async fn beside_an_idle_socket() {
    let _listener = gosched::net::TcpListener::bind("127.0.0.1:0")
        .await
        .unwrap();
    let (_accepted, connections) = chan::<()>(0);
    connections.recv().await; // stuck: chan receive
}

pub(crate) async fn after_the_last_listener() {
    drop(signal::notify([SIGUSR1]).unwrap());
    let (context, _stop) = signal::notify_context(&Context::background(), [SIGUSR1]).unwrap();
    signal_hook::low_level::raise(SIGUSR1).unwrap();
    context.done().await;
    let (_drained, workers) = chan::<()>(0);
    workers.recv().await; // stuck: chan receive
}
