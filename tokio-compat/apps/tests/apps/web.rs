use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::ws::{WebSocket, WebSocketUpgrade};
use axum::routing::{get, post};
use futures_util::{SinkExt, StreamExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Barrier, oneshot};
use tokio::task::JoinSet;
use tokio_rustls::rustls::{self, pki_types::PrivatePkcs8KeyDer};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_tungstenite::tungstenite::Message;

use crate::{as_task, assert_on_worker, listen};

/// A client that trusts `roots` alone, and uses no proxy.
#[allow(
    deprecated,
    reason = "ring builds far faster than the default provider"
)]
fn client(roots: Option<reqwest::Certificate>) -> reqwest::Client {
    _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only(roots)
        .build()
        .unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn axum_echoes_over_a_websocket() {
    async fn echo(mut socket: WebSocket) {
        while let Some(Ok(message)) = socket.recv().await {
            assert_on_worker();
            _ = socket.send(message).await;
        }
    }

    as_task(async {
        let (listener, port) = listen().await;
        let upgrade = async |request: WebSocketUpgrade| request.on_upgrade(echo);
        tokio::spawn(axum::serve(listener, Router::new().route("/", get(upgrade))).into_future());

        let url = format!("ws://127.0.0.1:{port}/");
        let (mut socket, _) = tokio_tungstenite::connect_async(url).await.unwrap();
        for size in [0, 1, 1000, 1 << 20] {
            let message = Message::binary(vec![7; size]);
            socket.send(message.clone()).await.unwrap();
            assert_eq!(socket.next().await.unwrap().unwrap(), message);
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn axum_finishes_a_request_in_flight_before_it_stops() {
    as_task(async {
        let (listener, port) = listen().await;
        let meeting = Arc::new(Barrier::new(2));
        let handler = {
            let meeting = meeting.clone();
            async move || {
                meeting.wait().await;
                meeting.wait().await;
                assert_on_worker();
                "finished"
            }
        };
        let (stop, stopped) = oneshot::channel();
        let server = axum::serve(listener, Router::new().route("/", get(handler)))
            .with_graceful_shutdown(async { stopped.await.unwrap() });
        let server = tokio::spawn(server.into_future());
        let request = tokio::spawn(client(None).get(format!("http://127.0.0.1:{port}/")).send());

        meeting.wait().await;
        stop.send(()).unwrap();
        while TcpStream::connect(("127.0.0.1", port)).await.is_ok() {}
        assert!(!server.is_finished());
        meeting.wait().await;

        let response = request.await.unwrap().unwrap();
        assert_eq!(response.text().await.unwrap(), "finished");
        server.await.unwrap().unwrap();
    })
    .await;
}

struct TlsListener(TcpListener, TlsAcceptor);

impl axum::serve::Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = self.0.accept().await.unwrap();
            // The client abandons a handshake when a pooled connection comes free first.
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn reqwest_posts_over_rustls() {
    as_task(async {
        let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let client = client(Some(
            reqwest::Certificate::from_der(identity.cert.der()).unwrap(),
        ));
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let provider = rustls::crypto::CryptoProvider::get_default()
            .unwrap()
            .clone();
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key.into())
            .unwrap();
        let (listener, port) = listen().await;
        let echo = async |body: Bytes| {
            assert_on_worker();
            body
        };
        let listener = TlsListener(listener, Arc::new(config).into());
        tokio::spawn(axum::serve(listener, Router::new().route("/", post(echo))).into_future());

        let requests = (0..16).map(|byte| {
            let body = vec![byte; 100_000];
            let request = client
                .post(format!("https://localhost:{port}/"))
                .body(body.clone());
            async move { request.send().await.unwrap().bytes().await.unwrap() == body }
        });
        assert_eq!(
            requests.collect::<JoinSet<_>>().join_all().await,
            [true; 16]
        );
    })
    .await;
}
