//! What `kubectl apply` prints for each rule of each schema, as a snapshot. `UPDATE_EXPECT=1` rewrites it.

use std::collections::BTreeSet;
use std::fmt::Write;

use lizard_crds::spec_policy;
use lizard_tests::programs::repository;

use crate::support::*;

/// Specs that break one rule each.
const NEW: &[(Kind, &[&str])] = &[
    (
        SANDBOX,
        &[
            "{lifetime: 30}",
            "{keepPausedFor: 0s}",
            "{idleTimeout: 600}",
            "{idleTimeout: 10m, onExpiry: Delete}",
            "{ttlAfterFinished: ''}",
            "{template: ''}",
            "{size: 2}",
            "{region: ''}",
            "{projectEnvironment: ''}",
            "{tags: {k8s-name: a}}",
            "{tags: {'': a}}",
            "{env: [{name: A=B}]}",
            "{env: [{name: A, value: b, valueFrom: {secretKeyRef: {name: s, key: k}}}]}",
            "{env: [{name: A, valueFrom: {}}]}",
            "{env: [{name: A, valueFrom: {secretKeyRef: {name: '', key: k}}}]}",
            "{env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: ''}}}]}",
            "{env: [{name: A, valueFrom: {configMapKeyRef: {name: Map, key: k}}}]}",
            "{env: [{name: A, valueFrom: {configMapKeyRef: {name: m, key: a/b}}}]}",
            "{env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}",
            "{env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]}",
            "{env: [{name: A, valueFrom: {fileKeyRef: {key: A}}}]}",
            "{envFrom: [{prefix: A}]}",
            "{envFrom: [{prefix: A=, secretRef: {name: s}}]}",
            "{envFrom: [{secretRef: {name: other/s}}]}",
            "{envFrom: [{configMapRef: {name: other/m}}]}",
            "{volumeRef: {name: other/data}}",
            "{accountRef: {name: Team}}",
            "{network: {egress: AllowList}}",
            "{network: {egress: Open, allowedHosts: [example.com]}}",
            "{network: {egress: AllowList, allowedHosts: ['https://example.com']}}",
            "{source: {}}",
            "{source: {snapshotRef: {name: Saved}}}",
            "{source: {sandboxRef: {name: Other}}}",
            "{source: {sandboxRef: {name: new}}}",
            "{source: {snapshotRef: {name: s}, memory: true}}",
            "{source: {sandboxRef: {name: a}, memory: true}, env: [{name: A}]}",
            "{source: {sandboxRef: {name: a}, memory: true}, envFrom: [{secretRef: {name: s}}]}",
            "{source: {sandboxRef: {name: a}, memory: true}, projectEnvironment: a}",
            "{source: {sandboxRef: {name: a}, memory: true}, network: {egress: None}}",
            "{source: {sandboxRef: {name: a}, memory: true}, region: eu}",
            "{source: {sandboxRef: {name: a}, memory: true}, tags: {a: b}}",
            "{source: {sandboxRef: {name: a}, memory: true}, volumeRef: {name: v}}",
            "{source: {sandboxRef: {name: a}, memory: true}, updatePolicy: Rolling}",
            "{source: {snapshotRef: {name: s}}, size: large}",
            "{source: {snapshotRef: {name: s}}, template: base}",
            "{files: [{path: main.py}]}",
            "{files: [{path: /a, mode: 755}]}",
            "{files: [{path: /a, content: x, valueFrom: {secretKeyRef: {name: s, key: k}}}]}",
            "{files: [{path: /a, valueFrom: {}}]}",
            "{files: [{path: /a, valueFrom: {secretKeyRef: {name: S, key: k}}}]}",
            "{files: [{path: /a, valueFrom: {secretKeyRef: {name: s, key: /k}}}]}",
            "{files: [{path: /a, valueFrom: {configMapKeyRef: {name: M, key: k}}}]}",
            "{files: [{path: /a, valueFrom: {configMapKeyRef: {name: m, key: /k}}}]}",
            "{files: [{path: /a, valueFrom: {fieldRef: {}}}]}",
            "{files: [{path: /a, valueFrom: {resourceFieldRef: {}}}]}",
            "{files: [{path: /a, valueFrom: {fileKeyRef: {}}}]}",
            "{setup: ['']}",
            "{command: ['']}",
            "{command: [python3], args: [main.py]}",
            "{command: [x], workingDir: app}",
            "{workingDir: /app}",
            "{volumeRef: {name: v}, updatePolicy: Rolling}",
            "{readinessProbe: {path: /}}",
            "{readinessProbe: {port: 80, path: healthz}}",
            "{readinessProbe: {httpGet: {port: 80, path: /}}}",
            "{readinessProbe: {tcpSocket: {port: 80}}}",
            "{readinessProbe: {grpc: {port: 80}}}",
            "{readinessProbe: {exec: {command: [ls]}}}",
            "{readinessProbe: {port: 80, initialDelaySeconds: 5}}",
            "{readinessProbe: {port: 80, periodSeconds: 5}}",
            "{readinessProbe: {port: 80, timeoutSeconds: 5}}",
            "{readinessProbe: {port: 80, successThreshold: 5}}",
            "{readinessProbe: {port: 80, failureThreshold: 5}}",
            "{desktop: {}, network: {egress: None}}",
            "{outputs: [{name: a, path: /a}]}",
            "{command: [x], outputs: [{name: ../a, path: /a}]}",
            "{command: [x], outputs: [{name: output, path: /a}]}",
            "{command: [x], outputs: [{name: a, path: a}]}",
            "{command: [x], outputs: [{name: a, path: /a}, {name: a.tar.gz, path: /b}]}",
            "{command: [x], restartPolicy: Always, outputStore: {url: 's3://bucket', secretRef: {name: s}}}",
            "{command: [x], outputStore: {url: 's3://bucket/../other', secretRef: {name: s}}}",
            "{command: [x], outputStore: {url: 's3://bucket', secretRef: {name: other/s}}}",
        ],
    ),
    (
        VOLUME,
        &["{sizeGB: 0}", "{region: ''}", "{existingName: ''}", "{existingName: k8s-a}", "{accountRef: {name: ''}}"],
    ),
    (
        EXPOSED_PORT,
        &[
            "{sandboxRef: {name: a}, port: 70000}",
            "{sandboxRef: {name: a}, port: 49983}",
            "{sandboxRef: {name: ''}, port: 80}",
            "{sandboxRef: {name: a}, port: 80, secretName: Web_Token}",
        ],
    ),
    (SNAPSHOT, &["{sandboxRef: {name: ''}}"]),
    (
        TEMPLATE,
        &[
            "{metadata: {labels: {user: ada@example.com}}, sandbox: {}}",
            "{metadata: {annotations: {sandbox.lizard.build/intent: a}}, sandbox: {}}",
        ],
    ),
    (
        BATCH,
        &[
            "{count: 1}",
            "{templateRef: {name: t}}",
            "{templateRef: {name: T}, count: 1}",
            "{templateRef: {name: t}, itemsFrom: {}}",
            "{templateRef: {name: t}, itemsFrom: {configMapKeyRef: {name: M, key: k}}}",
            "{templateRef: {name: t}, itemsFrom: {configMapKeyRef: {name: m, key: /k}}}",
            "{templateRef: {name: t}, itemsFrom: {configMapKeyRefs: [{name: M, key: k}]}}",
            "{templateRef: {name: t}, itemsFrom: {configMapKeyRefs: [{name: m, key: /k}]}}",
            "{templateRef: {name: t}, count: 1, ttlAfterFinished: 30}",
            "{template: {sandbox: {}}, count: 1}",
            "{template: {sandbox: {command: [a], paused: true}}, count: 1}",
            "{template: {sandbox: {command: [a], size: big, source: {snapshotRef: {name: s}}}}, count: 1}",
        ],
    ),
    (
        POLICY,
        &[
            "{defaults: {template: ''}}",
            "{defaults: {size: 2}}",
            "{defaults: {region: ''}}",
            "{defaults: {lifetime: 30}}",
            "{defaults: {keepPausedFor: 30}}",
            "{defaults: {idleTimeout: 30}}",
            "{defaults: {accountRef: {name: ''}}}",
            "{defaults: {outputStore: {url: 'https://bucket', secretRef: {name: s}}}}",
            "{defaults: {outputStore: {url: 's3://bucket', secretRef: {name: ''}}}}",
            "{defaults: {network: {egress: AllowList}}}",
            "{defaults: {network: {egress: None, allowedHosts: [example.com]}}}",
            "{defaults: {network: {egress: AllowList, allowedHosts: ['example.com:80']}}}",
            "{defaults: {template: base}, allowed: {templates: []}}",
            "{defaults: {size: big}, allowed: {sizes: [nano]}}",
            "{defaults: {region: us}, allowed: {regions: [eu]}}",
            "{defaults: {network: {egress: Open}}, allowed: {egress: [None]}}",
            "{defaults: {accountRef: {name: a}}, allowed: {accounts: [b]}}",
            "{allowed: {templates: ['']}}",
            "{allowed: {sizes: ['']}}",
            "{allowed: {regions: ['']}}",
            "{allowed: {accounts: ['']}}",
            "{allowed: {projectEnvironments: ['']}}",
            "{allowed: {existingVolumes: ['']}}",
            "{allowed: {hosts: ['']}}",
            "{allowed: {maxLifetime: 30}}",
            "{allowed: {maxPausedFor: 30}}",
            "{budget: {usd: 50}}",
        ],
    ),
    (
        ACCOUNT,
        &[
            "{secretRef: {name: ''}, projectID: p}",
            "{secretRef: {name: s, key: ''}, projectID: p}",
            "{secretRef: {name: s}, projectID: liz_key}",
            "{secretRef: {name: s}, projectID: p, apiURL: localhost}",
            "{secretRef: {name: s}, projectID: p, namespaceSelector: {matchExpressions: [{key: a, operator: In}]}}",
            "{secretRef: {name: s}, projectID: p, namespaceSelector: {matchExpressions: [{key: '', operator: Exists}]}}",
        ],
    ),
    (
        SESSION,
        &[
            "{sandboxRef: {name: '', uid: u}, tokenSHA256: <hash>, lifetime: 1h}",
            "{sandboxRef: {name: a, uid: ''}, tokenSHA256: <hash>, lifetime: 1h}",
            "{sandboxRef: {name: a, uid: u}, tokenSHA256: token, lifetime: 1h}",
            "{sandboxRef: {name: a, uid: u}, tokenSHA256: <hash>, lifetime: 13h}",
            "{sandboxRef: {name: a, uid: u}, tokenSHA256: <hash>, lifetime: 1h, outputKey: ''}",
            "{sandboxRef: {name: a, uid: u}, tokenSHA256: <hash>, lifetime: 1h, allOutputs: true}",
        ],
    ),
];

