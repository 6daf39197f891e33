//! The default timeouts and the limit on connections, in virtual time.

use std::future::pending;
use std::io::{self, ErrorKind};
use std::time::Duration;

use axum::routing::get;
use gosched::chan::Sender;
use gosched::context::{Cancel, Context};
use gosched::net::{self, PipeStream};
use gosched::runtime::{Runtime, num_goroutine};
use gosched::{JoinHandle, chan, spawn, time};
use gosched_hyper::Server;

use crate::support::{read_until, rest, routes, send, send_get};

fn seconds(n: u64) -> Duration {
    Duration::from_secs(n)
}

struct InMemory {
    dial: Sender<PipeStream>,
    stop: Cancel,
    outcome: JoinHandle<io::Result<()>>,
}

impl InMemory {
    async fn connect(&self) -> PipeStream {
        let (near, far) = net::pipe();
        self.dial.send(far).await.ok();
        near
    }
}

/// Runs `test` against `server`, on one thread and a virtual clock.
fn simulated(server: Server, test: impl AsyncFnOnce(InMemory) + Send + 'static) {
    testkit::deadline(|| {
        let runtime = Runtime::builder().caller_driven(true).build().unwrap();
        runtime.handle().pause_clock();
        runtime.block_on(async {
            let routes = routes()
                .route("/slow", get(async || time::sleep(seconds(100)).await))
                .route("/endless", get(pending::<()>));
            let ((dial, listener), (ctx, stop)) = (chan(8), Context::background().with_cancel());
            let outcome = spawn(async move { server.serve(listener, routes, &ctx).await });
            test(InMemory {
                dial,
                stop,
                outcome,
            })
            .await;
        });
    });
}

/// How many seconds `future` takes.
async fn timed(future: impl Future) -> u64 {
    let start = time::now();
    future.await;
    time::since(start).as_secs()
}

#[test]
fn a_client_that_never_finishes_its_headers_is_timed_out() {
    simulated(Server::new(), async |server| {
        let preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
        for (opening, limit) in [
            ("", 30),
            ("GET / HTTP/1.1\r\n", 30),
            ("PRI *", 30),
            (preface, 60),
        ] {
            let mut client = server.connect().await;
            send(&mut client, opening).await;
            assert_eq!(timed(rest(&mut client)).await, limit, "{opening:?}");
        }
    });
}

#[test]
fn trickling_headers_gains_no_time() {
    simulated(Server::new(), async |server| {
        let mut client = server.connect().await;
        for line in ["GET / HTTP/1.1\r\n", "A: 1\r\n", "B: 2\r\n", "C: 3\r\n"] {
            send(&mut client, line).await;
            time::sleep(seconds(7)).await;
        }
        assert_eq!(timed(rest(&mut client)).await, 2);
    });
}

#[test]
fn each_request_renews_the_timeout_and_a_slow_handler_is_exempt() {
    simulated(Server::new(), async |server| {
        let mut client = server.connect().await;
        for path in ["/", "/", "/slow", "/"] {
            time::sleep(seconds(20)).await;
            send_get(&mut client, path).await;
            read_until(&mut client, "200 OK").await;
        }
        assert_eq!(timed(rest(&mut client)).await, 30);
    });
}

#[test]
fn a_handler_is_dropped_some_time_after_its_client_has_gone() {
    simulated(Server::new(), async |server| {
        let (at_rest, mut client) = (num_goroutine(), server.connect().await);
        send_get(&mut client, "/endless").await;
        time::sleep(seconds(1)).await;
        drop(client);
        time::sleep(seconds(29)).await;
        assert!(num_goroutine() > at_rest);
        time::sleep(seconds(2)).await;
        assert_eq!(num_goroutine(), at_rest);
    });
}

#[test]
fn shutdown_waits_for_a_handler_whose_client_has_gone() {
    simulated(Server::new(), async |server| {
        let mut client = server.connect().await;
        send_get(&mut client, "/slow").await;
        time::sleep(seconds(90)).await;
        drop(client);
        server.stop.cancel();
        assert_eq!(
            timed(async { server.outcome.await.unwrap().unwrap() }).await,
            10
        );
    });
}

#[test]
fn shutdown_has_a_limit_and_leaves_nothing_behind() {
    simulated(Server::new(), async |server| {
        let mut client = server.connect().await;
        send_get(&mut client, "/endless").await;
        time::sleep(seconds(1)).await;
        server.stop.cancel();
        let start = time::now();
        let error = server.outcome.await.unwrap().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
        assert_eq!(time::since(start).as_secs(), 30);
        assert_eq!(num_goroutine(), 0);
        assert_eq!(rest(&mut client).await, "");
    });
}

#[test]
fn a_connection_beyond_the_limit_waits_for_another_to_end() {
    simulated(Server::new().max_connections(1), async |server| {
        let (_silent, mut client) = (server.connect().await, server.connect().await);
        let exchange = async {
            send_get(&mut client, "/").await;
            read_until(&mut client, "200 OK").await;
        };
        assert_eq!(timed(exchange).await, 30);
    });
}
