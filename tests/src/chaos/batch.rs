//! Two batches that share a limit, while their sandboxes are lost at random. One runs to its end, and the other is deleted
//! in mid-run. Whoever calls this kills the operator meanwhile, so every request here is repeated until it is answered.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use lizard_crds::names::{BATCH_LABEL, INDEX_LABEL, phase, tag};
use lizard_emulator::control::{Meddle, Sandbox, State};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{BATCH, Emulator, Namespace, Object, POLICY, SANDBOX};

const PLACES: usize = 4;
const LIMIT: usize = 6;
/// As many as do not count, so that the result of each item is known beforehand.
const LOSSES: usize = 3;
const GLANCE: Duration = Duration::from_millis(500);
/// Several create windows, and the operator's longest backoff.
const LONGEST_STANDSTILL: Duration = Duration::from_secs(300);
/// Of four items, one always fails, and one fails at its first try.
const JOB: &str = "sleep 1; case $((LIZARD_ITEM_INDEX % 4)).$LIZARD_ITEM_ATTEMPT in 1.* | 2.1) exit 7;; esac";

/// Applies the policy and the batches. The first has `count` items.
pub async fn begin(namespace: &Namespace, count: usize) -> Result<()> {
    namespace.apply(POLICY, "limit", json!({"limits": {"running": LIMIT}})).await?;
    namespace.ready(POLICY, "limit").await?;
    let template = json!({"sandbox": {"template": "base", "command": ["sh", "-c", JOB]}});
    for (name, count) in [("whole", count), ("cut", 1_000)] {
        let spec = json!({"template": template, "count": count, "parallelism": PLACES, "backoffLimit": 1});
        namespace.apply(BATCH, name, spec).await?;
    }
    Ok(())
}

/// Sees both batches to their end, and gives what is wrong with them.
pub async fn see_through(namespace: &Namespace, lizard: &Emulator, seed: u64) -> Result<Vec<String>> {
    let (mut dice, mut lost) = (fastrand::Rng::with_seed(seed), BTreeSet::new());
    let (mut last_seen, mut moved_at) = (Vec::new(), Instant::now());
    loop {
        sleep(GLANCE).await;
        ensure!(moved_at.elapsed() < LONGEST_STANDSTILL, "the batches stand still: {last_seen:#?}");
        let (Ok(batches), Ok(sandboxes)) = (namespace.list(BATCH).await, namespace.list(SANDBOX).await) else {
            continue;
        };
        match &batches[..] {
            [whole] if whole["status"]["completionTime"].is_string() => {
                let Ok(sandboxes) = namespace.list(SANDBOX).await else { continue };
                return Ok(audit(whole, &sandboxes, &lizard.state().await?, &namespace.name));
            }
            [cut, _] if cut["status"]["succeeded"].as_u64() > Some(0) => drop(namespace.delete(BATCH, "cut").await),
            _ => {}
        }
        let running =
            sandboxes.iter().filter(|sandbox| sandbox.phase() == phase::RUNNING && !lost.contains(sandbox.id()));
        if let Some(victim) = dice.choice(running.collect::<Vec<_>>())
            && lost.len() < LOSSES
            && lizard.meddle(Meddle::RemoveSandbox { id: victim.id().to_owned() }).await.is_ok()
        {
            lost.insert(victim.id().to_owned());
        }
        if batches != last_seen {
            (last_seen, moved_at) = (batches, Instant::now());
        }
    }
}

fn audit(whole: &Object, sandboxes: &[Object], lizard: &State, namespace: &str) -> Vec<String> {
    let mut faults = Vec::new();
    let total = whole["spec"]["count"].as_u64().unwrap_or_default();
    let failed: Vec<_> = (1..total).step_by(4).map(|index| index.to_string()).collect();
    if whole.text("/status/failedIndexes") != failed.join(",")
        || whole["status"]["succeeded"] != total - failed.len() as u64
    {
        faults.push(format!("only the items {failed:?} should have failed: {whole:?}"));
    }

    let mut tries = BTreeMap::<_, BTreeMap<u32, _>>::new();
    for sandbox in sandboxes {
        let labels = &sandbox["metadata"]["labels"];
        if labels[BATCH_LABEL] != "whole" {
            faults.push(format!("{} has outlived its batch", sandbox.name()));
        }
        let mut variables = sandbox["spec"]["env"].as_array().into_iter().flatten();
        let attempt = variables.find(|variable| variable["name"] == "LIZARD_ITEM_ATTEMPT");
        let attempt = attempt.and_then(|variable| variable["value"].as_str()?.parse().ok()).unwrap_or_default();
        tries.entry(labels[INDEX_LABEL].to_string()).or_default().insert(attempt, sandbox.phase());
    }
    let ran_on =
        tries.iter().filter(|(_, phases)| phases.values().rev().skip(1).any(|phase| *phase == phase::SUCCEEDED));
    faults.extend(ran_on.map(|(index, phases)| format!("item {index} ran again after it had succeeded: {phases:?}")));

    let is_ours = |sandbox: &&Sandbox| sandbox.tags.get(tag::NAMESPACE).is_some_and(|tagged| tagged == namespace);
    faults.extend(lizard.sandboxes.iter().filter(is_ours).map(|sandbox| format!("{} is left at Lizard", sandbox.id)));
    let ended = lizard.ended_sandboxes.iter().filter(|ended| is_ours(&&ended.last));
    let lives: Vec<(&Sandbox, Timestamp)> = ended.map(|ended| (&ended.last, ended.at)).collect();
    let mut nonces = BTreeMap::new();
    for (sandbox, _) in &lives {
        let (name, nonce) = (&sandbox.tags[tag::NAME], &sandbox.tags[tag::START]);
        if nonces.insert(name, nonce).is_some_and(|other| other != nonce) {
            faults.push(format!("the try {name} was started twice"));
        }
        let alive = lives.iter().filter(|(other, end)| other.started <= sandbox.started && sandbox.started < *end);
        let names: Vec<_> = alive.map(|(other, _)| &other.tags[tag::NAME]).collect();
        // A twin takes room under the limit, but is no further item.
        let of_whole: BTreeSet<_> = names.iter().filter(|name| name.starts_with("whole-")).collect();
        if names.len() > LIMIT || of_whole.len() > PLACES {
            faults.push(format!("these ran at once: {names:?}"));
        }
    }
    faults
}
