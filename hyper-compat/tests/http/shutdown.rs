//! How a server ends.

use std::future::pending;
use std::io::ErrorKind;
use std::time::Duration;

use axum::Extension;
use axum::routing::get;
use gosched::context::Context;
use gosched::net::TcpStream;
use gosched::{chan, spawn};
use gosched_hyper::{Client, Server, serve};

use crate::support::*;

#[test]
fn requests_in_flight_end_and_idle_connections_close() {
    run(async {
        let (gate, gates) = chan(0);
        let slow = async move |Extension(ctx): Extension<Context>| {
            let (open, opened) = chan::<()>(0);
            gate.send(open).await.ok();
            opened.recv().await;
            format!("{:?}", ctx.err())
        };
        let server = Served::start(routes().route("/slow", get(slow))).await;
        let (mut silent, mut idle) = (server.connect().await, server.connect().await);
        send_get(&mut idle, "/").await;
        read_until(&mut idle, "HTTP/1.1 0").await;
        let answers = ["--http1.1", "--http2-prior-knowledge"].map(|version| {
            let url = server.url("/slow");
            // hyper's client can fail an HTTP/2 request if the shutdown comes just as it is sent.
            spawn(async move { curl(&[version, &url]).await })
        });
        let gates = [gates.recv().await, gates.recv().await];

        server.stop.cancel();
        assert_eq!([rest(&mut silent).await, rest(&mut idle).await], [""; 2]);
        assert!(!server.outcome.is_finished());
        drop(gates);
        for answer in answers {
            assert_eq!(answer.await.unwrap(), "None");
        }
        server.finish().await;
    });
}

#[test]
fn a_handler_that_blocks_its_thread_cannot_hold_up_the_end() {
    run(async {
        let (tx, rx) = chan(0);
        let stuck = async move || {
            tx.send(()).await.ok();
            tx.send_blocking(()).ok();
        };
        let hasty = Server::new().shutdown_timeout(Duration::ZERO);
        let server = Served::with(hasty, routes().route("/stuck", get(stuck))).await;
        let mut client = server.connect().await;
        send_get(&mut client, "/stuck").await;
        rx.recv().await;

        server.stop.cancel();
        let error = server.outcome.await.unwrap().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
        assert_eq!(rest(&mut client).await, "");
    });
}

#[test]
fn dropping_the_server_drops_its_connections_and_handlers() {
    run(async {
        let (publish, lives) = chan(0);
        let endless = async move || {
            let (_alive, life) = chan::<()>(0);
            publish.send(life).await.ok();
            pending::<()>().await;
        };
        let patient = Server::new().orphan_timeout(Duration::MAX);
        let server = Served::with(patient, routes().route("/endless", get(endless))).await;
        for version in VERSIONS {
            let request = request(version, &server.url("/endless"));
            spawn(async { Client::new().request(&Context::background(), request).await });
        }
        let lives = [lives.recv().await.unwrap(), lives.recv().await.unwrap()];
        server.outcome.abort();
        for life in lives {
            assert_eq!(life.recv().await, None);
        }
    });
}

#[test]
fn a_listener_that_ends_is_an_error() {
    run(async {
        let (_, listener) = chan::<TcpStream>(0);
        let outcome = serve(listener, routes(), &Context::background()).await;
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::NotConnected);
    });
}
