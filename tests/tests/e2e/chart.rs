//! The life of a release: real Helm on a real API server. With no kubelet, the test starts what the Deployment says.
//!
//! What needs pods is in tests/node.

use std::path::{Path, PathBuf};
use std::process::Command;

use lizard_tests::programs::repository;

use crate::support::*;

pub const NAME: &str = Release::NAME;

pub async fn on_an_empty_cluster() -> Result<Fixture> {
    Fixture::on(Cluster::start_without_crds().await?, "apps").await
}

/// A copy of the chart from before Sandboxes had `status.estimatedCost`.
fn older_chart(directory: &Path) -> Result<PathBuf> {
    let chart = directory.join("older-chart");
    anyhow::ensure!(
        Command::new("cp").arg("-R").arg(repository("charts/lizard-operator")).arg(&chart).status()?.success()
    );
    let file = chart.join("files/crds/sandboxes.yaml");
    let mut crd: Value = serde_saphyr::from_str(&std::fs::read_to_string(&file)?)?;
    let status = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/status/properties");
    status.and_then(|fields| fields.as_object_mut()?.remove("estimatedCost")).context("no such field")?;
    std::fs::write(file, lizard_crds::to_yaml(&crd))?;
    Ok(chart)
}

#[tokio::test]
async fn older_crds_stop_the_operator_until_helm_upgrade_replaces_them() -> Result<()> {
    let f = on_an_empty_cluster().await?;
    let mut release = Release::new(&f).await?;
    let current = std::mem::replace(&mut release.chart, older_chart(f.directory())?);
    release.deploy().await?;
    f.cluster.await_crds().await?;
    f.apply(SANDBOX, "app", json!({})).await?;

    let complaint = release.command("run").await?.fail().await?;
    assert_mentions(&complaint, &["sandboxes.sandbox.lizard.build is older than this operator", "estimatedCost"]);
    assert_eq!(f.lizard.calls().await?.total(), 0);

    release.chart = current;
    release.deploy().await?;
    release.start_operator().await?;
    f.ready(SANDBOX, "app").await?;
    assert_creates_stay_at(&f, 1).await
}

#[tokio::test]
async fn uninstalling_and_installing_again_keeps_objects_and_data_and_creates_nothing() -> Result<()> {
    let f = on_an_empty_cluster().await?;
    let release = Release::new(&f).await?;
    release.deploy().await?;
    f.cluster.await_crds().await?;
    let operator = release.start_operator().await?;
    let volume = provide(&f, VOLUME, "data", json!({"sizeGB": 1})).await?;
    let sandbox = provide(&f, SANDBOX, "app", mounting("data")).await?;
    provide(&f, EXPOSED_PORT, "web", exposing("app", 3000)).await?;
    let snapshot = provide(&f, SNAPSHOT, "saved", json!({"sandboxRef": {"name": "app"}})).await?;
    provide(&f, SANDBOX, "unwanted", json!({})).await?;
    let url = f.secret_value("web-port", "url").await?;

    operator.terminate().await?;
    release.helm(&["uninstall", NAME, "--wait"]).await?;
    assert_eq!(release.kubectl.run(["get", "deployments,rolebindings", "-l", "helm.sh/chart", "-oname"]).await?, "");
    f.delete(SANDBOX, "unwanted").await?;
    assert_eq!(f.lizard.state().await?.sandboxes.len(), 2);

    release.deploy().await?;
    release.start_operator().await?;
    f.gone(SANDBOX, "unwanted").await?;
    assert_creates_stay_at(&f, 2).await?;
    assert_eq!(f.lizard.count(Operation::CreateVolume).await?, 1);
    assert_eq!(f.ready(SANDBOX, "app").await?["status"], sandbox["status"]);
    assert_eq!(f.ready(VOLUME, "data").await?.id(), volume.id());
    assert_eq!(f.ready(SNAPSHOT, "saved").await?.id(), snapshot.id());
    assert_eq!(f.lizard.count(Operation::CreateSnapshot).await?, 1);
    assert_eq!(f.secret_value("web-port", "url").await?, url);
    let state = f.lizard.state().await?;
    assert!(state.sandboxes.len() == 1 && state.volume(volume.id()).is_some(), "{state:#?}");
    Ok(())
}