/// A spec, the status that fixes it, and edits of it. The first edit of a Sandbox breaks many rules at once.
const EDITED: &[(Kind, &str, &str, &[&str])] = &[
    (
        SANDBOX,
        "{}",
        r#"{"startTime": "2030-01-01T00:00:00Z"}"#,
        &[
            "{template: base, size: big, region: eu, env: [{name: A}], envFrom: [{secretRef: {name: s}}], \
             projectEnvironment: a, tags: {a: b}, volumeRef: {name: v}, network: {egress: Open}, files: [{path: /a}], \
             setup: [a], command: [a], workingDir: /a, readinessProbe: {port: 1}, desktop: {}}",
            "{source: {snapshotRef: {name: s}}}",
            "{accountRef: {name: a}}",
            "{command: [a], outputs: [{name: a, path: /a}], outputStore: {url: 's3://bucket', secretRef: {name: s}}}",
        ],
    ),
    (
        VOLUME,
        "{}",
        r#"{"volumeID": "v", "sizeGB": 5}"#,
        &["{sizeGB: 4}", "{region: eu}", "{existingName: a}", "{accountRef: {name: a}}"],
    ),
    (EXPOSED_PORT, "{sandboxRef: {name: a}, port: 80}", "{}", &["{sandboxRef: {name: b}, port: 81, secretName: s}"]),
    (SNAPSHOT, "{sandboxRef: {name: a}}", r#"{"snapshotID": "s"}"#, &["{sandboxRef: {name: b}}"]),
    (
        BATCH,
        "{templateRef: {name: t}, count: 1}",
        "{}",
        &[
            "{template: {sandbox: {command: [a]}}, items: [{}], backoffLimit: 1, maxFailed: 1}",
            "{templateRef: {name: t}, itemsFrom: {configMapKeyRef: {name: m, key: k}}}",
        ],
    ),
    (
        ACCOUNT,
        "{secretRef: {name: absent}, projectID: p, apiURL: 'http://127.0.0.1:1'}",
        "{}",
        &["{secretRef: {name: absent}, projectID: q, apiURL: 'http://127.0.0.1:2'}"],
    ),
    (
        SESSION,
        "{sandboxRef: {name: a, uid: u}, tokenSHA256: <hash>, lifetime: 1h}",
        "{}",
        &[
            "{sandboxRef: {name: b, uid: u}, tokenSHA256: <other hash>, lifetime: 2h, batchItems: '0', outputKey: <key>, allOutputs: true}",
        ],
    ),
];

/// The kinds that hold a Sandbox's spec: a spec of theirs with `SPEC` in its place, and the path to it.
const EMBEDDING: &[(Kind, &str, &str)] = &[(TEMPLATE, "{sandbox: SPEC}", "spec.sandbox")];

fn filled_in(kind: Kind, name: &str, spec: &str) -> String {
    let spec = spec.replace("<hash>", &"a".repeat(64)).replace("<other hash>", &"b".repeat(64));
    manifest(kind, name, &spec.replace("<key>", &"k".repeat(44)))
}

/// The causes that the API server gives, which kubectl prints one to a line.
async fn complaints(f: &Fixture, kind: Kind, name: &str, spec: &str) -> Result<Vec<String>> {
    let object: Value = serde_saphyr::from_str(&filled_in(kind, name, spec))?;
    let params = kube::api::PatchParams::apply("test").force().dry_run();
    match f.api(kind).patch(name, &params, &kube::api::Patch::Apply(object)).await {
        Err(kube::Error::Api(status)) if status.code == 422 => {
            let causes = status.details.into_iter().flat_map(|details| details.causes);
            let lines = |field: String, message: String| match spec_policy::without_preamble(&message) {
                // The policy gives one cause for all mistakes, with their fields in it.
                of_policy if of_policy != message => of_policy.split("; ").map(str::to_owned).collect(),
                _ => vec![format!("{field}: {message}")],
            };
            Ok(causes.flat_map(|cause| lines(cause.field, cause.message)).collect())
        }
        other => anyhow::bail!("{} {spec} was not refused as invalid: {other:?}", kind.name),
    }
}

/// The line that each rule at or below `schema` gives when it is broken.
fn rules(path: &str, schema: &Value, lines: &mut Vec<String>) {
    // The transcript shows what a rule says that composes its message.
    let all = schema["x-kubernetes-validations"].as_array().into_iter().flatten();
    for rule in all.filter(|rule| rule.get("messageExpression").is_none()) {
        let [field, message] = ["fieldPath", "message"].map(|key| rule[key].as_str().unwrap_or_default());
        lines.push(format!("{}: Forbidden: {message}", format!("{path}{field}").trim_start_matches('.')));
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        rules(&format!("{path}.{name}"), property, lines);
    }
    if let Some(items) = schema.get("items") {
        rules(&format!("{path}[0]"), items, lines);
    }
}

#[tokio::test]
async fn each_rule_says_once_what_to_do() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut cases = vec![(ACCOUNT, "default", "{secretRef: {name: s}, projectID: p}")];
    let long_name = "a".repeat(64);
    cases.push((BATCH, &long_name, "{templateRef: {name: t}, count: 1}"));
    cases.extend(NEW.iter().flat_map(|(kind, specs)| specs.iter().map(|spec| (*kind, "new", *spec))));
    for (kind, spec, status, edits) in EDITED {
        f.apply_object(*kind, &f.name, serde_saphyr::from_str(&filled_in(*kind, &f.name, spec))?).await?;
        let status = kube::api::Patch::Merge(json!({"status": serde_json::from_str::<Value>(status)?}));
        f.api(*kind).patch_status(&f.name, &Default::default(), &status).await?;
        cases.extend(edits.iter().map(|edit| (*kind, f.name.as_str(), *edit)));
    }

    let (mut transcript, mut seen) = (String::new(), BTreeSet::new());
    for (kind, name, spec) in cases {
        let lines = complaints(&f, kind, name, spec).await?;
        assert!(name == f.name || lines.len() == 1, "{spec} has one mistake, and gives {lines:#?}");
        writeln!(transcript, "{} {}{spec}", kind.name, if name == f.name { "edited to " } else { "" })?;
        // A template has no name of its own to be confused with.
        if kind == SANDBOX && name == "new" && !lines[0].contains("a copy of itself") {
            for (embedding, around, path) in EMBEDDING {
                let expected = lines[0].replacen("spec", path, 1);
                let embedded = complaints(&f, *embedding, name, &around.replace("SPEC", spec)).await?.concat();
                assert_eq!(embedded.replace("Forbidden: ", ""), expected.replace("Forbidden: ", ""));
                seen.insert((embedding.name.to_owned(), embedded));
            }
        }
        for line in lines {
            assert!(!line.contains('`') && !line.contains(r#"Invalid value: """#), "{line}");
            writeln!(transcript, "    {line}")?;
            seen.insert((kind.name.to_owned(), line));
        }
    }
    f.api(ACCOUNT).delete(&f.name, &Default::default()).await?;

    for definition in lizard_crds::definitions() {
        let mut lines = Vec::new();
        rules("", &json!(definition)["spec"]["versions"][0]["schema"]["openAPIV3Schema"], &mut lines);
        let kind = definition.spec.names.kind;
        if kind == SANDBOX.name {
            let policy = json!(spec_policy::policy());
            let verdicts = policy["spec"]["variables"][0]["expression"].as_str().unwrap_or_default().lines();
            let messages = verdicts.filter_map(|verdict| verdict.strip_suffix("\",")?.split_once(" ? '' : \""));
            lines.extend(messages.map(|(_, message)| message.to_owned()));
            assert!(lines.iter().any(|line| line.contains("a copy of itself")), "the policy's messages were not found");
        }
        lines.retain(|line| !seen.contains(&(kind.clone(), line.clone())));
        // A batch's template has the very schema of a SandboxTemplate.
        lines.retain(|line| kind != BATCH.name || !line.starts_with("spec.template."));
        assert!(lines.is_empty(), "no case breaks these rules of {kind}: {lines:#?}");
    }
    expect_test::expect_file![repository("tests/data/schema-messages.txt")].assert_eq(&transcript);

    let printed = f.kubectl.refused(&manifest(SANDBOX, "new", "{lifetime: 30}")).await?;
    let expected = complaints(&f, SANDBOX, "new", "{lifetime: 30}").await?.concat();
    assert_eq!(printed, format!("The Sandbox \"new\" is invalid: {expected}\n"));
    Ok(())
}
