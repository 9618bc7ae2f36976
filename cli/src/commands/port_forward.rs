//! `port-forward`. Each local connection gets one to the gateway, which checks and serves the requests in it.

use std::{
    convert::Infallible,
    net::{Ipv4Addr, Ipv6Addr},
    time::Duration,
};

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use lizard_crds::{ExposedPort, ExposedPortSpec, Reference};
use tokio::{
    io,
    net::{TcpListener, TcpStream},
    time::sleep,
};

use super::readiness::ensure_unfinished;
use crate::{
    args::PortPair,
    cleanup::Cleanup,
    cluster::Cluster,
    gateway::{Gateway, Session},
    output::Stream,
    screen,
};

const PAUSE: Duration = Duration::from_millis(500);

pub async fn forward(cluster: &Cluster, name: &str, ports: PortPair, cleanup: &Cleanup) -> Result<Infallible> {
    let listeners = listen(ports).await?;
    let sandbox = cluster.sandbox(name).await?;
    ensure_unfinished(&sandbox)?;
    let session = Gateway::require(cluster).await?.enter(cluster, &sandbox, cleanup).await?;
    let serve = async {
        // The session owns it, so that the port closes even if this process is killed.
        let owner_references = session.object.owner_ref(&()).map(|owner| vec![owner]);
        let metadata = ObjectMeta { name: Some(session.object.name_any()), owner_references, ..Default::default() };
        let sandbox_ref = Reference { name: name.to_owned() };
        let spec = ExposedPortSpec { sandbox_ref, port: ports.remote.into(), secret_name: None, route: None };
        let (port, _deletion) =
            cluster.create_temporary(ExposedPort { metadata, spec, status: None }, cleanup, false).await?;
        cluster.ready(port).await?;
        for listener in &listeners {
            let line = format!("Forwarding from {} -> {}\n", listener.local_addr()?, ports.remote);
            Stream::Out.write(line.into()).await?;
        }
        let accepted = listeners.iter().map(|listener| Box::pin(stream::repeat(listener).then(TcpListener::accept)));
        let relay = async |accepted: io::Result<(TcpStream, _)>| {
            if let Err(error) = async { relay(&session, ports.remote, accepted?.0).await }.await {
                screen::warn(&format!("cannot forward a connection: {error:#}"));
                sleep(PAUSE).await;
            }
        };
        stream::select_all(accepted).for_each_concurrent(None, &relay).await;
        std::future::pending::<Result<Infallible>>().await
    };
    tokio::select! { failed = serve => failed, failed = keep_awake(&session, ports.remote) => failed }
}

/// On loopback only, since whoever connects acts with this person's login.
async fn listen(PortPair { local, remote }: PortPair) -> Result<Vec<TcpListener>> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, local)).await;
    let listener = listener.with_context(|| {
        format!("cannot listen on port {local}: write another before the sandbox's, or :{remote} for any that is free")
    })?;
    // `localhost` may mean either, and not every machine has IPv6.
    let second = TcpListener::bind((Ipv6Addr::LOCALHOST, listener.local_addr()?.port())).await;
    Ok([listener].into_iter().chain(second.ok()).collect())
}

async fn relay(session: &Session, port: u16, mut local: TcpStream) -> Result<()> {
    local.set_nodelay(true)?;
    let mut remote = session.forward(port).await?;
    // A browser resets its connections as a matter of course.
    let _ = io::copy_bidirectional(&mut local, &mut remote).await;
    Ok(())
}

/// A connection wakes the sandbox, and keeps it awake until the gateway closes it as idle. It ends with the error that
/// says why there can be no other.
async fn keep_awake(session: &Session, port: u16) -> Result<Infallible> {
    loop {
        let _ = io::copy(&mut session.forward(port).await?, &mut io::sink()).await;
        sleep(PAUSE).await;
    }
}
