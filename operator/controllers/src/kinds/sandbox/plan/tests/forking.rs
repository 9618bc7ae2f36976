//! Live forks. The create window is 120 s.

use lizard_crds::Egress;

use super::*;
use crate::{
    kinds::sandbox::{Dependent, NewFork},
    quota::{AccountInventory, NamespaceQuota, Objects, RemoteUsage, Resource, Spend},
    transcript::assert_snapshot,
};

const WAITING: &str = "Pending/Progressing/WaitingForSandbox, rest";
const BOUND: &str = "Starting/Progressing/Starting, SetDeadline";

/// A Ready Sandbox `source`, whose sandbox is `parent`.
fn source(spec: Value) -> Object<Sandbox> {
    let mut case = Case::applied(json!({}));
    case.object = testing::object("source", spec);
    case.under(json!({"allowed": {"projectEnvironments": ["*"]}})).plans();
    let (internet_access, environment) = (case.sent.internet_access, case.sent.environment.clone());
    let made = lizard::Sandbox { internet_access, environment, ..case.sandbox("parent") };
    case.inventory.made(&case.sent, made, at(0));
    case.plans();
    case.object
}

fn fork_of(original: Object<Sandbox>, mut spec: Value) -> Case {
    spec["source"] = json!({"sandboxRef": {"name": "source"}, "memory": true});
    Case { original: Some(original), ..Case::applied(spec) }
}

/// Its fork was sent at second 0, and nothing has been heard of it.
fn forking(spec: Value) -> Case {
    let mut case = fork_of(source(json!({})), spec);
    case.expect(0, "hold Fork");
    case
}

fn ready() -> Case {
    let mut case = forking(json!({}));
    case.is_forked("sb").expect(0, BOUND).succeeds().expect(0, "Running/Ready/Running, until 3600");
    case
}

impl Case {
    fn new_fork(&self) -> NewFork {
        match self.last.as_ref().and_then(|plan| plan.attempt.as_ref()).map(|attempt| &attempt.action) {
            Some(Action::Fork(new)) => (**new).clone(),
            other => panic!("{other:?}"),
        }
    }

    /// Lizard answers the last fork, with nothing but an id.
    fn is_forked(&mut self, id: &str) -> &mut Self {
        let now = at(self.second);
        let made = self.new_fork().made(lizard::Sandbox { id: id.into(), ..Default::default() }, now);
        self.inventory.sandboxes.heard(made, now);
        self
    }
}

/// A fork as Lizard shows it to whoever reads it.
fn shown(id: &str, deadline: i64) -> lizard::Sandbox {
    let (started_at, deadline) = (Some(at(0)), Some(at(deadline)));
    lizard::Sandbox { id: id.into(), forked: true, started_at, deadline, ..Default::default() }
}

#[test]
fn a_fork_is_born_with_the_create_window_and_is_ready_only_once_binding_has_moved_that() {
    for (lifetime, timeout, plans) in
        [("1h", 120, BOUND), ("unlimited", 120, BOUND), ("30s", 30, "Running/Ready/Running, until 30")]
    {
        let mut case = forking(json!({"lifetime": lifetime}));
        let new = case.new_fork();
        assert_eq!((new.source.as_str(), new.timeout.as_secs()), ("parent", timeout));
        case.is_forked("sb").expect(0, plans);
    }
    ready();
}

#[test]
fn no_step_begins_while_the_first_move_keeps_failing() {
    let mut case = forking(json!({"command": ["work"]}));
    case.is_forked("sb").expect(0, BOUND).fails(Reason::LizardUnavailable);
    case.expect(1, "SetDeadline").succeeds().expect(1, "Starting/Progressing/Starting Inspect");
}

#[test]
fn a_fork_whose_answer_was_lost_is_never_adopted_and_holds_the_finalizer_until_it_has_surely_ended() {
    let mut case = forking(json!({}));
    case.finds(5, &[shown("lost", 120)]).expect(5, "hold Fork").is_forked("sb").expect(5, BOUND).succeeds().plans();
    assert_eq!(case.object.status.sandbox_id.as_deref(), Some("sb"));
    case.finds(6, &[shown("sb", 3_600)]).edit(Object::delete).expect(6, "Delete").succeeds();
    for (second, is_released) in [(200, false), (243, false), (246, true)] {
        let mut plans = case.finds(second, &[]).plans_at(second);
        // The inventory forgets what has been gone for long, and the proof is then got again.
        if plans.ends_with("Delete") {
            plans = case.succeeds().finds(second + 1, &[]).plans_at(second + 1);
        }
        assert_eq!(plans.contains("release"), is_released, "{second}: {plans}");
    }
}

