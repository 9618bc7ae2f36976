//! Snapshots and templates, which at E2B are one kind of thing.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    context::{Context, Reply, created, no_content, ok, read_json},
    error::E2bError,
    headers, listing,
};
use crate::{
    proxy::Upload,
    service::{
        Call, Error, Template, is_plain_name,
        snapshots::{NewSnapshot, SnapshotInfo, SnapshotState},
    },
};

/// What a sandbox with some template's name starts from.
pub enum Source {
    /// The namespace's default template.
    Default,
    /// A SandboxTemplate, or one of Lizard's.
    Template(String),
    Snapshot(String),
    /// Only Lizard can say whether it has this one.
    Unknown(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CreateBody {
    name: Option<String>,
    memory: Option<bool>,
}

pub async fn create(context: Context, body: Upload) -> Reply {
    let input = async {
        let body: CreateBody = read_json(body).await?;
        headers::refuse_memory(&context.head.headers, body.memory)?;
        Ok::<_, E2bError>(NewSnapshot { display_name: body.name.as_deref().map(|name| untagged(name).to_owned()) })
    };
    created(to_json(&context.service.snapshots.create(&context.call, &context.sandbox, input).await?))
}

pub async fn list(context: Context, _: Upload) -> Reply {
    let snapshots = context.service.snapshots.list(&context.call).await?;
    let (sandbox, name) = (context.parameter("sandboxID"), context.parameter("name"));
    let is_wanted = |snapshot: &&SnapshotInfo| {
        snapshot.state != SnapshotState::Failed
            && sandbox.as_ref().is_none_or(|sandbox| *sandbox == snapshot.sandbox)
            && name.as_deref().map(untagged).is_none_or(|name| name == snapshot.name || name == snapshot.display_name)
    };
    let item =
        |snapshot: &SnapshotInfo| ((snapshot.created_at.unwrap_or_default(), snapshot.name.clone()), to_json(snapshot));
    let items = snapshots.iter().filter(is_wanted).map(item).collect();
    listing::page(&context, items, std::convert::identity).await
}

pub async fn delete(context: Context, _: Upload) -> Reply {
    let (snapshots, call, name) = (&context.service.snapshots, &context.call, untagged(&context.id));
    if is_plain_name(name) {
        match snapshots.delete(call, name).await {
            Err(Error::NotFound(_)) => {}
            deleted => return deleted.map_err(E2bError::from).and(no_content()),
        }
    }
    match Template::get(call, name).await? {
        Template::Snapshot(name) => snapshots.delete(call, &name).await?,
        Template::Unknown => return Err(not_found(name)),
        Template::Declared | Template::Lizards => {
            let message = format!("{name} is no snapshot: if it is a SandboxTemplate, delete that with kubectl");
            return Err(E2bError::new(403, message));
        }
    }
    no_content()
}

pub async fn template_exists(context: Context, _: Upload) -> Reply {
    let name = untagged(&context.id);
    if Template::get(&context.call, name).await? == Template::Unknown && stock_source(name).is_none() {
        return Err(not_found(name));
    }
    ok(json!({"templateID": name, "public": false}))
}

/// A SandboxTemplate wins over all else with its name.
pub async fn source_of(call: &Call, requested: &str) -> Result<Source, Error> {
    let name = untagged(requested);
    if let Some(source) = stock_source(name) {
        return Ok(if Template::is_declared(call, name).await? { Source::Template(name.to_owned()) } else { source });
    }
    Ok(match Template::look_up(call, name).await? {
        Template::Declared | Template::Lizards => Source::Template(name.to_owned()),
        Template::Snapshot(name) => Source::Snapshot(name),
        Template::Unknown => Source::Unknown(name.to_owned()),
    })
}

/// For the names that SDKs and frameworks send when their caller gives none. Lizard's own `base` is Alpine, and has too
/// little for code that was written for E2B's.
fn stock_source(name: &str) -> Option<Source> {
    // Mastra would build this one if it were missing.
    let is_mastras = name
        .strip_prefix("mastra-")
        .is_some_and(|hash| hash.len() == 16 && hash.bytes().all(|digit| digit.is_ascii_hexdigit()));
    match name {
        "code-interpreter-v1" => Some(Source::Template("interpreter".to_owned())),
        _ if name == "base" || is_mastras => Some(Source::Default),
        _ => None,
    }
}

/// A name without a tag means the tag `default`, which is the only one here.
fn untagged(name: &str) -> &str {
    name.strip_suffix(":default").unwrap_or(name)
}

fn not_found(name: &str) -> E2bError {
    E2bError::new(404, format!("There is no template or snapshot {name:?} in this namespace"))
}

fn to_json(snapshot: &SnapshotInfo) -> Value {
    let names = if snapshot.display_name == snapshot.name { json!([]) } else { json!([snapshot.display_name]) };
    json!({"snapshotID": snapshot.name, "names": names})
}
