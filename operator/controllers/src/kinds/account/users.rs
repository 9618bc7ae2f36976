//! Asks the API server who uses a LizardAccount, since the cache may not show a status that a pass has just written.

use kube::api::ListParams;
use lizard_crds::{Sandbox, SandboxSnapshot, Volume};
use lizard_daemon::cluster::{self, Scope};

use crate::object::{Kind, Object};

pub async fn any_in_cluster(kube: &kube::Client, scopes: &[Scope], account: &str) -> Result<bool, cluster::Error> {
    async fn any<K: Kind>(kube: &kube::Client, scope: &Scope, account: &str) -> Result<bool, cluster::Error> {
        let named = ListParams::default().fields(&format!("status.account={account}"));
        let objects = cluster::request(scope.api::<Object<K>>(kube).list(&named)).await?;
        Ok(objects.iter().any(|object| object.account_in_use().is_some()))
    }
    for scope in scopes {
        let found = async {
            Ok(any::<Sandbox>(kube, scope, account).await?
                || any::<Volume>(kube, scope, account).await?
                || any::<SandboxSnapshot>(kube, scope, account).await?)
        };
        match found.await {
            // The operator's rights in a watched namespace are deleted with it.
            Ok(false) | Err(cluster::Error { code: Some(403), .. }) if *scope != Scope::Cluster => {}
            found => return found,
        }
    }
    Ok(false)
}
