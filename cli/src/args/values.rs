//! The values that several commands take, and how each is read.

use std::{fmt, path::PathBuf, time};

use clap::{
    Args, ValueEnum,
    builder::{OsStringValueParser, TypedValueParser},
};
use jiff::SignedDuration;
use lizard_crds::{Duration, Lifetime, Output, names::OUTPUT_KEY, naming::is_object_name};
use lizard_guest::ScratchFolder;

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

/// What a command gets besides its arguments.
#[derive(Args, Clone, Copy)]
pub struct Input {
    /// Pass standard input on to the command
    #[arg(short = 'i', long)]
    pub stdin: bool,
    /// With -i, give the command a terminal
    #[arg(short, long)]
    pub tty: bool,
}

/// A command in a sandbox, and how many bytes of its standard output and error have been printed.
#[derive(Clone)]
pub struct Bookmark {
    pub folder: ScratchFolder,
    pub offsets: [u64; 2],
}

impl fmt::Display for Bookmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.folder.id(), self.offsets[0], self.offsets[1])
    }
}

/// A port of this machine, where 0 is any, and one of a sandbox.
#[derive(Clone, Copy)]
pub struct PortPair {
    pub local: u16,
    pub remote: u16,
}

pub fn port_pair(text: &str) -> Result<PortPair, &'static str> {
    let (local, remote) = text.split_once(':').unwrap_or((text, text));
    match (if local.is_empty() { Ok(0) } else { local.parse() }, remote.parse()) {
        (Ok(local), Ok(remote @ 1..)) => Ok(PortPair { local, remote }),
        _ => Err("write a port from 1 to 65535, as in 3000, 8080:3000 or :3000"),
    }
}

pub fn wait_limit(text: &str) -> Result<Lifetime, &'static str> {
    text.parse().map_err(|_| "write how long to wait: at least 1s, such as 90s or 1h30m, or unlimited")
}

pub fn extension(text: &str) -> Result<Duration, &'static str> {
    let more = text.parse().ok().filter(|more| *more > Duration::from_secs(0));
    more.ok_or("write how much to add: at least 1s, such as 30m or 1h30m")
}

pub fn object_name(text: &str) -> Result<String, &'static str> {
    let is_name = text.len() <= 253 && is_object_name(text) && !text.bytes().any(|byte| byte.is_ascii_uppercase());
    is_name.then(|| text.to_owned()).ok_or("write a name of up to 253 lower-case letters, digits, '-' and '.'")
}

/// As in kubectl, an empty one is not set.
pub fn namespace(text: &str) -> Result<String, &'static str> {
    if text.is_empty() { Ok(String::new()) } else { object_name(text) }
}

/// As in kubectl, an empty one is not set. clap's own parser for paths refuses it.
pub fn optional_path() -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().map(PathBuf::from)
}

/// As in kubectl, a bare number is seconds, and zero is no limit.
pub fn request_limit(text: &str) -> Result<time::Duration, &'static str> {
    let with_unit = || text.parse::<SignedDuration>().ok()?.try_into().ok();
    let limit = text.parse().ok().map(time::Duration::from_secs).or_else(with_unit);
    let limit = limit.ok_or("write a duration, such as 30s")?;
    Ok(if limit.is_zero() { time::Duration::MAX } else { limit })
}

/// Also as kubectl writes it, such as `lsb/web`.
pub fn sandbox_name(text: &str) -> Result<String, &'static str> {
    let kinds = ["lsb/", "sandbox/", "sandboxes/", "sandbox.sandbox.lizard.build/"];
    object_name(kinds.iter().find_map(|kind| text.strip_prefix(kind)).unwrap_or(text))
}

/// How [`sandbox_or_batch`] marks a name that was given with its kind.
pub const SANDBOX_PREFIX: &str = "lsb/";
pub const BATCH_PREFIX: &str = "lbatch/";

/// Also as kubectl writes it, such as `lbatch/swe`.
pub fn batch_name(text: &str) -> Result<String, &'static str> {
    let kinds = [BATCH_PREFIX, "sandboxbatch/", "sandboxbatches/", "sandboxbatch.sandbox.lizard.build/"];
    let name = object_name(kinds.iter().find_map(|kind| text.strip_prefix(kind)).unwrap_or(text)).ok();
    name.filter(|name| name.len() <= 63).ok_or("write a name of up to 63 lower-case letters, digits, '-' and '.'")
}

/// A name, which keeps its kind if it was given with one.
pub fn sandbox_or_batch(text: &str) -> Result<String, &'static str> {
    match (sandbox_name(text), batch_name(text)) {
        (Ok(name), _) if name == text => Ok(name),
        (Ok(name), _) => Ok(format!("{SANDBOX_PREFIX}{name}")),
        (_, Ok(name)) => Ok(format!("{BATCH_PREFIX}{name}")),
        (refusal, _) => refusal,
    }
}

/// An empty one, as from a variable that is not set, would select everything.
pub fn selector(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("write labels, such as team=a") } else { Ok(text.to_owned()) }
}

pub fn bookmark(text: &str) -> Result<Bookmark, &'static str> {
    let parse = || {
        let [id, out, err] = text.split('.').collect::<Vec<_>>().try_into().ok()?;
        Some(Bookmark { folder: ScratchFolder::with_id(id)?, offsets: [out.parse().ok()?, err.parse().ok()?] })
    };
    parse().ok_or("copy it from the message of the command that was cut off")
}

/// `NAME=PATH`, or `NAME?=PATH` for an optional one.
pub fn job_output(text: &str) -> Result<Output, &'static str> {
    let pair = text.split_once('=').filter(|(_, path)| !path.is_empty());
    let (name, path) = pair.ok_or("write NAME=PATH, such as score=/app/score.json")?;
    let (name, optional) = name.strip_suffix('?').map_or((name, None), |name| (name, Some(true)));
    if name == OUTPUT_KEY {
        return Err("output is the name of the log: choose another");
    }
    if !Output::is_name(name) {
        return Err("write a name of up to 63 letters, digits, '-', '_' and '.', with a letter or digit first");
    }
    Ok(Output { name: name.to_owned(), path: remote_path(path), optional })
}

/// The absolute form of a path in a sandbox.
pub fn remote_path(path: &str) -> String {
    match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("/root{rest}"),
        _ if path.starts_with('/') => path.to_owned(),
        _ => format!("/root/{path}"),
    }
}
