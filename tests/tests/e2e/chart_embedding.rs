//! The chart as a dependency of another, under any name, and with values that are null or empty.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use lizard_tests::programs::repository;
use tempfile::TempDir;

use crate::chart_revisions::policy;
use crate::chart_values::{find, read_yaml};
use crate::support::*;

const CHART: &str = "charts/lizard-operator";
const RELEASED_CHART: &str = "tests/data/released/chart.tgz";

/// Makes a chart that depends on `chart` once for each alias.
fn parent(chart: &str, aliases: &[&str], values: &Value) -> Result<TempDir> {
    let parent = janitor::directory("parent")?;
    let dependency = |alias: &&str| json!({"name": "lizard-operator", "version": "*", "alias": alias, "condition": format!("{alias}.enabled")});
    let dependencies = Vec::from_iter(aliases.iter().map(dependency));
    let description = json!({"apiVersion": "v2", "name": "platform", "version": "1.0.0", "dependencies": dependencies});
    fs::write(parent.path().join("Chart.yaml"), description.to_string())?;
    fs::write(parent.path().join("values.yaml"), values.to_string())?;
    fs::create_dir(parent.path().join("charts"))?;
    let link = parent.path().join("charts").join(Path::new(chart).file_name().context("no name")?);
    std::os::unix::fs::symlink(repository(chart), link)?;
    Ok(parent)
}

async fn render(release: &str, chart: &Path, namespace: &str, values: &Value) -> Result<Vec<Value>> {
    let (chart, values) = (chart.to_string_lossy(), values.to_string());
    let args = ["template", release, &chart, "--namespace", namespace, "--set-json", &values];
    Ok(serde_saphyr::from_multiple(&programs::run("helm", args).await?)?)
}

/// Values that bring every object whose kind a plain cluster has, but for those that only one release may have.
fn most_objects(namespace: &str) -> Value {
    json!({
        "emulator": {"enabled": true}, "gateway": {"enabled": true}, "networkPolicy": {"enabled": true},
        "dashboard": {"enabled": true}, "namespaces": [namespace], "crds": {"install": false}, "rbac": {"userRoles": false},
    })
}

/// As Helm would apply them. The test's pod needs its ServiceAccount to exist, which a dry run does not bring about.
async fn assert_accepted(namespace: &Namespace, objects: &[Value]) -> Result<()> {
    let manifests: String = objects.iter().filter(|object| object["kind"] != "Pod").map(Value::to_string).collect();
    let kubectl = Cluster::shared().await?.kubectl("");
    let output = kubectl.output(["apply", "--server-side", "--dry-run=server", "-f", "-"], &manifests).await?;
    assert!(output.status.success(), "in {}: {}", namespace.name, String::from_utf8_lossy(&output.stderr));
    Ok(())
}

fn names(objects: &[Value]) -> BTreeSet<(String, String)> {
    let name = |object: &Value| object["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    objects.iter().map(|object| (object["kind"].as_str().unwrap_or_default().to_owned(), name(object))).collect()
}

fn of_kind<'a>(objects: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    objects.iter().filter(move |object| object["kind"] == kind)
}

