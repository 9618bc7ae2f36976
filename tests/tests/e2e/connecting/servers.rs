//! Servers on loopback that note who asked them for which namespace, and how the request came.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use rcgen::PublicKeyData;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{CryptoProvider, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::certificates::Certificates;
use super::proxies;
use crate::support::*;

/// What the servers issue as an OIDC provider. Its `exp` is in the year 2100.
pub const ID_TOKEN: &str = "e30.eyJleHAiOjQxMDI0NDQ4MDB9.renewed";

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub type Socket = BufReader<Box<dyn Stream>>;
pub type Notes = Arc<Mutex<BTreeSet<String>>>;

pub struct Servers {
    pub ports: BTreeMap<&'static str, u16>,
    pub notes: Notes,
    _tasks: JoinSet<()>,
}

impl Servers {
    pub async fn start(certificates: &Certificates) -> Result<Self> {
        let (mut ports, notes, mut tasks) = (BTreeMap::new(), Notes::default(), JoinSet::new());
        for (name, certificate) in [
            ("main", Some("server")),
            ("other", Some("server")),
            ("ipv6", Some("server")),
            ("self-signed", Some("self-signed")),
            ("expired", Some("expired")),
            ("plain", None),
            ("fallback", None),
            ("http-proxy", None),
            ("https-proxy", Some("server")),
            ("socks-proxy", None),
        ] {
            let host = if name == "ipv6" && has_ipv6_loopback() { "::1" } else { "127.0.0.1" };
            let listener = TcpListener::bind((host, 0)).await?;
            let port = listener.local_addr()?.port();
            ports.insert(name, port);
            let tls = certificate.map(|certificate| acceptor(certificates, certificate)).transpose()?;
            let server = Arc::new(Server { name, port, tls, users: certificates.all.clone(), notes: notes.clone() });
            tasks.spawn(async move {
                while let Ok((socket, _)) = listener.accept().await {
                    tokio::spawn(server.clone().serve(socket));
                }
            });
        }
        Ok(Self { ports, notes, _tasks: tasks })
    }
}

struct Server {
    name: &'static str,
    port: u16,
    tls: Option<TlsAcceptor>,
    users: BTreeMap<&'static str, Vec<u8>>,
    notes: Notes,
}

impl Server {
    async fn serve(self: Arc<Self>, socket: TcpStream) -> Result<()> {
        let mut certificate = None;
        let stream: Box<dyn Stream> = if let Some(tls) = &self.tls {
            let stream = tls.accept(socket).await?;
            let shown = stream.get_ref().1.peer_certificates().and_then(<[_]>::first).map(|der| der.to_vec());
            certificate = self.users.iter().find(|(_, der)| Some(*der) == shown.as_ref()).map(|(name, _)| *name);
            Box::new(stream)
        } else {
            Box::new(socket)
        };
        let socket = BufReader::new(stream);
        match self.name {
            "socks-proxy" => proxies::socks(socket, &self.notes).await,
            "http-proxy" | "https-proxy" => proxies::tunnel(socket, self.name, &self.notes).await,
            _ => self.answer(socket, certificate).await,
        }
    }

    async fn answer(&self, mut socket: Socket, certificate: Option<&str>) -> Result<()> {
        let Head { method, target, headers } = Head::read(&mut socket).await?;
        let length = headers.iter().find(|(name, _)| name == "content-length").map_or(Ok(0), |(_, text)| text.parse());
        socket.read_exact(&mut vec![0; length?]).await?;
        if let Some((before, rest)) = target.split_once("/namespaces/") {
            let prefix = before.split("/api").next().unwrap_or_default();
            let mut note = format!("{}{prefix} in {}", self.name, rest.split('/').next().unwrap_or_default());
            note.extend(certificate.map(|name| format!(", certificate: {name}")));
            let is_identity = |name: &str| name == "authorization" || name.starts_with("impersonate-");
            let identity = headers.iter().filter(|(name, _)| is_identity(name));
            note.extend(identity.map(|(name, value)| format!(", {name}: {value}")));
            self.notes.lock().insert(note.replace(", authorization:", ","));
        }
        let (status, body) = match (method.as_str(), target.as_str()) {
            (_, "/.well-known/openid-configuration") => {
                (200, json!({"token_endpoint": format!("https://127.0.0.1:{}/token", self.port)}))
            }
            (_, "/token") => (200, json!({"access_token": "unused", "id_token": ID_TOKEN})),
            ("GET", _) => (200, json!({"metadata": {}, "items": []})),
            _ => (403, json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 403})),
        };
        let body = body.to_string();
        let head = format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-type: application/json\r\n");
        socket.write_all(format!("{head}content-length: {}\r\n\r\n{body}", body.len()).as_bytes()).await?;
        Ok(socket.shutdown().await?)
    }
}

pub struct Head {
    pub method: String,
    pub target: String,
    /// Sorted, and with names in lower case.
    pub headers: Vec<(String, String)>,
}

impl Head {
    pub async fn read(socket: &mut Socket) -> Result<Self> {
        let mut lines = socket.lines();
        let first = lines.next_line().await?.context("no request")?;
        let mut words = first.split(' ').map(str::to_owned);
        let (method, target) = words.next().zip(words.next()).context("not HTTP")?;
        let mut headers = Vec::new();
        while let Some((name, value)) = lines.next_line().await?.as_deref().and_then(|line| line.split_once(':')) {
            headers.push((name.to_lowercase(), value.trim().to_owned()));
        }
        headers.sort();
        Ok(Self { method, target, headers })
    }
}

fn acceptor(certificates: &Certificates, name: &str) -> Result<TlsAcceptor> {
    lizard_client::install_crypto_provider();
    let provider = CryptoProvider::get_default().context("no crypto provider")?.clone();
    let verifier = KeyHolders { key: certificates.key.subject_public_key_info().into(), provider: provider.clone() };
    let key = PrivatePkcs8KeyDer::from(certificates.key.serialize_der());
    let config = ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_client_cert_verifier(Arc::new(verifier))
        .with_single_cert(vec![certificates.all[name].clone().into()], key.into())?;
    Ok(Arc::new(config).into())
}

/// Admits any certificate, also one that rustls cannot read, from a client that signs with the users' key.
#[derive(Debug)]
struct KeyHolders {
    key: SubjectPublicKeyInfoDer<'static>,
    provider: Arc<CryptoProvider>,
}

impl ClientCertVerifier for KeyHolders {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::Error::General("only TLS 1.3 is served".to_owned()))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls13_signature_with_raw_key(message, &self.key, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
