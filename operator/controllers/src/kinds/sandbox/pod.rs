//! The Pod that owns a Sandbox, which ends with it.
//!
//! The garbage collector acts only when the Pod object goes, and a finished Job's stays for days. A container that
//! restarts has forgotten its sandboxes too.

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{ContainerState, ContainerStatus, Pod, PodSpec},
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{Api, ResourceExt, api::Patch};
use lizard_crds::{
    Sandbox,
    names::{CREATED_BY_ANNOTATION, KEEP_ANNOTATION},
    naming::is_object_name,
};
use lizard_daemon::cluster;
use serde_json::json;

use crate::object::{AsFailure, Failure, Object, Switch};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodState {
    pub life: PodLife,
    /// Whether it has opted out of ending its Sandboxes.
    pub keep: Switch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodLife {
    /// It may still use the sandbox: until this time, if it is being deleted.
    Alive(Option<Timestamp>),
    /// The text completes "Pod x …".
    Over(&'static str),
    Unreadable,
}

impl Object<Sandbox> {
    /// Its owner, if that is a Pod and nothing else. With several, it is the garbage collector's to wait for them all.
    pub fn owning_pod(&self) -> Option<&OwnerReference> {
        let [owner] = self.meta.owner_references.as_deref()? else { return None };
        (owner.kind == "Pod" && owner.api_version == "v1" && is_object_name(&owner.name)).then_some(owner)
    }

    /// Whether the gateway made it, and no owner is left to end it.
    pub fn is_unowned(&self) -> bool {
        self.is_from_gateway() && self.meta.owner_references.as_ref().is_none_or(Vec::is_empty)
    }

    /// If so, its caller had no say in who owns it.
    pub fn is_from_gateway(&self) -> bool {
        self.annotation(CREATED_BY_ANNOTATION).is_some()
    }

    /// A container that restarted before this time has not forgotten the sandbox. The gateway hands one to the pod that
    /// resumes it, whose restarts until then say nothing.
    fn owned_since(&self) -> Timestamp {
        let created = self.meta.creation_timestamp.as_ref().map_or(Timestamp::MAX, |time| time.0);
        let pause_time = if self.status.sleep_time.is_some() { None } else { self.status.pause_time };
        match (self.is_from_gateway(), pause_time, self.status.resume_time) {
            (true, Some(_), _) => Timestamp::MAX,
            (true, None, Some(resumed)) => resumed,
            _ => created,
        }
    }
}

/// Takes a Sandbox out of the garbage collector's reach. The gateway cannot leave the owner out, as it reads no Pods.
pub async fn disown(kube: &kube::Client, sandbox: &Object<Sandbox>) -> Result<(), Failure> {
    let api = Api::<Object<Sandbox>>::namespaced(kube.clone(), sandbox.namespace());
    let patch = Patch::Merge(json!({"metadata": {"uid": sandbox.uid(), "ownerReferences": null}}));
    match cluster::request(api.patch(sandbox.name(), &cluster::patch_params(), &patch)).await {
        Ok(_) | Err(cluster::Error { code: Some(404), .. }) => Ok(()),
        Err(error) => Err(error.failure("remove the Sandbox's owner")),
    }
}

impl PodState {
    /// It never fails, so that nothing else about the sandbox has to wait for it.
    pub async fn read(kube: &kube::Client, sandbox: &Object<Sandbox>) -> Self {
        let unread = |life| Self { life, keep: Switch::Off };
        let Some(owner) = sandbox.owning_pod() else { return unread(PodLife::Alive(None)) };
        let created = sandbox.owned_since();
        match cluster::request(Api::<Pod>::namespaced(kube.clone(), sandbox.namespace()).get_opt(&owner.name)).await {
            Ok(Some(pod)) if pod.uid().as_ref() == Some(&owner.uid) => {
                let keep = Switch::read(KEEP_ANNOTATION, pod.annotations().get(KEEP_ANNOTATION).map(String::as_str));
                Self { life: PodLife::of(&pod, created), keep }
            }
            Ok(_) => unread(PodLife::Over("is gone")),
            Err(error) => {
                tracing::warn!(pod = owner.name, %error, "cannot read the Pod that owns a Sandbox");
                unread(PodLife::Unreadable)
            }
        }
    }
}

impl PodLife {
    /// For a Sandbox that was created at `created`.
    fn of(pod: &Pod, created: Timestamp) -> Self {
        let spec = pod.spec.as_ref();
        let status = pod.status.as_ref();
        let containers = status.and_then(|status| status.container_statuses.as_deref()).unwrap_or_default();
        let is_last_exit = |container: &ContainerStatus| {
            exit_code(container.state.as_ref()).is_some_and(|code| !restarts(spec, container, code))
        };
        match status.and_then(|status| status.phase.as_deref()) {
            Some("Succeeded") => Self::Over("has succeeded"),
            Some("Failed") => Self::Over("has failed"),
            // The phase follows only once the sidecars have stopped too.
            _ if !containers.is_empty() && containers.iter().all(is_last_exit) => Self::Over("has finished"),
            // That time is the end of its grace period, in which nothing restarts. A Pod on a lost node stays for longer.
            _ if let Some(end) = &pod.metadata.deletion_timestamp => Self::Alive(Some(end.0)),
            _ if containers.iter().any(|container| has_restarted(spec, container, created)) => {
                Self::Over("has a container that restarted")
            }
            _ => Self::Alive(None),
        }
    }
}

fn exit_code(state: Option<&ContainerState>) -> Option<i32> {
    Some(state?.terminated.as_ref()?.exit_code)
}

/// As the kubelet decides: by the container's rules, then by its own policy, and then by the Pod's.
fn restarts(pod: Option<&PodSpec>, container: &ContainerStatus, exit_code: i32) -> bool {
    let own = pod.and_then(|pod| pod.containers.iter().find(|declared| declared.name == container.name));
    let rules = own.and_then(|own| own.restart_policy_rules.as_deref()).unwrap_or_default();
    // Every action that a rule can have is a restart.
    let has_rule = rules
        .iter()
        .filter_map(|rule| rule.exit_codes.as_ref())
        .any(|codes| codes.values.iter().flatten().any(|code| *code == exit_code) == (codes.operator == "In"));
    let policy =
        own.and_then(|own| own.restart_policy.as_deref()).or(pod.and_then(|pod| pod.restart_policy.as_deref()));
    has_rule
        || match policy {
            Some("Never") => false,
            Some("OnFailure") => exit_code != 0,
            _ => true,
        }
}

/// Times are compared and not counts, because the kubelet may report a restart after the new run has made a Sandbox.
fn has_restarted(pod: Option<&PodSpec>, container: &ContainerStatus, since: Timestamp) -> bool {
    let exit = |state: &Option<ContainerState>| state.as_ref()?.terminated.clone();
    match container.state.as_ref().and_then(|state| state.running.as_ref()) {
        Some(run) => container.restart_count > 0 && run.started_at.as_ref().is_some_and(|time| time.0 > since),
        None => exit(&container.state).or_else(|| exit(&container.last_state)).is_some_and(|exit| {
            restarts(pod, container, exit.exit_code) && exit.finished_at.is_some_and(|time| time.0 >= since)
        }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::at;

    #[test]
    fn a_pod_is_over_for_a_sandbox_once_the_run_that_made_it_is() {
        let running =
            |restarts, since| json!({"restartCount": restarts, "state": {"running": {"startedAt": at(since)}}});
        let exit = |code, second| json!({"terminated": {"exitCode": code, "finishedAt": at(second)}});
        let exited = |code, second| json!({"state": exit(code, second)});
        let backing_off = |second| json!({"state": {"waiting": {}}, "lastState": exit(1, second)});
        let cases: [(&str, Vec<Value>, bool); 12] = [
            ("Always", vec![], false),
            ("Always", vec![running(0, 200)], false),
            ("Always", vec![running(1, 100)], false),
            ("Always", vec![running(1, 101)], true),
            ("Always", vec![exited(0, 100)], true),
            ("Always", vec![exited(1, 99)], false),
            ("Always", vec![running(0, 0), backing_off(150)], true),
            ("Always", vec![backing_off(99)], false),
            ("Never", vec![running(0, 0), exited(1, 150)], false),
            ("Never", vec![exited(0, 50), exited(137, 150)], true),
            ("OnFailure", vec![running(0, 0), exited(0, 150)], false),
            ("OnFailure", vec![running(0, 0), exited(1, 150)], true),
        ];
        for (policy, containers, is_over) in cases {
            let pod = json!({"spec": {"restartPolicy": policy}, "status": {"containerStatuses": containers}});
            assert_eq!(has_ended(&pod), is_over, "{pod}");
        }
    }

    fn has_ended(pod: &Value) -> bool {
        matches!(PodLife::of(&serde_json::from_value(pod.clone()).unwrap(), at(100)), PodLife::Over(_))
    }

    #[test]
    fn a_container_s_own_policy_and_rules_come_before_the_pod_s() {
        let rule = |operator| json!([{"action": "Restart", "exitCodes": {"operator": operator, "values": [42]}}]);
        for (of_pod, own, rules, code, restarts) in [
            ("Always", "Never", Value::Null, 1, false),
            ("Always", "OnFailure", Value::Null, 0, false),
            ("Never", "Always", Value::Null, 0, true),
            ("Never", "Never", rule("In"), 42, true),
            ("Never", "Never", rule("In"), 1, false),
            ("Never", "Never", rule("NotIn"), 1, true),
            ("Always", "Never", rule("NotIn"), 42, false),
        ] {
            let declared = json!({"name": "helper", "restartPolicy": own, "restartPolicyRules": rules});
            let exited = json!({"name": "helper", "state": {"terminated": {"exitCode": code, "finishedAt": at(150)}}});
            let mut pod = json!({
                "spec": {"restartPolicy": of_pod, "containers": [{"name": "agent"}, declared]},
                "status": {"containerStatuses": [{"name": "agent", "state": {"running": {}}}, exited]},
            });
            assert_eq!(has_ended(&pod), restarts, "{pod}");
            pod["metadata"] = json!({"deletionTimestamp": at(180)});
            assert!(!has_ended(&pod), "nothing restarts in the grace period: {pod}");
        }
    }
}
