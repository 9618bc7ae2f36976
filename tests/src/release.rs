//! A release of the chart, installed by real Helm. With no kubelet, this starts what its Deployments say.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::identity::TOKEN_SECONDS;
use crate::poll::Probe;
use crate::process::Process;
use crate::programs::{repository, tool};
use crate::{Fixture, Kubectl, Object, Operator, OperatorCommand};

/// The release `lizard-operator`.
pub struct Release<'a> {
    pub f: &'a Fixture,
    pub kubectl: Kubectl,
    namespace: String,
    pub chart: PathBuf,
    pub values: Value,
}

impl<'a> Release<'a> {
    pub const NAME: &'static str = "lizard-operator";

    /// In the namespace that the fixture keeps for its operator.
    pub async fn new(f: &'a Fixture) -> Result<Self> {
        Self::in_namespace(f, &f.identity.namespace).await
    }

    /// With the fixture's account, and otherwise the default values. Nothing is installed yet.
    pub async fn in_namespace(f: &'a Fixture, namespace: &str) -> Result<Self> {
        let kubectl = f.other_namespace(namespace).await?.kubectl;
        kubectl
            .run(["create", "secret", "generic", "key", &format!("--from-literal=api-key={}", f.lizard.key)])
            .await?;
        let values =
            json!({"lizard": {"existingSecret": "key", "projectID": f.lizard.project, "apiURL": f.lizard.url}});
        Ok(Self { f, kubectl, namespace: namespace.to_owned(), chart: repository("charts/lizard-operator"), values })
    }

    /// For the fixture's namespace alone, on a cluster that it shares.
    pub async fn guest(f: &'a Fixture) -> Result<Self> {
        let mut release = Self::new(f).await?;
        release.values["namespaces"] = json!([f.name]);
        release.values["crds"] = json!({"install": false});
        release.values["rbac"] = json!({"userRoles": false});
        Ok(release)
    }

    /// An error holds what Helm printed.
    pub async fn helm(&self, args: &[&str]) -> Result<()> {
        let mut command = tool("helm")?;
        command.env("HOME", self.f.directory()).env("KUBECONFIG", self.f.cluster.kubeconfig());
        command.args(args).args(["--namespace", &self.namespace]);
        let helm = Process::spawn(&mut command, &self.f.directory().join("helm.log"))?;
        anyhow::ensure!(helm.exit().await?.success(), "{}", helm.log());
        Ok(())
    }

    pub async fn deploy(&self) -> Result<()> {
        let (chart, values) = (self.chart.to_string_lossy(), self.values.to_string());
        self.helm(&["upgrade", "--install", Self::NAME, &chart, "--set-json", &values]).await
    }

    /// A subcommand with the variables, the key and the ServiceAccount of the release's pods.
    pub async fn command(&self, subcommand: &str) -> Result<OperatorCommand> {
        let name = if subcommand == "gateway" { "lizard-operator-gateway" } else { Self::NAME };
        let (kubeconfig, key) =
            (self.f.directory().join(format!("{name}.kubeconfig")), self.f.directory().join("api-key"));
        let deployment: Value = serde_json::from_str(&self.kubectl.run(["get", "deployment", name, "-ojson"]).await?)?;
        let pod = Object(deployment["spec"]["template"]["spec"].clone());
        let duration = format!("--duration={TOKEN_SECONDS}s");
        let token = self.kubectl.run(["create", "token", pod.text("/serviceAccountName"), &duration]).await?;
        self.f.cluster.write_kubeconfig(&kubeconfig, token.trim(), &self.namespace)?;
        std::fs::write(&key, &self.f.lizard.key)?;

        let mut command = self.f.command(subcommand).without("LIZARD_API_KEY").without("LIZARD_PROJECT_ID");
        for variable in pod["containers"][0]["env"].as_array().context("no variables")? {
            let variable = Object(variable.clone());
            command = match variable.text("/name") {
                name @ "LIZARD_API_KEY_FILE" => command.env(name, &key),
                name => command.env(name, variable.text("/value")),
            };
        }
        // No kubelet mounts the certificate, and on loopback the gateway does without.
        Ok(command
            .without("LIZARD_OPERATOR_TLS_CERT")
            .without("LIZARD_OPERATOR_TLS_KEY")
            .env("KUBECONFIG", kubeconfig)
            .env("LIZARD_OPERATOR_HTTP_ADDR", "127.0.0.1:0")
            .env("LIZARD_OPERATOR_RESYNC_INTERVAL", "1s"))
    }

    /// New bindings take a moment to work. The kubelet would restart the pod, and here we wait.
    pub async fn start_operator(&self) -> Result<Operator> {
        let check = self.command("check").await?;
        let passed = async || {
            let process = check.spawn()?;
            Ok(Probe::some(process.exit().await?.success().then_some(()), || process.log()))
        };
        self.f.poll("`check` to pass", passed).await?;
        self.command("run").await?.start().await
    }
}
