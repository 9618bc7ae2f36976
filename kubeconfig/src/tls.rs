//! TLS that accepts the certificates and keys that Go's does.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, InconsistentKeys, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};

/// The PEM texts that a connection is made with.
#[derive(Clone, Default, PartialEq)]
pub struct Material {
    pub trust: Trust,
    pub identity: Option<Identity>,
}

#[derive(Clone, Default, PartialEq)]
pub enum Trust {
    #[default]
    System,
    Authorities(Vec<u8>),
    Anyone,
}

#[derive(Clone, PartialEq)]
pub struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

impl Material {
    pub fn client_config(&self) -> Result<ClientConfig> {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it is the provider that kube builds")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = Verifier::new(&self.trust, provider.signature_verification_algorithms)?;
        let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        Ok(match &self.identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(identity.load(&provider)?)),
            None => builder.with_no_client_auth(),
        })
    }
}

impl Identity {
    fn load(&self, provider: &CryptoProvider) -> Result<SingleCertAndKey> {
        let chain = certificates(&self.certificate);
        ensure!(!chain.is_empty(), "the client certificate is not in PEM: get a new kubeconfig");
        // The key's own bytes tell its format, since its PEM label is often wrong.
        let labelled = PrivateKeyDer::from_pem_slice(without_mark(&self.key)).ok();
        let key = labelled.and_then(|key| PrivateKeyDer::try_from(key.secret_der().to_vec()).ok());
        let key = key.and_then(|key| provider.key_provider.load_private_key(key).ok()).ok_or_else(|| {
            anyhow!("cannot use the client key: get one in PEM, of RSA from 2048 bits, P-256, P-384 or Ed25519")
        })?;
        let certified = CertifiedKey::new(chain, key);
        // Any other error means that rustls cannot read the certificate, as with X.509 v1. The server can.
        ensure!(
            certified.keys_match() != Err(InconsistentKeys::KeyMismatch.into()),
            "the client key does not belong to the client certificate: get a new kubeconfig"
        );
        Ok(certified.into())
    }
}

fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(without_mark(pem)).flatten().collect()
}

fn without_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// The usual checks, except that the server's own certificate may stand among the authorities.
#[derive(Debug)]
struct Verifier {
    trusts_anyone: bool,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn new(trust: &Trust, algorithms: WebPkiSupportedAlgorithms) -> Result<Self> {
        let trusted = match trust {
            Trust::System => rustls_native_certs::load_native_certs().certs,
            Trust::Authorities(pem) => certificates(pem),
            Trust::Anyone => Vec::new(),
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        ensure!(
            !(roots.is_empty() && matches!(trust, Trust::Authorities(_))),
            "the cluster's certificate-authority has no certificate in PEM: get a new kubeconfig"
        );
        Ok(Self { trusts_anyone: *trust == Trust::Anyone, trusted, roots, algorithms })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.trusts_anyone {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(certificate)?;
        let is_trusted_itself = self.trusted.iter().any(|trusted| trusted.as_ref() == certificate.as_ref());
        match verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, self.algorithms.all) {
            // Its dates are checked before anything that gives these: that it has no issuer here, or is a CA's.
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::Other(_)))
                if is_trusted_itself => {}
            verdict => verdict?,
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.trusts_anyone {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.trusts_anyone {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
