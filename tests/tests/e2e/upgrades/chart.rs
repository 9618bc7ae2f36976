//! A release of the released chart, upgraded and rolled back by real Helm.

use std::path::PathBuf;

use lizard_tests::versions;

use super::*;
use crate::chart::NAME;
use crate::chart_revisions::{account, assert_cluster_has, policy, uids};

fn released_chart() -> PathBuf {
    repository("tests/data/released/chart.tgz")
}

/// The pod template of each Deployment.
async fn pods(f: &Fixture) -> Result<String> {
    let get = ["get", "deployments", "--output=jsonpath={.items[*].spec.template}"];
    f.cluster.kubectl(&f.identity.namespace).run(get).await
}

#[tokio::test]
async fn upgrades_and_rollbacks_keep_its_policies_accounts_and_sandboxes() -> Result<()> {
    // Kubernetes before 1.34 refuses that chart's CRDs.
    let f = Fixture::on(Cluster::start_version(versions::newest()).await?, "apps").await?;
    let mut release = Release::new(&f).await?;
    release.values["gateway"] = json!({"enabled": true});
    release.values["policies"] = json!([policy(&f, "team", 5)]);
    release.values["accounts"] = json!([account(&f, "used")]);
    let current = std::mem::replace(&mut release.chart, released_chart()).display().to_string();
    release.deploy().await?;
    f.cluster.await_crds().await?;
    let (original, released_pods) = (uids(&f).await?, pods(&f).await?);

    // As the manual has it.
    let upgrade = ["upgrade", NAME, &current, "--reset-then-reuse-values", "--set-string", "image.tag=next"];
    let in_account = json!({"accountRef": {"name": "used"}});
    release.helm(&upgrade).await?;
    assert_cluster_has(&f, &release.values).await?;
    let operator = release.start_operator().await?;
    let sandbox = provide(&f, SANDBOX, "app", in_account.clone()).await?;
    operator.terminate().await?;

    // Revision 1 made the policy and the account in a hook. Revision 4 has them as ordinary objects.
    release.helm(&["rollback", NAME, "1"]).await?;
    assert_cluster_has(&f, &release.values).await?;
    assert_eq!(pods(&f).await?, released_pods);
    release.deploy().await?;
    release.helm(&upgrade).await?;
    release.helm(&["rollback", NAME, "4"]).await?;
    assert_cluster_has(&f, &release.values).await?;
    assert_eq!(pods(&f).await?, released_pods);

    release.chart = current.into();
    release.values["policies"] = json!([policy(&f, "team", 6)]);
    release.deploy().await?;
    assert_cluster_has(&f, &release.values).await?;
    assert_eq!(uids(&f).await?, original);
    release.start_operator().await?;
    provide(&f, SANDBOX, "next", in_account).await?;
    assert_eq!(f.ready(SANDBOX, "app").await?.id(), sandbox.id());
    assert_creates_stay_at(&f, 2).await
}

/// Many people start their values file as a copy of the chart's.
#[tokio::test]
async fn every_value_of_the_released_chart_is_still_accepted_but_the_one_that_let_the_gateway_read_secrets()
-> Result<()> {
    let defaults = programs::run("helm", ["show".into(), "values".into(), released_chart()]).await?;
    let mut values: Value = serde_saphyr::from_str(&defaults)?;
    values["emulator"]["enabled"] = true.into();
    values["gateway"]["enabled"] = true.into();
    let refusal = render_chart("home", &values).await.expect_err("it would be ignored");
    assert_mentions(&refusal.to_string(), &["/gateway", "jobOutput"]);
    values["gateway"].as_object_mut().context("no gateway")?.remove("jobOutput");
    crate::chart_values::find(&render_chart("home", &values).await?, "Deployment", "lizard-operator-gateway").map(drop)
}
