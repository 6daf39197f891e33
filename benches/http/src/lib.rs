//! The HTTP workloads, apart from the others so that hyper is built only for the rows that need it.

use std::convert::Infallible;
use std::future::ready;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::rt::{Read, Write};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use workloads::adapter::{Portable, Runtime, Tcp};
use workloads::{Job, service};

/// What a handler returns.
pub type Reply = Result<Response<Full<Bytes>>, Infallible>;

/// An HTTP server on the runtime `R`.
pub trait Server<R> {
    /// Prints `port=NUMBER`, then answers with `respond` until standard input closes.
    fn serve<F>(self, runtime: &R, respond: impl Fn(Request<Incoming>) -> F + Copy + Portable) -> !
    where
        F: Future<Output = Reply> + Portable;
}

/// Runs `http-server` and `http-service` on `server`.
pub fn run_on<R: Runtime>(runtime: &R, job: &Job, server: impl Server<R>) -> Option<f64> {
    match job.workload() {
        // Answers every request with `body` bytes.
        "http-server" => {
            let body: &[u8] = vec![b'x'; job.get("body") as usize].leak();
            server.serve(runtime, move |_| ready(reply(Bytes::from_static(body))))
        }
        // Does what each request's path says.
        "http-service" => {
            let offload = job.flag("offload");
            server.serve(runtime, move |request| {
                let request = service::Request::from_path(request.uri().path());
                let request = request.expect("a request in the path");
                async move {
                    let outcome = request.perform::<R>(offload).await;
                    reply(Bytes::copy_from_slice(&outcome.to_bytes()))
                }
            })
        }
        _ => None,
    }
}

fn reply(body: Bytes) -> Reply {
    Ok(Response::new(Full::new(body)))
}

/// Runs them on hyper alone: HTTP/1 with no timeouts, over the streams that `adapt` makes.
pub fn run<R: Tcp, Io>(runtime: &R, job: &Job, adapt: fn(R::Stream) -> Io) -> Option<f64>
where
    Io: Read + Write + Unpin + Portable,
{
    run_on(runtime, job, Bare(adapt))
}

struct Bare<Stream, Io>(fn(Stream) -> Io);

impl<R: Tcp, Io: Read + Write + Unpin + Portable> Server<R> for Bare<R::Stream, Io> {
    fn serve<F>(self, runtime: &R, respond: impl Fn(Request<Incoming>) -> F + Copy + Portable) -> !
    where
        F: Future<Output = Reply> + Portable,
    {
        let Self(adapt) = self;
        workloads::net::serve(runtime, move |stream| async move {
            // `wrk` drops its connections mid-request when time is up. Clients report other failures.
            _ = http1::Builder::new()
                .serve_connection(adapt(stream), service_fn(respond))
                .await;
        })
    }
}