#[tokio::test]
async fn a_first_install_with_only_accounts_works_and_upgrades_edit_them_in_place() -> Result<()> {
    let f = on_an_empty_cluster().await?;
    let mut release = Release::new(&f).await?;
    let account = |name: &str| {
        let (project, url) = (&f.lizard.project, &f.lizard.url);
        json!({"name": name, "secretRef": {"name": "key"}, "projectID": project, "apiURL": url, "namespaceSelector": {}})
    };
    release.values = json!({"accounts": [account("a"), account("b")], "gateway": {"enabled": true}});
    release.deploy().await?;
    f.cluster.await_crds().await?;
    release.start_operator().await?;
    let before = f.ready(ACCOUNT, "a").await?;
    provide(&f, SANDBOX, "app", json!({"accountRef": {"name": "a"}})).await?;

    let gateway = release.command("gateway").await?.env("LIZARD_OPERATOR_ADDR", "127.0.0.1:0");
    let door = Door::to(&f, gateway.spawn()?, &Agent::create(&f).await?.token).await?;
    assert_eq!(door.ok("POST /api/sandboxes/app/exec", json!({"cmd": "echo hello"})).await?["stdout"], "hello\n");
    let user = format!("--as=system:serviceaccount:{}:lizard-operator-gateway", f.identity.namespace);
    assert_eq!(release.kubectl.output(["auth", "can-i", "get", "secret/another", &user], "").await?.stdout, b"no\n");

    release.values["accounts"][0]["namespaceSelector"] = json!({"matchLabels": {"team": "a"}});
    release.deploy().await?;
    let after = f.ready(ACCOUNT, "a").await?;
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(after["spec"]["namespaceSelector"], release.values["accounts"][0]["namespaceSelector"]);
    release.values["accounts"] = json!([account("a")]);
    release.deploy().await?;
    f.gone(ACCOUNT, "b").await
}

#[tokio::test]
async fn two_releases_of_one_name_share_a_cluster_and_each_has_only_its_namespace() -> Result<()> {
    let (a, b) = (Fixture::without_operator().await?, Fixture::without_operator().await?);
    let (first, second) = (Release::guest(&a).await?, Release::guest(&b).await?);
    for release in [&first, &second] {
        release.deploy().await?;
        release.start_operator().await?;
        provide(release.f, SANDBOX, "app", json!({})).await?;
    }
    let trespasser = first.command("run").await?.env("LIZARD_OPERATOR_NAMESPACES", &b.name);
    assert_mentions(&trespasser.fail().await?, &["missing RBAC", &b.name]);

    first.helm(&["uninstall", NAME]).await?;
    b.remove(SANDBOX, "app").await?;
    b.lizard.ensure_empty().await
}

#[tokio::test]
async fn cluster_wide_rights_free_a_namespace_that_was_deleted_after_its_binding() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut release = Release::guest(&f).await?;
    release.deploy().await?;
    let operator = release.start_operator().await?;
    provide(&f, SANDBOX, "app", json!({})).await?;
    operator.terminate().await?;

    f.kubectl.run(["delete", "rolebindings", "--all"]).await?;
    f.kubectl.run(["delete", "namespace", &f.name, "--wait=false"]).await?;
    assert_eq!(f.lizard.state().await?.sandboxes.len(), 1);

    release.values["rbac"]["clusterWide"] = true.into();
    release.deploy().await?;
    release.start_operator().await?;
    let namespace = async || f.kubectl.run(["get", "namespace", &f.name, "--ignore-not-found"]).await;
    f.until("the namespace to go", namespace, String::is_empty).await?;
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn a_releases_gateway_serves_an_agent_with_the_charts_own_rights_and_settings() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut release = Release::guest(&f).await?;
    release.values["gateway"] = json!({"enabled": true});
    release.deploy().await?;
    release.start_operator().await?;
    let agent = Agent::create(&f).await?;
    let gateway = release.command("gateway").await?.env("LIZARD_OPERATOR_ADDR", "127.0.0.1:0");
    let door = Door::to(&f, gateway.spawn()?, &agent.token).await?;
    let name = door.create(json!({"envs": {"WORD": "hello"}})).await?;
    let output = door.ok(&format!("POST /api/sandboxes/{name}/exec"), json!({"cmd": "echo $WORD"})).await?;
    assert_eq!(output["stdout"], "hello\n");
    Ok(())
}

