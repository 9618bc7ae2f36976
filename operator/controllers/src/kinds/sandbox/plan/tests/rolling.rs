//! `updatePolicy: Rolling`. The old sandbox is `sb`, and the new one `next`.

use Progress::*;
use WorkStep::{Command, Done, Setup};
use lizard_crds::{OnExceeded, UpdateStatus};

use super::{sleeping::asleep, *};
use crate::{ownership::sandbox::Intent, transcript::assert_snapshot};

const UPDATING: &str = "Running/Progressing/Updating";
const FAILED: &str = "Running/Stalled/UpdateFailed";

impl Case {
    /// The guest of the new sandbox answers an inspection.
    fn next_says(&mut self, progress: Progress, restarts: u32) -> &mut Self {
        self.report = Some(("next".into(), Report { progress, restarts }));
        self
    }

    /// Plans at `second`. Gives the action, with the id of the sandbox that it is for.
    fn action(&mut self, second: i64) -> String {
        self.plans_at(second);
        match self.last.as_ref().unwrap().attempt.as_ref().map(|attempt| &attempt.action) {
            Some(Action::Inspect { guest, .. }) => format!("Inspect {}", guest.id),
            Some(Action::Install { guest, .. }) => format!("Install {}", guest.id),
            Some(Action::SaveUpdateOutput { guest, .. }) => format!("Save {}", guest.id),
            Some(Action::Delete(id)) => format!("Delete {id}"),
            Some(Action::Get(id)) => format!("Get {id}"),
            Some(other) => format!("{other:?}").chars().take_while(char::is_ascii_alphabetic).collect(),
            None => "nothing".to_owned(),
        }
    }

    #[track_caller]
    fn does(&mut self, second: i64, action: &str) -> &mut Self {
        assert_eq!(self.action(second), action, "at second {second}: {:#?}", self.object.status);
        self
    }

    /// The sandbox in the status, and whether that takes requests.
    fn serves(&self) -> (&str, bool) {
        (self.object.status.sandbox_id.as_deref().unwrap_or_default(), self.object.status.is_serving())
    }

    fn update(&self) -> &UpdateStatus {
        self.object.status.update.as_ref().unwrap()
    }

    fn intent(&self) -> Intent {
        Intent::read(&self.object).unwrap().unwrap()
    }

    /// What Lizard has of the sandboxes with these ids, for a new leader to find.
    fn records(&self, ids: &[&str]) -> Vec<lizard::Sandbox> {
        let record = |id: &&str| {
            let remote = self.inventory.sandboxes.trace(id).unwrap().item;
            lizard::Sandbox { tags: Some(remote.tags().unwrap().clone().entries().into()), ..remote.sandbox.clone() }
        };
        ids.iter().map(record).collect()
    }
}

fn server() -> Value {
    json!({"setup": ["make"], "command": ["serve"], "readinessProbe": {"port": 80}, "restartPolicy": "Always"})
}

/// The old sandbox has no steps. At second 100 these fields were set, and the new sandbox's create was sent.
fn creating(fields: Value) -> Case {
    let mut case = Case::running(json!({"updatePolicy": "Rolling"}));
    for (field, value) in fields.as_object().unwrap() {
        case.set(field, value.clone());
    }
    case.expect(100, &format!("{UPDATING} hold Create"));
    case
}

fn booting(fields: Value) -> Case {
    let mut case = creating(fields);
    case.is_made("next").does(100, "Inspect next");
    case
}

/// The new sandbox took over at second 110.
fn switched() -> Case {
    let mut case = booting(server());
    case.does(110, "Inspect next").next_says(Ready(Command), 0).does(110, "nothing");
    case
}

/// The setup of the new sandbox has failed, and that sandbox is gone.
fn failed() -> Case {
    let mut case = booting(server());
    case.next_says(Exited(Setup(0), 2), 0).does(100, "Save next").succeeds().does(100, "Delete next").succeeds();
    case.expect(100, "hold, until 3600");
    case
}

#[test]
fn the_old_sandbox_serves_until_the_new_one_is_ready_and_is_deleted_after_a_drain() {
    let mut case = booting(server());
    case.next_says(Empty, 0).does(100, "Install next");
    for (second, progress) in [(110, Running(Setup(0))), (120, Unready(Command))] {
        case.does(second, "Inspect next").next_says(progress, 0).does(second, "nothing");
        assert_eq!(case.serves(), ("sb", true));
    }
    case.has_unmoved_port = true;
    case.does(130, "Inspect next").next_says(Ready(Command), 0).expect(130, "Running/Ready/Running, hold, until 131");
    assert_eq!((case.serves(), case.object.status.update.is_some()), (("next", true), false));
    assert_eq!(case.object.status.estimated_cost.as_deref(), Some("0.000585"));

    // A port that never moves does not keep it either.
    case.clone()
        .does(250, "Inspect next")
        .next_says(Ready(Command), 0)
        .does(264, "Inspect next")
        .does(267, "Delete sb");
    case.has_unmoved_port = false;
    case.next_says(Ready(Command), 0).plans();
    assert_eq!(case.intent().detail.predecessor.unwrap().drain_until, Some(at(145)));
    case.does(144, "Inspect next").does(147, "Delete sb").succeeds().plans();
    assert_eq!(case.intent().detail.predecessor, None);
}

