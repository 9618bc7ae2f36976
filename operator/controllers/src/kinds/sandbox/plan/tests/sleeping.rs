//! Falling asleep and waking. The idle timeout is 100 s, and the lifetime an hour unless a case says otherwise.

use lizard_crds::{OnExceeded, names::ACTIVE_UNTIL_ANNOTATION};

use super::*;
use crate::transcript::assert_snapshot;

const DECIDES: &str = "Running/Progressing/Pausing, hold, Pause";
const RESUMED: &str = "Running/Progressing/Starting, hold, SetDeadline";

impl Case {
    /// A gateway writes the annotation.
    pub(super) fn is_called_until(&mut self, second: i64) -> &mut Self {
        self.edit(|object| object.annotate(ACTIVE_UNTIL_ANNOTATION, &at(second).to_string()))
    }

    /// The guest answers the look for processes that the last plan asked for.
    pub(super) fn has_processes(&mut self, is_busy: bool) -> &mut Self {
        let action = self.last.take().unwrap().attempt.unwrap().action;
        let Action::CheckProcesses(guest) = action else { panic!("{action:?}") };
        let (generation, now) = (self.object.generation(), at(self.second));
        self.inventory.sandboxes.amend(&guest.id, |remote| remote.note_process_check(is_busy, generation, now));
        self
    }

    fn admits_calls(&self) -> bool {
        !self.object.activity().is_asleep()
    }
}

/// A first look has found no process at second 0.
fn awake(mut spec: Value) -> Case {
    spec["idleTimeout"] = "100s".into();
    spec["lifetime"] = spec.get("lifetime").cloned().unwrap_or("1h".into());
    let mut case = Case::running(spec);
    case.has_processes(false).expect(0, "until 100");
    case
}

/// Lizard has accepted its pause at second 100.
fn falling_asleep(spec: Value) -> Case {
    let mut case = awake(spec);
    case.expect(100, "CheckProcesses").has_processes(false).expect(100, DECIDES).succeeds();
    case
}

pub(super) fn asleep(spec: Value) -> Case {
    let mut case = falling_asleep(spec);
    let plans = case.is(100, Power::Paused).plans();
    assert!(plans.starts_with("Sleeping/Paused/Idle, hold"), "{plans}");
    case
}

#[test]
fn the_decision_is_on_record_before_the_pause_and_a_sleep_needs_no_more_plans() {
    let mut case = falling_asleep(json!({}));
    assert!(!case.admits_calls());
    case.is(101, Power::Paused).expect(101, "Sleeping/Paused/Idle, hold, rest").expect(9_000_000, "rest");
    assert_eq!(case.object.status.estimated_cost.as_deref(), Some("0.0004545"));
}

#[test]
fn a_call_a_process_or_a_dependent_puts_the_sleep_off() {
    let mut called = awake(json!({}));
    called.expect(100, "CheckProcesses").has_processes(false).is_called_until(125).expect(100, "until 125");
    called.expect(125, "CheckProcesses").has_processes(false).expect(125, "until 225");

    let mut busy = awake(json!({}));
    busy.expect(100, "CheckProcesses").has_processes(true).expect(100, "Running/Ready/Running, until 125");
    busy.expect(125, "CheckProcesses").has_processes(false).expect(125, "Running/Ready/Running, until 225");

    let mut needed = awake(json!({}));
    needed.dependents = vec![Dependent { explanation: "A port".into(), since: at(0), until: jiff::Timestamp::MAX }];
    needed.expect(100, "Running/Ready/Running, until 3600");
}

#[test]
fn neither_setup_nor_a_job_is_slept_through() {
    let mut case = Case::creating(json!({"idleTimeout": "100s", "lifetime": "1h", "setup": ["make"]}));
    case.is_made("sb").plans();
    case.expect(500, "Inspect").says(Progress::Running(WorkStep::Setup(0)), 0);
    case.expect(500, "Starting/Progressing/SettingUp, until 510");

    let mut case = Case::creating(json!({"idleTimeout": "100s", "command": ["run"]}));
    case.is_made("sb").plans();
    case.expect(500, "Inspect").says(Progress::Ready(WorkStep::Command), 0);
    case.expect(500, "Running/Ready/Running, until 510");
    assert!(!case.object.activity().can_sleep());
}

#[test]
fn a_look_from_before_an_edit_or_a_new_leader_does_not_count() {
    let mut case = awake(json!({}));
    case.clone().restarts().expect(90, "Get").succeeds().expect(90, "CheckProcesses");
    // Calls left no annotation in between, and a gateway has yet to hear that they have to.
    case.set("idleTimeout", json!("unlimited")).plans_at(10);
    case.set("idleTimeout", json!("100s")).expect(500, "Running/Ready/Running CheckProcesses");
    case.has_processes(false).expect(500, "until 600");
}