#[test]
fn a_fork_whose_answer_was_lost_takes_room_until_it_has_surely_ended_and_is_then_paid_for_once() {
    fn count(quota: &mut NamespaceQuota, case: &mut Case, second: i64) -> (u64, f64) {
        case.finds(second, &[]);
        let inventories = [AccountInventory { account: "default", inventory: &case.inventory }];
        let objects = Objects { sandboxes: vec![&case.object], ..Objects::default() };
        quota.count(
            &RemoteUsage::new(&case.settings, &inventories, jiff::Timestamp::MIN, at(second)),
            "team",
            &objects,
        );
        case.settings.rules = quota.rules().clone();
        let summary = quota.summary();
        (summary.used[Resource::Vcpus], (summary.spend.unwrap().day / 0.0648 * 3600.0).round())
    }
    let mut quota = NamespaceQuota::default();
    quota.set_rules(testing::rules(&[json!({"budget": {"usd": "1"}})]));
    quota.open(Spend::nothing(at(0)));
    let mut case = fork_of(source(json!({"size": "large"})), json!({}));
    count(&mut quota, &mut case, 0);
    case.expect(0, "hold Fork");
    let counts = [1, 239, 240, 300].map(|second| count(&mut quota, &mut case, second));
    assert_eq!(counts, [(8, 0.0), (8, 0.0), (0, 120.0), (0, 120.0)]);
}

#[test]
fn a_fork_on_record_is_bound_after_a_crash_unless_it_is_about_to_end() {
    for (second, plans) in [(60, BOUND), (110, "hold Fork")] {
        let mut case = forking(json!({}));
        let tags = case.new_fork().tags;
        case.restarts().finds(second, &[shown("sb", 120)]).inventory.tag_listed_forks(|_| Some(tags.clone()));
        case.expect(second, plans);
    }
}

#[test]
fn a_restored_fork_is_taken_back_only_if_it_is_on_record_and_is_never_forked_again() {
    let tags = forking(json!({})).new_fork().tags;
    for (recorded, id, phase) in [(Some(tags), Some("sb"), "Running"), (None, None, "Lost")] {
        let mut case = ready();
        case.edit(Object::restore).restarts().finds(300, &[shown("sb", 3_600)]);
        case.inventory.tag_listed_forks(|_| recorded.clone());
        let plans = case.plans_at(300);
        let status = &case.object.status;
        assert_eq!((status.sandbox_id.as_deref(), status.phase.as_deref()), (id, Some(phase)), "{plans}");
        assert!(!plans.contains("Fork") && !plans.contains("Delete"), "{plans}");
    }
}

#[test]
fn a_fork_with_its_source_s_tags_is_not_its_twin() {
    let mut case = Case::running(json!({}));
    let found = [case.sandbox("sb"), lizard::Sandbox { forked: true, ..case.sandbox("fork") }];
    case.finds(9, &found).expect(9, "until 3600");
}

#[test]
fn a_restart_forks_anew_once_the_old_one_is_paused() {
    let mut case = ready();
    case.edit(|object| object.annotate(RESTART_ANNOTATION, "1")).expect(1, "Pause").succeeds().is(2, Power::Paused);
    assert!(case.plans_at(2).ends_with("hold Fork"));
    assert!(case.is_forked("next").plans().ends_with("Delete"));
    assert!(case.succeeds().plans().ends_with(BOUND));
    assert_eq!(case.object.status.sandbox_id.as_deref(), Some("next"));
}

