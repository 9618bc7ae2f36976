//! Who uses a LizardAccount: every object whose status names it, until that has finished and been cleaned up.

use kube::api::ListParams;
use lizard_crds::{Sandbox, SandboxSnapshot, Volume, names::condition};
use lizard_daemon::cluster::{self, Scope};

use crate::{
    context::Context,
    runner::{Cache, Kind, Object, Status},
};

impl<K: Kind> Object<K> {
    fn account_in_use(&self) -> Option<&str> {
        let is_over = self.is_deleting() || self.status.summary().holding(condition::FINISHED).is_some();
        self.status.account().filter(|_| self.has_finalizer() || !is_over)
    }
}

/// Tells the keepers of accounts that an object has begun or ceased to use them.
pub fn note_change<K: Kind>(context: &Context, old: Option<&Object<K>>, new: Option<&Object<K>>) {
    let [before, after] = [old, new].map(|object| object?.account_in_use());
    for name in before.into_iter().chain(after).filter(|_| before != after) {
        context.accounts.declared(name).inspect(|declared| declared.wake.notify_one());
    }
}

pub fn any_in_cache(context: &Context, account: &str) -> bool {
    fn any<K: Kind>(cache: &Cache<K>, account: &str) -> bool {
        cache.all().iter().any(|object| object.account_in_use() == Some(account))
    }
    any(&context.sandboxes, account) || any(&context.volumes, account) || any(&context.snapshots, account)
}

/// The same by the API server's word, since the cache may not show a status that a pass has just written.
pub async fn any_in_cluster(context: &Context, scopes: &[Scope], account: &str) -> Result<bool, cluster::Error> {
    async fn any<K: Kind>(context: &Context, scope: &Scope, account: &str) -> Result<bool, cluster::Error> {
        let named = ListParams::default().fields(&format!("status.account={account}"));
        let objects = cluster::request(scope.api::<Object<K>>(&context.kube).list(&named)).await?;
        Ok(objects.iter().any(|object| object.account_in_use().is_some()))
    }
    for scope in scopes {
        let found = async {
            Ok(any::<Sandbox>(context, scope, account).await?
                || any::<Volume>(context, scope, account).await?
                || any::<SandboxSnapshot>(context, scope, account).await?)
        };
        match found.await {
            // The operator's rights in a watched namespace are deleted with it.
            Ok(false) | Err(cluster::Error { code: Some(403), .. }) if *scope != Scope::Cluster => {}
            found => return found,
        }
    }
    Ok(false)
}