#[test]
fn only_a_later_annotation_wakes_it_and_only_until_it_would_be_idle_again() {
    let mut case = awake(json!({}));
    case.is_called_until(5).expect(105, "CheckProcesses").has_processes(false).expect(105, DECIDES).succeeds();
    case.is(105, Power::Paused).expect(105, "Sleeping/Paused/Idle, hold, rest");
    case.is_called_until(525).clone().expect(625, "rest");
    case.expect(500, "Resume").succeeds().expect(500, "Sleeping/Progressing/Resuming, until 500");
    case.is(501, Power::Running).expect(501, RESUMED).succeeds();
    assert!(case.admits_calls());
    case.expect(501, "Running/Ready/Running, until 525");
    assert_eq!(case.object.status.expiration_time, Some(at(4_101)), "each stretch has the whole lifetime");
}

#[test]
fn whatever_comes_after_the_decision_waits_for_the_pause_to_land() {
    let changes: [fn(&mut Case) -> &mut Case; 3] = [
        |case| case.is_called_until(125),
        |case| case.set("idleTimeout", json!("unlimited")),
        |case| case.set("onExpiry", json!("Delete")),
    ];
    for change in changes {
        let mut case = falling_asleep(json!({}));
        change(&mut case).plans();
        assert!(!case.admits_calls());
        case.is(101, Power::Paused).expect(101, "Sleeping/Progressing/Resuming, hold, Resume");
        assert!(!case.admits_calls());
        case.succeeds().is(102, Power::Running).plans_at(102);
        assert!(case.admits_calls());
    }
}

#[test]
fn no_call_overrides_paused() {
    let mut case = asleep(json!({}));
    case.set("paused", json!(true)).is_called_until(225).expect(200, "Paused/Paused/Paused, hold, rest");
}

#[test]
fn a_lifetime_ends_in_sleep_and_only_keep_paused_for_ends_that() {
    let mut case = awake(json!({"lifetime": "10m", "keepPausedFor": "1h"}));
    case.is_called_until(700).expect(600, DECIDES).succeeds().is(600, Power::Paused);
    case.expect(600, "Sleeping/Paused/Idle, hold, until 4200");
    case.clone().expect(4_200, "Delete").succeeds().expect(4_200, "Expired/Finished/Expired, release, rest");
    case.is_called_until(4_225).expect(4_200, "Sleeping/Progressing/Resuming Resume");
}

#[test]
fn a_pause_that_fails_lets_calls_through_again_and_is_tried_later() {
    let mut case = falling_asleep(json!({}));
    // A row of the list may be from an earlier pause.
    let row = [lizard::Sandbox { pause_error: Some("full".into()), ..case.sandbox("sb") }];
    case.finds(101, &row).expect(101, "Get");
    assert!(!case.admits_calls());
    case.hears(101, |_| {}).expect(101, "Running/Progressing/Starting, hold, Running/Ready/Running, until 160");
    assert!(case.admits_calls());
    case.expect(160, DECIDES);

    let mut case = awake(json!({}));
    case.expect(100, "CheckProcesses").has_processes(false).expect(100, DECIDES).is_refused();
    case.expect(101, "Running/Stalled/PauseFailed, hold, until 3600");
    assert!(case.admits_calls());
}

#[test]
fn a_wake_claims_room_ahead_of_starts_and_one_that_is_refused_is_tried_again() {
    let mut case = asleep(json!({}));
    case.under(json!({})).is_called_until(225).expect(200, "hold Resume");
    assert!(case.last.as_ref().unwrap().attempt.as_ref().unwrap().claim.as_ref().unwrap().is_wake);
    case.clone().is_refused().expect(201, "hold Resume");
    case.overspends(OnExceeded::Pause).expect(201, "Sleeping/Paused/BudgetSpent, until 325");
}

#[test]
fn a_new_dependent_wakes_it_and_an_old_one_does_not() {
    for (since, plans) in [(150, "Resume"), (50, "rest")] {
        let mut case = asleep(json!({}));
        case.dependents = vec![Dependent { explanation: "A port".into(), since: at(since), until: at(3_000) }];
        case.expect(200, plans);
    }
}

#[test]
fn it_can_be_woken_while_its_successor_only_waits() {
    let mut case = asleep(json!({"updatePolicy": "Recreate"}));
    case.set("volumeRef", json!({"name": "absent"})).expect(200, "Sleeping/Progressing/WaitingForVolume, rest");
    case.is_called_until(225).expect(200, "Sleeping/Progressing/WaitingForVolume Resume");
}

#[test]
fn a_restore_leaves_it_asleep() {
    let mut case = asleep(json!({}));
    let found = [lizard::Sandbox { state: Power::Paused, ..case.sandbox("sb") }];
    case.edit(Object::restore).restarts().finds(900, &found).expect(900, "Sleeping/Paused/Idle, hold, rest");
}

#[test]
fn messages() {
    assert_snapshot("sandbox-sleep", || {
        asleep(json!({"keepPausedFor": "1h"})).is_called_until(225).plans_at(200);
        asleep(json!({}));
        awake(json!({"lifetime": "10m"})).is_called_until(700).plans_at(600);
        awake(json!({})).expect(100, "CheckProcesses").has_processes(true).plans();

        let mut case = falling_asleep(json!({}));
        case.is(101, Power::Running).hears(101, |sandbox| sandbox.pause_error = Some("no room".into())).plans_at(101);
    });
}
