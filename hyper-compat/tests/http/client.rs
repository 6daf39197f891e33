//! The client's pool, its cancellation and its errors.

use std::io::{self, ErrorKind};
use std::time::Duration;

use axum::body::Body;
use axum::routing::{get, post};
use axum::{Extension, Router};
use futures::future::join;
use futures::stream;
use gosched::context::Context;
use gosched::net::{TcpListener, TcpSocket};
use gosched::{chan, time, yield_now};
use gosched_hyper::{Client, Executor};
use http_body_util::BodyExt;
use hyper::{Request, Version};
use tower::ServiceExt;

use crate::support::*;

const MOMENT: Duration = Duration::from_millis(20);

#[test]
fn requests_share_a_connection() {
    // On one thread, a connection is back in the pool as soon as the others have run.
    testkit::on_runtime(gosched::Runtime::builder().caller_driven(true), async {
        let server = Served::start(routes()).await;
        let (client, url) = (Client::new(), server.url("/peer"));
        for version in VERSIONS {
            let first = text(&client, version, &url).await;
            for _ in 0..5 {
                yield_now().await;
                assert_eq!(text(&client.clone(), version, &url).await, first);
            }
        }
    });
}

#[test]
fn a_large_body_goes_there_and_back() {
    run(async {
        let server = Served::start(Router::new().route("/", post(async |body: Body| body))).await;
        let words = String::from_iter((0..500_000).map(|n| n.to_string()));
        for version in VERSIONS {
            let request = Request::post(server.url("/")).version(version);
            let request = request.body(words.clone()).unwrap();
            let response = Client::new().request(&Context::background(), request).await;
            assert!(response.unwrap().into_body().text().await.unwrap() == words);
        }
    });
}

#[test]
fn a_context_cancels_a_request_at_the_server_too() {
    run(async {
        let (publish, contexts) = chan(1);
        let silent = async move |Extension(ctx): Extension<Context>| {
            publish.send(ctx.clone()).await.ok();
            ctx.done().await;
        };
        let server = Served::start(Router::new().route("/", get(silent))).await;
        let client = Client::new();
        for version in VERSIONS {
            let (ctx, cancel) = Context::background().with_cancel();
            let mut request = request(version, &server.url("/"));
            request.extensions_mut().insert(ctx);
            let cancelling = async {
                let at_the_server = contexts.recv().await.unwrap();
                cancel.cancel();
                at_the_server.done().await;
            };
            let (outcome, ()) = join(client.clone().oneshot(request), cancelling).await;
            let error = outcome.unwrap_err().to_string();
            assert!(error.ends_with("context canceled"), "{error}");
        }
    });
}

#[test]
fn a_deadline_ends_a_request_and_one_that_has_passed_sends_nothing() {
    run(async {
        let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", silent.local_addr().unwrap());
        let (ctx, _) = Context::background().with_timeout(Duration::ZERO);
        let error = Client::new().get(&ctx, &url).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
        assert!(time::timeout(MOMENT, silent.accept()).await.is_err());

        let (ctx, _) = Context::background().with_timeout(MOMENT);
        let error = Client::new().get(&ctx, &url).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
    });
}

#[test]
fn a_context_cancels_a_body_that_is_stalled_or_endless() {
    run(async {
        let stalled = async || Body::from_stream(stream::pending::<io::Result<String>>());
        let endless = async || Body::from_stream(stream::repeat_with(|| io::Result::Ok("more")));
        let routes = Router::new().route("/stalled", get(stalled));
        let server = Served::start(routes.route("/endless", get(endless))).await;
        for version in VERSIONS {
            for path in ["/stalled", "/endless"] {
                let (client, (ctx, cancel)) = (Client::new(), Context::background().with_cancel());
                let response = client.request(&ctx, request(version, &server.url(path)));
                let body = response.await.unwrap().into_body();
                let (outcome, ()) = join(body.bytes(), async { cancel.cancel() }).await;
                assert_eq!(outcome.unwrap_err().to_string(), "context canceled");
            }
        }
    });
}

#[test]
fn an_error_names_the_request_and_its_cause_but_no_secret() {
    run(async {
        let any_port = "127.0.0.1:0".parse().unwrap();
        let not_listening = TcpSocket::for_address(any_port).unwrap();
        not_listening.bind(any_port).unwrap();
        let address = not_listening.local_addr().unwrap();
        let (client, ctx) = (Client::new(), Context::background());

        let url = format!("http://me:secret@{address}/path?key=secret");
        let error = client.get(&ctx, url).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
        let message = error.to_string();
        assert!(message.starts_with(&format!("cannot GET http://{address}/path: ")));
        assert!(message.contains("refused") && !message.contains("secret"));

        for url in [
            "not a URL",
            "/path",
            "localhost",
            &format!("ftp://{address}/"),
        ] {
            let error = client.get(&ctx, url).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
            assert!(error.to_string().contains("bad URL"), "{error}");
        }
    });
}

#[test]
fn a_body_that_is_cut_short_is_an_error() {
    run(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let answering = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            read_until(&mut stream, "\r\n\r\n").await;
            send(
                &mut stream,
                "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf",
            )
            .await;
        };
        let (response, ()) = join(fetch(&Client::new(), Version::HTTP_11, &url), answering).await;
        let error = response.into_body().bytes().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
    });
}

#[test]
fn the_parts_serve_hyper_utils_own_client() {
    run(async {
        let server = Served::start(routes()).await;
        let builder = hyper_util::client::legacy::Client::builder(Executor);
        let client = builder.build::<_, String>(gosched_hyper::Connector::new());
        let response = client.get(server.url("/").parse().unwrap()).await.unwrap();
        let body = response.into_body().collect().await.unwrap();
        assert_eq!(body.to_bytes(), "HTTP/1.1 0");
    });
}
