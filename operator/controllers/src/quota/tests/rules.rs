//! A policy's rules and defaults, case by case.

use lizard_crds::{Network, Reason};
use serde_json::{Value, json};

use crate::{
    quota::{Rules, SandboxRequest, VolumeRequest},
    testing::{self, lifetime, rules},
};

#[test]
fn a_refusal_names_the_policy_the_rule_and_what_is_allowed() {
    let listing = |host| json!({"egress": "AllowList", "allowedHosts": ["a.example.com", host]});
    let hosts = json!({"allowed": {"hosts": ["*.example.com"]}});
    for (policy, network, expected) in [
        (json!({}), Value::Null, ""),
        (json!({"allowed": {"templates": ["base", "interpreter"], "maxLifetime": "1h"}}), Value::Null, ""),
        (json!({"allowed": {"templates": ["codex"]}}), Value::Null, r#"template "base": allowed.templates is [codex]"#),
        (json!({"allowed": {"sizes": []}}), Value::Null, r#"the size "small": allowed.sizes is []"#),
        (json!({"allowed": {"regions": ["a", "b"]}}), Value::Null, r#"the region "us": allowed.regions is [a, b]"#),
        (json!({"allowed": {"maxLifetime": "59m"}}), Value::Null, "a lifetime of 1h: allowed.maxLifetime is 59m"),
        (json!({"allowed": {"egress": ["None"]}}), Value::Null, "without network has: allowed.egress is [None]"),
        (json!({"allowed": {"egress": ["None"]}}), json!({"egress": "None"}), ""),
        (hosts.clone(), json!({"egress": "Open"}), "egress: Open: allowed.egress is [AllowList, None]"),
        (hosts.clone(), listing("b.example.com"), ""),
        (hosts, listing("example.org"), r#"the host "example.org": allowed.hosts is [*.example.com]"#),
        (json!({"allowed": {"egress": ["Open"], "hosts": []}}), Value::Null, ""),
        (json!({"allowed": {"accounts": ["a"]}}), Value::Null, r#"the account "default": allowed.accounts is [a]"#),
        (json!({"limits": {"vcpus": 2, "running": 1, "snapshots": 0}}), Value::Null, ""),
        (json!({"limits": {"vcpus": 1}}), Value::Null, "has limits.vcpus: 1, and this alone needs 2"),
        (json!({"limits": {"running": 0}}), Value::Null, "needs 1. Ask a cluster admin to raise it"),
        (json!({"limits": {"running": 0}}), Value::Null, "has limits.running: 0"),
        (json!({"limits": 7}), Value::Null, "cannot be read"),
    ] {
        let network: Option<Network> = serde_json::from_value(network).unwrap();
        let request = SandboxRequest { network: network.as_ref(), ..request() };
        // A policy that allows everything changes nothing.
        let refusal = rules(&[json!({}), policy.clone()]).judge_sandbox(&request).err();
        let message = refusal.map(|cause| cause.message).unwrap_or_default();
        assert_eq!(message.starts_with(r#"SandboxPolicy "p1" "#), !expected.is_empty(), "{policy}: {message}");
        assert!(message.contains(expected), "{policy}: {message}");
    }
}

fn request() -> SandboxRequest<'static> {
    let template = Some("base");
    let size = Some("small");
    let region = Some("us");
    SandboxRequest {
        namespace: "team",
        template,
        size,
        region,
        network: None,
        lifetime: lifetime("1h"),
        account: "default",
        environment: None,
    }
}

#[test]
fn what_cannot_be_counted_or_has_no_policy_is_refused() {
    let reason = |rules: &Rules, request| rules.judge_sandbox(&request).map_err(|cause| cause.reason);
    let odd = SandboxRequest { size: Some("huge"), ..request() };
    assert_eq!(reason(&rules(&[json!({"limits": {"running": 1}})]), odd), Ok(()));
    assert_eq!(reason(&rules(&[json!({"limits": {"vcpus": 99}})]), odd), Err(Reason::NotAllowed));
    let nowhere = rules(&[json!({"allowed": {"regions": []}})]);
    assert_eq!(reason(&nowhere, SandboxRequest { region: None, ..request() }), Err(Reason::RegionNotAllowed));

    let required = Rules::new(Vec::new(), true);
    assert_eq!(reason(&required, request()), Err(Reason::PolicyRequired));
    assert_eq!(required.judge_snapshot("default").map_err(|cause| cause.reason), Err(Reason::PolicyRequired));
}

#[test]
fn a_name_of_the_whole_project_needs_every_policy_s_leave() {
    let naming = |names: Value| json!({"allowed": {"projectEnvironments": names, "existingVolumes": names}});
    for (policies, expected) in [
        (vec![], false),
        (vec![json!({})], false),
        (vec![naming(json!(["other"]))], false),
        (vec![naming(json!(["prod"])), naming(json!(["*"]))], true),
        (vec![naming(json!(["*"])), json!({"limits": {}})], false),
    ] {
        let volume = VolumeRequest {
            namespace: "team",
            size_gb: 1,
            region: None,
            account: "default",
            existing_name: Some("prod"),
        };
        let rules = rules(&policies);
        let sandbox = SandboxRequest { environment: Some("prod"), ..request() };
        assert_eq!(
            [rules.judge_sandbox(&sandbox).is_ok(), rules.judge_volume(&volume).is_ok()],
            [expected; 2],
            "{policies:?}"
        );
    }
}

#[test]
fn the_first_default_by_name_wins_within_what_all_allow() {
    let all = rules(&[
        json!({"defaults": {"size": "nano"}, "allowed": {"regions": ["a", "b"]}}),
        json!({"defaults": {"size": "big", "template": "base"}, "allowed": {"regions": ["b"], "maxLifetime": "5m"}}),
    ]);
    let defaults = json!(all.defaults(&testing::settings().defaults));
    assert_eq!(defaults, json!({"template": "base", "size": "nano", "lifetime": "5m", "region": "b"}));
}
