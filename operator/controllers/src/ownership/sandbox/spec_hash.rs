//! The identity of a start: a hash of the fields of the spec that cannot be edited afterwards.

use std::collections::BTreeMap;

use lizard_crds::{
    AccountReference, Desktop, EnvFrom, EnvVar, File, Network, Output, OutputStore, ReadinessProbe, Reference,
    SandboxSpec, Source, naming::digest,
};
use serde::Serialize;

use crate::settings::Defaults;

/// An edit of one of these asks for another sandbox. A field that is not listed here can be edited while one runs.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FixedFields {
    #[serde(skip_serializing_if = "Option::is_none")]
    template: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    region: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    env: Vec<EnvVar>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    env_from: Vec<EnvFrom>,
    #[serde(skip_serializing_if = "Option::is_none")]
    project_environment: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    tags: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    volume_ref: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    network: Option<Network>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<Box<Source>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<File>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    setup: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    command: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    working_dir: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    readiness_probe: Option<ReadinessProbe>,
    #[serde(skip_serializing_if = "Option::is_none")]
    desktop: Option<Desktop>,
    #[serde(skip_serializing_if = "Option::is_none")]
    account_ref: Option<AccountReference>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    outputs: Vec<Output>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_store: Option<Box<OutputStore>>,
}

/// A hash of the fields that are fixed at the start, as the user wrote them.
///
/// It is stored, so it must not change between versions: unset fields are left out, and keys are sorted. Lists whose
/// order the schema ignores are sorted too, since an edit may reorder them.
pub fn spec_hash(spec: &SandboxSpec) -> String {
    let spec = spec.clone();
    let mut fixed = FixedFields {
        template: spec.template,
        size: spec.size,
        region: spec.region,
        env: spec.env,
        env_from: spec.env_from,
        project_environment: spec.project_environment,
        tags: spec.tags,
        volume_ref: spec.volume_ref,
        network: spec.network,
        source: spec.source,
        files: spec.files,
        setup: spec.setup,
        command: spec.command,
        working_dir: spec.working_dir,
        readiness_probe: spec.readiness_probe,
        desktop: spec.desktop,
        account_ref: spec.account_ref,
        outputs: spec.outputs,
        output_store: spec.output_store,
    };
    fixed.env.sort_by(|a, b| a.name.cmp(&b.name));
    fixed.files.sort_by(|a, b| a.path.cmp(&b.path));
    fixed.outputs.sort_by(|a, b| a.name.cmp(&b.name));
    if let Some(network) = &mut fixed.network {
        network.allowed_hosts.sort();
    }
    if let Some(source) = &mut fixed.source {
        source.memory.take_if(|memory| !*memory);
    }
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

pub fn default_template<'a>(spec: &SandboxSpec, defaults: &'a Defaults) -> &'a str {
    if spec.desktop.is_some() { "desktop" } else { &defaults.template }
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
    fn a_copy_has_the_hash_that_it_always_had_and_a_fork_another() {
        let hash = |memory: Value| spec_hash(&spec(json!({"source": {"sandboxRef": {"name": "a"}, "memory": memory}})));
        let of_copy = digest(&[r#"{"source":{"sandboxRef":{"name":"a"}}}"#], 16);
        assert_eq!([Value::Null, json!(false), json!(true)].map(|memory| hash(memory) == of_copy), [true, true, false]);
    }

    #[test]
    fn the_hash_covers_just_the_fields_that_the_api_server_keeps_from_being_edited() {
        let definition = json!(lizard_crds::definitions().into_iter().find(|crd| crd.spec.names.kind == "Sandbox"));
        let schema = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let rules = json!(lizard_crds::spec_policy::policy()).to_string();
        let fields = schema["properties"]["spec"]["properties"].as_object().unwrap().keys();
        let mut fixed: Vec<_> = fields.filter(|field| rules.contains(&format!("oldObject.spec.{field})"))).collect();

        let everything = spec(json!({
            "template": "a", "size": "a", "region": "a", "env": [{"name": "A"}], "envFrom": [{}],
            "projectEnvironment": "a", "tags": {"a": "b"}, "volumeRef": {"name": "a"}, "network": {"egress": "None"},
            "source": {}, "files": [{"path": "/a"}], "setup": ["a"], "command": ["a"], "workingDir": "/",
            "readinessProbe": {"port": 1}, "desktop": {}, "accountRef": {"name": "a"},
            "outputs": [{"name": "a", "path": "/a"}], "outputStore": {"url": "a", "secretRef": {"name": "a"}},
        }));
        let as_written = json!(everything);
        fixed.sort();
        let mut written: Vec<_> = as_written.as_object().unwrap().keys().collect();
        written.sort();
        assert_eq!(written, fixed, "a fixed field belongs in `FixedFields`, and in this test's spec");
        let mut canonical = as_written;
        canonical.sort_all_objects();
        assert_eq!(spec_hash(&everything), digest(&[&canonical.to_string()], 16));
    }
}
