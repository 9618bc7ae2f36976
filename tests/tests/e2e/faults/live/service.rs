//! A real account, used through the public API alone and left as it was found.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, resume_unwind};

use anyhow::ensure;
use futures::FutureExt;
use lizard_client::{Class, Client, DEFAULT_URL, Deadlines, Error, Sandbox, Volume};
use lizard_crds::names::tag;
use tokio::sync::Mutex;

use crate::faults::support::*;

/// What the operator needs of the environment to reach a service on the internet.
const NETWORK_VARIABLES: [&str; 3] = ["HTTPS_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"];

pub struct Account {
    pub url: String,
    pub key: String,
    pub project: String,
}

impl Account {
    /// Fails unless the switch is on, so that `--ignored` alone spends nobody's money.
    pub fn from_env() -> Result<Self> {
        ensure!(
            variable("LIZARD_LIVE_TESTS").as_deref() == Some("1"),
            "this test costs money: set LIZARD_LIVE_TESTS=1"
        );
        let needed = |name| {
            variable(name).with_context(|| format!("LIZARD_LIVE_TESTS=1 needs {name}: set that, or unset the switch"))
        };
        let url = variable("LIZARD_API_URL").unwrap_or_else(|| DEFAULT_URL.into());
        Ok(Self { url, key: needed("LIZARD_API_KEY")?, project: needed("LIZARD_PROJECT_ID")? })
    }

    /// Runs a test with an operator on this account. However it ends, what it made is then deleted without the operator.
    pub async fn run(self, test: impl AsyncFnOnce(&Service) -> Result<()>) -> Result<()> {
        // A trial runs one small sandbox at a time.
        static TURN: Mutex<()> = Mutex::const_new(());
        let _turn = TURN.lock().await;
        let client = Client::new(self.url.parse()?, self.key.parse()?, Deadlines::default())?;
        let service = Service { fixture: Fixture::without_operator().await?, account: self, client };
        let command = service.operator().flag("--cluster-id", &service.name).flag("--resync-interval", "3s");
        let operator = service.on_account(command).without("--create-window").start().await?;

        let outcome = AssertUnwindSafe(test(&service)).catch_unwind().await;
        operator.kill();
        if let Err(error) = service.clean_up().await {
            let (cluster, volume) = (&service.name, service.volume_prefix());
            panic!("delete by hand the sandboxes tagged {cluster} and the volume {volume}…: {error:#}\n{outcome:?}");
        }
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// It has the methods of its [`Fixture`] too. The fixture's random name is the cluster id, and has to be the name of
/// any Volume: that is how the cleanup tells what is the test's.
pub struct Service {
    fixture: Fixture,
    account: Account,
    client: Client,
}

impl Service {
    pub fn on_account(&self, command: OperatorCommand) -> OperatorCommand {
        let inherited = NETWORK_VARIABLES.into_iter().filter_map(|name| Some((name, variable(name)?)));
        inherited
            .fold(command, |command, (name, value)| command.env(name, value))
            .env("NO_PROXY", format!("127.0.0.1,{}", variable("NO_PROXY").unwrap_or_default()))
            .env("LIZARD_API_URL", &self.account.url)
            .env("LIZARD_API_KEY", &self.account.key)
            .env("LIZARD_PROJECT_ID", &self.account.project)
    }

    /// Waits until the service has a full record of a sandbox, and that passes a test.
    pub async fn sandbox(&self, id: &str, what: &str, test: impl Fn(&Sandbox) -> bool) -> Result<Sandbox> {
        let is_wanted =
            |answer: &Result<Sandbox, Error>| answer.as_ref().is_ok_and(|it| it.started_at.is_some() && test(it));
        Ok(self.until(what, async || Ok(self.client.get_sandbox(&id.into()).await), is_wanted).await??)
    }

    pub async fn sandbox_ends(&self, id: &str) -> Result<()> {
        let has_ended = |answer: &Result<Sandbox, Error>| match answer {
            Ok(sandbox) => matches!(sandbox.state, lizard_client::State::Ended(_)),
            Err(error) => error.class == Class::NotFound,
        };
        self.until("the sandbox to end", async || Ok(self.client.get_sandbox(&id.into()).await), has_ended)
            .await
            .map(drop)
    }

    /// Waits until the test's volumes pass a test.
    pub async fn volumes(&self, what: &str, test: impl Fn(&[Volume]) -> bool) -> Result<Vec<Volume>> {
        let ours = async || {
            let listed = self.client.list_volumes(&self.account.project.as_str().into()).await;
            Ok(listed.map(|all| all.into_iter().filter(|it| it.name.starts_with(&self.volume_prefix())).collect()))
        };
        Ok(self.until(what, ours, |listed: &Result<Vec<_>, _>| listed.as_ref().is_ok_and(|it| test(it))).await??)
    }

    fn volume_prefix(&self) -> String {
        format!("k8s-{}-", self.name)
    }

    async fn clean_up(&self) -> Result<()> {
        // A list lags, and a status lacks what an interrupted create made, so both are asked.
        let objects = self.list(SANDBOX).await.unwrap_or_default();
        let running = objects.iter().filter(|it| it.has_finalizer() && !it.id().is_empty());
        let mut ids: BTreeSet<String> = running.map(|it| it.id().into()).collect();
        for row in self
            .persist(async || self.client.list_sandboxes(&self.account.project.as_str().into()).await)
            .await?
            .into_iter()
            .flatten()
        {
            let tags = self.persist(async || self.client.get_sandbox(&row.id).await).await?.and_then(|it| it.tags);
            ids.extend(tags.filter(|tags| tags.get(tag::CLUSTER) == Some(&self.name)).map(|_| row.id.to_string()));
        }
        for id in ids {
            self.persist(async || self.client.delete_sandbox(&id.as_str().into()).await).await?;
        }
        for volume in self.volumes("the volumes to be listed", |_| true).await? {
            self.persist(async || self.client.delete_volume(&self.account.project.as_str().into(), &volume.id).await)
                .await?;
        }
        Ok(())
    }

    /// Repeats a call until it succeeds, or is answered with 404.
    async fn persist<T: std::fmt::Debug>(&self, call: impl AsyncFn() -> Result<T, Error>) -> Result<Option<T>> {
        let is_final = |answer: &Result<T, Error>| answer.as_ref().err().is_none_or(|it| it.class == Class::NotFound);
        Ok(self.until("a call of the cleanup to succeed", async || Ok(call().await), is_final).await?.ok())
    }
}

impl Deref for Service {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.fixture
    }
}