#[test]
fn a_new_leader_goes_on_from_either_write_of_the_switch() {
    let mut case = booting(server());
    let before = case.object.finalizer_and_intent();
    case.does(110, "Inspect next").next_says(Ready(Command), 0).plans();
    let mut between = case.clone();
    between.object.set_metadata(&before);
    for (mut case, drained) in [(case, 126), (between, 129)] {
        let old = case.records(&["sb"]);
        let new = case.records(&["next"]);
        case.restarts().finds(112, &new).does(112, "Inspect next").does(123, "Inspect next");
        assert_eq!(case.serves(), ("next", true));
        case.does(drained, "Get sb").finds(drained, &[new, old].concat()).does(drained, "Delete sb");
    }
}

#[test]
fn each_sort_of_sandbox_takes_over_when_it_is_ready() {
    creating(json!({"size": "large"}))
        .is_made("next")
        .expect(100, "hold, Running/Ready/Running, hold, hold, until 115");
    let mut case = creating(json!({"desktop": {}}));
    case.is_made("next").does(100, "StartUpdateDesktop").succeeds().does(100, "ReadSecret");
    assert_eq!(case.serves().0, "next");

    for (spec, progress) in [
        (json!({"setup": ["make"]}), Ready(Done)),
        (json!({"command": ["run"]}), Ready(Command)),
        (json!({"command": ["run"]}), Exited(Command, 3)),
    ] {
        let mut case = booting(spec);
        case.next_says(progress, 0).plans();
        assert_eq!(case.serves().0, "next", "{progress:?}");
    }

    let mut case = booting(json!({"command": ["serve"], "restartPolicy": "Always"}));
    for (second, bound) in [(100, "sb"), (104, "sb"), (105, "next")] {
        case.does(second, "Inspect next").next_says(Ready(Command), 0).plans();
        assert_eq!(case.serves(), (bound, true), "without a probe, at second {second}");
    }
}

#[test]
fn a_new_sandbox_that_fails_leaves_its_output_and_is_not_started_again() {
    for (second, progress, restarts) in
        [(110, Exited(Setup(0), 2), 0), (110, Waiting(1), 1), (110, Ready(Command), 1), (405, Unready(Command), 0)]
    {
        let mut case = booting(server());
        case.next_says(Unready(Command), 0).plans();
        case.does(second, "Inspect next").next_says(progress, restarts).does(second, "Save next").succeeds();
        case.expect(second, &format!("hold, {FAILED} Delete")).does(second, "Delete next").succeeds();
        case.does(second, "nothing").restarts().does(1_000, "Get sb").is(1_000, Power::Running);
        case.hears(1_000, |sandbox| sandbox.deadline = Some(at(3_600))).does(1_000, "nothing");
        assert_eq!(case.serves(), ("sb", true), "{progress:?}");
        assert_eq!(case.update().output_secret_name.as_deref(), Some("a-update-output"));
    }
}

#[test]
fn so_does_one_that_is_lost_paused_refused_uncovered_or_silent() {
    type Failing = fn(&mut Case);
    let ways: [(i64, Failing); 5] = [
        (300, |case| {
            let old = case.records(&["sb"]);
            case.inventory.sandboxes.learn("next", Err((Class::NotFound, ())), at(300)).unwrap();
            case.finds(300, &old);
        }),
        (110, |case| case.inventory.sandboxes.amend("next", |remote| remote.sandbox.state = Power::Paused)),
        (110, |case| _ = case.is_refused()),
        (110, |case| _ = case.overspends(OnExceeded::Pause)),
        (1_900, |case| {
            case.inventory.sandboxes.amend("next", |remote| remote.inspected = Some(Box::new((1, at(1_900)))))
        }),
    ];
    for (way, (second, fail)) in ways.into_iter().enumerate() {
        let mut case = booting(server());
        fail(&mut case);
        case.plans_at(second);
        let intent = case.intent();
        assert!(intent.detail.failed_update.is_some(), "way {way}: {:#?}", case.object.status);
        assert!(intent.successor().is_none_or(|next| next.detail.cancelled) && case.serves().0 == "sb", "way {way}");
    }
}

