//! What the chart renders for its values, and which values it refuses.

use std::fs::read_to_string;

use lizard_tests::programs::repository;

use crate::support::*;

pub fn account() -> Value {
    json!({"existingSecret": "key", "projectID": "project", "apiURL": "https://localhost:8443"})
}

pub fn find(objects: &[Value], kind: &str, name: &str) -> Result<Object> {
    let found = objects.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
    found.cloned().map(Object).with_context(|| format!("the chart has no {kind} {name}"))
}

pub fn read_yaml(path: &str) -> Result<Vec<Value>> {
    Ok(serde_saphyr::from_multiple(&read_to_string(repository(path))?)?)
}

#[tokio::test]
async fn the_chart_has_the_crds_the_rules_and_the_version_of_the_operator() -> Result<()> {
    let objects = render_chart("home", &json!({"lizard": account()})).await?;
    for definition in lizard_crds::definitions() {
        let name = definition.metadata.name.unwrap_or_default();
        let rendered = find(&objects, "CustomResourceDefinition", &name)?;
        let source = read_yaml(&format!("crds/{}.yaml", definition.spec.names.plural))?;
        assert!(rendered["spec"] == source[0]["spec"], "the chart's {name} is out of date: run ./dev generate");
    }

    for source in read_yaml("crds/sandbox-spec-policy.yaml")? {
        let rendered = find(&objects, source["kind"].as_str().unwrap_or_default(), lizard_crds::spec_policy::NAME)?;
        assert!(rendered["spec"] == source["spec"], "the chart's policy is out of date: run ./dev generate");
        assert_eq!(rendered["metadata"]["annotations"]["helm.sh/resource-policy"], "keep");
    }

    // Those for the gateway's certificate come only with a gateway, and are compared in its tests.
    let mut sources = read_yaml("deploy/rbac.yaml")?;
    sources.retain(|role| !role["metadata"]["name"].to_string().contains("gateway"));
    let rendered = [
        ("ClusterRole", ""),
        ("ClusterRole", ":cluster-id"),
        ("Role", ":leader-election"),
        ("ClusterRole", ":accounts"),
        ("Role", ":account-keys"),
        ("Role", ":key-copies"),
        ("Role", ":ledger"),
    ];
    assert_eq!(sources.len(), rendered.len(), "the chart must bind every role of deploy/rbac.yaml");
    for (source, (kind, suffix)) in sources.iter().zip(rendered) {
        let role = find(&objects, kind, &format!("lizard-operator:home{suffix}"))?;
        // The chart makes the Secret for the copies itself, and so leaves out the right to.
        let rules = if suffix == ":key-copies" { json!([source["rules"][0]]) } else { source["rules"].clone() };
        assert_eq!(role["rules"], rules, "run ./dev generate");
    }

    let chart = &read_yaml("charts/lizard-operator/Chart.yaml")?[0];
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
    Ok(())
}

