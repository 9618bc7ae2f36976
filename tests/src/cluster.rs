//! A real control plane on loopback: etcd, kube-apiserver with RBAC and an audit log, and kube-controller-manager.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, ResourceExt};
use lizard_crds::spec_policy;
use parking_lot::Mutex;
use rcgen::KeyPair;
use serde_json::json;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::audit::{self, Request};
use crate::janitor;
use crate::kubectl::Kubectl;
use crate::poll::{Probe, poll};
use crate::process::{Process, Signal, free_port};
use crate::programs::{kubernetes_server, repository, tool};
use crate::versions;

const CONTROLLERS: &str = "clusterrole-aggregation,garbagecollector,namespace,serviceaccount";

/// The name in the certificate of a `Person`.
pub(crate) const USER: &str = "person";

/// It holds no client, since a client belongs to one runtime and every test has its own.
pub struct Cluster {
    // Fields drop in this order: each process before what it depends on.
    controller_manager: Mutex<Option<Process>>,
    api_server: Mutex<Option<Arc<Process>>>,
    etcd: Process,
    directory: TempDir,
    etcd_url: String,
    port: u16,
    version: String,
}

impl Cluster {
    /// The cluster that all tests of this process share. A test that would disturb others starts its own.
    pub async fn shared() -> Result<Arc<Self>> {
        static SHARED: OnceCell<Result<Arc<Cluster>>> = OnceCell::const_new();
        let shared = SHARED.get_or_init(Self::start).await;
        shared.as_ref().cloned().map_err(|error| anyhow!("the shared cluster did not start: {error:#}"))
    }

    /// A cluster with our CRDs and roles.
    pub async fn start() -> Result<Arc<Self>> {
        let cluster = Self::start_without_crds().await?;
        cluster.install_crds().await?;
        Ok(cluster)
    }

    /// A cluster with our roles alone. Garbage collection starts with [`Self::install_crds`].
    pub async fn start_without_crds() -> Result<Arc<Self>> {
        Self::start_version(versions::chosen()).await
    }

    /// Like [`Self::start_without_crds`], on this version of Kubernetes whichever the run has chosen.
    pub async fn start_version(version: String) -> Result<Arc<Self>> {
        Self::start_in(janitor::directory("cluster")?, version).await
    }

    /// Another cluster, from a copy of this one's etcd as it is now. It has no garbage collection.
    pub async fn clone_etcd(&self) -> Result<Arc<Self>> {
        let directory = janitor::directory("clone")?;
        self.etcd.signal(Signal::STOP)?;
        let copied = Command::new("cp").arg("-R").arg(self.file("etcd")).arg(directory.path()).status();
        self.etcd.signal(Signal::CONT)?;
        anyhow::ensure!(copied?.success(), "cannot copy etcd's data");
        Self::start_in(directory, versions::chosen()).await
    }

    async fn start_in(directory: TempDir, version: String) -> Result<Arc<Self>> {
        lizard_client::install_crypto_provider();
        let etcd_url = format!("http://127.0.0.1:{}", free_port()?);
        let etcd = Process::spawn(&mut etcd(directory.path(), &etcd_url)?, &directory.path().join("etcd.log"))?;
        let cluster = Self {
            controller_manager: Mutex::default(),
            api_server: Mutex::default(),
            etcd,
            directory,
            etcd_url,
            port: free_port()?,
            version,
        };
        cluster.write_credentials()?;
        cluster.start_api_server().await?;
        cluster.apply(&repository("deploy/rbac.yaml")).await?;
        cluster.apply(&repository("deploy/gateway-rbac.yaml")).await?;
        // Without the ClusterRole, whose name is for the tests of Helm to take.
        let agent_policy: String = agent_manifests()?[1..].iter().map(ToString::to_string).collect();
        cluster.kubectl("default").apply(&agent_policy).await?;
        Ok(Arc::new(cluster))
    }

    pub async fn install_crds(&self) -> Result<()> {
        self.apply(&repository("crds")).await?;
        self.await_crds().await
    }

    /// The rest of [`Self::install_crds`], for a test that has applied them in another way.
    pub async fn await_crds(&self) -> Result<()> {
        self.await_crds_with(&[]).await
    }

