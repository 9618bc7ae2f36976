//! `GET /api/projects`, with which the SDK turns `project=` into an id before it creates anything.

use std::time::Duration;

use kube::ResourceExt;
use lizard_crds::Sandbox;
use serde_json::json;

use super::call::{Answer, Call, Verb};

/// How long a caller that has a LizardAccount waits for the gateway's own account, which it may not need at all.
const OWN_PATIENCE: Duration = Duration::from_secs(1);

/// The projects of the accounts that the caller may use, so that code which names one works unchanged, and the caller's
/// namespace, for code that need not know of any project. The keys' other projects stay hidden.
pub async fn list(call: &Call<'_>) -> Answer {
    call.authorize::<Sandbox>(Verb::Get, None).await?;
    let (accounts, namespace) = (&call.gateway.accounts, &call.caller.namespace);
    let declared = accounts.open_to(namespace).await?;
    let own = match &accounts.own {
        None => None,
        Some(own) if declared.is_empty() => Some(own.describe_project().await?),
        Some(own) => tokio::time::timeout(OWN_PATIENCE, own.describe_project()).await.ok().and_then(Result::ok),
    };

    let own =
        own.map(|it| [Some(it.id.to_string()), it.name, it.slug].map(|name| name.unwrap_or_else(|| it.id.to_string())));
    let declared = declared.iter().map(|it| [it.spec.project_id.clone(), it.name_any(), it.name_any()]);
    let mut rows: Vec<[String; 3]> = Vec::new();
    for row in own.into_iter().chain(declared).chain([[(); 3].map(|()| namespace.clone())]) {
        // The SDK refuses a name that matches two rows.
        if !rows.iter().flatten().any(|taken| row.iter().any(|name| name.eq_ignore_ascii_case(taken))) {
            rows.push(row);
        }
    }
    Ok(rows
        .iter()
        .map(|[id, name, slug]| json!({"id": id, "name": name, "slug": slug, "workspaceId": namespace}))
        .collect())
}