#[tokio::test]
async fn a_secret_that_is_missing_or_lacks_the_key_fails_the_install_with_the_remedy() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut release = Release::guest(&f).await?;
    release.values["lizard"]["secretKey"] = "token".into();
    let complaint = release.deploy().await.expect_err("the key is under another name").to_string();
    assert_mentions(&complaint, &["nothing under \"token\"", "lizard.secretKey", "[api-key]"]);
    assert!(!complaint.contains(&f.lizard.key), "{complaint}");

    release.values["lizard"]["existingSecret"] = "absent".into();
    let complaint = release.deploy().await.expect_err("there is no such Secret").to_string();
    assert_mentions(&complaint, &["no Secret absent", "create secret generic absent", "lizard.verifySecret=false"]);

    release.values["lizard"]["verifySecret"] = false.into();
    release.deploy().await
}

#[tokio::test]
async fn user_roles_grant_what_their_names_say_and_no_status() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut release = Release::guest(&f).await?;
    release.values["rbac"]["userRoles"] = true.into();
    release.deploy().await?;

    let read = "get list watch";
    let (write, all) =
        ("create delete get list patch update watch", "create delete deletecollection get list patch update watch");
    for (role, sandboxes, volumes) in [
        ("lizard-view", read, read),
        ("lizard-edit", all, all),
        ("lizard-agent", write, read),
        ("view", read, read),
        ("admin", read, read),
    ] {
        f.kubectl.run(["create", "rolebinding", role, "--clusterrole", role, "--user", role]).await?;
        let rights = async || {
            let table = f.kubectl.run(["auth", "can-i", "--list", "--as", role]).await?;
            let ours = table.lines().filter_map(|row| {
                let (resource, rest) = row.split_once(".sandbox.lizard.build")?;
                let subresource = rest.split(' ').next()?;
                let mut verbs: Vec<_> = rest.rsplit_once('[')?.1.trim_end().trim_end_matches(']').split(' ').collect();
                verbs.sort_unstable();
                Some((format!("{resource}{subresource}"), verbs.join(" ")))
            });
            Ok(json!(ours.collect::<std::collections::BTreeMap<_, _>>()))
        };
        let mut expected = json!({"sandboxes": sandboxes, "exposedports": sandboxes, "volumes": volumes});
        expected["sandboxtemplates"] = volumes.into();
        if role != "lizard-agent" {
            expected["sandboxsnapshots"] = sandboxes.into();
            expected["sandboxbatches"] = sandboxes.into();
            expected["sandboxpolicies"] = read.into();
            let is_editor = role == "lizard-edit";
            expected["sandboxsessions"] =
                if is_editor { "create delete deletecollection get list watch" } else { read }.into();
        }
        f.until(&format!("{role} to grant {expected}"), rights, |rights| *rights == expected).await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_smoke_test_says_why_its_sandbox_did_not_start_and_still_deletes_it() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let smoke_test = f.command("smoke-test").flag("--namespace", &f.name);
    let smoke_test = smoke_test.env("KUBECONFIG", f.add_identity().await?.kubeconfig);
    assert_mentions(&smoke_test.clone().fail().await?, &["cannot create a Sandbox", &f.name, "forbidden"]);

    let smoke_test = smoke_test.env("KUBECONFIG", f.cluster.kubeconfig());
    let complaint = smoke_test.clone().flag("--timeout", "1s").fail().await?;
    assert_mentions(&complaint, &["is not ready after 1s", "no operator has answered", "is deleted"]);

    f.operator().flag("--default-template", "no-such-template").start().await?;
    assert_mentions(&smoke_test.fail().await?, &["did not start", "no-such-template", "is deleted"]);
    assert_eq!(f.list(SANDBOX).await?, []);
    Ok(())
}
