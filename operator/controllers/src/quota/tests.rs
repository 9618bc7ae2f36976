//! Rules case by case, and the queue and the meter against models. Most of the count is in the simulation.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use lizard_crds::{Network, OnExceeded, Period, Reason, Sandbox};
use lizard_daemon::time::{Moment, seconds};
use lizard_runtime::ReservationOutcome;
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use crate::{
    quota::{
        AccountInventory, Amounts, Claim, Meter, NamespaceQuota, Objects, QueuePosition, QuotaQueue, RemoteUsage,
        Resource, Rules, Run, SandboxRequest, Spend, Subject, UnconfirmedRun, Usage, VolumeRequest, Wait, bounds,
    },
    remote::{Call, Inventory, RemoteSandbox, Tags},
    testing::{self, at, lifetime, rules},
};

#[test]
fn a_refusal_names_the_policy_the_rule_and_what_is_allowed() {
    let listing = |host| json!({"egress": "AllowList", "allowedHosts": ["a.example.com", host]});
    let hosts = json!({"allowed": {"hosts": ["*.example.com"]}});
    for (policy, network, expected) in [
        (json!({}), Value::Null, ""),
        (json!({"allowed": {"templates": ["base", "interpreter"], "maxLifetime": "1h"}}), Value::Null, ""),
        (json!({"allowed": {"templates": ["codex"]}}), Value::Null, r#"template "base": allowed.templates is [codex]"#),
        (json!({"allowed": {"sizes": []}}), Value::Null, r#"the size "small": allowed.sizes is []"#),
        (json!({"allowed": {"regions": ["a", "b"]}}), Value::Null, r#"the region "us": allowed.regions is [a, b]"#),
        (json!({"allowed": {"maxLifetime": "59m"}}), Value::Null, "a lifetime of 1h: allowed.maxLifetime is 59m"),
        (json!({"allowed": {"egress": ["None"]}}), Value::Null, "without network has: allowed.egress is [None]"),
        (json!({"allowed": {"egress": ["None"]}}), json!({"egress": "None"}), ""),
        (hosts.clone(), json!({"egress": "Open"}), "egress: Open: allowed.egress is [AllowList, None]"),
        (hosts.clone(), listing("b.example.com"), ""),
        (hosts, listing("example.org"), r#"the host "example.org": allowed.hosts is [*.example.com]"#),
        (json!({"allowed": {"egress": ["Open"], "hosts": []}}), Value::Null, ""),
        (json!({"allowed": {"accounts": ["a"]}}), Value::Null, r#"the account "default": allowed.accounts is [a]"#),
        (json!({"limits": {"vcpus": 2, "running": 1, "snapshots": 0}}), Value::Null, ""),
        (json!({"limits": {"vcpus": 1}}), Value::Null, "has limits.vcpus: 1, and this alone needs 2"),
        (json!({"limits": {"running": 0}}), Value::Null, "needs 1. Ask a cluster admin to raise it"),
        (json!({"limits": {"running": 0}}), Value::Null, "has limits.running: 0"),
        (json!({"limits": 7}), Value::Null, "cannot be read"),
    ] {
        let network: Option<Network> = serde_json::from_value(network).unwrap();
        let request = SandboxRequest { network: network.as_ref(), ..request() };
        // A policy that allows everything changes nothing.
        let refusal = rules(&[json!({}), policy.clone()]).judge_sandbox(&request).err();
        let message = refusal.map(|cause| cause.message).unwrap_or_default();
        assert_eq!(message.starts_with(r#"SandboxPolicy "p1" "#), !expected.is_empty(), "{policy}: {message}");
        assert!(message.contains(expected), "{policy}: {message}");
    }
}

fn request() -> SandboxRequest<'static> {
    let template = Some("base");
    let size = Some("small");
    let region = Some("us");
    SandboxRequest {
        namespace: "team",
        template,
        size,
        region,
        network: None,
        lifetime: lifetime("1h"),
        account: "default",
        environment: None,
    }
}

#[test]
fn what_cannot_be_counted_or_has_no_policy_is_refused() {
    let reason = |rules: &Rules, request| rules.judge_sandbox(&request).map_err(|cause| cause.reason);
    let odd = SandboxRequest { size: Some("huge"), ..request() };
    assert_eq!(reason(&rules(&[json!({"limits": {"running": 1}})]), odd), Ok(()));
    assert_eq!(reason(&rules(&[json!({"limits": {"vcpus": 99}})]), odd), Err(Reason::NotAllowed));
    let nowhere = rules(&[json!({"allowed": {"regions": []}})]);
    assert_eq!(reason(&nowhere, SandboxRequest { region: None, ..request() }), Err(Reason::RegionNotAllowed));

    let required = Rules::new(Vec::new(), true);
    assert_eq!(reason(&required, request()), Err(Reason::PolicyRequired));
    assert_eq!(required.judge_snapshot("default").map_err(|cause| cause.reason), Err(Reason::PolicyRequired));
}

#[test]
fn a_name_of_the_whole_project_needs_every_policy_s_leave() {
    let naming = |names: Value| json!({"allowed": {"projectEnvironments": names, "existingVolumes": names}});
    for (policies, expected) in [
        (vec![], false),
        (vec![json!({})], false),
        (vec![naming(json!(["other"]))], false),
        (vec![naming(json!(["prod"])), naming(json!(["*"]))], true),
        (vec![naming(json!(["*"])), json!({"limits": {}})], false),
    ] {
        let volume = VolumeRequest {
            namespace: "team",
            size_gb: 1,
            region: None,
            account: "default",
            existing_name: Some("prod"),
        };
        let rules = rules(&policies);
        let sandbox = SandboxRequest { environment: Some("prod"), ..request() };
        assert_eq!(
            [rules.judge_sandbox(&sandbox).is_ok(), rules.judge_volume(&volume).is_ok()],
            [expected; 2],
            "{policies:?}"
        );
    }
}

#[test]
fn the_first_default_by_name_wins_within_what_all_allow() {
    let all = rules(&[
        json!({"defaults": {"size": "nano"}, "allowed": {"regions": ["a", "b"]}}),
        json!({"defaults": {"size": "big", "template": "base"}, "allowed": {"regions": ["b"], "maxLifetime": "5m"}}),
    ]);
    let defaults = json!(all.defaults(&testing::settings().defaults));
    assert_eq!(defaults, json!({"template": "base", "size": "nano", "lifetime": "5m", "region": "b"}));
}

fn position(age: usize) -> QueuePosition {
    QueuePosition::of(&testing::object::<Sandbox>(&format!("{age:03}"), json!({})))
}

fn start(nonce: usize, size: &str) -> Claim {
    let subject = Subject::Start { nonce: nonce.to_string(), attempts: 1 };
    Claim {
        subject,
        amounts: Amounts::sandbox(size),
        charge: None,
        account: "default".into(),
        is_wake: false,
        unseen_lifetime: None,
        at: at(0),
        until: at(120),
    }
}

fn usage(running: &BTreeMap<usize, Amounts>) -> Usage {
    let things = running.iter().map(|(nonce, amounts)| (nonce.to_string(), *amounts)).collect();
    Usage { things, listed: Resource::iter().map(|resource| ("default".into(), resource)).collect() }
}

#[test]
fn in_any_order_of_passes_no_limit_is_passed_nobody_is_overtaken_and_all_start() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let limits = rules(&[json!({"limits": {"running": rng.u8(1..6), "vcpus": rng.u8(8..20)}})]);
        let claims: Vec<_> = (0..20).map(|age| start(age, rng.choice(["nano", "small", "large"]).unwrap())).collect();
        let mut queue = QuotaQueue::default();
        let mut running = BTreeMap::new();
        claims.iter().enumerate().for_each(|(age, claim)| queue.expect(position(age), claim.amounts));
        let (mut waiting, mut woken): (Vec<_>, Vec<_>) = ((0..20).collect(), (0..20).collect());
        queue.recount(usage(&running), Vec::new());

        for _ in 0..2_000 {
            rng.shuffle(&mut woken);
            match rng.u8(..4) {
                0 => drop(rng.choice(running.keys().copied().collect::<Vec<_>>()).map(|index| running.remove(&index))),
                1 => {
                    queue.recount(usage(&running), Vec::new());
                    let due = queue.due(&limits, at(0));
                    woken.extend(waiting.iter().filter(|age| due.contains(&&position(**age))));
                }
                _ => {
                    let Some(age) = woken.pop().filter(|age| waiting.contains(age)) else { continue };
                    if queue.reserve(&limits, position(age), &claims[age], Call::None).is_ok() {
                        queue.settle(&position(age), &claims[age], ReservationOutcome::Used);
                        queue.leave(&position(age));
                        running.insert(age, claims[age].amounts);
                        waiting.retain(|other| *other != age);
                        let older = waiting.iter().filter(|other| **other < age).map(|other| claims[*other].amounts);
                        let total: Amounts = running.values().copied().chain(older).sum();
                        let fits = |resource| total[resource] <= limits.limit(resource).unwrap().0;
                        assert!(total.resources().all(fits), "seed {seed}: {age} left no room for those before it");
                    }
                }
            }
        }
        assert_eq!(waiting, [0; 0], "seed {seed}");
    }
}

/// The claim of a create at this second.
fn create(nonce: usize, second: i64) -> Claim {
    Claim { amounts: Amounts::sandbox("nano").plus(Amounts::START), at: at(second), ..start(nonce, "nano") }
}

#[test]
fn exactly_those_are_woken_that_would_be_let_in() {
    for seed in 0..500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let limits =
            json!({"running": rng.u8(1..8), "vcpus": rng.u8(8..20), "startsPerDay": rng.u8(1..8), "volumeGB": 2});
        let (limits, mut queue) = (rules(&[json!({"limits": limits})]), QuotaQueue::default());
        queue.merge_starts(&Default::default());
        queue.recount(usage(&BTreeMap::new()), Vec::new());
        // Half of the queues hold only starts.
        let sorts = if rng.bool() { 0..5 } else { 2..5 };
        let claims = Vec::from_iter((0..20).map(|age| {
            let plain = start(age, rng.choice(["nano", "small", "large"]).unwrap());
            match rng.u8(sorts.clone()) {
                0 => Claim { subject: Subject::Resume { id: age.to_string() }, is_wake: rng.bool(), ..plain },
                1 => Claim { subject: Subject::Volume { name: age.to_string() }, amounts: Amounts::volume(1), ..plain },
                _ => Claim { amounts: plain.amounts.plus(Amounts::START), ..plain },
            }
        }));
        let reserve = |queue: &mut QuotaQueue, age| queue.reserve(&limits, position(age), &claims[age], Call::None);
        let (admitted, waiting): (Vec<_>, Vec<_>) = (0..20).partition(|age| reserve(&mut queue, *age).is_ok());
        for age in admitted {
            queue.settle(&position(age), &claims[age], ReservationOutcome::Used);
        }
        queue.keep_for_successor(&position(rng.usize(..20)).uid, rng.bool().then_some(Amounts::sandbox("nano")));
        queue.recount(usage(&BTreeMap::new()), Vec::new());

        assert_eq!(queue.queued(), waiting.len(), "seed {seed}");
        for age in waiting {
            let is_woken = queue.due(&limits, at(0)).contains(&&position(age));
            assert_eq!(is_woken, reserve(&mut queue.clone(), age).is_ok(), "seed {seed}: {age}");
        }
    }
}

#[test]
fn starts_wait_in_order_for_the_window_and_only_those_with_a_place_are_woken() {
    let limits = rules(&[json!({"limits": {"startsPerMinute": 2, "startsPerDay": 5}})]);
    let mut queue = QuotaQueue::default();
    for age in 0..7 {
        assert_eq!(queue.reserve(&limits, position(age), &create(age, 0), Call::None), Err(Wait::ForLedger));
    }
    queue.merge_starts(&Default::default());
    let mut started = Vec::new();
    let mut wakes = 0;
    let mut next = Some(at(0));
    while let Some(now) = next {
        let second = now.duration_since(at(0)).as_secs();
        queue.starts.as_mut().unwrap().advance(now);
        queue.recount(usage(&BTreeMap::new()), Vec::new());
        let due: Vec<_> = (0..7).rev().filter(|age| queue.due(&limits, now).contains(&&position(*age))).collect();
        wakes += due.len();
        for age in due {
            let claim = create(age, second);
            if queue.reserve(&limits, position(age), &claim, Call::None).is_ok() {
                queue.settle(&position(age), &claim, ReservationOutcome::Used);
                queue.leave(&position(age));
                started.push((age, second));
            }
        }
        next = queue.starts.as_ref().unwrap().next_expiry();
    }
    started.sort_unstable();
    assert_eq!(started, [(0, 0), (1, 0), (2, 61), (3, 61), (4, 122), (5, 87_000), (6, 87_000)]);
    // All seven hear that the ledger has been read, and then five that their turn has come.
    assert_eq!(wakes, 12);
}

#[test]
fn a_start_that_was_refused_does_not_count_and_one_that_waits_for_the_window_holds_back_no_resume() {
    let limits = rules(&[json!({"limits": {"startsPerDay": 1, "running": 2}})]);
    let mut queue = QuotaQueue::default();
    queue.merge_starts(&Default::default());
    queue.recount(usage(&BTreeMap::new()), Vec::new());
    for (age, outcome) in [(0, ReservationOutcome::Unused), (1, ReservationOutcome::Used)] {
        queue.reserve(&limits, position(age), &create(age, 0), Call::None).unwrap();
        queue.leave(&position(age));
        queue.settle(&position(age), &create(age, 0), outcome);
    }
    queue.recount(usage(&BTreeMap::from([(1, Amounts::sandbox("nano"))])), Vec::new());
    assert!(queue.reserve(&limits, position(2), &create(2, 0), Call::None).is_err());
    let resume = Claim { subject: Subject::Resume { id: "paused".into() }, ..start(3, "nano") };
    assert_eq!(queue.reserve(&limits, position(3), &resume, Call::None), Ok(()));
    assert_eq!(queue.used()[Resource::StartsPerDay], 1);
}

#[test]
fn a_wake_goes_ahead_of_queued_starts_and_behind_older_wakes() {
    let limits = rules(&[json!({"limits": {"running": 1}})]);
    let wake =
        |id: usize| Claim { subject: Subject::Resume { id: id.to_string() }, is_wake: true, ..start(id, "nano") };
    let mut queue = QuotaQueue::default();
    queue.recount(usage(&BTreeMap::from([(9, Amounts::sandbox("nano"))])), Vec::new());
    let claims = [start(0, "nano"), wake(1), wake(2)];
    for (age, claim) in claims.iter().enumerate() {
        assert!(queue.reserve(&limits, position(age), claim, Call::None).is_err());
    }

    for first in [1, 2, 0] {
        queue.recount(usage(&BTreeMap::new()), Vec::new());
        assert_eq!(queue.due(&limits, at(0)), [&position(first)]);
        if first != 0 {
            assert!(queue.reserve(&limits, position(0), &claims[0], Call::None).is_err(), "the start overtook a wake");
        }
        queue.reserve(&limits, position(first), &claims[first], Call::None).unwrap();
        queue.settle(&position(first), &claims[first], ReservationOutcome::Used);
        queue.leave(&position(first));
    }
}

#[test]
fn one_whose_account_is_in_trouble_keeps_its_place_only_before_its_like() {
    let limits = rules(&[json!({"limits": {"running": 1}})]);
    let mut queue = QuotaQueue::default();
    assert_eq!(queue.reserve(&limits, position(0), &start(0, "nano"), Call::Upkeep), Err(Wait::ForList));
    queue.recount(usage(&BTreeMap::new()), Vec::new());
    assert_eq!(queue.due(&limits, at(0)), [&position(0)]);
    queue.reserve(&limits, position(0), &start(0, "nano"), Call::Upkeep).unwrap();
    queue.settle(&position(0), &start(0, "nano"), ReservationOutcome::Held);
    assert_eq!(queue.reservations(), []);

    queue.recount(usage(&BTreeMap::new()), Vec::new());
    assert!(queue.reserve(&limits, position(2), &start(2, "nano"), Call::Upkeep).is_err());
    assert_eq!(queue.reserve(&limits, position(1), &start(1, "nano"), Call::None), Ok(()));
}

#[test]
fn a_call_under_way_counts_whatever_a_recount_finds_and_no_longer_even_if_its_object_has_gone() {
    let limits = rules(&[json!({"limits": {"running": 1}})]);
    let mut queue = QuotaQueue::default();
    let claim = start(0, "nano");
    queue.recount(usage(&BTreeMap::new()), Vec::new());
    queue.reserve(&limits, position(0), &claim, Call::None).unwrap();
    queue.recount(usage(&BTreeMap::new()), Vec::new());
    assert_eq!((queue.used(), queue.reservations()), (claim.amounts, &[claim.clone()][..]));

    queue.leave(&position(0));
    queue.settle(&position(0), &claim, ReservationOutcome::Unused);
    assert_eq!(queue.reservations(), []);
}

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

#[test]
fn the_meter_is_exact_through_restarts_and_the_end_of_a_month() {
    let midnight: Timestamp = "2027-02-01T00:00:00Z".parse().unwrap();
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut now = midnight.minus(seconds(rng.i64(0..7_200)));
        let mut span = |most| SignedDuration::from_millis(rng.i64(1..most));
        let run = |id: i32| {
            let started = now.plus(span(7_200_000));
            let until = Some(started.plus(span(3_600_000)));
            Run {
                id: id.to_string(),
                usd_per_hour: 0.1,
                started,
                resumed: None,
                until,
                is_paused: false,
                is_seen: true,
            }
        };
        let runs: Vec<Run> = (0..10).map(run).collect();
        let mut meter = Meter::new(Spend::nothing(now));
        let mut stored = meter.spend;
        for _ in 0..40 {
            now = now.plus(SignedDuration::from_millis(rng.i64(0..600_000)));
            let begun: Vec<_> = runs.iter().filter(|run| run.started <= now).cloned().collect();
            meter.read(&begun, seconds(60), now);
            let first = bounds(Period::Day, now).0;
            let hours =
                |run: &Run| run.started.max(first).wait_until(run.until.unwrap().min(now)).as_secs_f64() / 3600.0;
            let truth = runs.iter().map(hours).sum::<f64>() * 0.1;
            assert!((meter.spend.day - truth).abs() < 1e-9 && meter.spend.month == meter.spend.day, "seed {seed}");
            match rng.u8(..4) {
                0 => stored = meter.spend,
                1 => meter = Meter::new(stored),
                _ => {}
            }
        }
    }
}

#[test]
fn a_pause_costs_nothing_and_a_sandbox_that_is_never_seen_again_costs_no_more_than_its_deadline_allows() {
    let run = Run {
        id: "a".into(),
        usd_per_hour: 3600.0,
        started: at(0),
        resumed: None,
        until: None,
        is_paused: false,
        is_seen: true,
    };
    let mut meter = Meter::new(Spend::nothing(at(0)));
    for (second, run, spent) in [
        (10, run.clone(), 10.0),
        (20, Run { until: Some(at(12)), is_paused: true, ..run.clone() }, 12.0),
        (40, Run { resumed: Some(at(35)), ..run.clone() }, 17.0),
        (900, Run { resumed: Some(at(35)), is_seen: false, ..run }, 157.0),
    ] {
        meter.read(&[run], seconds(60), at(second));
        assert!((meter.spend.month - spent).abs() < 1e-9, "at {second}: {:?}", meter.spend);
    }
}

#[test]
fn a_sandbox_that_only_a_later_leader_finds_is_paid_for_from_its_start() {
    let unconfirmed = [UnconfirmedRun { id: "nonce".into(), usd_per_hour: 3_600.0, since: at(10) }];
    let mut meter = Meter::new(Spend::nothing(at(0)));
    for second in [20, 70] {
        meter.read(&[], seconds(60), at(second));
        meter.read_unconfirmed(&[unconfirmed.clone(), unconfirmed.clone()].concat(), at(second));
    }
    let found = [Run {
        id: "sb".into(),
        usd_per_hour: 3_600.0,
        started: at(10),
        resumed: None,
        until: None,
        is_paused: false,
        is_seen: true,
    }];
    for mut meter in [Meter::new(meter.for_ledger()), meter] {
        meter.read(&found, seconds(60), at(100));
        meter.read_unconfirmed(&[], at(100));
        assert_eq!(meter.for_ledger().day.round(), 90.0);
    }
}

#[test]
fn the_hardest_spent_budget_rules_until_its_period_ends() {
    let budgets = rules(&[
        json!({"budget": {"usd": "5", "period": "Day", "onExceeded": "Pause"}}),
        json!({"budget": {"usd": "50"}}),
    ]);
    let noon = |date: &str| format!("{date}T12:00:00Z").parse().unwrap();
    let stop = |spend: Spend| spend.stop(budgets.budgets()).map(|(action, cause)| (action, cause.message));
    let spend = Spend { until: noon("2027-12-30"), day: 5.0, month: 50.0 };
    let until = |policy, amount, end| {
        format!(
            "The budget of SandboxPolicy \"{policy}\", {amount}, is by our estimate spent until {end}T00:00:00Z, unless a cluster admin raises it"
        )
    };

    assert_eq!(stop(Spend { day: 4.99, month: 49.99, ..spend }), None);
    assert_eq!(stop(spend), Some((OnExceeded::Pause, until("p0", "5 USD a day", "2027-12-31"))));
    assert_eq!(
        stop(spend.at(noon("2027-12-31"))),
        Some((OnExceeded::Block, until("p1", "50 USD a month", "2028-01-01")))
    );
    assert_eq!(stop(spend.at(noon("2028-01-01"))), None);
    assert_eq!(Meter::new(spend).next_turn(budgets.budgets()), noon("2027-12-31").minus(seconds(12 * 3600)));
}

#[test]
fn messages() {
    use crate::{object::State, transcript};

    transcript::assert_snapshot("quota", || {
        let mut queue = QuotaQueue::default();
        queue.recount(usage(&BTreeMap::from([(0, Amounts::sandbox("small"))])), Vec::new());
        let full =
            queue.reserve(&rules(&[json!({"limits": {"running": 1}})]), position(1), &start(1, "small"), Call::None);
        let Err(Wait::For(cause)) = full else { panic!("there was room") };
        transcript::record(Some(State::Progressing), &cause);
        transcript::record(Some(State::Progressing), &super::rules::unread("team"));

        queue.merge_starts(&Default::default());
        let none_left = rules(&[json!({"limits": {"startsPerDay": 0}})]);
        let Err(Wait::For(cause)) = queue.reserve(&none_left, position(1), &create(1, 0), Call::None) else {
            panic!("there was a start left")
        };
        transcript::record(Some(State::Progressing), &cause);
    });
}
