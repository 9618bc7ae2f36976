//! With the chart's own rights and default values, cleanup finishes whatever else has been deleted.

use crate::support::*;

#[tokio::test]
async fn a_watched_namespace_that_is_deleted_is_cleaned_up_and_stops_no_other() -> Result<()> {
    let f = Fixture::on(Cluster::start().await?, "apps").await?;
    let other = f.other_namespace("other").await?;
    let mut release = Release::guest(&f).await?;
    release.values["namespaces"] = json!([f.name, other.name]);
    release.deploy().await?;
    let operator = release.start_operator().await?;
    provide(&f, VOLUME, "data", json!({})).await?;
    provide(&f, SANDBOX, "app", mounting("data")).await?;
    provide(&f, EXPOSED_PORT, "web", exposing("app", 80)).await?;
    provide(&f, SNAPSHOT, "saved", snapshot_of("app")).await?;
    // Otherwise it would race with the removal of its binding, and sometimes win.
    operator.terminate().await?;

    // While the namespace is not being deleted, its rights there can be taken away like any.
    let binding = format!("rolebinding/lizard-operator:{}", f.identity.namespace);
    f.kubectl.run(["delete", &binding, "--dry-run=server"]).await?;
    f.kubectl.run(["delete", "namespace", &f.name, "--wait=false"]).await?;
    let conditions = async || f.kubectl.run(["get", "namespace", &f.name, "-ojsonpath={.status.conditions}"]).await;
    f.until("the deletion to wait", conditions, |text| text.contains("until it has cleaned up after")).await?;

    let mut operator = release.start_operator().await?;
    let namespace = async || f.kubectl.run(["get", "namespace", &f.name, "--ignore-not-found"]).await;
    f.until("the namespace to go", namespace, String::is_empty).await?;
    f.lizard.ensure_empty().await?;
    assert_eq!(f.lizard.state().await?.snapshots, []);

    operator.terminate().await?;
    operator.restart().await?;
    provide(&other, SANDBOX, "app", json!({})).await?;
    let is_ready = async || Ok(operator.probe("/readyz").await?.is_success());
    f.until("the operator to be ready", is_ready, |is_ready| *is_ready).await?;
    assert_mentions(&operator.log(), &["take it out of --namespaces"]);
    Ok(())
}

#[tokio::test]
async fn without_the_secret_of_its_own_key_a_new_pod_cleans_up_and_starts_nothing() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let (release, home) = (Release::guest(&f).await?, f.home().await?);
    release.deploy().await?;
    let mut operator = release.start_operator().await?;
    provide(&f, SANDBOX, "app", json!({})).await?;
    home.wait(SECRET, "lizard-operator-key-copies", "filled", |secret| secret["data"].is_object()).await?;
    // An upgrade leaves the copy alone.
    release.deploy().await?;
    let query = "-ojsonpath={.spec.template.spec.volumes[?(@.name=='key')].secret.optional}";
    assert_eq!(home.kubectl.run(["get", "deployment/lizard-operator", query]).await?, "true");

    // What the kubelet does when an optional Secret has been deleted.
    operator.terminate().await?;
    let key_file = f.directory().join("api-key");
    home.remove(SECRET, "key").await?;
    std::fs::remove_file(&key_file)?;
    operator.restart().await?;
    f.remove(SANDBOX, "app").await?;
    f.apply(SANDBOX, "late", json!({})).await?;
    assert_mentions(f.waiting(SANDBOX, "late", Reason::WaitingForAccount).await?.message(), &["Secret", "missing"]);
    f.lizard.ensure_empty().await?;

    std::fs::write(key_file, &f.lizard.key)?;
    f.ready(SANDBOX, "late").await?;
    assert!(!f.operator_logs().contains(&f.lizard.key));
    release.helm(&["uninstall", "lizard-operator"]).await?;
    home.gone(SECRET, "lizard-operator-key-copies").await
}

#[tokio::test]
async fn a_tenant_cannot_write_the_lease_that_would_stop_the_operator() -> Result<()> {
    let f = Fixture::without_operator().await?;
    Release::guest(&f).await?.deploy().await?;
    f.kubectl.run(["create", "rolebinding", "tenant", "--clusterrole=edit", "--user=tenant"]).await?;
    let create = async |name: &str| {
        let args = ["create", "--as=tenant", "--dry-run=server", "-f", "-"];
        let output = f.kubectl.output(args, &manifest(LEASE, name, "{}")).await?;
        Ok(String::from_utf8(output.stderr)?)
    };
    f.until("a Lease of its own to be allowed", async || create("app").await, String::is_empty).await?;
    let is_refused = |complaint: &String| complaint.contains("only lizard-operator writes the Lease");
    f.until("the operator's to be refused", async || create("lizard-operator-release").await, is_refused)
        .await
        .map(drop)
}
