//! Proxies that note whom they were asked for, and by whom. Whatever the host, they lead to its port on loopback.

use std::net::Ipv4Addr;

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::TcpStream;

use super::servers::{Head, Notes, Socket};
use crate::support::*;

/// HTTP's `CONNECT`.
pub async fn tunnel(mut socket: Socket, name: &str, notes: &Notes) -> Result<()> {
    let head = Head::read(&mut socket).await?;
    let (host, port) = head.target.rsplit_once(':').context("no port")?;
    let mut login = String::new();
    if let Some((_, value)) = head.headers.iter().find(|(name, _)| name == "proxy-authorization") {
        login = format!(" as {}", String::from_utf8(BASE64_STANDARD.decode(value.trim_start_matches("Basic "))?)?);
    }
    notes.lock().insert(format!("via {name} to {host}{login}"));
    pass_on(socket, b"HTTP/1.1 200 OK\r\n\r\n", port.parse()?).await
}

/// SOCKS5, of RFC 1928 and RFC 1929.
pub async fn socks(mut socket: Socket, notes: &Notes) -> Result<()> {
    const VERSION: u8 = 5;
    const WITH_PASSWORD: u8 = 2;
    const IPV4: u8 = 1;

    socket.read_u8().await?;
    let mut login = String::new();
    if counted(&mut socket).await?.as_bytes().contains(&WITH_PASSWORD) {
        socket.write_all(&[VERSION, WITH_PASSWORD]).await?;
        socket.read_u8().await?;
        let user = counted(&mut socket).await?;
        login = format!(" as {user}:{}", counted(&mut socket).await?);
        socket.write_all(&[1, 0]).await?;
    } else {
        socket.write_all(&[VERSION, 0]).await?;
    }
    let host = match socket.read_u32().await?.to_be_bytes() {
        [.., IPV4] => Ipv4Addr::from(socket.read_u32().await?).to_string(),
        _ => counted(&mut socket).await?,
    };
    let port = socket.read_u16().await?;
    notes.lock().insert(format!("via socks-proxy to {host}{login}"));
    pass_on(socket, &[VERSION, 0, 0, IPV4, 0, 0, 0, 0, 0, 0], port).await
}

/// A length, and then that many bytes.
async fn counted(socket: &mut Socket) -> Result<String> {
    let mut bytes = vec![0; socket.read_u8().await?.into()];
    socket.read_exact(&mut bytes).await?;
    Ok(String::from_utf8(bytes)?)
}

async fn pass_on(mut socket: Socket, consent: &[u8], port: u16) -> Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    socket.write_all(consent).await?;
    socket.flush().await?;
    copy_bidirectional(&mut socket, &mut server).await?;
    Ok(())
}
