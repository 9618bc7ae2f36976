//! One login, shared by all requests of a process, and renewed when it expires or the API server refuses it.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use anyhow::{Result, anyhow};
use http::{HeaderValue, Request, Response, StatusCode, header};
use hyper::body::Incoming;
use kube::client::{
    Body, ConfigExt,
    middleware::{BaseUriLayer, ExtraHeadersLayer},
};
use rustls::ClientConfig;
use tokio::sync::Mutex;
use tower::{BoxError, ServiceBuilder};
use url::Position;

use crate::{
    credentials::{Credentials, Expiry},
    impersonation,
    overrides::Overrides,
    target::Target,
    transport::Pool,
};

const USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("lizard-operator/", env!("CARGO_PKG_VERSION")));

#[derive(Clone)]
pub struct Connection {
    target: Arc<Target>,
    base_uri: BaseUriLayer,
    headers: ExtraHeadersLayer,
    login: Arc<Mutex<Arc<Login>>>,
}

impl Connection {
    /// Reads the kubeconfig and logs in, which may run a credential plugin. It sends no request.
    pub async fn open(overrides: Overrides) -> Result<Self> {
        let target = Target::choose(overrides)?;
        let (base_uri, headers) = layers(&target)?;
        let login = Login::new(&target, None).await?;
        Ok(Self { target: Arc::new(target), base_uri, headers, login: Arc::new(Mutex::new(Arc::new(login))) })
    }

    /// A client that never sends a request twice. It has its own pool of connections, so that another's dead ones
    /// cannot hold it up.
    pub fn client(&self) -> kube::Client {
        let (connection, pool) = (self.clone(), Arc::new(Pool::default()));
        let service = ServiceBuilder::new()
            .layer(self.base_uri.clone())
            .layer(self.headers.clone())
            .service_fn(move |request: Request<Body>| connection.clone().send(pool.clone(), request));
        kube::Client::new(service, &self.target.namespace)
    }

    async fn send(self, pool: Arc<Pool>, mut request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        let login = self.current_login().await?;
        if let Some(authorization) = &login.credentials.authorization {
            request.headers_mut().insert(header::AUTHORIZATION, authorization.clone());
        }
        let response = pool.transport(&self.target, &login.tls)?.request(request).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            login.was_refused.store(true, Ordering::Relaxed);
        }
        Ok(response)
    }

    async fn current_login(&self) -> Result<Arc<Login>> {
        let mut login = self.login.clone().lock_owned().await;
        if !login.credentials.expiry.has_come() && !login.was_refused.load(Ordering::Relaxed) {
            return Ok(Arc::clone(&login));
        }
        let target = self.target.clone();
        // In a task of its own, so that a request that times out does not end a login that a person is halfway through.
        let renewal = tokio::spawn(async move {
            *login = Arc::new(login.renewed(&target).await?);
            anyhow::Ok(Arc::clone(&login))
        });
        renewal.await?
    }
}

struct Login {
    credentials: Credentials,
    tls: Arc<ClientConfig>,
    was_refused: AtomicBool,
}

impl Login {
    async fn new(target: &Target, previous: Option<&Self>) -> Result<Self> {
        let credentials = Credentials::obtain(target).await?;
        let tls = match previous {
            Some(previous) if previous.credentials.tls == credentials.tls => previous.tls.clone(),
            _ => Arc::new(credentials.tls.client_config()?),
        };
        Ok(Self { credentials, tls, was_refused: false.into() })
    }

    async fn renewed(&self, target: &Target) -> Result<Self> {
        match (Self::new(target, Some(self)).await, self.credentials.expiry) {
            // The files may be halfway through being replaced.
            (Err(_), Expiry::Reread(_)) => Ok(Self {
                credentials: Credentials { expiry: Expiry::next_reread(), ..self.credentials.clone() },
                tls: self.tls.clone(),
                was_refused: false.into(),
            }),
            (renewed, _) => renewed,
        }
    }
}

/// What puts the server's address and our headers on each request.
fn layers(Target { server, user, .. }: &Target) -> Result<(BaseUriLayer, ExtraHeadersLayer)> {
    let url = format!("{}://{}", server.scheme(), &server[Position::BeforeHost..Position::AfterPath]);
    let mut config = kube::Config::new(url.parse().map_err(|_| anyhow!("correct the kubeconfig's server {url}"))?);
    config.headers = impersonation::headers(user)?;
    config.headers.push((header::USER_AGENT, USER_AGENT));
    Ok((config.base_uri_layer(), config.extra_headers_layer()?))
}
