//! A pod that calls the gateway: its ServiceAccount, its rights and its tokens. With no kubelet, it never runs.

use anyhow::{Context, Result};
use k8s_openapi::api::authentication::v1::TokenRequest;
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use serde_json::{Value, from_value, json};

use crate::cluster::agent_manifests;
use crate::poll::Probe;
use crate::{Kind, Namespace, Object};

pub const POD: Kind = Kind { group: "", version: "v1", name: "Pod", plural: "pods" };
const SERVICE_ACCOUNT: Kind = Kind { group: "", version: "v1", name: "ServiceAccount", plural: "serviceaccounts" };
const RBAC: &str = "rbac.authorization.k8s.io";
pub(crate) const ROLE: Kind = Kind { group: RBAC, version: "v1", name: "Role", plural: "roles" };
const ROLE_BINDING: Kind = Kind { group: RBAC, version: "v1", name: "RoleBinding", plural: "rolebindings" };

pub struct Agent {
    /// That of its ServiceAccount, its Role and its Pod.
    pub name: String,
    pub pod: Object,
    /// For the gateway's audience, and bound to the pod, as the kubelet would project it.
    pub token: String,
    namespace: Namespace,
}

impl Agent {
    /// With the rules of `lizard-agent`.
    pub async fn create(namespace: &Namespace) -> Result<Self> {
        Self::with_rules(namespace, agent_manifests()?[0]["rules"].clone()).await
    }

    /// With these RBAC rules, which are in force when this returns.
    pub async fn with_rules(namespace: &Namespace, rules: Value) -> Result<Self> {
        let name = format!("agent-{}", crate::random_word(8));
        namespace.apply_object(SERVICE_ACCOUNT, &name, json!({})).await?;
        namespace.apply_object(ROLE, &name, json!({"rules": rules})).await?;
        let binding = json!({
            "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace.name, "name": name}],
        });
        namespace.apply_object(ROLE_BINDING, &name, binding).await?;
        let spec = json!({"serviceAccountName": name, "containers": [{"name": "agent", "image": "localhost/agent"}]});
        let pod = namespace.apply(POD, &name, spec).await?;
        let mut agent = Self { name, pod, token: String::new(), namespace: namespace.clone() };
        agent.token = agent.token_for("lizard-gateway").await?;
        if let Some(rule) = rules.get(0) {
            agent.await_rule(rule).await?;
        }
        Ok(agent)
    }

    pub fn username(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace.name, self.name)
    }

    /// A new token that is bound to the pod.
    pub async fn token_for(&self, audience: &str) -> Result<String> {
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "name": self.name, "uid": self.pod["metadata"]["uid"]});
        let request = json!({"spec": {"audiences": [audience], "boundObjectRef": pod}});
        let accounts = Api::<ServiceAccount>::namespaced(self.namespace.client.clone(), &self.namespace.name);
        let issued: TokenRequest =
            accounts.create_subresource("token", &self.name, &Default::default(), &request).await?;
        Ok(issued.status.context("no token was issued")?.token)
    }

    /// Takes all its rights away, without waiting for that to show.
    pub async fn revoke(&self) -> Result<()> {
        self.namespace.delete(ROLE_BINDING, &self.name).await
    }

    /// The authorizer reads roles from a cache.
    async fn await_rule(&self, rule: &Value) -> Result<()> {
        let path = rule["resources"][0].as_str().context("a rule has resources")?;
        let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
        let review: SubjectAccessReview = from_value(json!({"spec": {"user": self.username(), "resourceAttributes": {
            "namespace": self.namespace.name,
            "group": rule["apiGroups"][0],
            "resource": resource,
            "subresource": subresource,
            "name": rule["resourceNames"][0],
            "verb": rule["verbs"][0],
        }}}))?;
        let is_allowed = async || {
            let status = Api::all(self.namespace.client.clone()).create(&Default::default(), &review).await?.status;
            Ok(Probe::when(status, |status| status.as_ref().is_some_and(|status| status.allowed)))
        };
        self.namespace.poll("the agent's role to take effect", is_allowed).await.map(drop)
    }
}
