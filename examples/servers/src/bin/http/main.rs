//! An HTTP/1 and HTTP/2 server on hyper. Ctrl-C lets the requests in progress finish.
//!
//! ```text
//! cargo run -p gosched-servers --bin http -- 127.0.0.1:8080
//! curl http://127.0.0.1:8080/
//! curl --http2-prior-knowledge --data hello http://127.0.0.1:8080/
//! ```

mod adapter;

use std::error::Error;
use std::pin::pin;
use std::time::Duration;
use std::{env, future, io};

use gosched::context::Context;
use gosched::net::{TcpListener, TcpStream};
use gosched::signal::{self, SIGINT, SIGTERM};
use gosched::sync::WaitGroup;
use gosched::time;
use hyper::body::{Body, Incoming};
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::server::conn::auto::Builder;

use adapter::{Connection, Gosched};

/// How long requests in progress get to finish.
const GRACE: Duration = Duration::from_secs(30);

#[gosched::main]
async fn main() -> io::Result<()> {
    let (ctx, _stop) = signal::notify_context(&Context::background(), [SIGINT, SIGTERM])?;
    let address = env::args().nth(1);
    let listener = TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:8080")).await?;
    println!("listening on {}", listener.local_addr()?);

    let connections = WaitGroup::new();
    while let Ok(Some((stream, peer))) = ctx.run(listener.next_connection()).await {
        let ctx = ctx.clone();
        connections.go(async move {
            if let Err(error) = serve(&ctx, stream).await {
                eprintln!("{peer}: {error}");
            }
        });
    }

    listener.close();
    println!("shutting down");
    let late = |_| io::Error::new(io::ErrorKind::TimedOut, "some requests did not finish");
    time::timeout(GRACE, connections.wait()).await.map_err(late)
}

async fn serve(ctx: &Context, stream: TcpStream) -> Result<(), Box<dyn Error + Send + Sync>> {
    let mut builder = Builder::new(Gosched);
    // With a timer, hyper drops a client that is slow to send its headers.
    builder.http1().timer(Gosched);
    builder.http2().timer(Gosched);
    let mut connection = pin!(builder.serve_connection(Connection(stream), service_fn(answer)));
    match ctx.run(connection.as_mut()).await {
        Ok(outcome) => outcome,
        Err(_) => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    }
}

async fn answer(request: Request<Incoming>) -> hyper::Result<Response<String>> {
    let version = request.version();
    let mut body = pin!(request.into_body());
    let mut length = 0;
    while let Some(frame) = future::poll_fn(|cx| body.as_mut().poll_frame(cx)).await {
        length += frame?.data_ref().map_or(0, |data| data.len());
    }
    Ok(Response::new(format!(
        "got {length} bytes over {version:?}\n"
    )))
}
