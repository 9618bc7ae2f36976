//! What the chart renders for the gateway, and the manifest that docs/guides/agents.md gives to paste.

use std::fs::read_to_string;

use lizard_tests::programs::repository;

use super::*;
use crate::chart_values::{account, find, read_yaml};

const NAME: &str = "lizard-operator-gateway";

async fn render(namespace: &str, mut values: Value) -> Result<Vec<Value>> {
    values["lizard"] = account();
    values["gateway"]["enabled"] = true.into();
    render_chart(namespace, &values).await
}

/// A misspelt variable would be ignored without a word, so each is looked up in the subcommand's help.
async fn assert_variables_are_read(f: &Fixture, container: &Value) -> Result<()> {
    let help = f.command(container["args"][0].as_str().context("a subcommand")?).switch("--help").spawn()?;
    help.exit().await?;
    for variable in container["env"].as_array().context("no variables")? {
        assert_mentions(&help.log(), &[Object(variable.clone()).text("/name")]);
    }
    Ok(())
}

async fn assert_accepted_as_restricted(f: &Fixture, objects: &[Value]) -> Result<()> {
    f.kubectl.run(["label", "namespace", &f.name, "pod-security.kubernetes.io/warn=restricted"]).await?;
    let manifests: String = objects.iter().map(Value::to_string).collect();
    let output = f.kubectl.output(["apply", "--dry-run=server", "--warnings-as-errors", "-f", "-"], &manifests).await?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

#[tokio::test]
async fn it_is_off_by_default_and_on_it_has_the_roles_in_deploy() -> Result<()> {
    let without = json!(render_chart("home", &json!({"lizard": account(), "networkPolicy": {"enabled": true}})).await?);
    assert!(!without.to_string().contains("lizard-gateway") && !without.to_string().contains("sandboxes/exec"));

    let objects = render("home", json!({})).await?;
    let sources = [read_yaml("deploy/gateway-rbac.yaml")?, read_yaml("deploy/agent-rbac.yaml")?].concat();
    // The role for keys comes only with accounts, and is narrowed to their Secrets.
    let roles = sources.iter().filter(|source| source["kind"] == "ClusterRole");
    let sources: Vec<_> = roles.filter(|role| role["metadata"]["name"] != "lizard-gateway-account-keys").collect();
    assert!(find(&objects, "Role", "lizard-operator:home:gateway-account-keys").is_err());
    let rendered = [
        "lizard-operator:home:gateway",
        "lizard-operator:home:gateway-reviews",
        "lizard-operator:home:gateway-accounts",
        "lizard-agent",
    ];
    assert_eq!(sources.len(), rendered.len());
    for (source, name) in sources.iter().zip(rendered) {
        assert_eq!(find(&objects, "ClusterRole", name)?["rules"], source["rules"], "run ./dev generate");
    }
    assert_eq!(find(&objects, "Service", NAME)?["spec"]["ports"][0]["port"], 443);

    let address = &find(&objects, "ConfigMap", "lizard-gateway")?["data"];
    assert_eq!(*address, json!({"namespace": "home", "service": format!("https:{NAME}:api")}));
    let proxy = json!({"apiGroups": [""], "resources": ["services/proxy"], "resourceNames": [address["service"]], "verbs": ["get", "create"]});
    assert_eq!(find(&objects, "Role", "lizard-operator:home:gateway-proxy")?["rules"], json!([proxy]));
    let closed = json!(render("home", json!({"gateway": {"publishAddress": false}})).await?).to_string();
    assert!(["services/proxy", "kube-public"].iter().all(|it| !closed.contains(it)));
    Ok(())
}

#[tokio::test]
async fn only_the_groups_that_are_listed_are_bound_to_the_proxy() -> Result<()> {
    let groups = |objects: Vec<Value>| -> Value {
        let subjects = objects.iter().filter_map(|object| object["subjects"].as_array()).flatten();
        subjects.filter(|subject| subject["kind"] == "Group").map(|subject| subject["name"].clone()).collect()
    };
    assert_eq!(groups(render("home", json!({})).await?), json!([]));
    assert_eq!(groups(render("home", json!({"gateway": {"proxyGroups": ["dev"]}})).await?), json!(["dev", "dev"]));
    Ok(())
}

/// The value of one of our variables in a Deployment's container.
fn variable(objects: &[Value], deployment: &str, name: &str) -> Result<Value> {
    let deployment = find(objects, "Deployment", deployment)?;
    let all = deployment["spec"]["template"]["spec"]["containers"][0]["env"].as_array().context("no variables")?;
    let found = all.iter().find(|variable| variable["name"] == format!("LIZARD_OPERATOR_{name}"));
    Ok(found.map(|variable| variable["value"].clone()).unwrap_or_default())
}

#[tokio::test]
async fn the_operator_may_write_only_a_certificate_that_it_issues_and_the_gateway_mounts_no_ca_key() -> Result<()> {
    let sources = read_yaml("deploy/rbac.yaml")?;
    for (tls, secret, is_issued) in [
        (json!({}), format!("{NAME}-certificate"), true),
        (json!({"existingSecret": "mine"}), "mine".to_owned(), false),
        (json!({"issuerRef": {"name": "internal"}}), format!("{NAME}-tls"), false),
    ] {
        let values = json!({"gateway": {"tls": tls, "clusterIP": "10.96.0.9"}, "namespaces": ["a", "b"]});
        let objects = render("home", values.clone()).await?;
        assert!(objects == render("home", values).await?, "a second rendering differs");
        assert_eq!(variable(&objects, "lizard-operator", "GATEWAY_SECRET")?, secret);
        let hosts = variable(&objects, "lizard-operator", "GATEWAY_HOSTS")?.to_string();
        assert_eq!([hosts.contains(&format!("{NAME}.home.svc,")), hosts.contains("10.96.0.9")], [is_issued; 2]);
        let mounted = find(&objects, "Deployment", NAME)?["spec"]["template"]["spec"]["volumes"][1]["secret"].clone();
        let items = ["tls.crt", "tls.key"].map(|key| json!({"key": key, "path": key}));
        assert_eq!(mounted, json!({"secretName": secret, "items": items}));

        let source = find(&sources, "ClusterRole", "lizard-operator-gateway-secret")?;
        let mut rules = source["rules"].as_array().context("no rules")?[..if is_issued { 2 } else { 1 }].to_vec();
        rules.iter_mut().for_each(|rule| rule["resourceNames"] = json!([secret]));
        assert_eq!(find(&objects, "Role", "lizard-operator:home:gateway-secret")?["rules"], json!(rules));
        let name = "lizard-operator:home:gateway-ca";
        let source = find(&sources, "ClusterRole", "lizard-operator-gateway-ca")?;
        assert_eq!(find(&objects, "ClusterRole", name)?["rules"], source["rules"], "run ./dev generate");
        let bindings = objects.iter().filter(|object| object["roleRef"]["name"] == name);
        assert_eq!(bindings.map(|binding| &binding["metadata"]["namespace"]).collect::<Vec<_>>(), ["a", "b"]);
    }

    let plain = render("home", json!({"gateway": {"plainHTTP": true}})).await?;
    assert_eq!(variable(&plain, NAME, "PLAIN_HTTP")?, "true");
    assert_eq!(find(&plain, "Service", NAME)?["spec"]["ports"][0]["port"], 80);
    assert_eq!(find(&plain, "ConfigMap", "lizard-gateway")?["data"]["service"], format!("http:{NAME}:api"));
    assert!(["gateway-ca", "GATEWAY_SECRET", "TLS_CERT"].iter().all(|text| !json!(plain).to_string().contains(text)));
    Ok(())
}

#[tokio::test]
async fn every_setting_reaches_the_gateways_pod() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let gateway = json!({
        "replicas": 3,
        "drainTimeout": "1m",
        "tls": {"existingSecret": "mine"},
        "affinity": {"nodeAffinity": {}},
        "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {}}],
        "extraArgs": ["--create-wait=20s"],
        "extraEnv": [{"name": "LIZARD_OPERATOR_STALL_TIMEOUT", "value": "5m"}],
    });
    let values = json!({
        "gateway": gateway,
        "fullnameOverride": "x".repeat(52),
        "namespaces": [f.name],
        "networkPolicy": {"enabled": true},
        "crds": {"install": false},
        "rbac": {"userRoles": false},
    });
    let mut objects = render(&f.name, values).await?;
    objects.retain(|it| it["metadata"]["labels"]["app.kubernetes.io/name"] == "lizard-gateway");
    let name = format!("{}-gateway", "x".repeat(52));
    let deployment = find(&objects, "Deployment", &name)?;
    let pod = &deployment["spec"]["template"]["spec"];
    let container = &pod["containers"][0];
    assert_eq!([&deployment["spec"]["replicas"], &pod["terminationGracePeriodSeconds"]], [3, 75]);
    for key in ["affinity", "topologySpreadConstraints"] {
        assert_eq!(pod[key], gateway[key]);
    }
    assert_eq!(container["args"], json!(["gateway", "--create-wait=20s"]));
    for (variable, value) in [
        ("DRAIN_TIMEOUT", "1m"),
        ("STALL_TIMEOUT", "5m"),
        ("NAMESPACES", &f.name),
        ("TLS_KEY", "/etc/lizard/tls/tls.key"),
    ] {
        let variable = json!({"name": format!("LIZARD_OPERATOR_{variable}"), "value": value});
        assert_mentions(&container["env"].to_string(), &[&variable.to_string()]);
    }
    assert_eq!(pod["volumes"][1]["secret"]["secretName"], "mine");
    assert_eq!(find(&objects, "Service", &name)?["spec"]["ports"][0]["port"], 443);
    let selector = &find(&objects, "PodDisruptionBudget", &name)?["spec"]["selector"];
    assert_eq!(*selector, deployment["spec"]["selector"]);
    let callers = &find(&objects, "NetworkPolicy", &name)?["spec"]["ingress"][0]["from"][0];
    assert_eq!(callers["namespaceSelector"]["matchExpressions"][0]["values"], json!([f.name]));

    let address = find(&objects, "ConfigMap", &format!("lizard-gateway.{}", f.name))?;
    assert_eq!(address["data"]["service"], format!("https:{name}:api"));

    assert_variables_are_read(&f, container).await?;
    objects.retain(|it| it["metadata"]["namespace"] != "kube-public");
    assert_accepted_as_restricted(&f, &objects).await
}

