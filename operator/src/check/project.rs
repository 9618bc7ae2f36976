//! The rows that say whether a key is accepted and can list its project.

use anyhow::{anyhow, bail};
use lizard_client::{Class, Client, Credentials};
use lizard_controllers::remote::Call;

use super::table::Table;

pub async fn check_own_account(table: &mut Table) -> Option<Credentials> {
    let reached = async {
        let (client, url, key_file) = Credentials::client_from_env()?;
        let projects = match client.list_projects().await {
            Ok(projects) => projects,
            // A key for one project may not be allowed to list them.
            Err(error) if error.status == Some(403) => Vec::new(),
            Err(error) if error.class == Class::Unauthorized => {
                bail!("{url} does not accept it ({error}): make a new key")
            }
            Err(error) => bail!("cannot ask {url} ({error}): check LIZARD_API_URL, HTTPS_PROXY and the network"),
        };
        Ok((client, url, key_file, projects))
    };
    let (client, url, key_file, projects) = match reached.await {
        Ok(reached) => reached,
        Err(error) => {
            table.report("key", Err(error));
            Table::skip(&["project"], "needs the key");
            return None;
        }
    };
    table.report("key", Ok(format!("{url} accepts it")));

    let choices: Vec<_> = projects
        .iter()
        .map(|project| format!("{} ({})", project.id, project.name.as_deref().unwrap_or("no name")))
        .collect();
    let choices = if choices.is_empty() { "none that it may list".to_owned() } else { choices.join(", ") };
    let listed = async {
        let project =
            Credentials::project_from_env().map_err(|error| anyhow!("{error:#}. The key's projects: {choices}"))?;
        let is_unlisted = !projects.is_empty() && projects.iter().all(|listed| listed.id != project);
        match list_project(&client, &project).await {
            Ok(detail) => Ok((project, detail)),
            Err(_) if is_unlisted => {
                bail!("the key has no such project as {project:?}: set LIZARD_PROJECT_ID to one of {choices}")
            }
            Err(error) => Err(error),
        }
    };
    match listed.await {
        Ok((project, detail)) => {
            table.report("project", Ok(detail));
            Some(Credentials { client, url, project, key_file })
        }
        Err(error) => {
            table.report("project", Err(error));
            None
        }
    }
}

pub async fn list_project(client: &Client, project: &str) -> anyhow::Result<String> {
    let all =
        client.list_sandboxes(&project.into()).await.map_err(|error| anyhow!(Call::Resync.explain(&error).message))?;
    Ok(format!("{project} can be listed; sandboxes in it: {}", all.len()))
}