#[test]
fn after_an_outage_the_new_sandbox_gets_one_more_look() {
    let mut case = booting(server());
    case.does(3_000, "Inspect next").next_says(Ready(Command), 0).plans();
    assert_eq!(case.serves(), ("next", true));
}

#[test]
fn only_an_edit_or_a_restart_tries_a_failed_update_again() {
    failed().set("keepPausedFor", json!("1h")).expect(200, &format!("{FAILED}, until 3600"));
    failed().set("setup", json!(["make all"])).does(200, "Create");
    failed().edit(|object| object.annotate(RESTART_ANNOTATION, "again")).does(200, "Create");
    failed().set("updatePolicy", json!("Recreate")).does(200, "Pause");
    // Nor does the end of the old sandbox.
    failed().does(3_600, "Delete sb").succeeds().expect(3_600, "Expired/Finished/Expired, release, rest");

    let mut undone = failed();
    undone.set("setup", json!([])).set("command", json!([])).set("readinessProbe", Value::Null);
    undone.expect(200, "Running/Ready/Running hold, until 3600");
    assert_eq!(undone.object.status.update, None);
}

#[test]
fn a_create_that_is_refused_or_queued_leaves_the_old_sandbox_serving() {
    let mut case = creating(json!({"size": "huge"}));
    case.clone()
        .is_refused()
        .does(101, "nothing")
        .does(2_000, "nothing")
        .set("size", json!("big"))
        .does(2_001, "Create");
    case.fails(Reason::Queued).expect(101, "hold Create");
    assert_eq!((case.serves(), case.update().reason.as_str()), (("sb", true), "Queued"));

    let mut case = Case::running(json!({"updatePolicy": "Rolling"}));
    case.settings.account = Some("second".into());
    case.object.status.account = Some("second".into());
    case.under(json!({})).set("size", json!("large")).does(100, "Create");
    assert_eq!(case.last.unwrap().attempt.unwrap().claim.unwrap().account, "second");
}

#[test]
fn an_edit_during_an_update_deletes_the_new_sandbox_first() {
    let mut case = booting(server());
    case.clone().set("setup", json!(["other"])).does(101, "Delete next").succeeds().does(101, "Create");
    case.clone().set("paused", json!(true)).does(102, "Delete next").succeeds().does(102, "Pause");

    case.set("setup", json!([])).set("command", json!([])).set("readinessProbe", Value::Null);
    case.expect(101, "Running/Ready/Running hold, Delete").does(101, "Delete next").succeeds();
    case.expect(101, "hold, until 3600");
    assert_eq!(case.intent().detail.successor, None);
}

#[test]
fn the_next_update_waits_for_the_drain() {
    let mut case = switched();
    case.set("setup", json!(["other"])).does(111, "Inspect next").next_says(Ready(Command), 0).does(111, "nothing");
    assert_eq!(case.serves(), ("next", true));
    case.does(126, "Delete sb").succeeds().does(126, "Create");
}

#[test]
fn a_delete_leaves_neither_sandbox() {
    for (mut case, first, second) in [(booting(server()), "sb", "next"), (switched(), "next", "sb")] {
        case.edit(Object::delete).does(111, &format!("Delete {first}")).succeeds();
        case.does(111, &format!("Delete {second}")).succeeds().expect(111, "release");
    }
}

#[test]
fn the_new_sandbox_takes_over_at_once_from_one_that_expires_or_is_lost() {
    let mut case = Case::running(json!({"updatePolicy": "Rolling", "lifetime": "10m"}));
    case.set("setup", json!(["make"])).does(590, "Create").is_made("next").does(590, "Inspect next");
    let mut lost = case.clone();
    let new = lost.records(&["next"]);
    lost.vanishes(595).finds(595, &new).plans_at(595);
    case.plans_at(600);
    assert_eq!([case.serves(), lost.serves()], [("next", false); 2]);
}

#[test]
fn a_restore_from_the_middle_of_an_update_takes_back_whichever_sandbox_is_left() {
    let case = booting(server());
    for (left, bound) in [(&["sb", "next"][..], "sb"), (&["next"], "next")] {
        let mut restored = case.clone();
        restored.edit(Object::restore).restarts().finds(900, &case.records(left));
        while restored.action(900) == "AdoptSecret" {
            restored.succeeds();
        }
        assert_eq!(restored.serves().0, bound);
        assert!(restored.intent().is_for(&restored.object));
    }
}

