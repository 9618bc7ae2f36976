//! `--from`: a SandboxTemplate's spec, with what the flags say in place of its fields.

use anyhow::Result;
use lizard_crds::{Sandbox, SandboxSpec, SandboxTemplateSpec};
use serde_json::{Value, json};

/// Makes `sandbox`, which has only what the flags ask for, a copy of `template`. With `is_attached` the user's command
/// is run beside the Sandbox's own, so a job of the template's must not end it.
pub fn fill_in(sandbox: &mut Sandbox, template: &SandboxTemplateSpec, is_attached: bool) -> Result<()> {
    template.copy_metadata_to(&mut sandbox.metadata);
    let (mut own, mut base) = (std::mem::take(&mut sandbox.spec), template.sandbox.clone());
    if own.source.is_some() {
        (base.template, base.size) = (None, None);
    } else if own.template.is_some() {
        base.source = None;
    }
    if !own.command.is_empty() {
        // The user's command is a job, also where the template's is a server.
        (base.restart_policy, base.readiness_probe) = (None, None);
    } else if is_attached && base.is_job() {
        base.command.clear();
        (base.outputs, base.output_store) = (Vec::new(), None);
        if base.setup.is_empty() {
            base.working_dir = None;
        }
    }
    base.env.retain(|inherited| own.env.iter().all(|variable| variable.name != inherited.name));
    base.env.append(&mut own.env);
    base.files.retain(|inherited| own.files.iter().all(|file| file.path != inherited.path));
    base.files.append(&mut own.files);
    base.outputs.retain(|inherited| own.outputs.iter().all(|output| output.name != inherited.name));
    base.outputs.append(&mut own.outputs);

    // What no flag has set is left out of the JSON.
    let mut merged = json!(SandboxSpec { paused: None, ..base });
    if let Value::Object(fields) = json!(own) {
        for (name, value) in fields {
            merged[name] = value;
        }
    }
    sandbox.spec = serde_json::from_value(merged)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_win_over_the_template_and_take_away_what_they_contradict() {
        let variable = |name, value| json!({"name": name, "value": value});
        let output = |name, path| json!({"name": name, "path": path});
        let snapshot = json!({"snapshotRef": {"name": "base"}});
        let server = json!({"command": ["serve"], "restartPolicy": "Always", "readinessProbe": {"port": 80}});
        for (template, flags, is_attached, expected) in [
            (
                json!({"size": "large", "lifetime": "1h", "env": [variable("A", "1"), variable("B", "1")]}),
                json!({"size": "mini", "env": [variable("A", "2")]}),
                false,
                json!({"size": "mini", "lifetime": "1h", "env": [variable("B", "1"), variable("A", "2")]}),
            ),
            (
                json!({"template": "base", "size": "nano"}),
                json!({"source": snapshot}),
                false,
                json!({"source": snapshot}),
            ),
            (json!({"source": snapshot}), json!({"template": "base"}), false, json!({"template": "base"})),
            (server.clone(), json!({"command": ["test"]}), false, json!({"command": ["test"]})),
            (server.clone(), json!({}), true, server),
            (
                json!({"command": ["job"], "workingDir": "/app", "outputs": [output("a", "/1")]}),
                json!({}),
                true,
                json!({}),
            ),
            (
                json!({"outputs": [output("a", "/1"), output("b", "/1")]}),
                json!({"outputs": [output("a", "/2")]}),
                false,
                json!({"outputs": [output("b", "/1"), output("a", "/2")]}),
            ),
        ] {
            let template = serde_json::from_value(json!({"sandbox": template})).unwrap();
            let mut sandbox = Sandbox::new("a", serde_json::from_value(flags).unwrap());
            fill_in(&mut sandbox, &template, is_attached).unwrap();
            assert_eq!(json!(sandbox.spec), expected);
        }
    }
}
