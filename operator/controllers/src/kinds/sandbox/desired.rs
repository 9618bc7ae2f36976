//! What a Sandbox's spec asks of Lizard, and whether Lizard has agreed.

use lizard_client as lizard;
use lizard_crds::{Egress, Lifetime, Network, Reason, SandboxSpec};
use lizard_guest::WorkStep;

use crate::{
    admission::EffectiveSettings,
    object::Cause,
    ownership::sandbox::{Boot, default_template},
    settings::Defaults,
};

pub fn template_of<'a>(spec: Option<&'a SandboxSpec>, defaults: &'a Defaults) -> &'a str {
    spec.map_or(&defaults.template, |spec| spec.template.as_deref().unwrap_or(default_template(spec, defaults)))
}

/// Whether anything has to be done or checked inside the sandbox. If not, the operator never enters it.
pub fn has_steps(spec: &SandboxSpec) -> bool {
    !spec.files.is_empty() || !spec.setup.is_empty() || !spec.command.is_empty() || spec.readiness_probe.is_some()
}

/// What the intent has to keep of `spec`, if anything.
pub fn boot_of(spec: &SandboxSpec) -> Option<Box<Boot>> {
    let boot = Boot {
        has_steps: has_steps(spec),
        readiness_probe: spec.readiness_probe.clone(),
        desktop: spec.desktop.clone(),
    };
    (boot != Boot::default()).then(|| Box::new(boot))
}

/// The lifetime that the spec asks for. One that sleeps when it is idle needs no other bound than those that are set.
pub fn lifetime_of(spec: &SandboxSpec, defaults: &Defaults, settings: &EffectiveSettings) -> Lifetime {
    match spec.lifetime {
        Some(lifetime) => lifetime,
        None if spec.sleeps_after(defaults.idle_timeout).is_some() => {
            settings.max_lifetime.min(settings.rules.max_lifetime())
        }
        None => defaults.lifetime,
    }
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
    network.filter(|network| network.egress != Egress::Open).map(|network| network.allowed_hosts.as_slice())
}

/// Whether Lizard's record shows the limits that were asked for. A server ignores fields that it does not know.
pub fn limits_are_confirmed(network: Option<&Network>, sandbox: &lizard::Sandbox) -> bool {
    let Some(asked) = allowed_hosts(network) else { return true };
    let granted = sandbox.allowed_hosts.as_deref().unwrap_or_default();
    // Lizard may normalise and merge the hosts, so they are counted and not compared.
    sandbox.internet_access == Some(false) && granted.len() <= asked.len() && granted.is_empty() == asked.is_empty()
}

/// Why `lifetime` cannot be had, if so.
pub fn lifetime_obstacle(lifetime: Lifetime, settings: &EffectiveSettings) -> Option<Cause> {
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
    fn limits_fail_closed() {
        let none = json!({"egress": "None"});
        let list = json!({"egress": "AllowList", "allowedHosts": ["a.example"]});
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