#[tokio::test]
async fn cert_manager_fills_the_secret_that_the_pod_mounts() -> Result<()> {
    let issuer = json!({"name": "internal", "kind": "ClusterIssuer"});
    let objects = render("home", json!({"gateway": {"tls": {"issuerRef": issuer}, "clusterIP": "10.96.0.9"}})).await?;
    let certificate = &find(&objects, "Certificate", NAME)?["spec"];
    let pod = &find(&objects, "Deployment", NAME)?["spec"]["template"]["spec"];
    assert_eq!(certificate["secretName"], pod["volumes"][1]["secret"]["secretName"]);
    assert_eq!([&certificate["issuerRef"], &certificate["dnsNames"][0]], [&issuer, &json!(format!("{NAME}.home.svc"))]);
    assert_eq!(certificate["ipAddresses"][0], find(&objects, "Service", NAME)?["spec"]["clusterIP"]);

    for (gateway, parts) in [
        (json!({"tls": {"issuerRef": issuer, "existingSecret": "mine"}}), ["both set", "unset one"]),
        (json!({"tls": {"issuerRef": {"kind": "Issuer"}}}), ["/gateway/tls/issuerRef", "name"]),
        (json!({"tls": {"existingSecret": "mine"}, "plainHTTP": true}), ["gateway.plainHTTP", "unset one"]),
        (json!({"proxyGroups": ["dev"], "publishAddress": false}), ["gateway.publishAddress", "unset one"]),
        (json!({"drainTimeout": "0s"}), ["/gateway/drainTimeout", "[1-9]"]),
    ] {
        let refusal = render("home", json!({"gateway": gateway})).await.expect_err("the values are wrong");
        assert_mentions(&refusal.to_string(), &parts);
    }
    Ok(())
}

