//! A whole service: a mirror that keeps another server's files in a directory.
//!
//! | Request | Effect |
//! |---|---|
//! | `GET /files/NAME` | The file, which is downloaded unless the directory has it. |
//! | `POST /files/NAME` | Downloads it again, in the background. |
//! | `GET /checksums/NAME` | What `cksum` says of the mirror's copy. |
//!
//! ```text
//! cargo run -p gosched-servers --bin service -- 127.0.0.1:8080 /tmp/mirror https://example.com
//! curl http://127.0.0.1:8080/files/index.html
//! ```
//!
//! Two more arguments, a certificate and a key, turn on TLS. Ctrl-C lets work in progress finish.

use std::error::Error;
use std::net::SocketAddr;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use axum::body::Bytes;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use gosched::context::Context;
use gosched::net::TcpListener;
use gosched::process::Command;
use gosched::signal::{self, SIGINT, SIGTERM};
use gosched::sync::{SingleFlight, WaitGroup};
use gosched_hyper::{Client, Server};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tracing::{Instrument, info, info_span};

const USAGE: &str = "usage: service ADDRESS DIRECTORY UPSTREAM [CERTIFICATE.pem KEY.pem]";
const REQUESTS_A_SECOND: NonZero<u32> = NonZero::new(100).unwrap();
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(20);
const CHECKSUM_TIMEOUT: Duration = Duration::from_secs(2);

struct Mirror {
    directory: PathBuf,
    upstream: String,
    client: Client,
    downloads: SingleFlight<String, Result<Bytes, Failure>>,
    limiter: DefaultDirectRateLimiter,
    /// The goroutines that outlive their requests.
    background: WaitGroup,
}

#[gosched::main]
async fn main() -> Result<(), Box<dyn Error>> {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let arguments = Vec::from_iter(env::args().skip(1));
    let ([address, directory, upstream], tls) = arguments.split_first_chunk().ok_or(USAGE)?;
    let server = match tls {
        [] => Server::new(),
        [certificate, key] => Server::new().tls_from_pem(certificate, key)?,
        _ => return Err(USAGE.into()),
    };
    fs::create_dir_all(directory).map_err(|error| format!("{directory}: {error}"))?;

    let mirror = Arc::new(Mirror {
        directory: directory.into(),
        upstream: upstream.trim_end_matches('/').to_owned(),
        client: Client::new(),
        downloads: SingleFlight::new(),
        limiter: RateLimiter::direct(Quota::per_second(REQUESTS_A_SECOND)),
        background: WaitGroup::new(),
    });
    let routes = Router::new()
        .route("/files/{name}", get(file).post(refresh))
        .route("/checksums/{name}", get(checksum))
        .layer(middleware::from_fn_with_state(mirror.clone(), admit))
        .with_state(mirror.clone());

    let (ctx, _stop) = signal::notify_context(&Context::background(), [SIGINT, SIGTERM])?;
    let listener = TcpListener::bind(address).await?;
    println!("listening on {}", listener.local_addr()?);
    server.serve(listener, routes, &ctx).await?;
    mirror.background.wait().await;
    Ok(())
}

/// Limits the rate of requests, and gives each a span.
async fn admit(
    State(mirror): State<Arc<Mirror>>,
    Extension(peer): Extension<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let span = info_span!("request", %peer, path = request.uri().path());
    let response = match mirror.limiter.check() {
        Ok(()) => next.run(request).instrument(span.clone()).await,
        Err(_) => StatusCode::TOO_MANY_REQUESTS.into_response(),
    };
    info!(parent: &span, status = %response.status(), "answered");
    response
}

async fn file(
    State(mirror): State<Arc<Mirror>>,
    Extension(ctx): Extension<Context>,
    Path(name): Path<String>,
) -> Result<Bytes, Failure> {
    match fs::read(mirror.path(&name)?) {
        // If this client leaves, another that wants the file takes the download over.
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            (ctx.run(mirror.download(&name)).await).map_err(io::Error::from)?
        }
        contents => Ok(contents?.into()),
    }
}

async fn refresh(State(mirror): State<Arc<Mirror>>, Path(name): Path<String>) -> StatusCode {
    let background = mirror.background.clone();
    let work = async move {
        let outcome = mirror.download(&name).await;
        info!(length = ?outcome.map(|contents| contents.len()), "refreshed");
    };
    background.go(work.in_current_span());
    StatusCode::ACCEPTED
}

async fn checksum(
    State(mirror): State<Arc<Mirror>>,
    Extension(ctx): Extension<Context>,
    Path(name): Path<String>,
) -> Result<Vec<u8>, Failure> {
    // The child is killed at the deadline, or sooner if the client leaves.
    let (ctx, _) = ctx.with_timeout(CHECKSUM_TIMEOUT);
    let mut command = Command::new("cksum");
    command.arg("--").arg(mirror.path(&name)?).context(&ctx);
    let output = command.output().await?;
    if !output.status.success() {
        return Err(Failure(StatusCode::NOT_FOUND, format!("no copy of {name}")));
    }
    let sum = output.stdout.split(u8::is_ascii_whitespace).next();
    Ok([sum.unwrap_or_default(), b"\n"].concat())
}

impl Mirror {
    /// Where the copy is kept. A name must not lead out of the directory.
    fn path(&self, name: &str) -> Result<PathBuf, Failure> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if name.starts_with('.') || !name.chars().all(is_plain) {
            let message = format!("{name:?} is not a plain file name");
            return Err(Failure(StatusCode::BAD_REQUEST, message));
        }
        Ok(self.directory.join(name))
    }

    /// Fetches the file and keeps it. Callers that want one file at once share a download.
    async fn download(&self, name: &str) -> Result<Bytes, Failure> {
        let path = self.path(name)?;
        let work = async {
            let (ctx, _) = Context::background().with_timeout(DOWNLOAD_TIMEOUT);
            let url = format!("{}/{name}", self.upstream);
            let response = self.client.get(&ctx, url).await?;
            let status = response.status();
            if status != StatusCode::OK {
                let message = format!("the upstream server says {status}");
                return Err(Failure(StatusCode::BAD_GATEWAY, message));
            }
            let contents = response.into_body().bytes().await?;
            // Readers never see half of a file.
            let partial = self.directory.join(format!(".{name}"));
            fs::write(&partial, &contents)?;
            fs::rename(partial, path)?;
            Ok(contents)
        };
        self.downloads.call(name.to_owned(), work).await
    }
}

#[derive(Clone, Debug)]
struct Failure(StatusCode, String);

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let status = match error.kind() {
            io::ErrorKind::TimedOut => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, self.1 + "\n").into_response()
    }
}
