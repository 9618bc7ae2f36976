//! The serving certificate. Its files are looked at for every connection, so a renewal needs no restart.

use std::{path::Path, sync::Arc};

use anyhow::{Context as _, ensure};
use rustls::{
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_rustls::TlsAcceptor;

use super::reloadable::Reloadable;

pub fn load(certificate: &Path, key: &Path) -> anyhow::Result<Reloadable<TlsAcceptor>> {
    Reloadable::new("TLS certificate", vec![certificate.into(), key.into()], |files| acceptor(&files[0], &files[1]))
        .context("--tls-cert and --tls-key must name a PEM certificate chain and its private key")
}

fn acceptor(chain: &[u8], key: &[u8]) -> anyhow::Result<TlsAcceptor> {
    // The parser's own errors quote the line that they stopped at, which may be part of a key.
    let chain: Vec<_> = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>().unwrap_or_default();
    ensure!(!chain.is_empty(), "the first holds no certificate");
    let key = PrivateKeyDer::from_pem_slice(key).ok().context("the second holds no private key")?;
    lizard_client::install_crypto_provider();
    let provider = CryptoProvider::get_default().context("there is no TLS provider")?;
    let config = rustls::ServerConfig::builder_with_provider(provider.clone());
    let config = config.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key);
    Ok(Arc::new(config.context("the key does not go with the certificate")?).into())
}
