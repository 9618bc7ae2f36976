//! `lizard-operator smoke-test`, which `helm test` runs: one Sandbox from creation to deletion, as a user sees it.
//!
//! It needs no key. The operator that is under test does all the work at Lizard.

use std::{io::Write, time::Duration};

use anyhow::{Context as _, anyhow, bail};
use kube::{Api, ResourceExt};
use lizard_crds::{Condition, Sandbox, names::condition};
use lizard_daemon::cluster;
use serde_json::json;

use crate::flags;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub async fn run(flags: &flags::SmokeTest) -> anyhow::Result<()> {
    let kube = cluster::connect().await?;
    let namespace = flags.namespace.as_deref().unwrap_or(kube.default_namespace());
    let api = Api::<Sandbox>::namespaced(kube.clone(), namespace);

    // If this process is killed, the lifetime stops the bill and the TTL removes the object.
    let manifest = serde_json::from_value(json!({
        "metadata": {"generateName": "smoke-test-"},
        "spec": {"lifetime": "1m", "ttlAfterFinished": "1m"},
    }))?;
    let name = cluster::request(api.create(&Default::default(), &manifest)).await;
    let name = name.with_context(|| format!("cannot create a Sandbox in namespace {namespace}"))?.name_any();
    let trial = Trial { api, title: format!("Sandbox {namespace}/{name}"), name, timeout: flags.timeout };
    trial.say("is created");

    let started = trial.start().await;
    match (started, trial.delete().await) {
        (Err(first), Err(second)) => bail!("{first:#}\n{second:#}"),
        (started, deleted) => started.and(deleted),
    }
}

struct Trial {
    api: Api<Sandbox>,
    name: String,
    title: String,
    timeout: lizard_crds::Duration,
}

impl Trial {
    fn say(&self, news: &str) {
        // A closed pipe must not end the process while it has a Sandbox to delete.
        let _ = writeln!(std::io::stdout(), "{} {news}", self.title);
    }

    async fn start(&self) -> anyhow::Result<()> {
        let is_decided = |found: Option<&Sandbox>| {
            let types = [condition::READY, condition::STALLED, condition::FINISHED];
            found.is_none_or(|sandbox| types.iter().any(|type_| holding(sandbox, type_).is_some()))
        };
        let sandbox = self.wait_until("ready", is_decided).await?;
        let sandbox = sandbox.with_context(|| format!("{} was deleted by someone else", self.title))?;
        if holding(&sandbox, condition::READY).is_none() {
            bail!("{} did not start: {}", self.title, explain(&sandbox));
        }
        self.say(&format!("is running as {}", sandbox.status.and_then(|status| status.sandbox_id).unwrap_or_default()));
        Ok(())
    }

    async fn delete(&self) -> anyhow::Result<()> {
        match cluster::request(self.api.delete(&self.name, &Default::default())).await {
            Ok(_) | Err(cluster::Error { code: Some(404), .. }) => {}
            Err(error) => bail!("cannot delete {} ({error}): delete it with kubectl", self.title),
        }
        self.wait_until("gone", |found| found.is_none()).await?;
        self.say("is deleted");
        Ok(())
    }

    async fn wait_until(&self, what: &str, test: impl Fn(Option<&Sandbox>) -> bool) -> anyhow::Result<Option<Sandbox>> {
        let deadline = tokio::time::Instant::now() + self.timeout.signed().unsigned_abs();
        loop {
            let why = match cluster::request(self.api.get_opt(&self.name)).await {
                Ok(found) if test(found.as_ref()) => return Ok(found),
                Ok(found) => found.as_ref().map(explain).unwrap_or_default(),
                Err(error) => format!("cannot read it: {error}"),
            };
            if tokio::time::Instant::now() >= deadline {
                return Err(anyhow!("{} is not {what} after {}: {why}", self.title, self.timeout));
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

fn holding<'a>(sandbox: &'a Sandbox, type_: &str) -> Option<&'a Condition> {
    sandbox.status.as_ref()?.summary.holding(type_)
}

fn explain(sandbox: &Sandbox) -> String {
    let types = [condition::STALLED, condition::RECONCILING, condition::FINISHED];
    match types.iter().find_map(|type_| holding(sandbox, type_)) {
        Some(Condition { reason, message, .. }) => format!("{reason}: {message}"),
        None => "no operator has answered: check that one is running, and watches this namespace".to_owned(),
    }
}
