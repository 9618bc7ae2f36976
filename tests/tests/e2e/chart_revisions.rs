//! What Helm's hooks, an upgrade, a rollback and an uninstall do to the policies, accounts and rights of a release.

use std::collections::BTreeMap;

use crate::chart::{NAME, on_an_empty_cluster};
use crate::support::*;

/// An entry of the value `accounts` at the fixture's emulator, for the fixture's namespace.
pub fn account(f: &Fixture, name: &str) -> Value {
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": f.name}});
    let (key, project) = (json!({"name": "key", "key": "api-key"}), &f.lizard.project);
    json!({"name": name, "secretRef": key, "projectID": project, "apiURL": f.lizard.url, "namespaceSelector": selector})
}

/// An entry of the value `policies`.
pub fn policy(f: &Fixture, name: &str, running: u32) -> Value {
    json!({"name": name, "namespace": f.name, "limits": {"running": running}})
}

/// Asserts that the cluster has just the policies and accounts of these values, and that none is being deleted.
pub async fn assert_cluster_has(f: &Fixture, values: &Value) -> Result<()> {
    for (kind, key, field) in [(POLICY, "policies", "limits"), (ACCOUNT, "accounts", "namespaceSelector")] {
        let (entries, objects) = (values[key].as_array().context("no such value")?, f.list(kind).await?);
        let wanted: BTreeMap<_, _> = entries.iter().map(|entry| (entry["name"].as_str(), &entry[field])).collect();
        let found: BTreeMap<_, _> =
            objects.iter().map(|object| (Some(object.name()), &object["spec"][field])).collect();
        assert_eq!(found, wanted);
        assert!(objects.iter().all(|object| object["metadata"]["deletionTimestamp"].is_null()), "{objects:?}");
    }
    Ok(())
}

/// The UIDs of the policy `team` and the account `used`. One that was missing for a moment has another.
pub async fn uids(f: &Fixture) -> Result<[String; 2]> {
    let objects = [f.get(POLICY, "team").await?, f.get(ACCOUNT, "used").await?];
    Ok(objects.map(|object| object.text("/metadata/uid").to_owned()))
}

#[tokio::test]
async fn each_revision_has_its_policies_and_accounts_and_those_that_stay_are_never_deleted() -> Result<()> {
    let f = on_an_empty_cluster().await?;
    let mut release = Release::new(&f).await?;
    let in_account = json!({"accountRef": {"name": "used"}});
    let (mut first, mut second) = (release.values.clone(), release.values.clone());
    first["policies"] = json!([policy(&f, "team", 5), policy(&f, "early", 6)]);
    first["accounts"] = json!([account(&f, "used"), account(&f, "early")]);
    second["policies"] = json!([policy(&f, "team", 7), policy(&f, "late", 8)]);
    second["accounts"] = json!([account(&f, "used"), account(&f, "late")]);
    second["accounts"][0]["namespaceSelector"] = json!({});

    release.values = first.clone();
    release.deploy().await?;
    f.cluster.await_crds().await?;
    let operator = release.start_operator().await?;
    let sandbox = provide(&f, SANDBOX, "app", in_account.clone()).await?;
    let original = uids(&f).await?;

    release.values = second.clone();
    release.deploy().await?;
    assert_cluster_has(&f, &second).await?;
    for (revision, values) in [("1", &first), ("2", &second)] {
        release.helm(&["rollback", NAME, revision]).await?;
        assert_cluster_has(&f, values).await.with_context(|| format!("after a rollback to {revision}"))?;
    }

    operator.terminate().await?;
    release.helm(&["uninstall", NAME]).await?;
    assert_cluster_has(&f, &second).await?;
    release.values = first.clone();
    release.deploy().await?;
    assert_cluster_has(&f, &first).await?;
    assert_eq!(uids(&f).await?, original);

    release.start_operator().await?;
    provide(&f, SANDBOX, "next", in_account).await?;
    assert_eq!(f.ready(SANDBOX, "app").await?.id(), sandbox.id());
    Ok(())
}