#[tokio::test]
async fn any_release_name_and_alias_gives_valid_names_and_keeps_those_that_were_valid() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let (digits, dashes) = ("1".repeat(53), format!("{}---a1", "a".repeat(48)));
    for (release, alias, was_valid) in [
        ("1st", "lizard-operator", true),
        ("team.a", "sandboxes", true),
        (&format!("9{}", "z".repeat(52)), "lizard-operator", true),
        (&digits, "lizard-operator", false),
        (&dashes, "lizard-operator", false),
        ("no", "no", false),
        ("platform", "lizardOperator", false),
        ("2024", "_Lizard_EU", false),
    ] {
        let values = json!({alias: most_objects(&f.name)});
        let objects = render(release, parent(CHART, &[alias], &values)?.path(), &f.name, &json!({})).await?;
        assert_accepted(&f, &objects).await?;

        // Wherever a pod or the plugin is told of a Service, it is one that exists.
        let (all, text) = (names(&objects), json!(objects).to_string());
        let services: Vec<_> = all.iter().filter(|(kind, _)| kind == "Service").map(|(_, name)| name).collect();
        let [emulator, gateway, _] = services[..] else { panic!("{services:?}") };
        let hosts = [format!("\"http://{emulator}.{}.svc:", f.name), format!("\"{gateway}.{}.svc,", f.name)];
        assert_mentions(&text, &[&hosts[0], &hosts[1], &format!("\"https:{gateway}:api\"")]);

        if was_valid {
            let mut before =
                render(release, parent(RELEASED_CHART, &[alias], &values)?.path(), &f.name, &json!({})).await?;
            // Roles have come and gone since, and a Service could not start with a digit.
            before.retain(|object| !object["kind"].to_string().contains("Role"));
            before
                .retain(|object| object["kind"] != "Service" || !release.starts_with(|first: char| first.is_numeric()));
            assert_eq!(Vec::from_iter(names(&before).difference(&all)), Vec::<&(String, String)>::new());
            for (old, new) in of_kind(&before, "Deployment").zip(of_kind(&objects, "Deployment")) {
                assert_eq!(old["spec"]["selector"], new["spec"]["selector"], "a selector cannot be edited");
            }
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_parent_switches_it_shares_its_registry_and_may_hold_it_twice() -> Result<()> {
    let mut values = json!({
        "global": {"imageRegistry": "mirror.test:5000", "imagePullSecrets": ["a", {"name": "b"}], "unknown": null},
        "east": most_objects("east"), "west": most_objects("west"), "unused": {"enabled": false},
    });
    values["east"]["enabled"] = true.into();
    values["west"]["image"] = json!({"repository": "own.test/operator", "pullSecrets": [{"name": "b"}]});
    let chart = parent(CHART, &["east", "west", "unused"], &values)?;
    let objects = render("platform", chart.path(), "home", &json!({})).await?;
    assert_eq!(of_kind(&objects, "Deployment").count(), 6);

    for (name, repository, secrets) in [
        ("platform-east", "mirror.test:5000/lizard-operator:", ["a", "b"]),
        ("platform-west", "own.test/operator:", ["b", "a"]),
    ] {
        let pod = Object(find(&objects, "Deployment", name)?["spec"]["template"]["spec"].clone());
        assert!(pod.text("/containers/0/image").starts_with(repository), "{pod:?}");
        assert_eq!(pod["imagePullSecrets"], json!(secrets.map(|name| json!({"name": name}))));
    }
    for service in of_kind(&objects, "Service") {
        let selector = service["spec"]["selector"].as_object().context("no selector")?;
        let is_selected = |deployment: &&Value| {
            selector.iter().all(|(key, value)| deployment["spec"]["template"]["metadata"]["labels"][key] == *value)
        };
        assert_eq!(of_kind(&objects, "Deployment").filter(is_selected).count(), 1, "{service}");
    }

    // The parent's other charts decide what a global value looks like.
    let just_a = json!([{"name": "a"}]);
    for (shared, expected) in [(json!(""), &Value::Null), (json!("a"), &just_a), (json!(["", null, "a"]), &just_a)] {
        let objects =
            render("platform", chart.path(), "home", &json!({"global": {"imagePullSecrets": shared}})).await?;
        let pod = &find(&objects, "Deployment", "platform-east")?["spec"]["template"]["spec"];
        assert_eq!(&pod["imagePullSecrets"], expected, "{shared}");
    }

    let refusal = render_chart("home", &json!({"enabled": false})).await.expect_err("it would be installed anyway");
    assert_mentions(&refusal.to_string(), &["condition: lizard-operator.enabled"]);
    Ok(())
}

#[tokio::test]
async fn an_upgrade_of_a_parent_deletes_only_the_policies_that_were_in_our_values() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut release = Release::guest(&f).await?;
    let chart = parent(CHART, &["lizardOperator"], &json!({"lizardOperator": release.values}))?;
    let parents = json!({
        "apiVersion": POLICY.resource().api_version, "kind": POLICY.name,
        "metadata": {"name": "parents", "namespace": f.name}, "spec": {"limits": {"running": 1}},
    });
    fs::create_dir(chart.path().join("templates"))?;
    fs::write(chart.path().join("templates/policy.yaml"), serde_json::to_string_pretty(&parents)?)?;
    release.chart = PathBuf::from(chart.path());
    release.values = json!({"lizardOperator": {"enabled": true, "policies": [policy(&f, "ours", 5)]}});
    release.deploy().await?;
    let before = f.get(POLICY, "parents").await?;
    release.start_operator().await?;
    provide(&f, SANDBOX, "app", json!({})).await?;

    release.values["lizardOperator"]["policies"] = json!([]);
    release.deploy().await?;
    f.gone(POLICY, "ours").await?;
    assert_eq!(f.get(POLICY, "parents").await?["metadata"]["uid"], before["metadata"]["uid"]);
    Ok(())
}

/// The values, with each that lies so deep, or that is no map and lies higher, replaced.
fn blank(values: &Value, depth: usize, with: fn(&Value) -> Value) -> Value {
    match values {
        Value::Object(fields) if depth > 0 => {
            fields.iter().map(|(name, field)| (name.clone(), blank(field, depth - 1, with))).collect()
        }
        other => with(other),
    }
}

#[tokio::test]
async fn a_value_that_is_null_or_empty_has_its_default() -> Result<()> {
    let mut defaults = read_yaml("charts/lizard-operator/values.yaml")?.remove(0);
    assert_eq!(defaults, read_yaml("charts/lizard-operator/files/values.yaml")?[0], "run ./dev generate");
    for (map, name) in [("", "resources"), ("", "podSecurityContext"), ("", "securityContext"), ("", "replicas")]
        .into_iter()
        .chain([("/gateway", "replicas"), ("/dashboard", "labels")])
    {
        defaults.pointer_mut(map).and_then(|map| map.as_object_mut()?.remove(name)).context(name)?;
    }
    let switch_on = |mut values: Value, features: &[&str]| {
        features.iter().for_each(|feature| values[feature]["enabled"] = true.into());
        values
    };
    let null: fn(&Value) -> Value = |_| Value::Null;
    let empty: fn(&Value) -> Value = |value| match value {
        Value::String(_) => json!(""),
        Value::Array(_) => json!([]),
        other => other.clone(),
    };
    let all = ["emulator", "gateway", "networkPolicy", "serviceMonitor", "prometheusRule", "dashboard"];
    for (features, blanks) in [(&all[..1], &[(1, null)][..]), (&all, &[(2, null), (9, null), (9, empty)])] {
        let expected = render_chart("home", &switch_on(json!({}), features)).await?;
        for (depth, with) in blanks {
            let values = switch_on(blank(&defaults, *depth, *with), features);
            assert!(render_chart("home", &values).await? == expected, "{values} makes a difference");
            // Helm treats a null in a parent's own values differently.
            let chart = parent(CHART, &["lizard-operator"], &json!({"lizard-operator": values}))?;
            let embedded = render("lizard-operator", chart.path(), "home", &json!({})).await?;
            assert!(embedded == expected, "{values} makes a difference in a parent");
        }
    }
    Ok(())
}

#[tokio::test]
async fn null_removes_what_goes_to_kubernetes_as_it_is_and_an_extra_variable_replaces_ours() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let proxy = json!({"name": "HTTPS_PROXY", "valueFrom": {"secretKeyRef": {"name": "proxy", "key": "url"}}});
    let mut values = most_objects(&f.name);
    let more = json!({
        "replicas": null, "resources": {"limits": null}, "podSecurityContext": null, "podLabels": {"gone": null, "bare": ""},
        "proxy": {"url": "http://proxy.test"}, "extraEnv": [proxy],
        "policies": [{"name": "team", "namespace": f.name, "limits": null, "defaults": {"lifetime": "", "size": null}}],
        "accounts": [{
            "name": f.name, "projectID": "p", "apiURL": "", "secretRef": {"name": "key", "key": ""},
            "namespaceSelector": {"matchLabels": {"sandboxes": ""}},
        }],
    });
    values.as_object_mut().context("a map")?.extend(more.as_object().cloned().unwrap_or_default());
    let objects = render_chart(&f.name, &values).await?;
    assert_accepted(&f, &objects).await?;

    let spec = &find(&objects, "Deployment", "lizard-operator")?["spec"];
    let (labels, pod) = (&spec["template"]["metadata"]["labels"], &spec["template"]["spec"]);
    assert_eq!([spec.get("replicas"), labels.get("gone"), pod["containers"][0]["resources"].get("limits")], [None; 3]);
    assert_eq!([&labels["bare"], &pod["securityContext"]], [&json!(""), &json!({})]);
    assert!(pod["containers"][0]["env"].as_array().is_some_and(|env| env.contains(&proxy)), "{pod}");
    let account = find(&objects, "LizardAccount", &f.name)?;
    assert_eq!(account["spec"]["namespaceSelector"], values["accounts"][0]["namespaceSelector"]);
    Ok(())
}
