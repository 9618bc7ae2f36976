//! What the SDK's users and the plugin's users read for each of the operator's messages about a Sandbox, as a snapshot.
//!
//! A message that is new is left out until `UPDATE_EXPECT=1` rewrites the snapshot. Read that diff as a user would.

use std::collections::BTreeSet;
use std::fs;

use futures::{StreamExt, TryStreamExt, future, stream};
use kube::api::Patch;
use lizard_tests::programs::repository;

use crate::support::*;

const SNAPSHOT: &str = "tests/data/user-messages.txt";
const NOON: &str = "2020-01-01T12:00:00Z";
/// A caller of the gateway has no manifest.
const NOT_FOR_CALLERS: [&str; 5] = ["annotat", "the spec", "updatePolicy", "accountRef:", "egress: Open\n"];
const SECOND_REMEDIES: [&str; 8] =
    [", or ask", ", or wait", ", or end", ", or delete", ", or give", ", or set", ", or remove", ", or apply"];

/// The lines of the planners' snapshots that say why a Sandbox is not Ready: `Reason (State): message`.
fn operators_messages() -> Result<BTreeSet<String>> {
    let mut lines = BTreeSet::new();
    for file in fs::read_dir(repository("operator/controllers/messages"))? {
        let file = file?;
        if ["sandbox-", "quota"].iter().any(|start| file.file_name().to_string_lossy().starts_with(start)) {
            lines.extend(fs::read_to_string(file.path())?.lines().map(str::to_owned));
        }
    }
    lines.retain(|line| !line.contains(" (Ready): ") && !line.contains(" (Event): "));
    Ok(lines)
}

/// Makes a Sandbox whose status has this line.
async fn stage(g: &GatewayFixture, name: &str, line: &str) -> Result<()> {
    let (reason, rest) = line.split_once(" (").context("no reason")?;
    let (state, message) = rest.split_once("): ").context("no state")?;
    let (phase, types): (_, &[&str]) = match state {
        "Progressing" => ("Pending", &["Reconciling"]),
        "Stalled" => ("Pending", &["Stalled"]),
        "Paused" => ("Paused", &["Paused"]),
        "Failed" => ("Failed", &["Finished", "Stalled"]),
        _ => ("Expired", &["Finished"]),
    };
    let condition = |type_| {
        json!({
            "type": type_, "status": "True", "reason": reason, "message": message,
            "observedGeneration": 1, "lastTransitionTime": NOON,
        })
    };
    let mut status =
        json!({"observedGeneration": 1, "phase": phase, "conditions": Vec::from_iter(types.iter().map(condition))});
    if types.contains(&"Finished") {
        status["completionTime"] = NOON.into();
    }
    if matches!(reason, "CommandFailed" | "SetupFailed" | "DeadlineExceeded") {
        status["outputSecretName"] = "a-output".into();
    }
    g.apply(SANDBOX, name, json!({})).await?;
    g.api(SANDBOX).patch_status(name, &Default::default(), &Patch::Merge(json!({"status": status}))).await?;
    Ok(())
}

async fn through_the_gateway(g: &GatewayFixture, name: &str) -> Result<String> {
    let (status, reply) = g.door.call(&format!("POST /api/sandboxes/{name}/exec"), json!({"cmd": "true"})).await?;
    Ok(format!("    SDK: {status} {}\n", reply["error"].as_str().context("no error")?))
}

/// `exec` would wait for a Sandbox that is on its way, so that one is looked at with `status`.
async fn through_the_plugin(person: &Person, name: &str, line: &str) -> Result<String> {
    let (command, text) = if line.contains(" (Progressing): ") {
        let status = person.ok(&format!("status {name}")).await?;
        let is_about_the_cause = |line: &&str| line.contains("Why: ") || line.contains("What to do: ");
        ("status", Vec::from_iter(status.lines().filter(is_about_the_cause)).join("\n"))
    } else {
        ("exec", person.fails(&format!("exec {name} -- true")).await?)
    };
    Ok(text.lines().map(|line| format!("    {command}: {}\n", line.trim())).collect())
}

#[tokio::test]
async fn each_reason_reaches_the_sdk_and_the_plugin_with_one_thing_to_do() -> Result<()> {
    let g = GatewayFixture::on(Fixture::without_operator().await?, &[("--create-wait", "1s")]).await?;
    let (person, mut lines) = (Person::join(&g).await?, operators_messages()?);
    if std::env::var_os("UPDATE_EXPECT").is_none() {
        let pinned = fs::read_to_string(repository(SNAPSHOT))?;
        lines.retain(|line| pinned.lines().any(|pinned| pinned == line));
    }
    let cases = Vec::from_iter(lines.iter().zip(100..).map(|(line, number)| (format!("box-{number}"), line)));
    for (name, line) in &cases {
        stage(&g, name, line).await?;
    }
    let replies = future::try_join_all(cases.iter().map(|(name, _)| through_the_gateway(&g, name))).await?;
    let complaints = stream::iter(&cases).map(|(name, line)| through_the_plugin(&person, name, line));
    let complaints: Vec<_> = complaints.buffered(2).try_collect().await?;

    let (mut transcript, mut faults) = (String::new(), Vec::new());
    for (((name, line), reply), complaint) in cases.iter().zip(replies).zip(complaints) {
        let entry = format!("{line}\n{reply}{complaint}").replace(name, "box").replace(&g.name, "team");
        if NOT_FOR_CALLERS.iter().any(|words| reply.contains(words))
            || SECOND_REMEDIES.iter().any(|words| entry.contains(words))
        {
            faults.push(entry.clone());
        }
        transcript += &entry;
    }
    transcript += &format!("Removed\n{}", through_the_gateway(&g, "box").await?);
    expect_test::expect_file![repository(SNAPSHOT)].assert_eq(&transcript);
    assert!(faults.is_empty(), "these offer two remedies, or one that their reader cannot use:\n{}", faults.concat());
    Ok(())
}