#[tokio::test]
async fn the_network_policy_and_the_scrape_follow_the_operators() -> Result<()> {
    let callers = json!([{"namespaceSelector": {"matchLabels": {"agents": "true"}}}]);
    let values = json!({
        "gateway": {"enabled": true},
        "emulator": {"enabled": true},
        "networkPolicy": {"enabled": true, "gatewayFrom": callers},
        "serviceMonitor": {"enabled": true},
    });
    let objects = render_chart("home", &values).await?;
    let policy = |name| anyhow::Ok(find(&objects, "NetworkPolicy", name)?["spec"].clone());
    assert_eq!(policy(NAME)?["ingress"][0], json!({"from": callers, "ports": [{"port": "api"}]}));
    assert_eq!(policy(NAME)?["egress"], policy("lizard-operator")?["egress"]);
    assert_eq!(
        policy("lizard-operator-emulator")?["ingress"][0]["from"][1]["podSelector"],
        policy(NAME)?["podSelector"]
    );

    let monitor = &find(&objects, "ServiceMonitor", NAME)?["spec"];
    assert_eq!(monitor["selector"], policy(NAME)?["podSelector"]);
    assert_eq!(monitor["endpoints"][0]["relabelings"][0]["replacement"], format!("home/{NAME}"));
    Ok(())
}

#[tokio::test]
async fn the_manifest_in_the_manual_is_valid_and_names_the_charts_service() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let manual = read_to_string(repository("docs/guides/agents.md"))?;
    let manifest = manual.split("```yaml\n").nth(1).and_then(|it| it.split("```").next()).context("no manifest")?;
    let objects: Vec<Value> = serde_saphyr::from_multiple(manifest)?;
    let sidecar = &find(&objects, "Job", "agent")?["spec"]["template"]["spec"]["initContainers"][0];
    assert_mentions(&sidecar["env"].to_string(), &[&format!("https://{NAME}.lizard-system.svc")]);
    assert_variables_are_read(&f, sidecar).await?;
    assert_accepted_as_restricted(&f, &objects).await
}
