//! What a Sandbox's spec asks of Lizard, and whether Lizard has agreed.

use lizard_client as lizard;
use lizard_crds::{Egress, Lifetime, Network, Reason, RestartPolicy, SandboxSpec};

use super::guest::WorkStep;
use crate::{
    naming::digest,
    runner::Cause,
    settings::{Defaults, Settings},
};

/// A hash of the fields that are fixed at the start, as the user wrote them.
///
/// It is stored, so it must not change between versions: unset fields are left out, and keys are sorted. Lists whose
/// order the schema ignores are sorted too, since an edit may reorder them.
pub fn spec_hash(spec: &SandboxSpec) -> String {
    let mut fixed = SandboxSpec {
        lifetime: None,
        on_expiry: None,
        paused: None,
        keep_paused_for: None,
        ttl_after_finished: None,
        restart_policy: None,
        update_policy: None,
        ..spec.clone()
    };
    fixed.env.sort_by(|a, b| a.name.cmp(&b.name));
    fixed.files.sort_by(|a, b| a.path.cmp(&b.path));
    fixed.network.iter_mut().for_each(|network| network.allowed_hosts.sort());
    let mut json = serde_json::json!(fixed);
    json.sort_all_objects();
    digest(&[&json.to_string()], 16)
}

/// Whether `spec` is the one with this hash, but for fields that have since been set to the defaults in force.
pub fn has_hash(spec: &SandboxSpec, defaults: &Defaults, region: Option<&String>, hash: &str) -> bool {
    (0..8).any(|unset: u8| {
        let mut earlier = spec.clone();
        let fields = [
            (&mut earlier.template, Some(default_template(spec, defaults))),
            (&mut earlier.size, Some(defaults.size.as_str())),
            (&mut earlier.region, region.map(String::as_str)),
        ];
        for (bit, (field, default)) in fields.into_iter().enumerate() {
            field.take_if(|value| unset >> bit & 1 == 1 && Some(value.as_str()) == default);
        }
        spec_hash(&earlier) == hash
    })
}

fn default_template<'a>(spec: &SandboxSpec, defaults: &'a Defaults) -> &'a str {
    if spec.desktop.is_some() { "desktop" } else { &defaults.template }
}

pub fn template_of<'a>(spec: Option<&'a SandboxSpec>, defaults: &'a Defaults) -> &'a str {
    spec.map_or(&defaults.template, |spec| spec.template.as_deref().unwrap_or(default_template(spec, defaults)))
}

/// Whether anything has to be done or checked inside the sandbox. If not, the operator never enters it.
pub fn has_steps(spec: &SandboxSpec) -> bool {
    !spec.files.is_empty() || !spec.setup.is_empty() || !spec.command.is_empty() || spec.readiness_probe.is_some()
}

/// Whether `command` is meant to end. With a probe it is a server, whatever its restart policy.
pub fn is_job(spec: &SandboxSpec) -> bool {
    !spec.command.is_empty() && spec.restart_policy != Some(RestartPolicy::Always) && spec.readiness_probe.is_none()
}

/// A step, as the subject of a sentence.
pub fn describe_step(step: WorkStep, spec: Option<&SandboxSpec>) -> String {
    match step {
        WorkStep::Setup(index) if let Some(line) = spec.and_then(|spec| spec.setup.get(usize::from(index))) => {
            let start = &line[..line.floor_char_boundary(60)];
            format!("Step {step} ({start:?}{})", if start.len() < line.len() { "…" } else { "" })
        }
        WorkStep::Command => "The command".to_owned(),
        _ => format!("Step {step}"),
    }
}

pub fn network_of<'a>(spec: &'a SandboxSpec, defaults: &'a Defaults) -> Option<&'a Network> {
    spec.network.as_ref().or(defaults.network.as_ref())
}

/// The hosts that stay open, if the internet is to be closed.
pub fn allowed_hosts(network: Option<&Network>) -> Option<&[String]> {
    network.filter(|network| network.egress != Egress::Open).map(|it| it.allowed_hosts.as_slice())
}

/// Whether Lizard's record shows the limits that were asked for. A server ignores fields that it does not know.
pub fn limits_are_confirmed(network: Option<&Network>, sandbox: &lizard::Sandbox) -> bool {
    let Some(asked) = allowed_hosts(network) else { return true };
    let granted = sandbox.allowed_hosts.as_deref().unwrap_or_default();
    // Lizard may normalise and merge the hosts, so they are counted and not compared.
    sandbox.internet_access == Some(false) && granted.len() <= asked.len() && granted.is_empty() == asked.is_empty()
}

/// Why `lifetime` cannot be had, if so.
pub fn lifetime_obstacle(lifetime: Lifetime, settings: &Settings) -> Option<Cause> {
    let most = settings.max_lifetime;
    (lifetime > most).then(|| {
        let message = format!("A lifetime of {lifetime} is over the operator's --max-lifetime: write at most {most}");
        Cause::new(Reason::LifetimeTooLong, message)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn spec(json: Value) -> SandboxSpec {
        serde_json::from_value(json).unwrap()
    }

    #[test]
    fn the_hash_covers_the_fixed_fields_in_a_form_that_never_changes() {
        let written =
            json!({"size": "nano", "lifetime": "1h", "tags": {}, "env": [{"value": "2", "name": "B"}, {"name": "A"}]});
        let canonical = r#"{"env":[{"name":"A"},{"name":"B","value":"2"}],"size":"nano"}"#;
        assert_eq!(spec_hash(&spec(written)), digest(&[canonical], 16));
    }

    #[test]
    fn limits_fail_closed() {
        let (none, list) = (json!({"egress": "None"}), json!({"egress": "AllowList", "allowedHosts": ["a.example"]}));
        for (network, internet_access, hosts, confirmed) in [
            (json!({"egress": "Open"}), None, 0, true),
            (none.clone(), Some(false), 0, true),
            (none.clone(), None, 0, false),
            (none.clone(), Some(true), 0, false),
            (none, Some(false), 1, false),
            (list.clone(), Some(false), 1, true),
            (list.clone(), Some(false), 0, false),
            (list, Some(false), 2, false),
        ] {
            let allowed_hosts = (hosts > 0).then(|| vec!["A.example".to_owned(); hosts]);
            let sandbox = lizard::Sandbox { internet_access, allowed_hosts, ..Default::default() };
            assert_eq!(
                limits_are_confirmed(spec(json!({"network": network})).network.as_ref(), &sandbox),
                confirmed,
                "{sandbox:?}"
            );
        }
    }
}
