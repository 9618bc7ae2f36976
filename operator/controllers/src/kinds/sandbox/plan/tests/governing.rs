//! Under a SandboxPolicy.

use lizard_crds::OnExceeded;

use super::*;

impl Case {
    pub(super) fn under(&mut self, policy: Value) -> &mut Self {
        self.settings.rules = testing::rules(&[policy]).into();
        self
    }

    pub(super) fn overspends(&mut self, action: OnExceeded) -> &mut Self {
        let mut rules = testing::rules(&[json!({})]);
        rules.stop = Some((action, Cause::new(Reason::BudgetSpent, "The budget is spent")));
        self.settings.rules = rules.into();
        self
    }

    fn claims_room(&self) -> bool {
        self.last.as_ref().and_then(|plan| plan.attempt.as_ref()).is_some_and(|attempt| attempt.claim.is_some())
    }
}

#[test]
fn a_start_is_judged_before_it_waits_for_anything_and_claims_room_only_under_a_policy() {
    let small_only = json!({"allowed": {"sizes": ["small"]}});
    let mut case = Case::applied(json!({"size": "large", "volumeRef": {"name": "absent"}}));
    case.under(small_only.clone()).expect(0, "Pending/Stalled/NotAllowed, rest");
    assert!(Case::applied(json!({})).under(small_only).expect(0, "hold Create").claims_room());
    assert!(!Case::creating(json!({})).claims_room());
}

#[test]
fn a_default_network_is_sent_and_has_to_be_confirmed() {
    let mut case = Case::applied(json!({}));
    case.under(json!({"defaults": {"network": {"egress": "None"}}})).expect(0, "hold Create");
    assert_eq!(case.sent.internet_access, Some(false));
    let plans = case.under(json!({})).is_made("sb").plans();
    assert!(plans.starts_with("Pending/Stalled/NetworkNotEnforced"), "{plans}");
}

#[test]
fn a_resume_is_on_record_before_it_is_sent_and_a_budget_s_pause_ends_with_the_budget() {
    let mut case = Case::running(json!({"keepPausedFor": "1s"}));
    case.overspends(OnExceeded::Block).expect(1, "until 3600");
    case.overspends(OnExceeded::Pause).expect(1, "Pause").succeeds().is(2, Power::Paused);
    case.expect(2, "Paused/Paused/BudgetSpent, hold, rest");
    assert!(case.under(json!({})).expect(3, "hold Resume").claims_room());
    assert_eq!(case.object.open_claims(&case.settings).len(), 2);
}

#[test]
fn a_budget_s_deletion_is_on_record_first_and_is_never_taken_for_a_loss() {
    let mut case = Case::running(json!({"restartPolicy": "Always"}));
    case.overspends(OnExceeded::Delete).expect(1, "Terminating/Progressing/DeletedByBudget, Delete");
    case.under(json!({})).restarts().vanishes(200).expect(200, "Failed/Failed/DeletedByBudget, release, rest");
    case.edit(Object::restore).expect(201, "Failed/Failed/DeletedByBudget, rest");
}

fn forge(object: &mut Object<Sandbox>, old: &str, new: &str) {
    let forged = object.intent.as_ref().unwrap().replace(old, new);
    object.annotate(INTENT_ANNOTATION, &forged);
}

#[test]
fn a_forged_intent_neither_hides_a_sandbox_from_a_budget_nor_gives_it_a_longer_life() {
    let mut case = Case::running(json!({}));
    case.overspends(OnExceeded::Delete).edit(|object| forge(object, r#""here""#, r#""there""#));
    case.expect(1, "hold, Terminating/Progressing/DeletedByBudget, Delete");

    let mut case = Case::creating(json!({}));
    case.under(json!({"allowed": {"maxLifetime": "2h"}})).set_lifetime("unlimited").is_made("sb");
    case.edit(|object| forge(object, r#""1h""#, r#""unlimited""#)).plans();
    assert_eq!(case.object.status.lifetime, Some(lifetime("2h")));
}

#[test]
fn an_unanswered_create_is_closed_before_its_object_can_queue_for_long() {
    let mut case = Case::applied(json!({}));
    case.under(json!({})).expect(0, "hold Create").finds(120, &[]).expect(120, "release, hold Create");
}

#[test]
fn a_sandbox_is_not_deleted_for_a_successor_that_could_not_start() {
    let mut case = Case::running(json!({}));
    case.under(json!({"allowed": {"sizes": ["nano"]}})).edit(|object| object.annotate(RESTART_ANNOTATION, "1"));
    case.expect(1, "Running/Stalled/NotAllowed, until 3600");
    case.overspends(OnExceeded::Block).expect(2, "Running/Progressing/BudgetSpent, until 3600");
    case.under(json!({})).expect(3, "Pause");
}

#[test]
fn a_policy_gives_and_bounds_keep_paused_for_and_tightening_it_deletes_nothing() {
    let in_force = |case: &Case| case.object.status.keep_paused_for;
    let at_most = |most: &str| json!({"allowed": {"maxPausedFor": most}});
    Case::applied(json!({"keepPausedFor": "2d"})).under(at_most("1d")).expect(0, "Pending/Stalled/NotAllowed, rest");
    for (policy, expected) in [(at_most("1d"), "1d"), (json!({"defaults": {"keepPausedFor": "3h"}}), "3h")] {
        let mut case = Case::applied(json!({}));
        case.under(policy).expect(0, "hold Create").is_made("sb").plans();
        case.under(at_most("1h")).expect(1, "until 3600");
        case.set("keepPausedFor", json!("unlimited")).expect(2, "Running/Stalled/NotAllowed, until 3600");
        assert_eq!(in_force(&case), Some(lifetime(expected)));
        case.set("keepPausedFor", Value::Null).under(json!({})).plans();
        assert_eq!(in_force(&case), None, "a looser policy counts at once");
    }
}

#[test]
fn a_create_that_was_turned_down_is_tried_again_once_its_defaults_change_and_only_then() {
    const AGAIN: &str = "Pending/Progressing/Starting, hold Create";
    let template = |name| json!({"defaults": {"template": name}});
    let mut case = Case::applied(json!({}));
    case.under(template("pyhton")).expect(0, "hold Create").is_refused().restarts().expect(1, "rest");
    case.under(json!({"defaults": {"template": "pyhton"}, "limits": {"running": 9}})).expect(2, "rest");
    case.under(template("pytohn")).expect(3, AGAIN).is_refused().expect(4, "rest");
    assert_eq!(case.under(template("base")).expect(5, AGAIN).sent.template, "base");

    let mut case = Case::applied(json!({}));
    case.under(json!({"defaults": {"network": {"egress": "None"}}})).expect(0, "hold Create").is_made("sb");
    case.expect(0, "Pending/Stalled/NetworkNotEnforced, hold, Delete").succeeds().expect(0, "release, rest");
    case.under(json!({})).expect(1, AGAIN);
}
