//! Accepting connections, and finishing their calls when the process is told to stop.

use std::{convert::Infallible, future::ready, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::Request,
    response::{IntoResponse, Response},
};
use futures::FutureExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use lizard_daemon::{listener, signals::Signals};
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_io_timeout::TimeoutStream;
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{api_error::ApiError, reloadable::Reloadable, tls, upload::Upload};
use crate::flags;

/// How long a connection may take over its handshake, or over the head of its next request.
pub(super) const LONGEST_IDLE: Duration = Duration::from_secs(30);
/// What is left of the drain for undoing the calls that had to be cut off.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);
/// The first byte of a TLS connection. No HTTP method begins with it.
const TLS_HANDSHAKE: u8 = 0x16;

/// What tells a server to stop: once to drain, and again to cut off the calls that are left.
pub trait Stop {
    fn next(&mut self) -> impl Future<Output = ()> + Send;
}

impl Stop for Signals {
    async fn next(&mut self) {
        Signals::next(self).await;
    }
}

/// It stays cancelled, so nothing is drained.
impl Stop for CancellationToken {
    async fn next(&mut self) {
        self.cancelled().await;
    }
}

pub struct Server {
    /// What the log says that it serves.
    name: &'static str,
    listener: TcpListener,
    tls: Option<Reloadable<TlsAcceptor>>,
    /// The answer to plain HTTP, if there is a certificate.
    needs_https: &'static str,
    /// How long a caller may send nothing more of its body, or take nothing more of the reply.
    pub stall_timeout: Duration,
    drain_timeout: Duration,
    /// Everything that a stop waits for: connections, and what calls leave running.
    pub tasks: TaskTracker,
    /// Cancelled at the first signal.
    pub draining: CancellationToken,
}

impl Server {
    pub async fn bind(address: SocketAddr, flags: &flags::Serving, needs_https: &'static str) -> anyhow::Result<Self> {
        let tls = match (&flags.tls_cert, &flags.tls_key) {
            (Some(certificate), Some(key)) => Some(tls::load(certificate, key)?),
            _ => None,
        };
        Ok(Self { tls, needs_https, ..Self::plain("the API", listener::bind(address, "--addr").await?, flags) })
    }

    /// One that serves plain HTTP, whatever certificate `flags` names.
    pub fn plain(name: &'static str, listener: TcpListener, flags: &flags::Serving) -> Self {
        Self {
            name,
            listener,
            tls: None,
            needs_https: "",
            stall_timeout: flags.stall_timeout.signed().unsigned_abs(),
            drain_timeout: flags.drain_timeout.signed().unsigned_abs(),
            tasks: TaskTracker::new(),
            draining: CancellationToken::new(),
        }
    }

    /// Plain HTTP, on a listener that is on loopback.
    pub fn on_loopback(listener: TcpListener, stall_timeout: Duration, tasks: TaskTracker) -> Self {
        let (drain_timeout, draining) = (Duration::ZERO, CancellationToken::new());
        Self { name: "the API", listener, tls: None, needs_https: "", stall_timeout, drain_timeout, tasks, draining }
    }

    /// Serves until a signal, and then until the calls under way are over, the time is up, or a second signal comes.
    /// When a caller hangs up, the future that answers it is dropped.
    pub async fn serve<A, F>(self, signals: &mut impl Stop, answer: A) -> anyhow::Result<()>
    where
        A: Fn(Request) -> F + Send + Sync + 'static,
        F: Future<Output = Response> + Send + 'static,
    {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        tracing::info!(url = %format!("{scheme}://{}", self.listener.local_addr()?), "serving {}", self.name);
        let (stall_timeout, needs_https) = (self.stall_timeout, self.needs_https);
        let (answer, cut_off) = (Arc::new(answer), CancellationToken::new());
        loop {
            let socket = tokio::select! { socket = self.accept() => socket, () = signals.next() => break };
            let (tls, answer, draining) =
                (self.tls.as_ref().map(Reloadable::current), answer.clone(), self.draining.clone());
            let mut socket = TimeoutStream::new(socket);
            socket.set_write_timeout(Some(self.stall_timeout));
            let socket = Box::pin(socket);
            self.tasks.spawn(cut_off.clone().run_until_cancelled_owned(async move {
                let Some(tls) = tls else { return serve_connection(socket, &*answer, &draining).await };
                let mut first = [0];
                let Ok(Ok(1)) = timeout(LONGEST_IDLE, socket.get_ref().peek(&mut first)).await else { return };
                if first != [TLS_HANDSHAKE] {
                    let caller =
                        socket.get_ref().peer_addr().ok().map(|address| address.ip().to_canonical().to_string());
                    let refuse = |request: Request| {
                        tracing::warn!(caller, "refused a call in plain HTTP");
                        // Dropping an `Upload` reads the rest of the body, so that the caller gets to see the answer.
                        drop(Upload::new(request.into_body(), stall_timeout));
                        ready(ApiError::new(400, needs_https).into_response())
                    };
                    serve_connection(socket, &refuse, &draining).await;
                } else if let Ok(Ok(socket)) = timeout(LONGEST_IDLE, tls.accept(socket)).await {
                    serve_connection(socket, &*answer, &draining).await;
                }
            }));
        }

        drop(self.listener);
        self.draining.cancel();
        self.tasks.close();
        tracing::info!(connections = self.tasks.len(), "draining");
        tokio::select! { _ = timeout(self.drain_timeout, self.tasks.wait()) => {}, () = signals.next() => {} }
        if !self.tasks.is_empty() {
            tracing::warn!(connections = self.tasks.len(), "cutting off the calls that are left");
            cut_off.cancel();
            let _ = timeout(CLEANUP_TIMEOUT, self.tasks.wait()).await;
        }
        tracing::info!("stopped");
        Ok(())
    }

    async fn accept(&self) -> TcpStream {
        loop {
            match self.listener.accept().await {
                Ok((socket, _)) => {
                    // A caller whose node has gone sends no FIN, and a quiet stream writes nothing that could fail.
                    let probes = TcpKeepalive::new().with_time(LONGEST_IDLE).with_interval(Duration::from_secs(5));
                    let _ = SockRef::from(&socket).set_tcp_keepalive(&probes);
                    let _ = socket.set_nodelay(true);
                    return socket;
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(250)).await;
                }
            }
        }
    }
}

async fn serve_connection<F: Future<Output = Response> + Send + 'static>(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    answer: &(impl Fn(Request) -> F + Sync),
    draining: &CancellationToken,
) {
    let service = service_fn(|request: Request<Incoming>| answer(request.map(Body::new)).map(Ok::<_, Infallible>));
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(LONGEST_IDLE);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(socket), service).with_upgrades());
    // An error here is a caller that has gone or does not speak HTTP, and there is nobody to tell.
    if draining.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
