//! What one test has to itself.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use lizard_emulator::control::Operation;
use tempfile::TempDir;

use crate::audit::Request;
use crate::operator::Operators;
use crate::{Cluster, Emulator, Identity, Kind, Namespace, OperatorCommand, Role, janitor};

/// It has the methods of its [`Namespace`] too.
pub struct Fixture {
    pub namespace: Namespace,
    pub lizard: Emulator,
    /// It lives in a namespace of its own, as in an installation, so a test can delete the watched one.
    pub identity: Identity,
    pub cluster: Arc<Cluster>,
    operators: Operators,
    directory: TempDir,
}

impl Fixture {
    /// On the shared cluster, with a ready operator.
    pub async fn start() -> Result<Self> {
        let fixture = Self::without_operator().await?;
        fixture.operator().start().await?;
        Ok(fixture)
    }

    /// On the shared cluster, for a test that starts its operators through [`Self::operator`].
    pub async fn without_operator() -> Result<Self> {
        Self::on(Cluster::shared().await?, &format!("test-{}", crate::random_word(8))).await
    }

    /// In this namespace of this cluster, with no operator yet.
    pub async fn on(cluster: Arc<Cluster>, namespace: &str) -> Result<Self> {
        let (client, operators) = (cluster.client().await?, Operators::default());
        let directory = janitor::directory("fixture")?;
        let home = Namespace::ensure(&cluster, &client, &format!("{namespace}-operator"), &operators).await?;
        let namespace = Namespace::ensure(&cluster, &client, namespace, &operators).await?;

        let identity = Identity::create(&cluster, &client, &home.name, directory.path()).await?;
        identity.grant(Role::Operator, Some(&namespace.name)).await?;
        identity.grant(Role::LeaderElection, Some(&home.name)).await?;
        identity.grant(Role::ClusterId, None).await?;

        let lizard = Emulator::start(directory.path()).await?;
        Ok(Self { namespace, lizard, identity, cluster, operators, directory })
    }

    /// `lizard-operator run` for this namespace and this emulator, with short intervals.
    pub fn operator(&self) -> OperatorCommand {
        self.command("run")
            .flag("--namespaces", &self.name)
            .flag("--http-addr", "127.0.0.1:0")
            .flag("--resync-interval", "1s")
            .flag("--create-window", "5s")
    }

    /// A subcommand of `lizard-operator` with this fixture's cluster and account, and no flags.
    pub fn command(&self, subcommand: &str) -> OperatorCommand {
        let mut command = OperatorCommand::new(subcommand, self.directory().to_owned(), self.operators.clone());
        // As in the chart, the flag and the role go together.
        if self.identity.has_accounts_role() {
            command = command.env("LIZARD_OPERATOR_ACCOUNTS", "true");
        }
        command
            .env("KUBECONFIG", &self.identity.kubeconfig)
            .env("LIZARD_API_URL", &self.lizard.url)
            .env("LIZARD_API_KEY", &self.lizard.key)
            .env("LIZARD_PROJECT_ID", &self.lizard.project)
    }

    /// A place for the test's own files.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Another namespace in which the operator has its role. To be watched, it must be added to `--namespaces`.
    pub async fn add_namespace(&self, suffix: &str) -> Result<Namespace> {
        let name = format!("{}-{suffix}", self.name);
        let namespace = Namespace::ensure(&self.cluster, &self.client, &name, &self.operators).await?;
        self.identity.grant(Role::Operator, Some(&name)).await?;
        Ok(namespace)
    }

    /// The operator's namespace.
    pub async fn home(&self) -> Result<Namespace> {
        self.other_namespace(&self.identity.namespace).await
    }

    /// A namespace by its whole name, which is made if it is missing.
    pub async fn other_namespace(&self, name: &str) -> Result<Namespace> {
        Namespace::ensure(&self.cluster, &self.client, name, &self.operators).await
    }

    /// Another ServiceAccount, with no rights yet.
    pub async fn add_identity(&self) -> Result<Identity> {
        Identity::create(&self.cluster, &self.client, &self.identity.namespace, self.directory()).await
    }

    /// All that this fixture's operators have printed, in the order in which they started.
    pub fn operator_logs(&self) -> String {
        self.operators.logs()
    }

    /// Everything that this fixture's operators have asked of the API server.
    pub fn requests(&self) -> Result<Vec<Request>> {
        self.cluster.requests_by(&self.identity.username())
    }

    /// Their attempts to change anything, other than heartbeats.
    pub fn writes(&self) -> Result<Vec<Request>> {
        Ok(self.requests()?.into_iter().filter(|request| request.is_write() && !request.is_heartbeat()).collect())
    }

    /// Their attempts to change one object, or its status.
    pub fn writes_to(&self, kind: Kind, name: &str) -> Result<Vec<Request>> {
        let is_about = |write: &Request| write.object_ref.namespace == self.name && write.is_about(kind, name);
        Ok(self.writes()?.into_iter().filter(is_about).collect())
    }

    /// Waits until the operator has listed sandboxes so many more times. To show that something does not happen,
    /// give it this much chance to, and then look.
    pub async fn listings(&self, count: u64) -> Result<()> {
        self.more_calls(Operation::ListSandboxes, count).await
    }

    /// Waits for so many more calls of an operation.
    pub async fn more_calls(&self, operation: Operation, count: u64) -> Result<()> {
        self.calls_reach(operation, self.lizard.count(operation).await? + count).await
    }

    /// Waits until there have been at least so many calls of an operation.
    pub async fn calls_reach(&self, operation: Operation, total: u64) -> Result<()> {
        let what = format!("call {total} of {operation:?}");
        self.until(&what, async || self.lizard.count(operation).await, |&count| count >= total).await.map(drop)
    }
}

impl Deref for Fixture {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.namespace
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.operators.kill();
        if std::thread::panicking() {
            eprint!("{}", self.operators.tails());
        }
    }
}
