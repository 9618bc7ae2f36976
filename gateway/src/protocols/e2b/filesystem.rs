//! Folders, entries and watches: the service `filesystem.Filesystem`.

use futures::StreamExt;
use jiff::Timestamp;
use lizard_guest::supervisor::{ChangeKind, Entry, EntryKind, Event, Request, Watch};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    connect,
    context::{Context, Reply, ok, read_message},
    error::E2bError,
};
use crate::proxy::Upload;

/// A field that is empty or zero may be left out.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PathMessage {
    path: String,
    depth: u32,
}

#[derive(Deserialize)]
struct MoveMessage {
    source: String,
    destination: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WatchMessage {
    path: String,
    recursive: bool,
    include_entry: bool,
}

impl From<WatchMessage> for Watch {
    fn from(message: WatchMessage) -> Self {
        Self { path: message.path, is_recursive: message.recursive, with_entries: message.include_entry }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WatcherMessage {
    watcher_id: String,
}

pub async fn stat(context: Context, body: Upload) -> Reply {
    one_entry(ask(&context, body, |message: PathMessage| Request::Stat { path: message.path }).await?)
}

pub async fn make_folder(context: Context, body: Upload) -> Reply {
    one_entry(ask(&context, body, |message: PathMessage| Request::MakeFolder { path: message.path }).await?)
}

pub async fn rename(context: Context, body: Upload) -> Reply {
    one_entry(ask(&context, body, |MoveMessage { source, destination }| Request::Move { source, destination }).await?)
}

pub async fn remove(context: Context, body: Upload) -> Reply {
    ask(&context, body, |message: PathMessage| Request::Remove { path: message.path }).await?;
    ok(json!({}))
}

pub async fn list(context: Context, body: Upload) -> Reply {
    let request = |PathMessage { path, depth }| Request::ListFolder { path, depth: depth.max(1) };
    let to_json = |event| match event {
        Event::Entry(entry) => Ok(entry_json(entry)),
        _ => Err(E2bError::unexpected_answer()),
    };
    let entries: Result<Value, _> = ask(&context, body, request).await?.into_iter().map(to_json).collect();
    ok(json!({"entries": entries?}))
}

pub async fn watch(context: Context, body: Upload) -> Reply {
    let guest = context.enter().await?;
    let message: WatchMessage = connect::only_message(body).await?;
    let events = guest.send(&context.user()?, Request::Watch(message.into())).await?;
    let messages = events.into_stream().map(|event| match event? {
        Event::Watching { .. } => Ok(json!({"start": {}})),
        change => Ok(json!({"filesystem": change_json(change)?})),
    });
    connect::reply(&context, messages.boxed(), json!({"keepalive": {}}))
}

pub async fn create_watcher(context: Context, body: Upload) -> Reply {
    match ask(&context, body, |message: WatchMessage| Request::CreateWatcher(message.into())).await?.pop() {
        Some(Event::Watching { id }) => ok(json!({"watcherId": id})),
        _ => Err(E2bError::unexpected_answer()),
    }
}

pub async fn read_watcher(context: Context, body: Upload) -> Reply {
    let changes =
        ask(&context, body, |message: WatcherMessage| Request::ReadWatcher { id: message.watcher_id }).await?;
    ok(json!({"events": changes.into_iter().map(change_json).collect::<Result<Value, _>>()?}))
}

pub async fn remove_watcher(context: Context, body: Upload) -> Reply {
    ask(&context, body, |message: WatcherMessage| Request::RemoveWatcher { id: message.watcher_id }).await?;
    ok(json!({}))
}

async fn ask<T: DeserializeOwned>(
    context: &Context,
    body: Upload,
    request: impl FnOnce(T) -> Request,
) -> Result<Vec<Event>, E2bError> {
    let guest = context.enter().await?;
    let request = request(read_message(body).await?);
    Ok(guest.ask(&context.user()?, request).await?)
}

fn one_entry(mut events: Vec<Event>) -> Reply {
    match events.pop() {
        Some(Event::Entry(entry)) => ok(json!({"entry": entry_json(entry)})),
        _ => Err(E2bError::unexpected_answer()),
    }
}

fn entry_json(entry: Entry) -> Value {
    let kind = match entry.kind {
        EntryKind::File => "FILE_TYPE_FILE",
        EntryKind::Folder => "FILE_TYPE_DIRECTORY",
        EntryKind::BrokenLink => "FILE_TYPE_SYMLINK",
    };
    // Protocol Buffers have no time before the year 1.
    let (seconds, nanoseconds) = entry.modified;
    let modified = Timestamp::new(seconds.max(-62_135_596_800), nanoseconds).unwrap_or_default();
    json!({
        "name": entry.name,
        "path": entry.path,
        "type": kind,
        "size": entry.size.to_string(),
        "mode": entry.mode,
        "permissions": entry.permissions,
        "owner": entry.owner,
        "group": entry.group,
        "modifiedTime": format!("{modified:.6}"),
        "isSymlink": entry.link_target.is_some(),
        "symlinkTarget": entry.link_target,
        "metadata": entry.metadata,
    })
}

fn change_json(event: Event) -> Result<Value, E2bError> {
    let Event::Change { kind, name, entry } = event else { return Err(E2bError::unexpected_answer()) };
    let kind = match kind {
        ChangeKind::Create => "EVENT_TYPE_CREATE",
        ChangeKind::Write => "EVENT_TYPE_WRITE",
        ChangeKind::Remove => "EVENT_TYPE_REMOVE",
        ChangeKind::Rename => "EVENT_TYPE_RENAME",
        ChangeKind::Chmod => "EVENT_TYPE_CHMOD",
    };
    Ok(json!({"name": name, "type": kind, "entry": entry.map(entry_json)}))
}
