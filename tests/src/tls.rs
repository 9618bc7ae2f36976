//! A certificate authority, and a certificate of its for loopback, as files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose};

use crate::{OperatorCommand, poll};

pub struct Certificate {
    pub authority: PathBuf,
    pub chain: PathBuf,
    pub key: PathBuf,
}

impl Certificate {
    /// For `localhost` and `127.0.0.1`.
    pub fn create(directory: &Path) -> Result<Self> {
        let name = crate::random_word(8);
        let [authority, chain, key] =
            ["ca.crt", "tls.crt", "tls.key"].map(|file| directory.join(format!("{name}-{file}")));
        let certificate = Self { authority, chain, key };
        certificate.renew()?;
        Ok(certificate)
    }

    /// Replaces all three files, so a client that trusts one authority can tell which certificate it was shown.
    pub fn renew(&self) -> Result<()> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, crate::random_word(8));
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;

        let mut params = CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()])?;
        // Python insists on it since 3.13.
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        fs::write(&self.authority, authority.pem())?;
        fs::write(&self.chain, params.signed_by(&key, &authority)?.pem())?;
        Ok(fs::write(&self.key, key.serialize_pem())?)
    }

    /// Has a gateway or a sidecar serve HTTPS with it.
    pub fn serve(&self, command: OperatorCommand) -> OperatorCommand {
        command.flag("--tls-cert", &self.chain.to_string_lossy()).flag("--tls-key", &self.key.to_string_lossy())
    }

    /// A client that trusts only the authority as it is now.
    pub fn client(&self) -> Result<reqwest::Client> {
        lizard_client::install_crypto_provider();
        let trusted = reqwest::Certificate::from_pem(&fs::read(&self.authority)?)?;
        Ok(reqwest::Client::builder()
            .http1_only()
            .no_proxy()
            .tls_certs_only([trusted])
            .timeout(poll::DEADLINE)
            .build()?)
    }
}
