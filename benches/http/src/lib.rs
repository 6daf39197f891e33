//! The HTTP workloads, apart from the others so that hyper is built only for the rows that need it.

use std::convert::Infallible;
use std::future::ready;

use http_body_util::Full;
use hyper::Response;
use hyper::body::{Bytes, Incoming};
use hyper::rt::{Read, Write};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use workloads::Job;
use workloads::adapter::{Portable, Tcp};
use workloads::service::Request;

/// Runs `http-server` and `http-service`.
pub fn run<R: Tcp, Io>(runtime: &R, job: &Job, adapt: fn(R::Stream) -> Io) -> Option<f64>
where
    Io: Read + Write + Unpin + Portable,
{
    match job.workload() {
        "http-server" => fixed_body(runtime, job, adapt),
        "http-service" => service(runtime, job, adapt),
        _ => None,
    }
}

/// Does what each request's path says.
fn service<R: Tcp, Io>(runtime: &R, job: &Job, adapt: fn(R::Stream) -> Io) -> !
where
    Io: Read + Write + Unpin + Portable,
{
    let offload = job.flag("offload");
    let respond = move |request: hyper::Request<Incoming>| {
        let request = Request::from_path(request.uri().path()).expect("a request in the path");
        async move {
            let reply = request.perform::<R>(offload).await.to_bytes();
            Ok::<_, Infallible>(Response::new(Full::new(Bytes::copy_from_slice(&reply))))
        }
    };
    workloads::net::serve(runtime, move |stream| async move {
        http1::Builder::new()
            .serve_connection(adapt(stream), service_fn(respond))
            .await
            .expect("serve a connection");
    })
}

/// Answers every request with `body` bytes.
fn fixed_body<R: Tcp, Io>(runtime: &R, job: &Job, adapt: fn(R::Stream) -> Io) -> !
where
    Io: Read + Write + Unpin + Portable,
{
    let body: &[u8] = vec![b'x'; job.get("body") as usize].leak();
    let respond = move |_| {
        let response = Response::new(Full::new(Bytes::from_static(body)));
        ready(Ok::<_, Infallible>(response))
    };
    workloads::net::serve(runtime, move |stream| async move {
        // `wrk` drops its connections mid-request when time is up. It reports any other failure.
        _ = http1::Builder::new()
            .serve_connection(adapt(stream), service_fn(respond))
            .await;
    })
}
