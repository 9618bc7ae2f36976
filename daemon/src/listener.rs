//! Listening on IPv4, IPv6 or both, without being told which the cluster has.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
};

use anyhow::anyhow;
use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket};

const BACKLOG: u32 = 1024;

/// As in Kubernetes' own servers, `0.0.0.0` and `[::]` both mean every address that the machine has, of either family.
pub async fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    let bound = if address.ip().is_unspecified() {
        bind_everywhere(address.port()).await
    } else {
        TcpListener::bind(address).await
    };
    bound.map_err(|error| anyhow!("cannot listen on {address} ({error}): set another {flag}"))
}

async fn bind_everywhere(port: u16) -> io::Result<TcpListener> {
    // A kernel may be built or booted without IPv6.
    let Ok(socket) = TcpSocket::new_v6() else { return TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await };
    SockRef::from(&socket).set_only_v6(false)?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv6Addr::UNSPECIFIED, port).into())?;
    socket.listen(BACKLOG)
}
