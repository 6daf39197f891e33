//! `gosched_hyper::serve`, with its default settings.

use std::{io, process};

use gosched::context::Context;
use gosched::net::TcpListener;
use gosched_entrant::Gosched;
use gosched_hyper::hyper::Request;
use gosched_hyper::hyper::body::Incoming;
use http_workload::{Reply, Server};
use workloads::adapter::{Portable, Runtime};

struct Serve;

impl Server<Gosched> for Serve {
    fn serve<F>(
        self,
        runtime: &Gosched,
        respond: impl Fn(Request<Incoming>) -> F + Copy + Portable,
    ) -> !
    where
        F: Future<Output = Reply> + Portable,
    {
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"));
        let listener = listener.expect("listen");
        println!("port={}", listener.local_addr().expect("an address").port());
        runtime.go_remote(async move {
            let (service, ctx) = (tower::service_fn(respond), Context::background());
            (gosched_hyper::serve(listener, service, &ctx).await).expect("serve");
        });
        io::copy(&mut io::stdin(), &mut io::sink()).expect("read standard input");
        process::exit(0);
    }
}

fn main() {
    workloads::main::<Gosched>(&[|runtime, job| http_workload::run_on(runtime, job, Serve)])
}
