//! tonic at both ends, with no tokio runtime.

use gosched::context::Context;
use gosched::net::TcpListener;
use gosched::spawn;
use gosched_hyper::{Client, serve};
use tonic_health::ServingStatus::{NotServing, Serving};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::support::run;

#[test]
fn unary_and_streaming_calls_are_answered() {
    run(async {
        let (reporter, service) = tonic_health::server::health_reporter();
        reporter.set_service_status("shop", Serving).await;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        spawn(async { serve(listener, service, &Context::background()).await });

        let mut client = HealthClient::with_origin(Client::new(), url.parse().unwrap());
        let about = |service: &str| HealthCheckRequest {
            service: service.to_owned(),
        };
        let answer = client.check(about("shop")).await.unwrap().into_inner();
        assert_eq!(answer.status(), Serving.into());
        let unknown = client.check(about("bank")).await.unwrap_err();
        assert_eq!(unknown.code(), tonic::Code::NotFound);

        let mut updates = client.watch(about("shop")).await.unwrap().into_inner();
        for status in [Serving, NotServing] {
            let update = updates.message().await.unwrap().unwrap();
            assert_eq!(update.status(), status.into());
            reporter.set_service_status("shop", NotServing).await;
        }
    });
}