#[tokio::test]
async fn wrong_values_are_refused_with_what_to_change() -> Result<()> {
    let with = |key: &str, value: Value| json!({"lizard": account(), key: value});
    for (values, parts) in [
        (json!({}), &["no Lizard API key", "kubectl -n home create secret", "emulator.enabled=true"][..]),
        (
            json!({"lizard": {"existingSecret": "key"}}),
            &["no Lizard project", "lizard.projectID", "docker run --rm -e LIZARD_API_KEY localhost/lizard-operator:"],
        ),
        (json!({"lizard": {"existingSecret": "liz_abc", "projectID": "p"}}), &["holds a key", "Secret's name"]),
        (json!({"lizard": {"projectId": "p"}}), &["/lizard", "'projectId' not allowed"]),
        (with("accounts", json!([{"name": "a", "projectID": "p"}])), &["/accounts/0", "secretRef"]),
        (
            json!({"lizard": {"apiURL": "http://localhost"}, "rbac": {"accounts": true}}),
            &["apiURL in each of accounts"],
        ),
        (
            with("policies", json!([{"name": "a", "namespace": "n", "limits": {"runing": 1}}])),
            &["/policies/0/limits", "runing"],
        ),
        (
            with("policies", json!([{"name": "a", "namespace": "n"}, {"name": "a", "namespace": "n"}])),
            &["two policies"],
        ),
        (
            with("accounts", json!([{"name": "default", "projectID": "p", "secretRef": {"name": "s"}}])),
            &["another name"],
        ),
        (with("replicaCount", json!(1)), &["'replicaCount' not allowed"]),
        (with("resources", json!({"limit": {}})), &["/resources", "'limit' not allowed"]),
        (with("namespaces", json!("apps")), &["/namespaces", "want null or array"]),
        (with("maxLifetime", json!("2 hours")), &["/maxLifetime", "unlimited"]),
        (with("proxy", json!({"url": "proxy:3128"})), &["/proxy/url", "https?://"]),
        (with("emulator", json!({"enabled": true})), &["emulator.enabled and lizard.apiURL", "unset one"]),
        (
            json!({"lizard": {"projectID": "p"}, "emulator": {"enabled": true}}),
            &["emulator.enabled and lizard.projectID", "unset one"],
        ),
        (json!({"emulator": {"enabled": true, "clusterIP": "10.0.0.256"}}), &["/emulator/clusterIP", "not valid ipv4"]),
        (with("costLabels", json!(["team=a"])), &["/costLabels/0"]),
        (with("maxLifetime", json!("0s")), &["/maxLifetime", "[1-9]"]),
        (with("defaults", json!({"lifetime": "0h0m"})), &["/defaults/lifetime", "[1-9]"]),
        (with("defaults", json!({"lifetime": "30m1h"})), &["/defaults/lifetime", "does not match"]),
        (
            with("maxLifetime", json!("30m")),
            &["defaults.lifetime (1h) is over maxLifetime (30m)", "set defaults.lifetime=30m"],
        ),
        (
            json!({"lizard": account(), "maxLifetime": "9d", "defaults": {"lifetime": "unlimited"}}),
            &["defaults.lifetime (unlimited) is over maxLifetime (9d)"],
        ),
    ] {
        let refusal = render_chart("home", &values).await.err().with_context(|| format!("{values} was accepted"))?;
        assert_mentions(&refusal.to_string(), parts);
    }
    Ok(())
}