    /// Like [`Self::await_crds`], with further controllers of kube-controller-manager.
    pub async fn await_crds_with(&self, controllers: &[&str]) -> Result<()> {
        // A kind's OpenAPI document is the last thing to be published. Asking for it also renews kubectl's cache, in
        // which it would not find the short names.
        let installed = self.kubectl("default").run(["get", "crd", "-o", "name"]).await?;
        // An earlier release has fewer kinds.
        for name in lizard_crds::definitions().iter().map(ResourceExt::name_any).filter(|name| installed.contains(name))
        {
            poll(&format!("{name} to be served"), async || {
                Ok(Probe::when(self.kubectl("default").run(["explain", &name]).await, Result::is_ok))
            })
            .await??;
        }

        if self.kubectl("default").run(["get", "validatingadmissionpolicybinding", spec_policy::NAME]).await.is_ok() {
            self.await_spec_policy().await?;
        }

        // The garbage collector looks for new kinds only every 30 s, so it starts when ours are there.
        let mut command = kubernetes_server(&self.version, "kube-controller-manager")?;
        command.arg("--kubeconfig").arg(self.kubeconfig());
        command.args(["--secure-port=0", "--leader-elect=false", "--controllers"]);
        command.arg([&[CONTROLLERS], controllers].concat().join(","));
        *self.controller_manager.lock() = Some(Process::spawn(&mut command, &self.file("controller-manager.log"))?);
        Ok(())
    }

    async fn await_spec_policy(&self) -> Result<()> {
        let invalid = json!({"apiVersion": "sandbox.lizard.build/v1alpha1", "kind": "Sandbox",
                "metadata": {"name": "invalid"}, "spec": {"workingDir": "/"}});
        std::fs::write(self.file("invalid.json"), invalid.to_string())?;
        let file = format!("--filename={}", self.file("invalid.json").display());
        poll("the policy for Sandboxes to be in force", async || {
            let answer = format!("{:?}", self.kubectl("default").run(["create", "--dry-run=server", &file]).await);
            Ok(Probe::when(answer, |answer| answer.contains(spec_policy::NAME)))
        })
        .await?;
        Ok(())
    }

    /// The API server, if it runs.
    pub fn api_server_process(&self) -> Option<Arc<Process>> {
        self.api_server.lock().clone()
    }

    /// Kills the API server, as a crash would. Its data and address stay.
    pub fn stop_api_server(&self) {
        if let Some(server) = self.api_server.lock().take() {
            server.kill();
        }
    }

    /// Starts the API server, after killing any that runs, and waits until it is ready.
    pub async fn start_api_server(&self) -> Result<()> {
        self.start_api_server_with(&[]).await
    }

    /// Like [`Self::start_api_server`], with further flags.
    pub async fn start_api_server_with(&self, flags: &[&str]) -> Result<()> {
        self.stop_api_server();
        let server = Arc::new(Process::spawn(self.api_server()?.args(flags), &self.file("api-server.log"))?);
        *self.api_server.lock() = Some(server.clone());
        let client = self.client().await?;
        poll("kube-apiserver to be ready", async || {
            self.etcd.ensure_running()?;
            server.ensure_running()?;
            let ready = kube::core::Request::new("").get("readyz", &Default::default())?;
            Ok(match client.request_text(ready).await {
                Ok(_) => Probe::Done(()),
                Err(error) => Probe::NotYet(format!("{error}\n{}", server.tail())),
            })
        })
        .await
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.file("kubeconfig")
    }

    /// kubectl, as the administrator.
    pub fn kubectl(&self, namespace: &str) -> Kubectl {
        Kubectl::new(&self.kubeconfig(), namespace)
    }

    /// A new client, as the administrator.
    pub async fn client(&self) -> Result<Client> {
        let kubeconfig = Kubeconfig::read_from(self.kubeconfig())?;
        let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        config.proxy_url = None;
        Ok(config.try_into()?)
    }

