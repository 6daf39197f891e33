//! TLS at both ends.

use std::io::ErrorKind;
use std::time::Duration;

use axum::Router;
use gosched::context::Context;
use gosched::net::TcpListener;
use gosched_hyper::{Client, Connector, Server};
use hyper::Version;
use tempfile::TempDir;

use crate::support::*;
use crate::upgrades::{assert_echoes, echo, upgraded};

const MOMENT: Duration = Duration::from_millis(20);

/// A self-signed certificate for 127.0.0.1.
struct Identity {
    certificate: String,
    key: String,
    _directory: TempDir,
}

impl Identity {
    async fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let path = |name| format!("{}/{name}.pem", directory.path().display());
        let [certificate, key] = ["certificate", "key"].map(path);
        let options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
                       -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        let files = ["-out", &certificate, "-keyout", &key];
        output("openssl", &Vec::from_iter(options.split(' ').chain(files))).await;
        Self {
            certificate,
            key,
            _directory: directory,
        }
    }

    fn server(&self) -> Server {
        (Server::new().tls_from_pem(&self.certificate, &self.key)).unwrap()
    }

    fn connector(&self) -> Connector {
        Connector::new().tls_from_pem(&self.certificate).unwrap()
    }

    async fn serve(&self, routes: Router) -> (Served, String) {
        let server = Served::with(self.server(), routes).await;
        let url = format!("https://{}/", server.address);
        (server, url)
    }
}

#[test]
fn curl_gets_both_versions_beside_handshakes_that_fail_or_stall() {
    run(async {
        let identity = Identity::new().await;
        let (server, url) = identity.serve(routes()).await;
        let (_stalled, mut plain) = (server.connect().await, server.connect().await);
        send_get(&mut plain, "/").await;
        assert!(!rest(&mut plain).await.contains("200 OK"));

        for (option, answer) in [("--http1.1", "HTTP/1.1 0"), ("--http2", "HTTP/2.0 0")] {
            let arguments = [option, "--cacert", &identity.certificate, &url];
            assert_eq!(curl(&arguments).await, answer);
        }
        server.finish().await;
    });
}

#[test]
fn the_client_prefers_http2_except_for_an_upgrade() {
    run(async {
        let identity = Identity::new().await;
        let client = Client::with_connector(identity.connector());
        let (_server, url) = identity.serve(routes()).await;
        assert_eq!(text(&client, Version::HTTP_11, &url).await, "HTTP/2.0 0");
        let (_server, url) = identity.serve(echo()).await;
        assert_echoes(&mut upgraded(&client, &url).await).await;
    });
}

#[test]
fn the_client_refuses_a_certificate_that_it_does_not_trust() {
    run(async {
        let (_server, url) = Identity::new().await.serve(routes()).await;
        let client = Client::with_connector(Identity::new().await.connector());
        let error = client.get(&Context::background(), url).await.unwrap_err();
        assert!(
            error.to_string().contains("invalid peer certificate"),
            "{error}"
        );
    });
}

#[cfg(unix)]
#[test]
fn by_default_the_client_trusts_what_the_system_does() {
    const ROOTS: &str = "SSL_CERT_FILE";

    // The child makes the certificate, at the path that it has been told to trust.
    let directory = tempfile::tempdir().unwrap();
    let roots = directory.path().join("roots.pem");
    let variables = [(ROOTS, roots.to_str().unwrap()), ("SSL_CERT_DIR", "")];
    let finished = testkit::child_with(&variables, || {
        // The child exits without dropping its own.
        std::fs::remove_dir(&directory).unwrap();
        run(async {
            let identity = Identity::new().await;
            let (_server, url) = identity.serve(routes()).await;
            let client = Client::new();
            let error = client.get(&Context::background(), &url).await.unwrap_err();
            assert!(
                error.to_string().contains("no root certificates"),
                "{error}"
            );

            std::fs::copy(&identity.certificate, std::env::var(ROOTS).unwrap()).unwrap();
            assert_eq!(text(&client, Version::HTTP_11, &url).await, "HTTP/2.0 0");
        })
    });
    assert!(finished.status.success(), "{finished:?}");
}

#[test]
fn a_handshake_is_timed_out_at_either_end() {
    run(async {
        let identity = Identity::new().await;
        let server = Served::with(identity.server().header_timeout(MOMENT), routes()).await;
        assert_eq!(rest(&mut server.connect().await).await, "");

        let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}/", silent.local_addr().unwrap());
        let client = Client::with_connector(identity.connector().timeout(MOMENT));
        let error = client.get(&Context::background(), url).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
    });
}

#[test]
fn a_bad_file_is_named() {
    run(async {
        let (ours, other) = (Identity::new().await, Identity::new().await);
        let missing = format!("{}.missing", ours.key);
        for (chain, key, fault) in [
            (&missing, &ours.key, format!("a certificate from {missing}")),
            (
                &ours.key,
                &ours.key,
                format!("a certificate from {}", ours.key),
            ),
            (&ours.certificate, &missing, format!("key from {missing}")),
            (
                &ours.certificate,
                &other.key,
                format!("cannot use {}", other.key),
            ),
        ] {
            let error = Server::new().tls_from_pem(chain, key).unwrap_err();
            assert!(error.to_string().contains(&fault), "{error}");
        }
    });
}
