//! Keeping a project's default environment from sandboxes that did not ask for it.
//!
//! Lizard gives every sandbox the default's variables unless its create names another environment, so we keep an empty
//! one in each project. Nothing takes a project's GitHub access away. What a project has is read beside the periodic
//! list, so that a start waits for no call but its create.

use std::{sync::atomic::Ordering, time::Duration};

use lizard_client::{Class, DefaultEnvironment, Environments, Error};
use lizard_crds::{Reason, names::EMPTY_ENVIRONMENT};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Account, Call, Refusal};
use crate::runner::{Cause, Failure};

/// What the Sandboxes that wait for an account's environments subscribe to. No id at Lizard has a space.
pub const ENVIRONMENTS_TOPIC: &str = "project environments";
const REFRESH_AFTER: Duration = Duration::from_secs(30);
/// A start goes by nothing older. So this is the longest that GitHub access, once switched on, goes unnoticed.
const TRUSTED_FOR: Duration = Duration::from_secs(90);

const TO_ACCEPT: &str = "To accept that, write projectEnvironment: default, which a SandboxPolicy has to allow";

/// What a project's environments mean for a sandbox that is not to get the default one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Isolation {
    /// The account has no environments, so there is nothing to inherit.
    NotNeeded,
    /// The project has [`EMPTY_ENVIRONMENT`], and it is empty.
    Available { default_has_variables: bool },
    /// It cannot have that, for this reason.
    Unavailable { default_has_variables: bool, why: String },
    /// No environment helps, for this reason.
    Impossible(String),
}

/// The environment for a create to name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choice {
    pub name: Option<String>,
    /// Whether the sandbox would get something that it should not, were Lizard to ignore the name.
    pub needs_echo: bool,
}

impl Isolation {
    /// `None` if [`EMPTY_ENVIRONMENT`] has yet to be made.
    pub fn of(default: DefaultEnvironment, named: &Environments) -> Option<Self> {
        let default_has_variables = default.variables > 0;
        let unavailable = |why: String| Some(Self::Unavailable { default_has_variables, why });
        if default.has_github_access {
            return Some(Self::Impossible(
                "The Lizard project has GitHub access, which Lizard gives to every sandbox, whatever its environment. \
                 Switch it off in Lizard's dashboard, or use a project that has none"
                    .to_owned(),
            ));
        }
        match named.environments.iter().find(|environment| environment.name.as_deref() == Some(EMPTY_ENVIRONMENT)) {
            Some(ours) if ours.variable_count == Some(0) => Some(Self::Available { default_has_variables }),
            Some(_) => unavailable(format!("someone has put variables into {EMPTY_ENVIRONMENT:?}")),
            None if named.can_create == Some(false) => unavailable("the account can have no other".to_owned()),
            None => None,
        }
    }

    pub fn unreadable(error: &Error) -> Self {
        Self::Impossible(format!(
            "The API key cannot read the project's environments ({error}), so there is no telling what a sandbox \
             would be given. Use a key that can"
        ))
    }

    /// `named` is an environment that the Sandbox asks for, other than the default.
    pub fn choose(&self, named: Option<&str>) -> Result<Choice, Cause> {
        let naming = |name: &str, needs_echo| Ok(Choice { name: Some(name.to_owned()), needs_echo });
        let message = match (self, named) {
            (Self::Impossible(why), _) => format!("{why}. {TO_ACCEPT}"),
            (_, Some(name)) => return naming(name, true),
            (Self::Available { default_has_variables }, None) => {
                return naming(EMPTY_ENVIRONMENT, *default_has_variables);
            }
            (Self::NotNeeded | Self::Unavailable { default_has_variables: false, .. }, None) => {
                return Ok(Choice::default());
            }
            (Self::Unavailable { why, .. }, None) => format!(
                "The sandbox would get the variables of the Lizard project's default environment, and there is no \
                 empty one to use in its place: {why}. Remove those variables, or give the project an empty \
                 environment named {EMPTY_ENVIRONMENT:?}. {TO_ACCEPT}"
            ),
        };
        Err(Cause::new(Reason::EnvironmentUnavailable, message))
    }
}

