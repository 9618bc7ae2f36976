//! kubectl as the oracle: it, the plugin and the operator get the same files and variables, and have to reach the same
//! server as the same user in the same namespace. The set-ups are in tests/data/connecting.

mod certificates;
mod proxies;
mod renewal;
mod servers;
mod setup;

use std::fs;

use lizard_tests::programs::repository;

use self::certificates::Certificates;
use self::setup::{Program, Setup};
use crate::support::*;

/// Tries every set-up of a file, and reports all that differ.
async fn compare(file: &str) -> Result<()> {
    let setups: Vec<Setup> =
        serde_saphyr::from_str(&fs::read_to_string(repository("tests/data/connecting").join(file))?)?;
    let (certificates, mut differences) = (Certificates::new()?, Vec::new());
    for setup in &setups {
        if setup.needs_ipv6() && !has_ipv6_loopback() {
            eprintln!("NOT RUN, since there is no ::1: {}", setup.name);
            continue;
        }
        let mut oracles_logins = Vec::new();
        for program in setup.programs() {
            let outcome = setup.run(program, &certificates).await.with_context(|| setup.name.clone())?;
            let mut is_right = outcome.reached == setup.reaches && outcome.logins.len() == setup.logins;
            if program == Program::Kubectl {
                // It tries a plugin again whose output it could not use.
                is_right |= setup.reaches.is_empty() && outcome.reached.is_empty();
                oracles_logins = outcome.logins.clone();
            } else {
                is_right &= oracles_logins.starts_with(&outcome.logins)
                    && setup.says.iter().all(|words| outcome.complaint.contains(words))
                    && !outcome.complaint.contains("s3cret");
            }
            if !is_right {
                differences
                    .push(format!("{}\n  {program:?} should reach {:?}: {outcome:?}", setup.name, setup.reaches));
            }
        }
    }
    assert!(differences.is_empty(), "\n{}", differences.join("\n"));
    Ok(())
}

#[tokio::test]
async fn files_are_found_read_and_merged_as_by_kubectl() -> Result<()> {
    compare("files.yaml").await
}

#[tokio::test]
async fn servers_are_reached_and_trusted_as_by_kubectl() -> Result<()> {
    compare("servers.yaml").await
}

#[tokio::test]
async fn users_log_in_as_with_kubectl() -> Result<()> {
    compare("users.yaml").await
}

#[tokio::test]
async fn a_pod_finds_its_cluster_and_namespace_as_kubectl_does() -> Result<()> {
    compare("pods.yaml").await
}

#[tokio::test]
async fn flags_take_the_place_of_fields_as_in_kubectl() -> Result<()> {
    compare("flags.yaml").await
}
