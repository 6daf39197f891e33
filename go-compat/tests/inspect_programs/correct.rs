//! Programs in which every goroutine sleeps for a while, and which are not deadlocked.

use std::process::Command;
use std::time::Duration;
use std::{io, thread};

use gosched::chan::Sender;
use gosched::context::Context;
use gosched::io::{Async, AsyncReadExt};
use gosched::signal::{self, SIGUSR1};
use gosched::{Runtime, chan, spawn, spawn_blocking, time};

/// Several times what a report takes.
const A_WHILE: Duration = Duration::from_millis(300);

pub(crate) async fn foreign_thread() {
    let (tx, rx) = chan(0);
    thread::spawn(move || {
        thread::sleep(A_WHILE);
        tx.send_blocking(())
    });
    rx.recv().await;
}

/// Threads that come and go while they are being counted, and end as soon as they have woken us.
pub(crate) async fn relay_of_threads() {
    fn relay(until: std::time::Instant, tx: Sender<()>) {
        if std::time::Instant::now() < until {
            thread::spawn(move || relay(until, tx));
        } else {
            tx.close();
        }
    }
    for millis in (25..100).step_by(5) {
        let (tx, rx) = chan(0);
        relay(time::now() + Duration::from_millis(millis), tx);
        rx.recv().await;
    }
}

pub(crate) async fn foreign_timer() {
    futures_timer::Delay::new(A_WHILE).await;
}

pub(crate) async fn own_timer() {
    time::sleep(A_WHILE).await;
}

pub(crate) async fn standard_input() {
    let read = spawn_blocking(|| io::stdin().read_line(&mut String::new()));
    read.await.unwrap().unwrap();
}

pub(crate) async fn blocking_call() {
    spawn_blocking(|| thread::sleep(A_WHILE)).await.unwrap();
}

pub(crate) async fn unannounced_call() {
    spawn(async { thread::sleep(A_WHILE) }).await.unwrap();
}

/// The peer is another process, so that only the I/O wait stands in the way of a report.
pub(crate) async fn socket() {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
    let mut peer = (Command::new("sleep").arg("0.3"))
        .stdout(std::os::fd::OwnedFd::from(theirs))
        .spawn()
        .unwrap();
    let mut ours = Async::new(ours).unwrap();
    ours.read_to_end(&mut Vec::new()).await.unwrap();
    peer.wait().unwrap();
}

/// Waits for `arrival` while another process, a while later, sends this one SIGUSR1.
async fn signalled(arrival: impl Future) {
    let script = format!("sleep 0.3; kill -USR1 {}", std::process::id());
    let mut sender = Command::new("sh").args(["-c", &script]).spawn().unwrap();
    arrival.await;
    sender.wait().unwrap();
}

pub(crate) async fn signal_channel() {
    signalled(signal::notify([SIGUSR1]).unwrap().recv()).await;
}

pub(crate) async fn signal_context() {
    let (context, _stop) = signal::notify_context(&Context::background(), [SIGUSR1]).unwrap();
    signalled(context.done()).await;
}

pub(crate) async fn timer_of_another_runtime() {
    let other = Runtime::new().unwrap();
    other.spawn(time::sleep(A_WHILE)).await.unwrap();
}

pub(crate) async fn work_on_main() {
    thread::sleep(A_WHILE);
    spawn(async {}).await.unwrap();
}
