//! One contender at work, and the user who keeps it busy. The user is the same for all.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use futures::stream::FuturesUnordered;
use kube::api::{Patch, PatchParams};
use lizard_emulator::control::Operation;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::floor::{BARE, Floor};
use super::observer::Observer;
use super::requests::{AT_ONCE, requests};
use crate::poll::Probe;
use crate::process::Process;
use crate::{Cluster, Fixture, Kind, OperatorCommand, SANDBOX, programs};

/// How long the emulator takes over a create.
pub const CREATE_TIME: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    Operator,
    Floor,
    Kopf,
}

impl Contender {
    pub fn name(self) -> &'static str {
        match self {
            Self::Operator => "operator",
            Self::Floor => "floor",
            Self::Kopf => "Kopf",
        }
    }
}

pub struct Trial {
    pub observer: Observer,
    /// That of the operator or of Kopf.
    pub process: Option<Arc<Process>>,
    pub floor: Option<Floor>,
    pub f: Fixture,
    kind: Kind,
    requests: Semaphore,
}

impl Trial {
    /// Returns once the contender has started a first sandbox and deleted it again, so that nothing is cold.
    pub async fn begin(cluster: Arc<Cluster>, contender: Contender, resync: Option<Duration>) -> Result<Self> {
        let f = Fixture::on(cluster, &format!("bench-{}", crate::random_word(8))).await?;
        f.lizard.configure(|settings| settings.create_latency = CREATE_TIME).await?;
        let (process, floor) = match contender {
            Contender::Operator => (Some(operator(&f, resync).start().await?.process()), None),
            Contender::Kopf => (Some(Arc::new(kopf(&f)?)), None),
            Contender::Floor => (None, Some(Floor::new(&f).await?)),
        };
        let kind = if floor.is_some() { BARE } else { SANDBOX };
        let trial = Self {
            observer: Observer::start(&f, kind).await?,
            process,
            floor,
            f,
            kind,
            requests: Semaphore::new(AT_ONCE),
        };
        let first = names("first", 1);
        trial.start_all(&first).await?;
        trial.delete_all(&first).await?;
        trial.f.lizard.forget_calls().await?;
        Ok(trial)
    }

    /// Applies a Sandbox. Returns when the user has done its part, or for the floor when all is done.
    pub async fn start(&self, name: &str) -> Result<()> {
        self.apply(name, "1h").await?;
        match &self.floor {
            Some(floor) => floor.start(name).await,
            None => Ok(()),
        }
    }

    pub async fn apply(&self, name: &str, lifetime: &str) -> Result<()> {
        let _turn = self.requests.acquire().await?;
        let manifest = Patch::Apply(json!({
            "apiVersion": self.kind.resource().api_version,
            "kind": self.kind.name,
            "metadata": {"name": name},
            "spec": {"template": "base", "lifetime": lifetime},
        }));
        self.f
            .client
            .request_text(requests(&self.f, self.kind).patch(name, &PatchParams::apply("bench"), &manifest)?)
            .await?;
        Ok(())
    }

    /// The seconds from the first apply until each was Ready, from the least up.
    pub async fn start_all(&self, names: &[String]) -> Result<Vec<f64>> {
        let began = Instant::now();
        all(names.iter().map(|name| self.start(name))).await?;
        let mut times = self.observer.ready(names).await?;
        times.sort();
        Ok(times.into_iter().map(|time| (time - began).as_secs_f64()).collect())
    }

    /// The seconds from the first delete until the namespace was empty.
    pub async fn delete_all(&self, names: &[String]) -> Result<f64> {
        let began = Instant::now();
        let delete = async |name: &String| {
            let turn = self.requests.acquire().await?;
            self.f.client.request_text(requests(&self.f, self.kind).delete(name, &Default::default())?).await?;
            drop(turn);
            match &self.floor {
                Some(floor) => floor.stop(name).await,
                None => Ok(()),
            }
        };
        all(names.iter().map(delete)).await?;
        self.observer.count_to("Sandboxes to go", names.len(), |seen| names.len() - seen.statuses.len()).await?;
        let emptied_at = self.observer.seen.lock().emptied_at.context("the namespace never had a Sandbox")?;
        self.f.lizard.ensure_empty().await?;
        Ok((emptied_at - began).as_secs_f64())
    }

    /// A contender that is fast by making too few sandboxes, or too many, has not done the work.
    pub async fn ensure_creates(&self, expected: usize) -> Result<()> {
        let creates = self.f.lizard.count(Operation::CreateSandbox).await?;
        ensure!(creates == expected as u64, "{creates} creates were sent for {expected} Sandboxes");
        Ok(())
    }

    /// Waits until the contender has stopped writing, which for Events may be after all is Ready.
    pub async fn quiet(&self) -> Result<()> {
        let mut before = None;
        let probe = async || {
            sleep(Duration::from_secs(1)).await;
            let writes = Some(self.f.writes()?.len());
            Ok(Probe::when(std::mem::replace(&mut before, writes), |before| *before == writes))
        };
        self.f.poll("the writes to end", probe).await.map(drop)
    }
}

pub fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}-{number:05}")).collect()
}

pub async fn all(work: impl Iterator<Item: Future<Output = Result<()>>>) -> Result<()> {
    work.collect::<FuturesUnordered<_>>().try_collect().await
}

/// With the intervals of an installation, and not the short ones of the tests.
pub fn operator(f: &Fixture, resync: Option<Duration>) -> OperatorCommand {
    let command = f.operator().without("--create-window").without("--resync-interval").flag("--log-format", "json");
    match resync {
        Some(interval) => command.flag("--resync-interval", &format!("{}s", interval.as_secs())),
        None => command,
    }
}

fn kopf(f: &Fixture) -> Result<Process> {
    let mut command = programs::peer_python()?;
    command.args(["-I", "-m", "kopf", "run", "--standalone", "--quiet", "--namespace", &f.name]);
    command.arg(programs::repository("tests/peer/kopf_operator.py")).env("KUBECONFIG", &f.identity.kubeconfig);
    command.env("LIZARD_API_URL", &f.lizard.url).env("LIZARD_API_KEY", &f.lizard.key);
    Process::spawn(command.env("LIZARD_PROJECT_ID", &f.lizard.project), &f.directory().join("kopf.log"))
}
