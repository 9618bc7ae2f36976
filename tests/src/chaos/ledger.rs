//! What the steps themselves say of their starts and results. `work` has the scripts that write it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use lizard_crds::names::phase;

use super::Evidence;
use super::work::read_ledger;
use crate::{Fixture, Object};

/// By name: the output of each job that has ended, and the ledger of each Sandbox with steps that runs.
pub async fn collect(fixture: &Fixture, objects: &[Object]) -> Result<BTreeMap<String, String>> {
    let mut ledgers = BTreeMap::new();
    for object in objects.iter().filter(|object| object["spec"]["setup"].is_array() || is_job(object)) {
        let text = match object.phase() {
            phase::RUNNING => fixture.lizard.run(object.id(), &read_ledger()).await,
            _ => fixture.secret_value(object.text("/status/outputSecretName"), "output").await,
        };
        // The audit shows the error in place of what it looked for.
        ledgers.insert(object.name().to_owned(), text.unwrap_or_else(|error| format!("{error:#}")));
    }
    Ok(ledgers)
}

fn is_job(object: &Object) -> bool {
    !object.text("/spec/tags/result").is_empty()
}

/// Each is a step and the boot in which it started.
fn starts(ledger: &str) -> impl Iterator<Item = &str> {
    ledger.lines().filter_map(|line| line.strip_prefix("started "))
}

impl Evidence {
    pub(super) fn step_starts(&self) -> usize {
        self.ledgers.values().flat_map(|ledger| starts(ledger)).count()
    }

    pub(super) fn started_twice(&self) -> Vec<String> {
        let repeats = self.ledgers.iter().flat_map(|(name, ledger)| {
            let mut seen = BTreeSet::new();
            starts(ledger).filter(move |start| !seen.insert(*start)).map(move |start| format!("{start} in {name}"))
        });
        repeats.collect()
    }

    pub(super) fn wrong_results(&self) -> Vec<String> {
        let wrong = self.objects.iter().filter(|object| is_job(object)).filter_map(|job| {
            let (code, output) = (&job["status"]["exitCode"], self.ledger(job));
            let (wanted_code, word) = (job.text("/spec/tags/exit-code"), job.text("/spec/tags/result"));
            let is_right = code.as_u64() == wanted_code.parse().ok() && output.ends_with(&format!("result {word}\n"));
            (!is_right).then(|| format!("{} has {code} and {output:?}, not {wanted_code} and {word}", job.name()))
        });
        wrong.collect()
    }

    /// Servers that are said to run, and whose command has not started since they were last resumed.
    pub(super) fn idle_servers(&self) -> Vec<String> {
        let is_server =
            |object: &&Object| object["spec"]["restartPolicy"] == "Always" && object.phase() == phase::RUNNING;
        let idle = self.objects.iter().filter(is_server).filter(|server| {
            let ledger = self.ledger(server);
            let boot = ledger.lines().find_map(|line| line.strip_prefix("boot "));
            !boot.is_some_and(|boot| starts(ledger).any(|start| start.strip_prefix("command ") == Some(boot)))
        });
        idle.map(|object| format!("{} has not run its command in this boot: {:?}", object.name(), self.ledger(object)))
            .collect()
    }

    fn ledger(&self, object: &Object) -> &str {
        self.ledgers.get(object.name()).map_or("", String::as_str)
    }
}