#[derive(Default)]
pub(super) struct EnvironmentCache {
    /// With when its reading began.
    known: Mutex<Option<(Instant, Isolation)>>,
    /// When the last reading ended, and how. It is locked while one is under way.
    last: tokio::sync::Mutex<Option<(Instant, Result<(), Failure>)>>,
}

impl Account {
    /// `None` if it has to be read first.
    pub fn isolation(&self) -> Option<Isolation> {
        let known = self.environments.known.lock();
        known.as_ref().filter(|(read_at, _)| read_at.elapsed() < TRUSTED_FOR).map(|(_, isolation)| isolation.clone())
    }

    pub fn forget_environments(&self) {
        *self.environments.known.lock() = None;
    }

    /// Reads them if they are getting old, or if they keep sandboxes from starting.
    pub async fn refresh_environments(&self) {
        let is_current =
            self.environments.known.lock().as_ref().is_some_and(|(read_at, isolation)| {
                read_at.elapsed() < REFRESH_AFTER && isolation.choose(None).is_ok()
            });
        if !is_current && let Err(Failure { cause, .. }) = self.read_environments().await {
            tracing::debug!(error = cause.message, "cannot read the project's environments");
        }
    }

    /// Everyone who asks while one reading is under way shares its result.
    pub async fn read_environments(&self) -> Result<(), Failure> {
        let asked = Instant::now();
        let mut last = self.environments.last.lock().await;
        if let Some((ended, result)) = &*last
            && *ended > asked
        {
            return result.clone();
        }
        let began = Instant::now();
        let result = self.survey_environments().await.map(|isolation| {
            let before = self.environments.known.lock().replace((began, isolation.clone()));
            if before.is_none_or(|(_, before)| before != isolation) {
                self.announce([ENVIRONMENTS_TOPIC.to_owned()]);
            }
        });
        last.insert((Instant::now(), result)).1.clone()
    }

    async fn survey_environments(&self) -> Result<Isolation, Failure> {
        let (client, project) = (&self.client, &self.project);
        let ticket = self.admit(Call::Upkeep)?;
        let default = match ticket.send("get_default_environment", client.get_default_environment(project)).await {
            Ok(Some(default)) => default,
            Ok(None) => return self.ensure_reach().await.map(|()| Isolation::NotNeeded),
            Err(refusal) if refusal.error.class == Class::Refused => {
                return self.ensure_reach().await.map(|()| Isolation::unreadable(&refusal.error));
            }
            Err(refusal) => return Err(Failure::of_list(*refusal)),
        };
        let unavailable = |refusal: Box<Refusal>| match refusal.error.class {
            Class::Refused | Class::PaymentRequired | Class::Quota => Ok(Isolation::Unavailable {
                default_has_variables: default.variables > 0,
                why: format!("Lizard refused to make one: {}", refusal.error),
            }),
            _ => Err(Failure::of_list(*refusal)),
        };
        let listed = self.admit(Call::Upkeep)?.send("list_environments", client.list_environments(project)).await;
        if let Some(isolation) = Isolation::of(default, &listed.map_err(|refusal| Failure::of_list(*refusal))?) {
            return Ok(isolation);
        }
        let make = client.create_environment(project, EMPTY_ENVIRONMENT);
        match self.admit(Call::Upkeep)?.send("create_environment", make).await {
            Ok(()) => Ok(Isolation::Available { default_has_variables: default.variables > 0 }),
            Err(refusal) => unavailable(refusal),
        }
    }

    /// A 404 or a 403 is about environments only if the same key and URL can list the project.
    async fn ensure_reach(&self) -> Result<(), Failure> {
        if self.can_list.load(Ordering::Relaxed) {
            return Ok(());
        }
        let listed = self.admit(Call::Upkeep)?.send("list_sandboxes", self.client.list_sandboxes(&self.project)).await;
        listed.map(drop).map_err(|refusal| Failure::of_list(*refusal))
    }
}
