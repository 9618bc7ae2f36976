//! A TCP relay on loopback, to break the network between one client and one server.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::Instant;

/// It runs on the test's runtime, until it is dropped.
pub struct Relay {
    address: SocketAddr,
    link: watch::Sender<Link>,
    task: JoinHandle<()>,
}

#[derive(Clone, Copy)]
enum Link {
    Up,
    Down,
    Silent,
    /// Silent for the connections of before, and up for new ones.
    Forgetful,
    /// Up, but for what the server sends unasked, which is this late.
    Lagging(Duration),
}

impl Relay {
    pub async fn start(server: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, link) = (listener.local_addr()?, watch::Sender::new(Link::Up));
        let shared = link.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(carry(client, server, shared.subscribe()));
            }
        });
        Ok(Self { address, link, task })
    }

    /// A relay to the API server of the kubeconfig at `original`. The one written to `copy` leads through it.
    pub async fn for_kubeconfig(original: &Path, copy: &Path) -> Result<Self> {
        let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(original)?)?;
        let server = &mut kubeconfig["clusters"][0]["cluster"]["server"];
        let address = server.as_str().and_then(|url| url.strip_prefix("https://")).context("no API server")?;
        let relay = Self::start(address.parse()?).await?;
        *server = format!("https://{}", relay.address).into();
        std::fs::write(copy, kubeconfig.to_string())?;
        Ok(relay)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Closes every connection. New ones work.
    pub fn cut(&self) {
        self.link.send_replace(Link::Up);
    }

    /// Closes every connection. On new ones, requests are answered at once and watches are this far behind.
    pub fn lag_watches(&self, lag: Duration) {
        self.link.send_replace(Link::Lagging(lag));
    }

    /// Closes every connection, and each new one until the next [`Self::cut`].
    pub fn refuse(&self) {
        self.link.send_replace(Link::Down);
    }

    /// Leaves every connection open and carries nothing more, not for new ones either, until the next [`Self::cut`].
    pub fn silence(&self) {
        self.link.send_replace(Link::Silent);
    }

    /// Silences every connection, as a firewall does that has lost its state. New ones work.
    pub fn forget(&self) {
        self.link.send_replace(Link::Forgetful);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn carry(mut client: TcpStream, server: SocketAddr, mut link: watch::Receiver<Link>) -> Result<()> {
    let now = *link.borrow_and_update();
    if matches!(now, Link::Up | Link::Forgetful | Link::Lagging(_)) {
        let mut server = TcpStream::connect(server).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let copy = async {
            match now {
                Link::Lagging(lag) => drop(copy_with_lag(&mut client, &mut server, lag).await),
                _ => drop(copy_bidirectional(&mut client, &mut server).await),
            }
        };
        tokio::select! {
            () = copy => return Ok(()),
            changed = link.changed() => changed?,
        }
    }
    link.wait_for(|link| matches!(link, Link::Up | Link::Down | Link::Lagging(_))).await?;
    Ok(())
}

/// TLS hides what is a watch. What comes later than `lag` after the client last spoke is taken for one.
async fn copy_with_lag(client: &mut TcpStream, server: &mut TcpStream, lag: Duration) -> Result<()> {
    let (mut up, mut down, mut asked_at) = (vec![0; 1 << 16], vec![0; 1 << 16], Instant::now());
    let mut late = std::collections::VecDeque::<(Instant, Vec<u8>)>::new();
    loop {
        let due = late.front().map(|(due, _)| *due);
        tokio::select! {
            read = client.read(&mut up) => match read? {
                0 => return Ok(()),
                length => asked_at = server.write_all(&up[..length]).await.map(|()| Instant::now())?,
            },
            read = server.read(&mut down) => match read? {
                0 => return Ok(()),
                length if due.is_none() && asked_at.elapsed() < lag => client.write_all(&down[..length]).await?,
                length => late.push_back((Instant::now() + lag, down[..length].to_vec())),
            },
            () = tokio::time::sleep_until(due.unwrap_or(asked_at)), if due.is_some() => {
                client.write_all(&late.pop_front().context("it was due")?.1).await?;
            }
        }
    }
}
