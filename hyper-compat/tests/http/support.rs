//! A server to test, and clients for it.

use std::io;
use std::net::SocketAddr;
use std::process::Command;

use axum::routing::get;
use axum::{Extension, Router};
use gosched::context::{Cancel, Context};
use gosched::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use gosched::net::{TcpListener, TcpStream};
use gosched::{JoinHandle, spawn, spawn_blocking};
use gosched_hyper::{Body, Client, Server};
use hyper::{Request, Response, Version};

pub(crate) const VERSIONS: [Version; 2] = [Version::HTTP_11, Version::HTTP_2];

/// Runs `test` on a runtime of its own, under a deadline.
pub(crate) fn run(test: impl Future<Output = ()> + Send + 'static) {
    testkit::on_procs(2, test);
}

/// `/` answers with the version and the length of the request, and `/peer` with its sender.
pub(crate) fn routes() -> Router {
    let describe = async |version: Version, body: String| format!("{version:?} {}", body.len());
    let peer = async |Extension(peer): Extension<SocketAddr>| peer.to_string();
    Router::new()
        .route("/", get(describe).post(describe))
        .route("/peer", get(peer))
}

pub(crate) struct Served {
    pub(crate) address: SocketAddr,
    pub(crate) stop: Cancel,
    pub(crate) outcome: JoinHandle<io::Result<()>>,
}

impl Served {
    pub(crate) async fn start(routes: Router) -> Self {
        Self::with(Server::new(), routes).await
    }

    pub(crate) async fn with(server: Server, routes: Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (ctx, stop) = Context::background().with_cancel();
        Self {
            address: listener.local_addr().unwrap(),
            stop,
            outcome: spawn(async move { server.serve(listener, routes, &ctx).await }),
        }
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub(crate) async fn connect(&self) -> TcpStream {
        TcpStream::connect(self.address).await.unwrap()
    }

    /// Stops it, and asserts that it has drained.
    pub(crate) async fn finish(self) {
        self.stop.cancel();
        self.outcome.await.unwrap().unwrap();
    }
}

pub(crate) fn request(version: Version, url: &str) -> Request<String> {
    let request = Request::get(url).version(version);
    request.body(String::new()).unwrap()
}

pub(crate) async fn fetch(client: &Client, version: Version, url: &str) -> Response<Body> {
    let ctx = Context::background();
    client.request(&ctx, request(version, url)).await.unwrap()
}

pub(crate) async fn text(client: &Client, version: Version, url: &str) -> String {
    let response = fetch(client, version, url).await;
    response.into_body().text().await.unwrap()
}

pub(crate) async fn send(stream: &mut (impl AsyncWrite + Unpin), bytes: &str) {
    stream.write_all(bytes.as_bytes()).await.unwrap();
    stream.flush().await.unwrap();
}

pub(crate) async fn send_get(stream: &mut (impl AsyncWrite + Unpin), path: &str) {
    send(stream, &format!("GET {path} HTTP/1.1\r\nHost: x\r\n\r\n")).await;
}

/// Reads up to the end of `ending`, and no further.
pub(crate) async fn read_until(stream: &mut (impl AsyncRead + Unpin), ending: &str) -> String {
    let (mut read, mut byte) = (String::new(), [0]);
    while !read.ends_with(ending) {
        stream.read_exact(&mut byte).await.expect(&read);
        read.push(byte[0].into());
    }
    read
}

/// Reads until the server closes the connection, or resets it.
pub(crate) async fn rest(stream: &mut (impl AsyncRead + Unpin)) -> String {
    let mut read = Vec::new();
    _ = stream.read_to_end(&mut read).await;
    String::from_utf8_lossy(&read).into_owned()
}

pub(crate) async fn output(program: &str, arguments: &[&str]) -> String {
    let mut command = Command::new(program);
    command.args(arguments);
    let finished = spawn_blocking(move || testkit::run(&mut command));
    let finished = finished.await.unwrap();
    assert!(finished.status.success(), "{program}: {finished:?}");
    finished.stdout
}

pub(crate) async fn curl(arguments: &[&str]) -> String {
    output("curl", &[&["-sS", "--noproxy", "*"], arguments].concat()).await
}
