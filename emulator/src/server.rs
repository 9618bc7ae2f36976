//! The listener and its connections.
//!
//! This drives hyper itself, because `axum::serve` can neither close a connection without an answer nor keep a call
//! going after its caller has hung up.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::serve::Listener;
use axum::{Router, middleware};
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

use crate::control::Settings;
use crate::faults::HangUp;
use crate::{Service, api, steering};

/// A [`Service`] that listens on a port. Dropping it closes the port and every connection, kills whatever runs in
/// its sandboxes, and removes their files.
///
/// ```
/// # #[tokio::main] async fn main() -> anyhow::Result<()> {
/// use lizard_emulator::Emulator;
/// use lizard_emulator::control::{Fault, Settings};
///
/// let emulator = Emulator::start(Settings::default()).await?;
/// emulator.service().add_fault(Fault::lost_reply().times(1))?;
/// assert!(emulator.url().starts_with("http://127.0.0.1:"));
/// # Ok(()) }
/// ```
pub struct Emulator {
    addr: SocketAddr,
    service: Arc<Service>,
    accepting: JoinHandle<()>,
    keeping_time: JoinHandle<()>,
}

impl Emulator {
    /// Serves a new account with these settings on a free loopback port.
    pub async fn start(settings: Settings) -> io::Result<Self> {
        let service = Service::new(settings).map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
        Self::listen((Ipv4Addr::LOCALHOST, 0).into(), service).await
    }

    /// Serves `service` on `addr`.
    pub async fn listen(addr: SocketAddr, service: Service) -> io::Result<Self> {
        let listener = match TcpListener::bind(addr).await {
            // The chart asks for every address, also of a kernel that has no IPv6.
            Err(error) if addr.ip().is_unspecified() && error.raw_os_error() == Some(libc::EAFNOSUPPORT) => {
                TcpListener::bind((Ipv4Addr::UNSPECIFIED, addr.port())).await?
            }
            bound => bound?,
        };
        let addr = listener.local_addr()?;
        let service = Arc::new(service);
        service.world().port = addr.port();
        let router = (steering::router(&service).fallback(api::serve))
            .layer(middleware::from_fn_with_state(service.clone(), api::divert_traffic))
            .with_state(service.clone());
        let keeping_time = tokio::spawn(service.clone().keep_time());
        Ok(Self { addr, service, accepting: tokio::spawn(accept(listener, router)), keeping_time })
    }

    /// The address that it listens on.
    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    /// The value for `LIZARD_API_URL`.
    pub fn url(&self) -> String {
        format!("http://{}", self.addr)
    }

    /// What it serves, to be inspected and steered without HTTP.
    pub fn service(&self) -> &Service {
        &self.service
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        self.accepting.abort();
        self.keeping_time.abort();
        self.service.world().shut_down();
    }
}

async fn accept(mut listener: TcpListener, router: Router) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            // axum's accept waits out errors such as a full descriptor table.
            (stream, _) = Listener::accept(&mut listener) => {
                connections.spawn(converse(stream, router.clone()));
            }
            Some(_) = connections.join_next() => {}
        }
    }
}

async fn converse(stream: TcpStream, router: Router) {
    // Lines of output and keystrokes are small, and should not wait for one another.
    let _ = stream.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let answer = service_fn(|request| {
        let response = router.call(request);
        async {
            let Ok(response) = response.await;
            match response.extensions().get::<HangUp>() {
                Some(HangUp) => Err("a fault closed the connection"),
                None => Ok(response),
            }
        }
    });
    // With half_close, hyper does not watch for the caller's leaving, and so never cancels a call.
    let connection = http1::Builder::new().half_close(true).serve_connection(TokioIo::new(stream), answer);
    if let Err(error) = connection.with_upgrades().await {
        tracing::debug!(?error, "connection ended");
    }
}
