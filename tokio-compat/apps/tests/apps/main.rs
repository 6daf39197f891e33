//! Well-known crates, used as an application uses them. `run` starts the servers that these need,
//! and says which runtime's threads to expect.

mod adapters;
mod databases;
mod grpc;
mod web;

use std::time::Duration;

use tokio::net::TcpListener;

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: start this through `run`"))
}

/// Panics unless this thread is a worker of the runtime under test.
#[track_caller]
fn assert_on_worker() {
    let thread = std::thread::current();
    let name = thread.name().unwrap_or_default();
    let expected = setting("WORKER_PREFIX");
    assert!(
        name.starts_with(&expected),
        "on {name:?}, not on a {expected} worker"
    );
}

/// Runs a test as a task, under a deadline.
async fn as_task(test: impl Future<Output = ()> + Send + 'static) {
    let task = tokio::spawn(async {
        test.await;
        assert_on_worker();
    });
    let outcome = tokio::time::timeout(Duration::from_secs(60), task).await;
    outcome.expect("the test hung").expect("the test panicked");
}

async fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}
