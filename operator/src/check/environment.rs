//! The row that says what a project's environments give to its sandboxes.

use anyhow::anyhow;
use lizard_client::{Class, Client, Error};
use lizard_controllers::remote::{Call, Isolation};
use lizard_crds::names::EMPTY_ENVIRONMENT;

/// Fails if a Sandbox without `projectEnvironment` would stall. It only reads.
pub async fn check(client: &Client, project: &str) -> anyhow::Result<String> {
    let failed = |error: Error| anyhow!(Call::Resync.explain(&error).message);
    let (variables, isolation) = match client.get_default_environment(&project.into()).await {
        Ok(None) => return Ok("the account has none, so sandboxes inherit nothing".to_owned()),
        Ok(Some(default)) => {
            let named = client.list_environments(&project.into()).await.map_err(failed)?;
            (default.variables, Isolation::of(default, &named))
        }
        Err(error) if error.class == Class::Refused => (0, Some(Isolation::unreadable(&error))),
        Err(error) => return Err(failed(error)),
    };
    let choice =
        isolation.map(|isolation| isolation.choose(None)).transpose().map_err(|cause| anyhow!(cause.message))?;
    let given = match choice.map(|choice| choice.name) {
        Some(Some(name)) => format!("sandboxes get the empty {name:?}"),
        Some(None) => "sandboxes get it, and will stall if any are added".to_owned(),
        None => format!("the operator will make the empty {EMPTY_ENVIRONMENT:?} for sandboxes"),
    };
    Ok(format!("variables in the default one: {variables}; {given}"))
}
