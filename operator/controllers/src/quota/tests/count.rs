//! A namespace's count. Most of its cases are in the simulation.

use jiff::Timestamp;
use lizard_crds::Sandbox;
use serde_json::json;

use crate::{
    quota::{AccountInventory, NamespaceQuota, Objects, RemoteUsage, Resource, Spend},
    remote::{Inventory, RemoteSandbox, Tags},
    testing::{self, at, rules},
};

#[test]
fn a_deletion_counts_though_another_account_of_the_project_has_an_older_list() {
    let settings = testing::settings();
    let mut quota = NamespaceQuota::default();
    let tags = Tags { cluster: "here".into(), namespace: "team".into(), name: "a".into(), nonce: "n".into() };
    let sandbox = lizard_client::Sandbox { id: "sb".into(), tags: Some(tags.entries().into()), ..Default::default() };
    let mut other = Inventory::new(settings.create_window);
    other.sandboxes.take_list(vec![RemoteSandbox::record(sandbox)], at(0), at(0));
    let mut own = other.clone();
    own.sandboxes.learn::<()>("sb", Ok(None), at(1)).unwrap();

    for (all, running) in [(vec![&other], 1), (vec![&other, &own], 0), (vec![&other], 0)] {
        let inventories: Vec<_> =
            all.into_iter().map(|inventory| AccountInventory { account: "a", inventory }).collect();
        quota.count(&RemoteUsage::new(&settings, &inventories, Timestamp::MIN, at(2)), "team", &Objects::default());
        assert_eq!(quota.queue.used()[Resource::Running], running);
    }
}

#[test]
fn a_job_that_finished_since_the_ledger_was_written_is_paid_for_once() {
    let settings = testing::settings();
    let inventory = Inventory::new(settings.create_window);
    let inventories = [AccountInventory { account: "default", inventory: &inventory }];
    let mut job = testing::object::<Sandbox>("job", json!({}));
    job.status.sandbox_id = Some("sb".into());
    job.status.price_per_hour = Some("3600".into());
    (job.status.start_time, job.status.completion_time) = (Some(at(10)), Some(at(40)));
    let objects = Objects { sandboxes: vec![&job], ..Objects::default() };

    for (ledger_until, usd) in [(0, 30.0), (25, 15.0), (40, 0.0), (50, 0.0)] {
        let mut quota = NamespaceQuota::default();
        quota.set_rules(rules(&[json!({"budget": {"usd": "100"}})]));
        quota.open(Spend::nothing(at(ledger_until)));
        // The last two counts come after the meter has forgotten the sandbox.
        for second in [60, 70, 4_000, 4_010] {
            quota.count(&RemoteUsage::new(&settings, &inventories, Timestamp::MIN, at(second)), "team", &objects);
            let spent = quota.summary().spend.unwrap().month;
            assert!((spent - usd).abs() < 1e-9, "{spent} at {second}, from a ledger until {ledger_until}");
        }
    }
}

#[test]
fn a_row_that_stays_after_its_end_is_paid_for_once_though_most_counts_leave_it_out() {
    let (settings, mut quota) = (testing::settings(), NamespaceQuota::default());
    quota.set_rules(rules(&[json!({"budget": {"usd": "100"}})]));
    quota.open(Spend::nothing(at(0)));
    let tags = Tags { cluster: "here".into(), namespace: "team".into(), name: "a".into(), nonce: "n".into() };
    let crashed = lizard_client::Sandbox {
        id: "sb".into(),
        state: lizard_client::State::Ended("crashed".into()),
        started_at: Some(at(0)),
        price_per_hour: Some(3600.0),
        tags: Some(tags.entries().into()),
        ..Default::default()
    };
    let mut inventory = Inventory::new(settings.create_window);
    inventory.sandboxes.take_list(vec![RemoteSandbox::record(crashed)], at(10), at(10));
    let inventories = [AccountInventory { account: "default", inventory: &inventory }];

    for (since, second) in [(at(5), 20), (at(20), 4_000), (Timestamp::MIN, 4_010), (Timestamp::MIN, 4_020)] {
        quota.count(&RemoteUsage::new(&settings, &inventories, since, at(second)), "team", &Objects::default());
        let spent = quota.summary().spend.unwrap().month;
        assert!((spent - 10.0).abs() < 1e-9, "{spent} at {second}");
    }
}