    /// Writes a kubeconfig for the holder of `token`.
    pub fn write_kubeconfig(&self, path: &Path, token: &str, namespace: &str) -> Result<()> {
        let server = format!("https://127.0.0.1:{}", self.port);
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": {"server": server, "certificate-authority": self.file("tls.crt")}}],
            "users": [{"name": "local", "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local", "namespace": namespace}}],
            "current-context": "local",
        });
        Ok(fs::write(path, kubeconfig.to_string())?)
    }

    /// The key that signs ServiceAccount tokens, for a test that needs one which the API server would not issue.
    pub fn token_key(&self) -> Result<KeyPair> {
        Ok(KeyPair::from_pem(&fs::read_to_string(self.file("tokens.key"))?)?)
    }

    /// Every finished request of a ServiceAccount, oldest first.
    pub fn requests_by(&self, username: &str) -> Result<Vec<Request>> {
        audit::requests_by(&self.file("audit.log"), username)
    }

    async fn apply(&self, path: &Path) -> Result<()> {
        let applied = self.kubectl("default").run([Path::new("apply"), Path::new("-f"), path]).await;
        applied.map(drop).with_context(|| format!("cannot apply {}", path.display()))
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn write_credentials(&self) -> Result<()> {
        // rcgen's default, P-384, would cost the API server and its clients ten times as much for each connection.
        let new_key = || KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256);
        let (key, serving) = (new_key()?, rcgen::CertificateParams::new(["127.0.0.1".to_owned()])?);
        fs::write(self.file("tls.crt"), serving.self_signed(&key)?.pem())?;
        fs::write(self.file("tls.key"), key.serialize_pem())?;

        let signing = new_key()?;
        fs::write(self.file("tokens.key"), signing.serialize_pem())?;
        fs::write(self.file("tokens.pub"), signing.public_key_pem())?;

        // It vouches for itself, which spares an authority.
        let (key, mut person) = (new_key()?, rcgen::CertificateParams::default());
        person.distinguished_name.push(rcgen::DnType::CommonName, USER);
        fs::write(self.file("person.crt"), person.self_signed(&key)?.pem())?;
        fs::write(self.file("person.key"), key.serialize_pem())?;

        let admin = crate::random_word(32);
        fs::write(self.file("users.csv"), format!("{admin},admin,admin,system:masters\n"))?;
        fs::write(self.file("audit-policy.yaml"), audit::POLICY)?;
        self.write_kubeconfig(&self.kubeconfig(), &admin, "default")
    }

    fn api_server(&self) -> Result<Command> {
        let mut command = kubernetes_server(&self.version, "kube-apiserver")?;
        command.current_dir(self.directory.path());
        command.args(["--etcd-servers", &self.etcd_url, "--secure-port", &self.port.to_string()]).args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
            "--client-ca-file=person.crt",
            "--token-auth-file=users.csv",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=tokens.pub",
            "--service-account-signing-key-file=tokens.key",
            "--authorization-mode=RBAC",
            // Off by default, but on in OpenShift: our roles must be enough for the owner references that we write.
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--audit-policy-file=audit-policy.yaml",
            "--audit-log-path=audit.log",
            "--audit-log-maxsize=10000",
            // Streamed lists need a newer etcd than conda-forge has.
            "--feature-gates=WatchList=false",
        ]);
        Ok(command)
    }
}

fn etcd(directory: &Path, url: &str) -> Result<Command> {
    let peer = format!("http://127.0.0.1:{}", free_port()?);
    let mut command = tool("etcd")?;
    command.arg("--data-dir").arg(directory.join("etcd"));
    command.args(["--listen-client-urls", url, "--advertise-client-urls", url]);
    command.args(["--listen-peer-urls", &peer, "--initial-advertise-peer-urls", &peer]);
    command.args(["--initial-cluster", &format!("default={peer}"), "--unsafe-no-fsync"]);
    // etcd 3.4 starts on Arm only when told to, and ignores this elsewhere.
    command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    Ok(command)
}

/// The ClusterRole `lizard-agent`, and then the admission policy that goes with it.
pub(crate) fn agent_manifests() -> Result<Vec<serde_json::Value>> {
    Ok(serde_saphyr::from_multiple(&fs::read_to_string(repository("deploy/agent-rbac.yaml"))?)?)
}
