//! Just enough HTTP/1.1 for both ends of a proxy. A full client and server would cost more than what they measure.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// A request for this file is answered with the large body.
pub const LARGE_FILE: &str = "large-file";
const SMALL_BODY: &str = r#"{"stdout":"hello\n","stderr":"","exitCode":0}"#;

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    pub async fn to(address: SocketAddr) -> Result<Self> {
        Self::over(TcpStream::connect(address).await?)
    }

    fn over(socket: TcpStream) -> Result<Self> {
        socket.set_nodelay(true)?;
        Ok(Self(BufReader::new(socket)))
    }

    /// Sends `message` and so many bytes more, and gives the length of the reply, which has to be a success.
    pub async fn call(&mut self, message: &str, filler: u64) -> Result<u64> {
        let (status, length) = self.exchange(message, filler).await?;
        ensure!(status.starts_with("HTTP/1.1 200"), "a call was answered {status}");
        Ok(length)
    }

    /// The same for any reply, with its first line.
    pub async fn exchange(&mut self, message: &str, filler: u64) -> Result<(String, u64)> {
        self.send(message, filler).await?;
        self.receive().await
    }

    async fn send(&mut self, message: &str, filler: u64) -> Result<()> {
        self.0.write_all(message.as_bytes()).await?;
        if filler > 0 {
            io::copy(&mut io::repeat(b'x').take(filler), &mut self.0).await?;
        }
        Ok(())
    }

    /// The first line of a message, and the length of its body, which is thrown away.
    async fn receive(&mut self) -> Result<(String, u64)> {
        let (mut first, mut line, mut length) = (String::new(), String::new(), 0);
        self.0.read_line(&mut first).await?;
        while line != "\r\n" {
            line.clear();
            ensure!(self.0.read_line(&mut line).await? > 0, "the connection was closed");
            if let Some((_, value)) =
                line.split_once(':').filter(|header| header.0.eq_ignore_ascii_case("content-length"))
            {
                length = value.trim().parse().context("a length is not a number")?;
            }
        }
        let received = io::copy_buf(&mut (&mut self.0).take(length), &mut io::sink()).await?;
        ensure!(received == length, "a body of {length} bytes broke off after {received}");
        Ok((first, length))
    }
}

/// Stands in for Lizard, and answers at once. The emulator starts a process for each exec, which would hide any proxy.
pub struct Upstream {
    pub address: SocketAddr,
    _server: JoinSet<()>,
}

impl Upstream {
    pub async fn start(large_bytes: u64) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (address, mut server) = (listener.local_addr()?, JoinSet::new());
        server.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(answer(socket, large_bytes));
            }
        });
        Ok(Self { address, _server: server })
    }
}

/// Ends with the error of a closed connection.
async fn answer(socket: TcpStream, large_bytes: u64) -> Result<()> {
    let head =
        |length| format!("HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n");
    let (mut connection, small) = (Connection::over(socket)?, head(SMALL_BODY.len() as u64) + SMALL_BODY);
    loop {
        if connection.receive().await?.0.contains(LARGE_FILE) {
            connection.send(&head(large_bytes), large_bytes).await?;
        } else {
            connection.send(&small, 0).await?;
        }
    }
}