#[tokio::test]
async fn an_upgrade_drops_no_account_in_use_and_keeps_the_rights_to_clean_up_in_a_deleted_one() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut release = Release::guest(&f).await?;
    release.values["accounts"] = json!([account(&f, &f.name)]);
    release.deploy().await?;
    let operator = release.start_operator().await?;
    provide(&f, SANDBOX, "app", json!({"accountRef": {"name": f.name}})).await?;

    release.values["accounts"] = json!([]);
    let refusal = release.deploy().await.expect_err("the account is in use").to_string();
    assert_mentions(&refusal, &[&format!("the account {} is in use", f.name), "put it back", "delete lizardaccount"]);
    f.ready(ACCOUNT, &f.name).await?;

    f.delete(ACCOUNT, &f.name).await?;
    release.deploy().await?;
    operator.terminate().await?;
    release.start_operator().await?;
    f.remove(SANDBOX, "app").await?;
    f.gone(ACCOUNT, &f.name).await?;
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn a_copy_of_a_releases_policy_is_not_the_releases_to_delete() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut release = Release::guest(&f).await?;
    release.values["policies"] = json!([policy(&f, "team", 5)]);
    release.deploy().await?;
    let original = f.get(POLICY, "team").await?;
    let marks = json!({"labels": original["metadata"]["labels"], "annotations": original["metadata"]["annotations"]});
    f.apply_object(POLICY, "copy", json!({"metadata": marks, "spec": original["spec"]})).await?;

    release.helm(&["uninstall", NAME]).await?;
    release.values["policies"] = json!([]);
    release.deploy().await?;
    assert_eq!(f.list(POLICY).await?.iter().map(Object::name).collect::<Vec<_>>(), ["copy"]);
    Ok(())
}

/// On a first install with `--wait`, the operator is ready before the hook that makes the policy runs.
#[tokio::test]
async fn nothing_starts_in_a_namespace_of_policies_until_its_policy_is_there() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let other = f.add_namespace("other").await?;
    let mut release = Release::guest(&f).await?;
    release.values["namespaces"] = json!([f.name, other.name]);
    release.values["policies"] = json!([policy(&f, "team", 5)]);
    release.deploy().await?;
    f.remove(POLICY, "team").await?;
    release.start_operator().await?;

    f.apply(SANDBOX, "early", json!({})).await?;
    f.stalled(SANDBOX, "early", Reason::PolicyRequired).await?;
    provide(&other, SANDBOX, "free", json!({})).await?;
    release.deploy().await?;
    f.ready(SANDBOX, "early").await.map(drop)
}

#[tokio::test]
async fn the_service_account_of_helm_test_has_rights_in_one_namespace_and_only_during_the_test() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut release = Release::guest(&f).await?;
    release.values["rbac"]["clusterWide"] = true.into();
    release.deploy().await?;
    let (home, pod) = (f.cluster.kubectl(&f.identity.namespace), "pod/lizard-operator-test");
    let user = format!("--as=system:serviceaccount:{}:lizard-operator-test", f.identity.namespace);
    let may_create = async |kubectl: &Kubectl| {
        anyhow::Ok(kubectl.output(["auth", "can-i", "create", "sandboxes", &user], "").await?.status.success())
    };
    assert!(!may_create(&f.kubectl).await?);

    for phase in ["Succeeded", "Failed"] {
        // There is no kubelet to run the pod, so this ends it.
        let run_pod = async {
            f.until("the rights", async || may_create(&f.kubectl).await, |may| *may).await?;
            assert!(!may_create(&home).await?);
            f.until("the pod", async || Ok(home.run(["get", pod]).await.is_ok()), |exists| *exists).await?;
            let status = json!({"status": {"phase": phase}}).to_string();
            home.run(["patch", pod, "--subresource=status", "--patch", &status]).await
        };
        let (tested, ran) = tokio::join!(release.helm(&["test", NAME, "--logs"]), run_pod);
        ran?;
        assert_eq!(tested.is_ok(), phase == "Succeeded", "{tested:?}");
        f.until("the rights to go", async || may_create(&f.kubectl).await, |may| !may).await?;
        home.run(["delete", pod]).await?;
    }
    Ok(())
}
