//! Standard output and input. They block, so each is used from a thread of its own, and a signal is still heard.

use std::{
    fmt,
    io::{self, IsTerminal, Read, Write},
};

use anyhow::Result;
use serde::Serialize;
use tokio::sync::mpsc;

use crate::{args::Format, screen};

/// As base64 it fits one argument of a command, which Linux limits to 128 KiB.
const LARGEST_INPUT: usize = 64 << 10;

#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Debug)]
pub struct Unwritable(pub io::Error);

impl fmt::Display for Unwritable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot write the output: {}", self.0)
    }
}

impl std::error::Error for Unwritable {}

impl Stream {
    pub async fn write(self, bytes: Vec<u8>) -> Result<()> {
        match self {
            Self::Out => screen::track_output(&io::stdout(), &bytes),
            Self::Err => screen::track_output(&io::stderr(), &bytes),
        }
        let written = tokio::task::spawn_blocking(move || match self {
            Self::Out => io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush()),
            Self::Err => io::stderr().write_all(&bytes),
        });
        Ok(written.await?.map_err(Unwritable)?)
    }
}

/// Prints `object` in the format that was asked for, or else `text`.
pub async fn print(format: Option<Format>, object: &impl Serialize, text: &str) -> Result<()> {
    let mut object = serde_json::to_value(object)?;
    if let Some(metadata) = object.get_mut("metadata").and_then(|metadata| metadata.as_object_mut()) {
        metadata.remove("managedFields");
    }
    let text = match format {
        Some(Format::Json) => format!("{object:#}\n"),
        Some(Format::Yaml) => serde_saphyr::to_string(&object)?,
        None => format!("{text}\n"),
    };
    Stream::Out.write(text.into()).await
}

/// Whether a pipe or a file has bytes for us. An empty pipe, as CI systems leave open, has none.
pub fn has_waiting_input() -> bool {
    !io::stdin().is_terminal() && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0)
}

/// Standard input, as it comes. The channel closes at its end.
pub fn input() -> mpsc::Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut buffer = vec![0; LARGEST_INPUT];
        loop {
            let read = match io::stdin().read(&mut buffer) {
                Ok(0) => return,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.map(|length| buffer[..length].to_vec()),
            };
            if sender.blocking_send(read).is_err() {
                return;
            }
        }
    });
    receiver
}
