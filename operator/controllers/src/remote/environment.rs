//! Keeping a project's default environment from sandboxes that did not ask for it.
//!
//! Lizard gives every sandbox the default's variables unless its create names another environment, so we keep an empty
//! one in each project. Nothing takes a project's GitHub access away. What a project has is read beside the periodic
//! list, so that a start waits for no call but its create.

use std::sync::atomic::Ordering;

use jiff::{SignedDuration, Timestamp};
use lizard_client::Class;
use lizard_crds::names::EMPTY_ENVIRONMENT;
use lizard_daemon::time::seconds;
use tokio::time::Instant;

use super::{Account, Call, CallError, ENVIRONMENTS_TOPIC, Isolation};
use crate::object::Failure;

const REFRESH_AFTER: SignedDuration = seconds(30);
/// A start goes by nothing older. So this is the longest that GitHub access, once switched on, goes unnoticed.
const TRUSTED_FOR: SignedDuration = seconds(90);

impl Account {
    /// `None` if it has to be read first.
    pub fn isolation(&self) -> Option<Isolation> {
        self.isolation_within(TRUSTED_FOR)
    }

    fn isolation_within(&self, longest_age: SignedDuration) -> Option<Isolation> {
        let (read_at, isolation) = self.environments.isolation.lock().clone()?;
        // A reading from the future means that the clock was set back, and then its age is unknown.
        (SignedDuration::ZERO..longest_age).contains(&self.now().duration_since(read_at)).then_some(isolation)
    }

    /// Takes in what a reading that began at `began` has found.
    pub fn learn_isolation(&self, isolation: Isolation, began: Timestamp) {
        let before = self.environments.isolation.lock().replace((began, isolation.clone()));
        if before.is_none_or(|(_, before)| before != isolation) {
            self.announce([ENVIRONMENTS_TOPIC.to_owned()]);
        }
    }

    pub fn forget_environments(&self) {
        *self.environments.isolation.lock() = None;
    }

    /// Reads them if they are getting old, or if they keep sandboxes from starting.
    pub async fn refresh_environments(&self) {
        let is_current = self.isolation_within(REFRESH_AFTER).is_some_and(|isolation| isolation.choose(None).is_ok());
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
        let began = self.now();
        let result = self.fetch_isolation().await.map(|isolation| self.learn_isolation(isolation, began));
        last.insert((Instant::now(), result)).1.clone()
    }

    async fn fetch_isolation(&self) -> Result<Isolation, Failure> {
        let client = &self.client;
        let project = &self.project;
        let permit = self.admit(Call::Upkeep)?;
        let default = match permit.send("get_default_environment", client.get_default_environment(project)).await {
            Ok(Some(default)) => default,
            Ok(None) => return self.ensure_reach().await.map(|()| Isolation::NotNeeded),
            Err(refusal) if refusal.error.class == Class::Refused => {
                return self.ensure_reach().await.map(|()| Isolation::unreadable(&refusal.error));
            }
            Err(refusal) => return Err(refusal.of_list()),
        };
        let unavailable = |refusal: Box<CallError>| match refusal.error.class {
            Class::Refused | Class::PaymentRequired | Class::Quota => Ok(Isolation::Unavailable {
                default_has_variables: default.variables > 0,
                why: format!("Lizard refused to make one: {}", refusal.error),
            }),
            _ => Err(refusal.of_list()),
        };
        let listed = self.admit(Call::Upkeep)?.send("list_environments", client.list_environments(project)).await;
        if let Some(isolation) = Isolation::of(default, &listed.map_err(|refusal| refusal.of_list())?) {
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
        listed.map(drop).map_err(|refusal| refusal.of_list())
    }
}
