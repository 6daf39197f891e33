//! Connections that stop speaking HTTP.

use axum::Router;
use axum::extract::Request;
use axum::routing::any;
use gosched::context::Context;
use gosched::io::{AsyncRead, AsyncReadExt, AsyncWrite, copy};
use gosched::spawn;
use gosched_hyper::{Client, Io};
use hyper::header::{CONNECTION, UPGRADE};
use hyper::{Method, StatusCode, Version, upgrade};

use crate::support::*;

/// Accepts any upgrade, and echoes what follows.
pub(crate) fn echo() -> Router {
    let accept = async |request: Request| {
        let status = match *request.method() {
            Method::CONNECT => StatusCode::OK,
            _ => StatusCode::SWITCHING_PROTOCOLS,
        };
        spawn(async {
            let (reader, mut writer) = Io::new(upgrade::on(request).await.unwrap()).split();
            copy(reader, &mut writer).await
        });
        (status, [(CONNECTION, "upgrade"), (UPGRADE, "echo")])
    };
    Router::new().route("/", any(accept))
}

pub(crate) async fn upgraded(client: &Client, url: &str) -> Io<upgrade::Upgraded> {
    let request = Request::get(url).header(CONNECTION, "upgrade");
    let request = request.header(UPGRADE, "echo").body(String::new()).unwrap();
    let response = client.request(&Context::background(), request).await;
    Io::new(upgrade::on(response.unwrap()).await.unwrap())
}

pub(crate) async fn assert_echoes(stream: &mut (impl AsyncRead + AsyncWrite + Unpin)) {
    send(stream, "hello").await;
    assert_eq!(read_until(stream, "hello").await, "hello");
}

#[test]
fn an_upgraded_connection_outlives_its_server() {
    run(async {
        let server = Served::start(echo()).await;
        let mut stream = upgraded(&Client::new(), &server.url("/")).await;
        assert_echoes(&mut stream).await;
        server.finish().await;
        assert_echoes(&mut stream).await;
    });
}

#[test]
fn bytes_that_come_with_the_request_are_not_lost() {
    run(async {
        let server = Served::start(echo()).await;
        let mut stream = server.connect().await;
        let head = "GET / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n";
        send(&mut stream, &format!("{head}early")).await;
        let answer = read_until(&mut stream, "\r\n\r\nearly").await;
        assert!(answer.starts_with("HTTP/1.1 101"), "{answer}");
    });
}

#[test]
fn http2_has_the_extended_connect_of_websockets() {
    run(async {
        let server = Served::start(echo()).await;
        let client = Client::new();
        // The client has the server's settings after this.
        fetch(&client, Version::HTTP_2, &server.url("/missing")).await;
        let request = Request::connect(server.url("/")).version(Version::HTTP_2);
        let request = request.extension(hyper::ext::Protocol::from_static("echo"));
        let request = request.body(String::new()).unwrap();
        let response = client.request(&Context::background(), request).await;
        let stream = upgrade::on(response.unwrap()).await.unwrap();
        assert_echoes(&mut Io::new(stream)).await;
    });
}
