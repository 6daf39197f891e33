use tonic::transport::{Endpoint, Server, server::TcpIncoming};
use tonic_health::ServingStatus;
use tonic_health::pb::health_check_response::ServingStatus as Reported;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::{as_task, assert_on_worker, listen};

#[tokio::test(flavor = "multi_thread")]
async fn tonic_answers_unary_and_streaming_calls() {
    as_task(async {
        let (listener, port) = listen().await;
        let (reporter, health) = tonic_health::server::health_reporter();
        reporter
            .set_service_status("shop", ServingStatus::Serving)
            .await;
        let server = Server::builder()
            .layer(tonic::service::InterceptorLayer::new(|request| {
                assert_on_worker();
                Ok(request)
            }))
            .add_service(health);
        tokio::spawn(server.serve_with_incoming(TcpIncoming::from(listener)));

        let endpoint = Endpoint::new(format!("http://127.0.0.1:{port}")).unwrap();
        let mut client = HealthClient::new(endpoint.connect().await.unwrap());
        let about = |service: &str| HealthCheckRequest {
            service: service.to_owned(),
        };
        let answer = client.check(about("shop")).await.unwrap().into_inner();
        assert_eq!(answer.status(), Reported::Serving);
        assert_eq!(
            client.check(about("bank")).await.unwrap_err().code(),
            tonic::Code::NotFound
        );

        let mut updates = client.watch(about("shop")).await.unwrap().into_inner();
        assert_eq!(
            updates.message().await.unwrap().unwrap().status(),
            Reported::Serving
        );
        reporter
            .set_service_status("shop", ServingStatus::NotServing)
            .await;
        assert_eq!(
            updates.message().await.unwrap().unwrap().status(),
            Reported::NotServing
        );
    })
    .await;
}
