//! The HTTP workload, apart from the others so that hyper is built only for the rows that need it.

use std::convert::Infallible;
use std::future::ready;

use http_body_util::Full;
use hyper::Response;
use hyper::body::Bytes;
use hyper::rt::{Read, Write};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use workloads::Job;
use workloads::adapter::{Portable, Tcp};

/// Runs `http-server`, which answers every request with `body` bytes.
pub fn run<R: Tcp, Io>(runtime: &R, job: &Job, adapt: fn(R::Stream) -> Io) -> Option<f64>
where
    Io: Read + Write + Unpin + Portable,
{
    if job.workload() != "http-server" {
        return None;
    }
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
