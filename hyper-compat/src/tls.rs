//! Configurations for rustls.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use futures_rustls::pki_types::pem::{self, PemObject};
use futures_rustls::pki_types::{CertificateDer, PrivateKeyDer};
use futures_rustls::rustls::crypto::{CryptoProvider, ring};
use futures_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};

pub(crate) const HTTP2: &[u8] = b"h2";
const HTTP1: &[u8] = b"http/1.1";

/// Offers both versions of HTTP, unless the user has chosen.
pub(crate) fn offer_http(protocols: &mut Vec<Vec<u8>>) {
    if protocols.is_empty() {
        protocols.extend([HTTP2.to_vec(), HTTP1.to_vec()]);
    }
}

/// A server with the certificate chain and the key in these PEM files.
pub(crate) fn server_config(chain: &Path, key: &Path) -> io::Result<ServerConfig> {
    let certificates = read_certificates(chain)?;
    let private_key =
        PrivateKeyDer::from_pem_file(key).map_err(unreadable("a private key", key))?;
    ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_single_cert(certificates, private_key)
        .map_err(|error| {
            let (key, chain) = (key.display(), chain.display());
            invalid(format_args!("cannot use {key} with {chain}: {error}"))
        })
}

/// A client that trusts only the certificates in this PEM file.
pub(crate) fn client_config(roots: &Path) -> io::Result<ClientConfig> {
    let mut store = RootCertStore::empty();
    for certificate in read_certificates(roots)? {
        let refused = |error| invalid(format_args!("cannot trust {}: {error}", roots.display()));
        store.add(certificate).map_err(refused)?;
    }
    trusting(store)
}

/// A client that trusts what the system does. The certificates are read once.
pub(crate) fn system_client_config() -> io::Result<Arc<ClientConfig>> {
    static CONFIG: OnceLock<Arc<ClientConfig>> = OnceLock::new();

    if let Some(config) = CONFIG.get() {
        return Ok(config.clone());
    }
    // A failure is not kept: the process may only have been short of descriptors.
    let found = gosched::blocking(rustls_native_certs::load_native_certs);
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(found.certs);
    if store.is_empty() {
        let causes: String = found.errors.iter().map(|it| format!(": {it}")).collect();
        let message = format!("the system has no root certificates{causes}");
        return Err(io::Error::new(ErrorKind::NotFound, message));
    }
    let mut config = trusting(store)?;
    offer_http(&mut config.alpn_protocols);
    Ok(CONFIG.get_or_init(|| Arc::new(config)).clone())
}

fn trusting(roots: RootCertStore) -> io::Result<ClientConfig> {
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?;
    Ok(config.with_root_certificates(roots).with_no_client_auth())
}

/// The program's choice, or else `ring`. rustls's own default panics if a build has two providers.
#[allow(
    deprecated,
    reason = "aws-lc-rs is preferred, but takes minutes to build"
)]
fn provider() -> Arc<CryptoProvider> {
    CryptoProvider::get_default().map_or_else(|| Arc::new(ring::default_provider()), Arc::clone)
}

fn read_certificates(path: &Path) -> io::Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .and_then(|found: Vec<_>| match found.is_empty() {
            true => Err(pem::Error::NoItemsFound),
            false => Ok(found),
        })
        .map_err(unreadable("a certificate", path))
}

fn unreadable(what: &str, path: &Path) -> impl FnOnce(pem::Error) -> io::Error {
    move |error| {
        let error = match error {
            pem::Error::Io(error) => error,
            other => invalid(other),
        };
        let message = format!("cannot read {what} from {}: {error}", path.display());
        io::Error::new(error.kind(), message)
    }
}

fn invalid(message: impl Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, message.to_string())
}
