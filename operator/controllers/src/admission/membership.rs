//! Which account an object of each kind is in.

use lizard_crds::{
    AccountReference, ExposedPort, Sandbox, SandboxBatch, SandboxPolicy, SandboxSnapshot, Volume, names::OWN_ACCOUNT,
};
use lizard_runtime::Cache;

use crate::{
    accounts::Membership,
    object::{Kind, Object},
    quota::{Quotas, Rules},
};

/// A kind whose passes run in an account.
pub trait InAccount: Kind {
    fn membership(object: &Object<Self>, quotas: &Quotas, sandboxes: &Cache<Object<Sandbox>>) -> Membership;
}

impl InAccount for Sandbox {
    fn membership(object: &Object<Self>, quotas: &Quotas, _: &Cache<Object<Sandbox>>) -> Membership {
        let status = &object.status;
        let named = object.spec.as_ref().ok().and_then(|spec| spec.account_ref.as_ref());
        let is_bound = status.sandbox_id.is_some() || status.completion_time.is_some();
        Membership::of(object, status.account.as_deref(), is_bound, |earlier| {
            choose(named, earlier, &quotas.rules(object.namespace()))
        })
    }
}

impl InAccount for Volume {
    fn membership(object: &Object<Self>, quotas: &Quotas, _: &Cache<Object<Sandbox>>) -> Membership {
        let status = &object.status;
        let named = object.spec.as_ref().ok().and_then(|spec| spec.account_ref.as_ref());
        let is_bound = status.volume_id.is_some();
        Membership::of(object, status.account.as_deref(), is_bound, |earlier| {
            choose(named, earlier, &quotas.rules(object.namespace()))
        })
    }
}

/// A snapshot is taken in the account of its Sandbox, and stays there.
impl InAccount for SandboxSnapshot {
    fn membership(object: &Object<Self>, _: &Quotas, sandboxes: &Cache<Object<Sandbox>>) -> Membership {
        Membership::of(object, object.status.account.as_deref(), object.status.snapshot_id.is_some(), |_| {
            let sandbox = object.sandbox_name().and_then(|name| sandboxes.get(object.namespace(), name));
            sandbox.and_then(|sandbox| sandbox.status.account.clone()).unwrap_or_else(|| OWN_ACCOUNT.to_owned())
        })
    }
}

/// A port is wherever its Sandbox is.
impl InAccount for ExposedPort {
    fn membership(object: &Object<Self>, quotas: &Quotas, sandboxes: &Cache<Object<Sandbox>>) -> Membership {
        let sandbox =
            object.spec.as_ref().ok().and_then(|spec| sandboxes.get(object.namespace(), &spec.sandbox_ref.name));
        sandbox.map(|sandbox| Sandbox::membership(&sandbox, quotas, sandboxes)).unwrap_or_default()
    }
}

/// A policy makes no call. It waits for the first list of the operator's own account, so as not to report too little.
impl InAccount for SandboxPolicy {
    fn membership(_: &Object<Self>, _: &Quotas, _: &Cache<Object<Sandbox>>) -> Membership {
        Membership::default()
    }
}

/// A batch makes no call either. Each of its Sandboxes has an account of its own.
impl InAccount for SandboxBatch {
    fn membership(_: &Object<Self>, _: &Quotas, _: &Cache<Object<Sandbox>>) -> Membership {
        Membership::default()
    }
}

/// The name of the account for a Sandbox or a Volume that has not started. `earlier` is that of its last start, which
/// is pinned like every other default.
fn choose(account_ref: Option<&AccountReference>, earlier: Option<&str>, rules: &Rules) -> String {
    let named = account_ref.map(|reference| reference.name.as_str()).or(earlier).map(str::to_owned);
    named.or_else(|| rules.account()).unwrap_or_else(|| OWN_ACCOUNT.to_owned())
}
