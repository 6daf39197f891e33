//! From a URL to a connection.

use std::fmt;
use std::io::{self, ErrorKind, IoSlice};
#[cfg(any(unix, feature = "rustls"))]
use std::path::Path;
use std::pin::Pin;
#[cfg(any(unix, feature = "rustls"))]
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

#[cfg(feature = "rustls")]
use futures_rustls::{TlsConnector, pki_types::ServerName, rustls::ClientConfig};
use gosched::io::{AsyncRead, AsyncWrite};
use gosched::net::TcpStream;
use gosched::time;
use hyper::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{self, Connected};
use tower_service::Service;

use super::url::Target;
use crate::Io;
#[cfg(feature = "rustls")]
use crate::tls;

/// The connect timeout of Go's default client, and its silence before a keep-alive probe.
const PATIENCE: Duration = Duration::from_secs(30);

/// Makes the connections of a [`Client`](crate::Client), or of hyper-util's.
///
/// ```no_run
/// use gosched_hyper::{Client, Connector};
/// use std::time::Duration;
///
/// let client = Client::with_connector(Connector::new().timeout(Duration::from_secs(2)));
/// ```
#[derive(Clone, Debug)]
#[must_use = "a connector does nothing until a client uses it"]
pub struct Connector {
    timeout: Duration,
    #[cfg(unix)]
    socket: Option<Arc<Path>>,
    /// `None` trusts what the system does.
    #[cfg(feature = "rustls")]
    tls: Option<Arc<ClientConfig>>,
    #[cfg_attr(not(feature = "rustls"), expect(dead_code))]
    offers_http2: bool,
}

impl Connector {
    /// Connects over TCP to the URL's host. An `https` URL needs the feature `rustls`, and is
    /// checked against the system's root certificates.
    pub fn new() -> Self {
        Self {
            timeout: PATIENCE,
            #[cfg(unix)]
            socket: None,
            #[cfg(feature = "rustls")]
            tls: None,
            offers_http2: true,
        }
    }

    /// How long the name lookup, the connection and the TLS handshake may take together. The
    /// default is 30 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Connects to the Unix socket at `path`, whatever host the URL names.
    #[cfg(unix)]
    pub fn unix_socket(mut self, path: impl AsRef<Path>) -> Self {
        self.socket = Some(path.as_ref().into());
        self
    }

    /// Uses `config` for `https` URLs. Unless it lists its protocols, it offers HTTP/2 and HTTP/1.1.
    #[cfg(feature = "rustls")]
    pub fn tls(mut self, mut config: ClientConfig) -> Self {
        tls::offer_http(&mut config.alpn_protocols);
        self.tls = Some(Arc::new(config));
        self
    }

    /// Trusts the certificates in the PEM file `roots`, in place of the system's.
    #[cfg(feature = "rustls")]
    pub fn tls_from_pem(self, roots: impl AsRef<Path>) -> io::Result<Self> {
        Ok(self.tls(tls::client_config(roots.as_ref())?))
    }

    pub(super) fn http1_only(self) -> Self {
        Self {
            offers_http2: false,
            ..self
        }
    }

    async fn connect(&self, url: &Uri) -> io::Result<Connection> {
        let target = Target::of(url)?;
        #[cfg(unix)]
        if let Some(path) = &self.socket {
            let stream = gosched::net::UnixStream::connect(path).await?;
            return self.secure(stream, target).await;
        }
        let stream = TcpStream::connect((target.host, target.port)).await?;
        // A system that refuses can still make requests.
        _ = stream.set_keepalive(Some(PATIENCE));
        self.secure(stream, target).await
    }

    /// Adds TLS if the target wants it.
    async fn secure<T>(&self, stream: T, target: Target<'_>) -> io::Result<Connection>
    where
        T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        #[cfg(feature = "rustls")]
        if target.is_secure {
            let name = ServerName::try_from(target.host.to_owned()).map_err(super::bad_url)?;
            let mut config = (self.tls.clone()).map_or_else(tls::system_client_config, Ok)?;
            if !self.offers_http2 {
                (Arc::make_mut(&mut config).alpn_protocols).retain(|it| it != tls::HTTP2);
            }
            let stream = TlsConnector::from(config).connect(name, stream).await?;
            return Ok(Connection {
                is_http2: stream.get_ref().1.alpn_protocol() == Some(tls::HTTP2),
                stream: Box::new(Io::new(stream)),
            });
        }
        if target.is_secure {
            let message = "an https URL needs gosched-hyper's feature `rustls`";
            return Err(io::Error::new(ErrorKind::Unsupported, message));
        }
        Ok(Connection {
            is_http2: false,
            stream: Box::new(Io::new(stream)),
        })
    }
}

impl Default for Connector {
    fn default() -> Self {
        Self::new()
    }
}

impl Service<Uri> for Connector {
    type Response = Connection;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Connection>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        let (connector, limit) = (self.clone(), self.timeout);
        let late = move |_| {
            let message = format!("no connection within {limit:?}");
            io::Error::new(ErrorKind::TimedOut, message)
        };
        Box::pin(
            async move { (time::timeout(limit, connector.connect(&url)).await).map_err(late)? },
        )
    }
}

/// A stream that a [`Connector`] has made.
pub struct Connection {
    stream: Box<dyn Stream>,
    is_http2: bool,
}

trait Stream: Read + Write + Unpin + Send {}

impl<T: Read + Write + Unpin + Send> Stream for T {}

impl connect::Connection for Connection {
    fn connected(&self) -> Connected {
        match self.is_http2 {
            true => Connected::new().negotiated_h2(),
            false => Connected::new(),
        }
    }
}

impl Read for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, cursor)
    }
}

impl Write for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, buffer)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, buffers)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}
