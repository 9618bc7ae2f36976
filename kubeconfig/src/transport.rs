//! A pool of connections to the API server: TCP, then the proxy if there is one, then TLS.

use std::{error::Error, sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use http::Uri;
use hyper::rt::{Read, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::legacy::{
        Client,
        connect::{
            Connected, Connection, HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
    },
    rt::{TokioExecutor, TokioTimer},
};
use kube::client::Body;
use parking_lot::Mutex;
use rustls::{ClientConfig, pki_types::ServerName};
use tower::{BoxError, Service, ServiceExt, util::BoxCloneSyncService};

use crate::target::Target;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const WRITE_TIMEOUT: Duration = Duration::from_secs(295);
/// So that a NAT or a load balancer does not forget a quiet watch.
const KEEPALIVE: Duration = Duration::from_secs(30);

pub type Transport = Client<TimeoutConnector<HttpsConnector<Dialer>>, Body>;
type Dialer = BoxCloneSyncService<Uri, Box<dyn Stream>, BoxError>;

pub trait Stream: Read + Write + Send + Unpin {}

impl<T: Read + Write + Send + Unpin> Stream for T {}

impl Connection for Box<dyn Stream> {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

#[derive(Default)]
pub struct Pool(Mutex<Option<(Arc<ClientConfig>, Transport)>>);

impl Pool {
    /// An open connection goes on with the certificate that it was made with, so a new `config` starts afresh.
    pub fn transport(&self, target: &Target, config: &Arc<ClientConfig>) -> Result<Transport> {
        match &mut *self.0.lock() {
            Some((made_with, transport)) if Arc::ptr_eq(made_with, config) => Ok(transport.clone()),
            current => Ok(current.insert((config.clone(), build(target, config)?)).1.clone()),
        }
    }
}

fn build(target: &Target, config: &ClientConfig) -> Result<Transport> {
    let server_name = match target.cluster.tls_server_name.as_str() {
        "" => None,
        name => Some(ServerName::try_from(name.to_owned()).map_err(|_| anyhow!("correct tls-server-name {name:?}"))?),
    };
    let with_tls = |dialer: Dialer| {
        let mut builder = HttpsConnectorBuilder::new().with_tls_config(config.clone()).https_or_http();
        if let Some(name) = &server_name {
            builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name.clone()));
        }
        builder.enable_http1().wrap_connector(dialer)
    };

    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEPALIVE));
    let dialer = match &target.proxy {
        None => boxed(tcp),
        Some(proxy) if proxy.is_socks => {
            let mut socks = SocksV5::new(proxy.address.clone(), tcp);
            if let Some(login) = &proxy.login {
                socks = socks.with_auth(login.user.clone(), login.password.clone());
            }
            blaming(&proxy.address, boxed(socks))
        }
        Some(proxy) => {
            // Go reaches an https proxy with the cluster's own TLS settings.
            let mut tunnel = Tunnel::new(proxy.address.clone(), with_tls(boxed(tcp)));
            if let Some(login) = &proxy.login {
                tunnel = tunnel.with_auth(login.header());
            }
            blaming(&proxy.address, boxed(tunnel))
        }
    };

    let mut connector = TimeoutConnector::new(with_tls(dialer));
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    connector.set_write_timeout(Some(WRITE_TIMEOUT));
    Ok(Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector))
}

fn boxed<S>(connector: S) -> Dialer
where
    S: Service<Uri> + Clone + Send + Sync + 'static,
    S::Response: Stream + 'static,
    S::Error: Into<BoxError>,
    S::Future: Send + 'static,
{
    Dialer::new(connector.map_response(|stream| Box::new(stream) as Box<dyn Stream>).map_err(Into::into))
}

/// Names the proxy in its errors, which would otherwise read as the API server's.
fn blaming(proxy: &Uri, dialer: Dialer) -> Dialer {
    let proxy = proxy.authority().map(ToString::to_string).unwrap_or_default();
    Dialer::new(dialer.map_err(move |error: BoxError| {
        let outermost: &(dyn Error + 'static) = &*error;
        let cause = std::iter::successors(Some(outermost), |error| (*error).source()).last().unwrap_or(outermost);
        BoxError::from(format!("the proxy {proxy} failed: {cause}"))
    }))
}
