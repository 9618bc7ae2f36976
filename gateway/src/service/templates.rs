//! What a template's name stands for in the caller's namespace.

use kube::ResourceExt;
use lizard_crds::{SandboxSnapshot, SandboxTemplate, naming::is_object_name};
use lizard_daemon::cluster;

use super::{call::Call, error::Error, objects::Kind, snapshots::NAME_ANNOTATION};
use crate::auth::Verb;

/// Lizard has no route that lists them, so it may have more.
const LIZARDS: [&str; 9] =
    ["base", "interpreter", "desktop", "desktop-camoufox", "claude", "codex", "opencode", "pi", "prime"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Template {
    /// A SandboxTemplate has the name.
    Declared,
    Lizards,
    /// The name of the snapshot's object. Of several with one display name, it is the newest.
    Snapshot(String),
    Unknown,
}

impl Template {
    /// For a caller that only wants to know.
    pub async fn get(call: &Call, name: &str) -> Result<Self, Error> {
        call.authorize::<SandboxTemplate>(Verb::Get, None).await?;
        Self::look_up(call, name).await
    }

    /// This checks no right. The operation that is given the result does.
    pub async fn look_up(call: &Call, name: &str) -> Result<Self, Error> {
        if Self::is_declared(call, name).await? {
            return Ok(Self::Declared);
        }
        if LIZARDS.contains(&name) {
            return Ok(Self::Lizards);
        }
        let is_called = |snapshot: &SandboxSnapshot| {
            snapshot.name_any() == name || snapshot.annotations().get(NAME_ANNOTATION).is_some_and(|own| own == name)
        };
        let snapshots = call.objects.list::<SandboxSnapshot>().await?.into_iter();
        let matching = snapshots.filter(|snapshot| is_called(snapshot) && !snapshot.is_deleting());
        let best = matching.max_by_key(|snapshot| (snapshot.name_any() == name, snapshot.creation_timestamp()));
        Ok(best.map_or(Self::Unknown, |snapshot| Self::Snapshot(snapshot.name_any())))
    }

    /// Like [`Self::look_up`], this checks no right.
    pub async fn is_declared(call: &Call, name: &str) -> Result<bool, Error> {
        Ok(is_object_name(name)
            && cluster::request(call.objects.api::<SandboxTemplate>().get_opt(name)).await?.is_some())
    }
}