#[test]
fn policies_judge_what_a_fork_inherits_and_give_it_no_default_in_its_place() {
    let inherited = json!({"template": "codex", "size": "large", "region": "eu", "network": {"egress": "None"}});
    let defaults = json!({"template": "base", "size": "nano", "region": "us", "network": {"egress": "Open"}});
    for (allowed, plans) in [
        (json!({"templates": ["codex"], "sizes": ["large"], "regions": ["eu"], "egress": ["None"]}), "hold Fork"),
        (json!({"templates": ["base"]}), "Pending/Stalled/NotAllowed, rest"),
        (json!({"sizes": ["nano"]}), "Pending/Stalled/NotAllowed, rest"),
        (json!({"egress": ["Open"]}), "Pending/Stalled/NotAllowed, rest"),
        (json!({"regions": ["us"]}), "Pending/Stalled/RegionNotAllowed, rest"),
    ] {
        fork_of(source(inherited.clone()), json!({}))
            .under(json!({"allowed": allowed, "defaults": defaults}))
            .expect(0, plans);
    }
    let closed = json!({"allowed": {"egress": ["None"]}, "defaults": {"network": {"egress": "None"}}});
    fork_of(source(json!({})), json!({})).under(closed).expect(0, "Pending/Stalled/NotAllowed, rest");

    let with_environment = source(json!({"projectEnvironment": "default"}));
    fork_of(with_environment.clone(), json!({})).expect(0, "Pending/Stalled/NotAllowed, rest");
    fork_of(with_environment, json!({}))
        .under(json!({"allowed": {"projectEnvironments": ["default"]}}))
        .expect(0, "hold Fork");
}

#[test]
fn the_source_s_network_limits_have_to_be_confirmed_and_then_show_in_the_status() {
    let mut case = fork_of(source(json!({"size": "large", "network": {"egress": "None"}})), json!({}));
    case.expect(0, "hold Fork").is_forked("sb");
    case.clone().expect(0, "Pending/Stalled/NetworkNotEnforced, hold, Delete");
    case.hears(0, |sandbox| sandbox.internet_access = Some(false)).expect(0, BOUND);
    let status = &case.object.status;
    assert_eq!(
        (status.size.as_deref(), status.network.as_ref().map(|network| network.egress)),
        (Some("large"), Some(Egress::None))
    );
}

#[test]
fn only_a_ready_source_without_a_volume_in_the_same_account_is_forked() {
    assert_snapshot("sandbox-fork", || {
        type Change = fn(&mut Object<Sandbox>);
        let changes: [(Change, &str); 8] = [
            (|source| source.delete(), WAITING),
            (|source| source.status.completion_time = Some(at(0)), WAITING),
            (|source| source.status.sleep_time = Some(at(0)), WAITING),
            (|source| source.status.pause_time = Some(at(0)), WAITING),
            (|source| source.set("paused", json!(true)), WAITING),
            (|source| source.annotate(RESTART_ANNOTATION, "1"), WAITING),
            (|source| source.set("volumeRef", json!({"name": "v"})), "Pending/Stalled/SourceHasVolume, rest"),
            (|source| source.status.account = Some("other".into()), "Pending/Stalled/AccountMismatch, rest"),
        ];
        for (change, plans) in changes {
            let mut case = fork_of(source(json!({})), json!({}));
            change(case.original.as_mut().unwrap());
            case.under(json!({"allowed": {"egress": ["None"]}})).expect(0, plans);
        }
        Case { original: None, ..fork_of(source(json!({})), json!({})) }.expect(0, WAITING);
        let closed = source(json!({"network": {"egress": "None"}}));
        fork_of(closed, json!({"desktop": {}})).expect(0, "Pending/Stalled/NotAllowed, rest");
        ready();
    });
}

#[test]
fn a_fork_needs_its_source_awake_until_it_is_bound_and_again_for_a_restart() {
    let needed_since = |case: &Case| Dependent::of_fork(&case.object).map(|dependent| dependent.since);
    assert!(needed_since(&forking(json!({}))).is_some());
    assert_eq!(needed_since(&Case::creating(json!({}))), None);
    let mut paused = fork_of(source(json!({})), json!({"paused": true}));
    assert_eq!(needed_since(paused.expect(0, "Paused/Paused/Paused, rest")), None);
    assert_eq!(needed_since(forking(json!({})).is_forked("sb").expect(0, BOUND)), None);

    let mut case = ready();
    case.original.as_mut().unwrap().status.sleep_time = Some(at(100));
    case.edit(|object| object.annotate(RESTART_ANNOTATION, "1")).plans_at(900);
    assert_eq!(needed_since(&case), Some(at(900)));
}
