//! Replies and tunnels, passed on a chunk at a time. Dropping either end frees the other.

use std::time::Duration;

use axum::{
    body::{Body, Bytes},
    response::Response,
};
use futures::{Stream, stream};
use http::{HeaderMap, HeaderName, StatusCode, header};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io;
use tokio_io_timeout::TimeoutStream;
use tokio_util::task::TaskTracker;

/// What a WebSocket's handshake consists of, in either direction.
pub const WEBSOCKET_HEADERS: [HeaderName; 5] = [
    header::CONNECTION,
    header::UPGRADE,
    header::SEC_WEBSOCKET_KEY,
    header::SEC_WEBSOCKET_VERSION,
    header::SEC_WEBSOCKET_ACCEPT,
];

pub fn copy_headers(from: &HeaderMap, names: &[HeaderName]) -> HeaderMap {
    names.iter().filter_map(|name| Some((name.clone(), from.get(name)?.clone()))).collect()
}

/// The body of a reply. Served as it is, a break in it breaks the caller's connection too.
pub fn download(reply: reqwest::Response) -> impl Stream<Item = reqwest::Result<Bytes>> + Send + 'static {
    stream::try_unfold(reply, |mut reply| async move { Ok(reply.chunk().await?.map(|chunk| (chunk, reply))) })
}

/// Passes a `101 Switching Protocols` on, and then bytes in both directions until either side closes or
/// `cut_off` comes.
pub fn tunnel(
    caller: OnUpgrade,
    reply: reqwest::Response,
    stall_timeout: Duration,
    tasks: &TaskTracker,
    cut_off: impl Future<Output = ()> + Send + 'static,
) -> Response {
    let mut response = Response::new(Body::empty());
    *response.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
    *response.headers_mut() = copy_headers(reply.headers(), &WEBSOCKET_HEADERS);
    tasks.spawn(async move {
        let (Ok(caller), Ok(peer)) = tokio::join!(caller, reply.upgrade()) else { return };
        // While a write to the peer is stuck, nothing reads from the caller, so nothing would notice a hang-up.
        let mut peer = TimeoutStream::new(peer);
        peer.set_write_timeout(Some(stall_timeout));
        let (mut from_caller, mut to_caller) = io::split(TokioIo::new(caller));
        let (mut from_peer, mut to_peer) = io::split(Box::pin(peer));
        tokio::select! {
            _ = io::copy(&mut from_caller, &mut to_peer) => {}
            _ = io::copy(&mut from_peer, &mut to_caller) => {}
            () = cut_off => {}
        }
        let _ = io::AsyncWriteExt::shutdown(&mut to_caller).await;
    });
    response
}
