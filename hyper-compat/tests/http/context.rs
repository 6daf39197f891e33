//! The context of a request.

use std::io;

use axum::body::Body;
use axum::routing::get;
use axum::{Extension, Router};
use futures::StreamExt;
use gosched::context::{Context, Error};
use gosched::net::TcpListener;
use gosched::{chan, select, spawn, yield_now};
use gosched_hyper::{Client, serve};
use hyper::Version;

use crate::support::*;

/// Leaves while the handler is in `wait`, and expects the handler to finish.
fn leave_during<F: Future<Output = ()> + Send + 'static>(wait: fn(Context) -> F) {
    run(async move {
        let (report, reports) = chan(0);
        let handler = async move |Extension(ctx): Extension<Context>| {
            report.send(ctx.err()).await.ok();
            wait(ctx.clone()).await;
            yield_now().await;
            report.send(ctx.err()).await.ok();
        };
        let server = Served::start(Router::new().route("/", get(handler))).await;
        let (client, url) = (Client::new(), server.url("/"));
        for version in VERSIONS {
            select! {
                _ = fetch(&client, version, &url) => panic!("answered"),
                before = reports.recv() => assert_eq!(before, Some(None)),
            }
            assert_eq!(reports.recv().await, Some(Some(Error::Canceled)));
        }
        server.finish().await;
    });
}

#[test]
fn a_handler_that_waits_sees_its_client_go_and_carries_on() {
    leave_during(|ctx| async move { ctx.done().await });
}

#[test]
fn a_handler_that_blocks_its_thread_sees_its_client_go() {
    leave_during(|ctx| async move { testkit::wait_until(|| ctx.err().is_some()) });
}

#[test]
fn cancelled_requests_cannot_pile_up_handlers() {
    run(async {
        let ((report, reports), (open, gate)) = (chan(0), chan::<()>(0));
        let stubborn = async move |Extension(ctx): Extension<Context>| {
            report.send(ctx).await.ok();
            gate.recv().await;
        };
        let server = Served::start(routes().route("/stubborn", get(stubborn))).await;
        let (client, url) = (Client::new(), server.url("/stubborn"));
        for _ in 0..200 {
            let ctx = select! {
                response = fetch(&client, Version::HTTP_2, &url) => panic!("{response:?}"),
                ctx = reports.recv() => ctx.unwrap(),
            };
            ctx.done().await;
        }

        let url = server.url("/");
        assert_eq!(fetch(&client, Version::HTTP_2, &url).await.status(), 503);
        let other = fetch(&Client::new(), Version::HTTP_2, &url).await;
        assert_eq!(other.status(), 200);
        drop(open);
        while fetch(&client, Version::HTTP_2, &url).await.status() != 200 {}
    });
}

#[test]
fn it_lasts_until_the_body_has_ended_or_the_client_has_gone() {
    run(async {
        let (publish, responses) = chan(1);
        let handler = async move |Extension(ctx): Extension<Context>| {
            let (tx, chunks) = chan::<&str>(0);
            publish.send((ctx, tx)).await.ok();
            Body::from_stream(chunks.map(io::Result::Ok))
        };
        let server = Served::start(Router::new().route("/", get(handler))).await;
        let (client, url) = (Client::new(), server.url("/"));
        for version in VERSIONS {
            let body = fetch(&client, version, &url).await.into_body();
            let (ctx, tx) = responses.recv().await.unwrap();
            tx.send("streamed").await.ok();
            assert_eq!(ctx.err(), None);
            drop(tx);
            assert_eq!(body.text().await.unwrap(), "streamed");
            ctx.done().await;

            drop(fetch(&client, version, &url).await);
            let (ctx, _unfinished) = responses.recv().await.unwrap();
            ctx.done().await;
        }
    });
}

#[test]
fn it_has_the_values_of_the_servers_context() {
    run(async {
        let handler = async |Extension(ctx): Extension<Context>| *ctx.value::<&str>().unwrap();
        let routes = Router::new().route("/", get(handler));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        spawn(async { serve(listener, routes, &Context::background().with_value("eu")).await });
        assert_eq!(text(&Client::new(), Version::HTTP_11, &url).await, "eu");
    });
}
