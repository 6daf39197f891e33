//! The axum service that `compare` puts under load. It prints its address, and stops when its
//! standard input closes.

use std::time::Duration;
use std::{io, thread};

use axum::serve::ListenerExt;
use axum::{Router, routing::get};
#[cfg(feature = "insist")]
#[allow(unused_imports)]
use tokio::gosched as _;
use tokio::net::TcpListener;

/// The mistake every async program makes once: a synchronous call in a handler.
async fn block() -> &'static str {
    thread::sleep(Duration::from_millis(50));
    "done\n"
}

#[tokio::main]
async fn main() -> io::Result<()> {
    let routes = Router::new()
        .route("/", get(async || "hello\n"))
        .route("/block", get(block))
        .route(
            "/thread",
            get(async || thread::current().name().unwrap_or_default().to_owned()),
        );
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("{}", listener.local_addr()?);
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    let input_closed = async {
        _ = tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await;
    };
    axum::serve(listener, routes)
        .with_graceful_shutdown(input_closed)
        .await
}
