//! The alerts as Helm renders them: on the scripted series in tests/data/alerts, and on a real operator's.

use std::fs;
use std::io::Write;

use lizard_tests::programs::{run, tool};

use super::prometheus::Prometheus;
use super::{CLUSTER_ID, Release, fail_a_job, items, populate, read, text};
use crate::faults::support::{ownership_tags, start_by_hand};
use crate::support::*;

#[tokio::test]
async fn each_fires_when_it_should_and_only_then() -> Result<()> {
    if tool("promtool").is_err() && std::env::var_os("CI").is_none() {
        // Written past the capture of output, which would hide it.
        return Ok(writeln!(std::io::stderr(), "NOT RUN: the alerts' tests need promtool on PATH, or apt-get")?);
    }
    let (release, directory) = (Release::render("ops", json!({})).await?, janitor::directory("alerts")?);
    fs::write(directory.path().join("rules.json"), release.object("PrometheusRule")["spec"].to_string())?;

    for alert in release.alerts() {
        let file = format!("{}.yaml", text(&alert["alert"]));
        let script = read(&format!("tests/data/alerts/{file}"))?;
        let parsed: Value = serde_saphyr::from_str(&script)?;
        let checks = items(&parsed["tests"]).flat_map(|test| items(&test["alert_rule_test"]));
        let (silent, firing): (Vec<_>, Vec<_>) =
            checks.filter(|it| it["alertname"] == alert["alert"]).partition(|it| it["exp_alerts"] == json!([]));
        assert!(!silent.is_empty() && !firing.is_empty(), "{file} must show the alert both firing and silent");

        let copy = directory.path().join(file);
        fs::write(&copy, script)?;
        assert_mentions(&run("promtool", ["test".into(), "rules".into(), copy]).await?, &["SUCCESS"]);
    }
    Ok(())
}

#[tokio::test]
async fn each_has_its_entry_in_the_runbook() -> Result<()> {
    let (release, runbook) = (Release::render("ops", json!({})).await?, read("docs/runbook.md")?);
    let entries: Vec<_> = runbook.lines().filter_map(|line| line.strip_prefix("### ")).collect();
    assert_eq!(entries, release.alerts().map(|it| text(&it["alert"])).collect::<Vec<_>>());
    for entry in entries {
        assert_eq!(release.alert(entry)["annotations"]["runbook"], format!("docs/runbook.md#{}", entry.to_lowercase()));
    }
    Ok(())
}

#[tokio::test]
async fn the_orphan_alert_outwaits_the_grace_that_is_set() -> Result<()> {
    let variable = json!([{"name": "LIZARD_OPERATOR_ORPHAN_GRACE", "value": "1d"}]);
    for (values, grace) in [
        (json!({}), 600),
        (json!({"extraArgs": ["--orphan-grace=1h30m"]}), 5400),
        (json!({"extraEnv": variable}), 86400),
        (json!({"extraArgs": ["--resync-interval=5s", "--orphan-grace", "90s"], "extraEnv": variable}), 90),
    ] {
        let release = Release::render("ops", values).await?;
        assert_eq!(release.alert("LizardOrphanedSandboxes")["for"], format!("{}s", 2 * grace + 600));
    }
    Ok(())
}

#[tokio::test]
async fn each_condition_arises_from_a_real_operator_s_troubles() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let operator = f.operator().flag("--cluster-id", CLUSTER_ID).start().await?;
    let release = Release::render(&f.identity.namespace, json!({"serviceMonitor": {"interval": "1s"}})).await?;
    let prometheus = Prometheus::start(&f, &[(&release, &[&operator])]).await?;
    let holding = async || {
        let mut names = Vec::new();
        for alert in release.alerts() {
            // No test can wait a quarter of an hour.
            if !prometheus.query(&text(&alert["expr"]).replace("15 * 60", "0")).await?.is_empty() {
                names.push(text(&alert["alert"]));
            }
        }
        Ok(names)
    };
    f.until("no condition to hold", holding, Vec::is_empty).await?;

    // It reads tags back only until it has seen them stored, so this comes first.
    f.lizard.configure(|it| it.drop_metadata = true).await?;
    f.apply(SANDBOX, "untagged", json!({})).await?;
    f.until("dropped tags", holding, |it| *it == ["LizardTagsDropped"]).await?;
    f.lizard.configure(|it| it.drop_metadata = false).await?;

    // A user's failure is counted, and is nobody's trouble.
    fail_a_job(&f).await?;
    prometheus.wait_for("lizard_stalled{reason='CommandFailed'}", 1.0).await?;
    assert!(!holding().await?.contains(&"LizardObjectsStalled"));

    populate(&f).await?;
    let troubles = [
        "LizardDeletionStuck",
        "LizardObjectsStalled",
        "LizardOrphanedSandboxes",
        "LizardOrphanedVolumes",
        "LizardOrphanedSnapshots",
    ];
    f.until("the fleet's troubles", holding, |it| *it == troubles).await?;
    start_by_hand(&f, ownership_tags(CLUSTER_ID, &f.name, "theirs", "0-other-other-0")).await?;
    let troubles = [&troubles[..], &["LizardDuplicateClusterID"]].concat();
    f.until("another cluster", holding, |names| *names == troubles).await?;
    f.apply(POLICY, "team", json!({"budget": {"usd": "0.000000001"}})).await?;
    let troubles = [&troubles[..], &["LizardBudgetNearlySpent"]].concat();
    f.until("a spent budget", holding, |it| *it == troubles).await?;
    f.lizard.inject(Fault::status(503)).await?;
    f.until("an outage", holding, |it| it.contains(&"LizardAccountDown")).await?;

    // The others outlast the leader for a while.
    operator.kill();
    f.until("no leader", holding, |it| it.contains(&"LizardNoLeader") && it.ends_with(&troubles)).await.map(drop)
}