#[tokio::test]
async fn every_setting_reaches_the_pod_and_the_api_server_accepts_it_as_restricted() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let digest = format!("sha256:{}", "0".repeat(64));
    let scheduling = json!({
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"key": "system", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
        "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {}}],
        "priorityClassName": "system-cluster-critical",
    });
    let mut values = json!({
        "lizard": account(),
        "fullnameOverride": "x".repeat(52),
        "crds": {"install": false},
        "rbac": {"userRoles": false},
        "clusterID": "007",
        "defaults": {"template": "base", "size": "nano", "lifetime": "5m"},
        "maxLifetime": "2h",
        "costLabels": ["team", "example.com/run"],
        "log": {"format": "text", "level": "debug"},
        "image": {"repository": "localhost:5000/operator", "tag": "1.0", "digest": digest, "pullSecrets": [{"name": "pull"}]},
        "commonLabels": {"team": "platform", "app.kubernetes.io/name": "other"},
        "podLabels": {"tier": "1"},
        "podAnnotations": {"note": "a: b"},
        "extraArgs": ["--orphans=report"],
        "extraEnv": [{"name": "TZ", "value": "UTC"}],
        "networkPolicy": {"enabled": true},
    });
    values.as_object_mut().context("an object")?.extend(scheduling.as_object().cloned().unwrap_or_default());
    let objects = render_chart(&f.name, &values).await?;
    assert!(objects.iter().all(|it| it["metadata"]["labels"]["team"] == "platform"), "{objects:#?}");

    let template = &find(&objects, "Deployment", &"x".repeat(52))?["spec"]["template"];
    let (labels, container) = (&template["metadata"]["labels"], &template["spec"]["containers"][0]);
    assert_eq!([&labels["tier"], &labels["app.kubernetes.io/name"]], ["1", "lizard-operator"]);
    assert_eq!(template["metadata"]["annotations"], values["podAnnotations"]);
    assert_eq!(template["spec"]["imagePullSecrets"], values["image"]["pullSecrets"]);
    for (key, value) in scheduling.as_object().into_iter().flatten() {
        assert_eq!(&template["spec"][key], value);
    }
    assert_eq!(container["image"], format!("localhost:5000/operator:1.0@{digest}"));
    assert_eq!(container["args"], json!(["run", "--orphans=report"]));
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);

    // A misspelt variable would be ignored without a word, so each is looked up in the operator's help.
    let help = f.command("run").switch("--help").spawn()?;
    help.exit().await?;
    let env = container["env"].as_array().context("no variables")?;
    assert!(env.contains(&values["extraEnv"][0]), "{env:?}");
    for (name, value) in [
        ("CLUSTER_ID", "007"),
        ("DEFAULT_TEMPLATE", "base"),
        ("DEFAULT_SIZE", "nano"),
        ("DEFAULT_LIFETIME", "5m"),
        ("MAX_LIFETIME", "2h"),
        ("COST_LABELS", "team,example.com/run"),
        ("LOG_FORMAT", "text"),
        ("LOG_LEVEL", "debug"),
    ] {
        let name = format!("LIZARD_OPERATOR_{name}");
        assert!(env.contains(&json!({"name": name, "value": value})), "{name} in {env:?}");
        assert_mentions(&help.log(), &[&format!("{name}=")]);
    }

    f.kubectl.run(["label", "namespace", &f.name, "pod-security.kubernetes.io/warn=restricted"]).await?;
    // The test's pod needs its ServiceAccount to exist, which a dry run does not bring about.
    let manifests: String = objects.iter().filter(|it| it["kind"] != "Pod").map(Value::to_string).collect();
    let output = f.kubectl.output(["apply", "--dry-run=server", "--warnings-as-errors", "-f", "-"], &manifests).await?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

#[tokio::test]
async fn the_network_policy_opens_the_ports_of_the_proxy_and_of_lizard() -> Result<()> {
    let scrapers = json!([{"namespaceSelector": {"matchLabels": {"role": "monitoring"}}}]);
    let policy = json!({"enabled": true, "metricsFrom": scrapers, "egressPorts": [6443]});
    let values = json!({"lizard": account(), "proxy": {"url": "http://proxy.test"}, "networkPolicy": policy});
    let policy = find(&render_chart("home", &values).await?, "NetworkPolicy", "lizard-operator")?;
    assert_eq!(policy["spec"]["ingress"], json!([{"from": scrapers, "ports": [{"port": "http"}]}]));
    let ports = json!([{"port": 53, "protocol": "UDP"}, {"port": 53}, {"port": 6443}, {"port": 8443}, {"port": 80}]);
    assert_eq!(policy["spec"]["egress"], json!([{"ports": ports}]));
    Ok(())
}

#[tokio::test]
async fn output_endpoints_reach_the_operator_and_its_network_policy() -> Result<()> {
    let (endpoints, policy) = (["aws", "http://store.test:9000"], json!({"enabled": true}));
    let objects =
        render_chart("home", &json!({"lizard": account(), "outputEndpoints": endpoints, "networkPolicy": policy}))
            .await?;
    let variable = json!({"name": "LIZARD_OPERATOR_OUTPUT_ENDPOINTS", "value": endpoints.join(",")});
    assert_mentions(&find(&objects, "Deployment", "lizard-operator")?.to_string(), &[&variable.to_string()]);
    assert_mentions(&find(&objects, "NetworkPolicy", "lizard-operator")?.to_string(), &[r#"{"port":9000}"#]);
    Ok(())
}
