//! An HTTPS greeter on `futures-rustls`, which takes gosched's streams as they are.
//!
//! ```text
//! openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -out cert.pem -keyout key.pem
//! cargo run -p gosched-servers --bin tls -- 127.0.0.1:8443 cert.pem key.pem
//! curl --cacert cert.pem https://localhost:8443/
//! ```

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use futures_rustls::TlsAcceptor;
use futures_rustls::pki_types::pem::PemObject;
use futures_rustls::pki_types::{CertificateDer, PrivateKeyDer};
use futures_rustls::rustls::ServerConfig;
use futures_rustls::rustls::crypto::ring;
use gosched::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use gosched::net::{TcpListener, TcpStream};
use gosched::{go, time};

const PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_REQUEST: u64 = 16 << 10;

#[gosched::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let Ok([address, chain, key]) = <[_; 3]>::try_from(Vec::from_iter(env::args().skip(1))) else {
        return Err("usage: tls ADDRESS CERTIFICATE.pem KEY.pem".into());
    };
    let acceptor = load(&chain, &key)?;
    let listener = TcpListener::bind(address).await?;
    println!("listening on {}", listener.local_addr()?);

    while let Some((stream, peer)) = listener.next_connection().await {
        let acceptor = acceptor.clone();
        go(async move {
            if let Err(error) = greet(&acceptor, stream).await {
                eprintln!("{peer}: {error}");
            }
        });
    }
    Ok(())
}

fn load(chain: &str, key: &str) -> Result<TlsAcceptor, Box<dyn Error>> {
    let chain = CertificateDer::pem_file_iter(chain)
        .and_then(Iterator::collect)
        .map_err(|error| format!("{chain}: {error}"))?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(|error| format!("{key}: {error}"))?;
    // rustls now prefers aws-lc-rs, for its post-quantum key exchange. ring is quicker to build.
    #[allow(deprecated)]
    let provider = ring::default_provider();
    let config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth();
    Ok(Arc::new(config.with_single_cert(chain, key)?).into())
}

async fn greet(acceptor: &TlsAcceptor, stream: TcpStream) -> io::Result<()> {
    // One deadline on the socket covers the handshake and everything after it.
    stream.set_deadline(Some(time::now() + PATIENCE));
    let mut stream = acceptor.accept(stream).await?;

    let mut request = BufReader::new((&mut stream).take(LONGEST_REQUEST));
    let mut line = String::new();
    while request.read_line(&mut line).await? > "\r\n".len() {
        line.clear();
    }
    stream
        .write_all(b"HTTP/1.0 200 OK\r\n\r\nhello over TLS\n")
        .await?;
    stream.close().await
}
