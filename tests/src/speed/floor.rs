//! The floor, which is the API server's real limit: only the calls that no operator can avoid, on a kind that has no
//! schema. It watches nothing, remembers in memory, and survives nothing.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use kube::api::{DynamicObject, Patch, PatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::Request;
use kube::{Api, Client};
use lizard_client::NewSandbox;
use lizard_crds::names::FINALIZER;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::requests::{AT_ONCE, requests};
use crate::agent::ROLE;
use crate::poll::Probe;
use crate::{Fixture, Kind};

pub const BARE: Kind = Kind { group: "bench.example.com", version: "v1", name: "Bare", plural: "bares" };
const DEFINITION: Kind = Kind {
    group: "apiextensions.k8s.io",
    version: "v1",
    name: "CustomResourceDefinition",
    plural: "customresourcedefinitions",
};

pub struct Floor {
    /// As the operator's ServiceAccount, so that the API server does the same work for both.
    kube: Client,
    sandboxes: Request,
    /// More writes at once would only cost more connections.
    writes: Semaphore,
    lizard: lizard_client::Client,
    new: NewSandbox,
    ids: Mutex<HashMap<String, String>>,
}

impl Floor {
    pub async fn new(f: &Fixture) -> Result<Self> {
        let kubeconfig = Kubeconfig::read_from(&f.identity.kubeconfig)?;
        let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        config.proxy_url = None;
        let (kube, sandboxes): (Client, _) = (config.try_into()?, requests(f, BARE));
        define(f).await?;
        let list =
            async || Ok(Probe::when(kube.request_text(sandboxes.list(&Default::default())?).await, Result::is_ok));
        f.poll("the bare kind and its role to take effect", list).await??;
        Ok(Self {
            kube,
            sandboxes,
            writes: Semaphore::new(AT_ONCE),
            lizard: lizard_client::Client::new(f.lizard.url.parse()?, f.lizard.key.parse()?, Default::default())?,
            new: NewSandbox {
                project_id: f.lizard.project.as_str().into(),
                template: "base".into(),
                size: "small".into(),
                timeout: Duration::from_hours(1),
                ..Default::default()
            },
            ids: Mutex::default(),
        })
    }

    /// For an object that has just been created.
    pub async fn start(&self, name: &str) -> Result<()> {
        self.write(name, json!({"metadata": {"finalizers": [FINALIZER]}})).await?;
        let id = self.lizard.create_sandbox(&self.new).await?.id;
        let ready = json!({
            "type": "Ready",
            "status": "True",
            "reason": "Running",
            "message": format!("Sandbox {id} is running"),
            "observedGeneration": 1,
            "lastTransitionTime": Timestamp::from_second(Timestamp::now().as_second())?,
        });
        let status = json!({"phase": "Running", "sandboxID": id, "observedGeneration": 1, "conditions": [ready]});
        self.ids.lock().insert(name.to_owned(), id.to_string());
        self.write(name, json!({"status": status})).await
    }

    /// For an object whose deletion has just been asked for.
    pub async fn stop(&self, name: &str) -> Result<()> {
        self.delete_at_lizard(name).await?;
        self.write(name, json!({"metadata": {"finalizers": null}})).await
    }

    pub async fn delete_at_lizard(&self, name: &str) -> Result<()> {
        let id = self.ids.lock().remove(name).with_context(|| format!("{name} was never started"))?;
        Ok(self.lizard.delete_sandbox(&id.as_str().into()).await?)
    }

    async fn write(&self, name: &str, fields: Value) -> Result<()> {
        let (params, patch) = (PatchParams::default(), Patch::Merge(&fields));
        let request = match fields.get("status") {
            Some(_) => self.sandboxes.patch_subresource("status", name, &params, &patch),
            None => self.sandboxes.patch(name, &params, &patch),
        };
        let _turn = self.writes.acquire().await?;
        self.kube.request_text(request?).await?;
        Ok(())
    }
}

async fn define(f: &Fixture) -> Result<()> {
    let Kind { group, version, name: kind, plural } = BARE;
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let name = format!("{plural}.{group}");
    let definition = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": DEFINITION.name, "metadata": {"name": name},
        "spec": {
        "group": group,
        "names": {"kind": kind, "plural": plural},
        "scope": "Namespaced",
        "versions": [{"name": version, "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
    }});
    let definitions = Api::<DynamicObject>::all_with(f.client.clone(), &DEFINITION.resource());
    definitions.patch(&name, &PatchParams::apply("bench"), &Patch::Apply(definition)).await?;
    f.apply_object(ROLE, plural, json!({"rules": [{"apiGroups": [group], "resources": ["*"], "verbs": ["*"]}]}))
        .await?;
    let user = format!("--user={}", f.identity.username());
    f.kubectl.run(["create", "rolebinding", plural, "--role", plural, &user]).await.map(drop)
}