#[test]
fn an_id_that_a_tenant_writes_into_the_intent_is_neither_deleted_nor_bound() {
    for (mut case, id) in [(booting(server()), "next"), (switched(), "sb")] {
        let mut theirs = case.records(&[id]).remove(0);
        theirs.id = "theirs".into();
        theirs.tags.as_mut().unwrap().insert("k8s-namespace".into(), "other-team".into());
        case.inventory.sandboxes.heard(RemoteSandbox::record(theirs), at(110));
        case.object.intent = case.object.intent.map(|intent| intent.replace(&format!("{id:?}"), r#""theirs""#));
        for second in [126, 129] {
            assert!(!case.action(second).contains("theirs") && case.serves().0 != "theirs");
        }
    }
}

#[test]
fn a_sleeping_sandbox_is_replaced_without_being_woken_and_can_be_woken_meanwhile() {
    let mut case = asleep(json!({"updatePolicy": "Rolling"}));
    case.set("setup", json!(["make"])).expect(200, "Sleeping/Progressing/Updating hold Create");

    let mut queued = case.clone();
    queued.fails(Reason::Queued).under(json!({})).is_called_until(225).does(201, "Resume").fails(Reason::Queued);
    queued.expect(202, "hold Resume");
    assert_eq!(queued.object.status.summary.reason(), Some(Reason::Queued), "a caller has to hear why it waits");

    case.is_made("next").does(200, "Inspect next").next_says(Ready(Done), 0).plans();
    case.has_processes(false).does(200, "Delete sb");
    assert_eq!((case.serves(), case.object.activity().is_asleep()), (("next", true), false));
}

#[test]
fn the_old_server_is_launched_and_probed_as_it_was_after_a_pause() {
    let mut spec = server();
    spec["updatePolicy"] = "Rolling".into();
    let mut case = Case::creating(spec);
    case.is_made("sb").says(Ready(Command), 0).plans();
    case.set("readinessProbe", json!({"port": 81})).does(102, "Create").is_refused();
    case.is(110, Power::Paused).does(110, "Resume").succeeds().is(111, Power::Running);
    case.hears(111, |sandbox| sandbox.deadline = Some(at(3_601))).does(111, "Inspect sb");
    let action = case.last.as_ref().unwrap().attempt.clone().unwrap().action;
    assert!(matches!(action, Action::Inspect { options, .. } if options.probe.as_ref().unwrap().port == 80));
    for (progress, is_serving) in [(Empty, false), (Unready(Command), false), (Ready(Command), true)] {
        case.says(progress, 0).does(111, "nothing");
        assert_eq!((case.serves(), case.update().stalled), (("sb", is_serving), true));
    }
}

#[test]
fn while_both_sandboxes_have_an_action_that_fails_each_gets_its_turn() {
    let mut case = booting(server());
    case.is(101, Power::Paused).plans_at(101);
    case.does(101, "Resume");
    assert_eq!(case.last.as_ref().unwrap().wake_at, Some(at(102)));
    case.does(102, "Inspect next");
    assert_eq!(case.last.as_ref().unwrap().wake_at, Some(at(103)));
    case.does(103, "Resume");
}

/// Clusters and backups hold these, so no field may be renamed or change its form.
#[test]
fn the_stored_intent_keeps_its_format() {
    let stored = |case: Case| json!(case.intent());
    let booting = stored(booting(server()));
    assert_eq!((&booting["boundID"], &booting["successor"]["start"]["sandboxID"]), (&json!("sb"), &json!("next")));

    let switched = stored(switched());
    assert_eq!(switched["boot"], json!({"hasSteps": true, "readinessProbe": {"port": 80}}));
    let predecessor = json!({
        "sandboxID": "sb", "nonce": "0".repeat(32), "attemptedAt": at(0), "replacedAt": at(110), "drainUntil": at(125),
    });
    assert_eq!(switched["predecessor"], predecessor);

    let failure = &stored(failed())["failedUpdate"];
    assert_eq!(*failure, json!({"specHash": switched["specHash"], "message": failure["message"], "hasOutput": true}));
}

#[test]
fn messages() {
    assert_snapshot("sandbox-rolling", || {
        for progress in [Running(Setup(0)), Unready(Command)] {
            let mut case = booting(server());
            case.next_says(progress, 0).plans();
            case.does(1_900, "Inspect next").next_says(progress, 0).does(1_900, "Save next").succeeds().plans();
        }
        booting(server()).next_says(Waiting(1), 1).does(100, "Save next").succeeds().plans();
        booting(server()).fails_with(Cause::new(Reason::Refused, "Commands are not available")).plans();
        failed();
        switched().set("setup", json!(["other"])).plans();
        creating(json!({"size": "huge"})).fails_with(Cause::new(Reason::Refused, "Unknown size"));
        creating(json!({"size": "big"})).fails_with(Cause::new(Reason::Queued, "The limit leaves no room"));
    });
}
