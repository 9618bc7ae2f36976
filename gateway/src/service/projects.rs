//! The projects that a caller may name. Naming one selects nothing, but clients look a project up before they create.

use std::{sync::Arc, time::Duration};

use kube::ResourceExt;
use lizard_client::ProjectId;
use lizard_crds::Sandbox;
use tokio::time::timeout;

use super::{accounts::Accounts, call::Call, error::Error};
use crate::{auth::Verb, cache::Cache, upstream::Account};

/// How long a caller that has a LizardAccount waits for the gateway's own account, which it may not need at all.
const OWN_ACCOUNT_TIMEOUT: Duration = Duration::from_secs(1);
const OWN_PROJECT_TIME_TO_LIVE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct ProjectInfo {
    pub id: ProjectId,
    pub name: String,
    pub slug: String,
}

impl ProjectInfo {
    fn named(id: &str, name: &str) -> Self {
        Self { id: id.into(), name: name.to_owned(), slug: name.to_owned() }
    }

    fn shares_a_name_with(&self, other: &Self) -> bool {
        self.names().iter().any(|name| other.names().iter().any(|taken| name.eq_ignore_ascii_case(taken)))
    }

    fn names(&self) -> [&str; 3] {
        [&self.id, &self.name, &self.slug]
    }
}

pub struct Projects {
    accounts: Arc<Accounts>,
    own_project: Cache<(), ProjectInfo>,
}

impl Projects {
    pub(super) fn new(accounts: Arc<Accounts>) -> Self {
        Self { accounts, own_project: Cache::new(OWN_PROJECT_TIME_TO_LIVE) }
    }

    /// The projects of the accounts that the caller may use, so that code which names one works unchanged, and the
    /// caller's namespace, for code that need not know of any project. The keys' other projects stay hidden.
    pub async fn list(&self, call: &Call) -> Result<Vec<ProjectInfo>, Error> {
        call.authorize::<Sandbox>(Verb::Get, None).await?;
        let namespace = call.namespace();
        let declared = self.accounts.selecting(namespace).await?;
        let own = match self.accounts.own() {
            None => None,
            Some(own) if declared.is_empty() => Some(self.own_project(own).await?),
            Some(own) => timeout(OWN_ACCOUNT_TIMEOUT, self.own_project(own)).await.ok().and_then(Result::ok),
        };

        let declared = declared.iter().map(|account| ProjectInfo::named(&account.spec.project_id, &account.name_any()));
        let given = call.caller.login.iter().flat_map(|login| &login.projects);
        let declared = declared.chain(given.map(|name| ProjectInfo::named(name, name)));
        let mut projects: Vec<ProjectInfo> = Vec::new();
        for project in own.into_iter().chain(declared).chain([ProjectInfo::named(namespace, namespace)]) {
            // The SDK refuses a name that matches two projects.
            if !projects.iter().any(|listed| listed.shares_a_name_with(&project)) {
                projects.push(project);
            }
        }
        Ok(projects)
    }

    async fn own_project(&self, own: &Account) -> Result<ProjectInfo, Error> {
        let load = async {
            let projects = own.client().list_projects().await.map_err(Error::from_own_call)?;
            let Some(project) = projects.into_iter().find(|project| project.id == own.project) else {
                return Err(Error::upstream("The gateway's key does not reach its project: check LIZARD_PROJECT_ID"));
            };
            Ok(ProjectInfo {
                name: project.name.unwrap_or_else(|| project.id.to_string()),
                slug: project.slug.unwrap_or_else(|| project.id.to_string()),
                id: project.id,
            })
        };
        self.own_project.get_or_load((), load).await
    }
}
