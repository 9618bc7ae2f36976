//! The benchmark at its smallest, so that it still runs when it is needed. Only counts are looked at, never times.

use std::time::Duration;

use futures::future::try_join_all;
use lizard_tests::speed::{BatchSizes, Options, Round, Scenario, plot, report};

use crate::support::*;

#[tokio::test]
async fn every_scenario_runs_and_every_target_without_a_peer_gets_a_figure() -> Result<()> {
    let options = Options {
        burst: 3,
        fleet: 5,
        rate: 2,
        duration: Duration::from_secs(2),
        callers: 2,
        stream_bytes: 1 << 20,
        batch: BatchSizes {
            small: 1,
            medium: 3,
            large: 9_000,
            places: 2,
            job_time: Duration::ZERO,
            large_time: Duration::ZERO,
        },
        with_peers: false,
        cluster: Some(lizard_tests::Cluster::shared().await?),
    };
    let scenarios = [
        Scenario::Burst,
        Scenario::Steady,
        Scenario::Fleet,
        Scenario::Tenants,
        Scenario::Queue,
        Scenario::Expiry,
        Scenario::Sleep,
        Scenario::Batch,
        Scenario::LargeBatch,
        Scenario::Outputs,
        Scenario::Gateway,
        Scenario::Commands,
        Scenario::Jobs,
        Scenario::Flood,
    ];
    let rounds = try_join_all(scenarios.map(|scenario| Round::run(scenario, 0, &options))).await?;

    let figure = |name: &str| rounds.iter().find_map(|round| round.figures.get(name).copied());
    for (name, expected) in [
        ("operator writes for each start", 2.0),
        ("floor writes for each start", 2.0),
        ("operator creates beyond the two new ones", 0.0),
        ("operator requests about settled sandboxes", 0.0),
        ("operator sandboxes left", 3.0),
        ("E2B execs for each command", 1.0),
        ("floor sandboxes left", 3.0),
    ] {
        assert_eq!(figure(name), Some(expected), "{name}");
    }
    for row in report(&rounds).lines() {
        assert_eq!(row.contains("not measured"), row.contains("Kopf") || row.contains("nginx"), "{row}");
    }
    assert_eq!(plot(&rounds).map(|svg| svg.matches("fill=\"none\"").count()), Some(2), "curves");
    Ok(())
}
