//! Forking a running sandbox. Each copy is a Sandbox of its own, which queues, runs and ends like any other.

use std::time::Duration;

use futures::future::join_all;
use kube::ResourceExt;
use lizard_crds::{
    Lifetime, Reference, Sandbox, SandboxSpec, Source,
    names::{GROUP, is_inherited_label},
};

use super::{
    create::until_usable,
    new_sandbox::{TTL_AFTER_FINISHED, account_ref},
    timeout::lifetime_of,
    wait::find_running,
};
use crate::{
    auth::Verb,
    service::{
        call::Call,
        error::Error,
        objects::{Kind, random_name},
    },
};

/// As at Lizard.
const MOST_COPIES: i64 = 100;

pub struct NewForks {
    pub count: i64,
    /// The lifetime of each. `None` is that of the source.
    pub timeout: Option<Duration>,
}

/// Each copy once it runs, or why it does not. If the caller hangs up, all are deleted.
pub async fn fork(call: &Call, name_or_id: &str, new: NewForks) -> Result<Vec<Result<Sandbox, Error>>, Error> {
    if !(1..=MOST_COPIES).contains(&new.count) {
        return Err(Error::Invalid(format!("count is out of range: write from 1 to {MOST_COPIES}")));
    }
    // A copy shows all that a command in the source could.
    let source = find_running(call, Verb::Exec, name_or_id).await?;
    let spec = spec_of(&source, new.timeout, call.caller.pod.is_some())?;
    let start = async |name: String| {
        let (sandbox, guard) = call.objects.create_guarded(object(call, &name, &source, spec.clone())).await?;
        Ok::<_, Error>((until_usable(call, sandbox).await?, guard))
    };
    let copies = join_all((0..new.count).map(|_| random_name("sb")).map(start)).await;
    call.audit.set_object(Sandbox::NOUN, &source.name_any());

    let mut kept = Vec::new();
    for copy in copies {
        kept.push(copy.map(|(sandbox, guard)| {
            guard.keep();
            sandbox
        }));
    }
    Ok(kept)
}

fn spec_of(source: &Sandbox, timeout: Option<Duration>, has_pod: bool) -> Result<SandboxSpec, Error> {
    let name = source.name_any();
    if source.spec.volume_ref.is_some() {
        return Err(Error::Conflict(format!(
            "Sandbox {name} has a volume, and Lizard forks no such sandbox: take a snapshot, and restore that"
        )));
    }
    let status = source.status.clone().unwrap_or_default();
    let lifetime = timeout.map(lifetime_of).or(status.lifetime);
    if lifetime == Some(Lifetime::Unlimited) && !has_pod && !source.activity().can_sleep() {
        return Err(Error::Forbidden(format!(
            "Sandbox {name} has no timeout and this token is bound to no pod, so nothing would ever end a fork: set one"
        )));
    }
    Ok(SandboxSpec {
        source: Some(Box::new(Source {
            sandbox_ref: Some(Reference { name }),
            memory: Some(true),
            ..Source::default()
        })),
        account_ref: Some(account_ref(status.account)),
        lifetime,
        idle_timeout: status.idle_timeout,
        keep_paused_for: source.spec.keep_paused_for,
        ttl_after_finished: Some(TTL_AFTER_FINISHED),
        ..SandboxSpec::default()
    })
}

/// A copy belongs to the caller's pod, and has the source's labels, by which its cost may be counted.
fn object(call: &Call, name: &str, source: &Sandbox, spec: SandboxSpec) -> Sandbox {
    let mut copy = Sandbox { metadata: call.objects.metadata(name, call.caller.pod.clone()), spec, status: None };
    for (key, value) in source.labels().iter().filter(|(key, _)| is_copied_label(key)) {
        copy.labels_mut().entry(key.clone()).or_insert_with(|| value.clone());
    }
    copy
}

/// The operator's own labels are about one object. With those of a GitOps tool, that tool would prune the copy.
fn is_copied_label(key: &str) -> bool {
    let prefix = key.split_once('/').map_or("", |(prefix, _)| prefix);
    let is_tracking =
        key == "app.kubernetes.io/instance" || prefix == "argocd.argoproj.io" || prefix.ends_with(".toolkit.fluxcd.io");
    is_inherited_label(key) && prefix != GROUP && !is_tracking
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_copy_has_a_bound_of_its_own_or_its_source_s() {
        let minute = Some(Duration::from_secs(60));
        for (status, timeout, has_pod, expected) in [
            (json!({"lifetime": "2h"}), None, false, Some("2h")),
            (json!({"lifetime": "unlimited"}), minute, false, Some("1m")),
            (json!({"lifetime": "unlimited"}), None, true, Some("unlimited")),
            (json!({"lifetime": "unlimited", "idleTimeout": "5m"}), None, false, Some("unlimited")),
            (json!({"lifetime": "unlimited"}), None, false, None),
        ] {
            let source = serde_json::from_value(json!({"metadata": {}, "spec": {}, "status": status})).unwrap();
            let lifetime = spec_of(&source, timeout, has_pod).ok().map(|spec| spec.lifetime.unwrap().to_string());
            assert_eq!(lifetime.as_deref(), expected, "{status}");
        }
    }

    #[test]
    fn a_copy_has_no_label_by_which_something_else_would_manage_it() {
        let keys =
            ["team", "sandbox.lizard.build/batch", "kustomize.toolkit.fluxcd.io/name", "app.kubernetes.io/instance"];
        assert_eq!(keys.map(is_copied_label), [true, false, false, false]);
    }
}
