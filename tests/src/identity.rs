//! The ServiceAccount that an operator runs as. It gets the roles in deploy/rbac.yaml, and nothing else.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use k8s_openapi::api::authentication::v1::TokenRequest;
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, RoleBinding};
use kube::api::PostParams;
use kube::{Api, Client};
use serde_json::{from_value, json};

use crate::Cluster;
use crate::poll::{Probe, poll};

/// Long enough for a demo that is left running.
pub(crate) const TOKEN_SECONDS: u32 = 365 * 24 * 3600;

/// A ClusterRole of deploy/rbac.yaml or deploy/gateway-rbac.yaml.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    Operator,
    ClusterId,
    LeaderElection,
    Ledger,
    Accounts,
    AccountKeys,
    GatewayCa,
    GatewaySecret,
    KeyCopies,
    Gateway,
    GatewayReviews,
    GatewayAccounts,
    GatewayAccountKeys,
}

impl Role {
    fn name(self) -> &'static str {
        match self {
            Self::Operator => "lizard-operator",
            Self::ClusterId => "lizard-operator-cluster-id",
            Self::LeaderElection => "lizard-operator-leader-election",
            Self::Accounts => "lizard-operator-accounts",
            Self::AccountKeys => "lizard-operator-account-keys",
            Self::KeyCopies => "lizard-operator-key-copies",
            Self::GatewayAccounts => "lizard-gateway-accounts",
            Self::GatewayAccountKeys => "lizard-gateway-account-keys",
            Self::Ledger => "lizard-operator-ledger",
            Self::GatewayCa => "lizard-operator-gateway-ca",
            Self::GatewaySecret => "lizard-operator-gateway-secret",
            Self::Gateway => "lizard-gateway",
            Self::GatewayReviews => "lizard-gateway-reviews",
        }
    }
}

pub struct Identity {
    pub namespace: String,
    pub kubeconfig: PathBuf,
    name: String,
    admin: Client,
    has_accounts_role: AtomicBool,
}

impl Identity {
    /// A new ServiceAccount with no rights, and a kubeconfig for it in `directory`.
    pub(crate) async fn create(cluster: &Cluster, admin: &Client, namespace: &str, directory: &Path) -> Result<Self> {
        let name = format!("operator-{}", crate::random_word(8));
        let accounts = Api::<ServiceAccount>::namespaced(admin.clone(), namespace);
        accounts.create(&PostParams::default(), &from_value(json!({"metadata": {"name": name}}))?).await?;
        let request = json!({"spec": {"expirationSeconds": TOKEN_SECONDS}});
        let issued: TokenRequest =
            accounts.create_subresource("token", &name, &PostParams::default(), &request).await?;

        let kubeconfig = directory.join(format!("{name}.kubeconfig"));
        cluster.write_kubeconfig(&kubeconfig, &issued.status.context("no token was issued")?.token, namespace)?;
        Ok(Self {
            namespace: namespace.to_owned(),
            kubeconfig,
            name,
            admin: admin.clone(),
            has_accounts_role: false.into(),
        })
    }

    pub fn username(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, self.name)
    }

    pub fn has_accounts_role(&self) -> bool {
        self.has_accounts_role.load(Ordering::Relaxed)
    }

    /// Binds a role in one namespace, or with `None` in the whole cluster, and waits until that has taken effect.
    pub async fn grant(&self, role: Role, namespace: Option<&str>) -> Result<()> {
        self.has_accounts_role.fetch_or(matches!(role, Role::Accounts), Ordering::Relaxed);
        let binding = json!({
            "metadata": {"name": format!("{}-{}", self.name, role.name())},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role.name()},
            "subjects": [{"kind": "ServiceAccount", "namespace": self.namespace, "name": self.name}],
        });
        let (admin, post) = (&self.admin, &PostParams::default());
        if let Some(namespace) = namespace {
            Api::<RoleBinding>::namespaced(admin.clone(), namespace).create(post, &from_value(binding)?).await?;
        } else {
            Api::<ClusterRoleBinding>::all(admin.clone()).create(post, &from_value(binding)?).await?;
        }

        // The authorizer reads bindings from a cache, and the operator stops at once if a right is missing.
        let rule = &json!(Api::<ClusterRole>::all(admin.clone()).get(role.name()).await?)["rules"][0];
        let review: SubjectAccessReview = from_value(json!({"spec": {"user": self.username(), "resourceAttributes": {
            "namespace": namespace,
            "group": rule["apiGroups"][0],
            "resource": rule["resources"][0],
            "name": rule["resourceNames"][0],
            "verb": rule["verbs"][0],
        }}}))?;
        poll(&format!("the binding of {} to take effect", role.name()), async || {
            let status = Api::all(admin.clone()).create(post, &review).await?.status;
            Ok(Probe::when(status, |status| status.as_ref().is_some_and(|status| status.allowed)))
        })
        .await
        .map(drop)
    }
}
