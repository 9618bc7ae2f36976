//! The SandboxSnapshot planner, case by case. A case is a situation and the chain of plans that it leads to.

use lizard_client::{
    Class, Snapshot,
    SnapshotState::{self, *},
};
use lizard_crds::{
    Reason, SandboxSnapshot,
    names::{ABANDON_ANNOTATION, INTENT_ANNOTATION},
};
use lizard_runtime::FinalizerAndIntent;
use serde_json::{Value, json};

use crate::{
    kinds::{
        common::Occasion,
        snapshot::{Action, Observed, Plan, observe::Original, plan},
    },
    object::{Cause, Failure, Object},
    remote::Inventory,
    testing::{self, at},
};

const AVAILABLE: &str = "Available/Ready/Available";
const LOST: &str = "Lost/Failed/Lost, release, rest";

#[derive(Clone)]
struct Case {
    object: Object<SandboxSnapshot>,
    original: Result<Original, &'static str>,
    inventory: Inventory,
    second: i64,
    last: Option<Plan>,
    /// The name that the last create asked for.
    name: String,
}

impl Case {
    fn applied() -> Self {
        Self {
            object: testing::object("s", json!({"sandboxRef": {"name": "a"}})),
            original: Ok(Original { id: "sb".into(), template: Some("base".into()), size: Some("nano".into()) }),
            inventory: Inventory::new(testing::settings().create_window),
            second: 0,
            last: None,
            name: String::new(),
        }
    }

    /// Its create was sent at second 0, and nothing has been heard of it.
    fn creating() -> Self {
        Self::applied().expect(0, "hold Create").clone()
    }

    fn available() -> Self {
        Self::creating().lists(1, &[("snap", Ready)]).expect(1, &format!("hold, {AVAILABLE}, rest")).clone()
    }

    #[track_caller]
    fn expect(&mut self, second: i64, plans: &str) -> &mut Self {
        let settings = testing::settings();
        let now = at(second);
        let occasion = Occasion { now, began: now, nonce: second as u128 };
        let (words, last) = self.object.follow_all(now, |object| {
            let observed = Observed::gather(object, &settings, &self.inventory, None, occasion);
            plan(&Observed { original: self.original.clone(), ..observed })
        });
        assert_eq!(words, plans, "at second {second}");
        if let Some(Action::Create { name, .. }) = last.attempt.as_ref().map(|attempt| &attempt.action) {
            self.name = name.clone();
        }
        self.second = second;
        self.last = Some(last);
        self
    }

    fn edit(&mut self, change: impl FnOnce(&mut Object<SandboxSnapshot>)) -> &mut Self {
        change(&mut self.object);
        self
    }

    fn snapshot(&self, id: &str, state: SnapshotState) -> Snapshot {
        Snapshot { id: id.into(), name: self.name.clone(), state, region: Some("eu".into()), source_volume: None }
    }

    fn lists(&mut self, second: i64, rows: &[(&str, SnapshotState)]) -> &mut Self {
        let rows = rows.iter().map(|(id, state)| self.snapshot(id, state.clone())).collect();
        self.inventory.snapshots.take_list(rows, at(second), at(second));
        self
    }

    fn hears(&mut self, second: i64, state: SnapshotState) -> &mut Self {
        self.inventory.snapshots.heard(self.snapshot("snap", state), at(second));
        self
    }

    fn answers_404(&mut self) -> &mut Self {
        self.inventory.snapshots.learn("snap", Err((Class::NotFound, ())), at(self.second)).unwrap();
        self
    }

    /// The last plan deletes the snapshot with this id, and Lizard accepts that.
    #[track_caller]
    fn deletes(&mut self, id: &str) -> &mut Self {
        assert_eq!(self.last.take().unwrap().attempt.unwrap().action, Action::Delete(id.into()));
        self.inventory.snapshots.learn::<()>(id, Ok(None), at(self.second)).unwrap();
        self
    }

    fn restarts(&mut self) -> &mut Self {
        self.inventory = Self::applied().inventory;
        self
    }
}

#[test]
fn it_waits_for_its_sandbox_is_built_and_then_outlives_that() {
    let mut case = Case { original: Err("is not Ready"), ..Case::applied() };
    assert_eq!(
        case.expect(0, "Pending/Progressing/WaitingForSandbox, rest").object.finalizer_and_intent(),
        FinalizerAndIntent::default()
    );
    case.original = Case::applied().original;
    case.expect(0, "hold Create").hears(50, Building).expect(50, "hold, Building/Progressing/Building, until 55");
    case.original = Err("does not exist");
    case.expect(55, "Get").hears(55, Ready).expect(55, &format!("{AVAILABLE}, rest"));
    case.lists(60, &[("snap", Building)]).expect(60, "rest");
    let status = &case.object.status;
    let shown = [&status.snapshot_id, &status.region, &status.template, &status.size].map(Option::as_deref);
    assert_eq!(shown, ["snap", "eu", "base", "nano"].map(Some));
}

#[test]
fn the_stored_intent_keeps_its_format() {
    let mut case = Case::available();
    case.hears(2, Failed(None)).expect(2, "Failed/Failed/SnapshotFailed, Delete").deletes("snap");
    case.expect(2, "release, rest");
    let stored = json!({
        "version": 1, "cluster": "here", "namespace": "team", "name": "s", "uid": "uid-s", "project": "project",
        "attempts": 1, "attemptedAt": "2027-01-15T08:00:00Z", "nonce": "0".repeat(16), "sandbox": "a",
        "template": "base", "size": "nano", "snapshotID": "snap", "outcome": "Failed",
    });
    assert_eq!(serde_json::from_str::<Value>(&case.object.finalizer_and_intent().intent.unwrap()).unwrap(), stored);
    case.edit(Object::restore).restarts().expect(900, "Failed/Failed/SnapshotFailed, rest");
}

#[test]
fn a_failed_one_is_deleted_also_by_a_leader_whose_list_still_shows_it_building() {
    let mut case = Case::available();
    case.hears(2, Failed(None)).expect(2, "Failed/Failed/SnapshotFailed, Delete");
    case.restarts().lists(60, &[("snap", Building)]).expect(60, "Get");
    case.hears(60, Failed(None)).expect(60, "Delete");
}

#[test]
fn an_unanswered_create_is_looked_for_and_of_twins_the_built_one_stays() {
    let mut case = Case::creating();
    let first = case.name.clone();
    case.expect(1, "Pending/Progressing/CreateUnconfirmed, until 3").expect(3, "Look");
    assert_eq!(case.lists(5, &[]).expect(5, "hold Create").name, first);
    case.lists(9, &[("a-twin", Failed(None)), ("snap", Ready)]).expect(9, &format!("hold, {AVAILABLE} Delete"));
    case.deletes("a-twin").expect(9, "rest");
}

#[test]
fn a_refusal_leaves_no_marks_and_waits_for_an_edit() {
    let mut case = Case::creating();
    let failure = Failure { cause: Cause::new(Reason::Refused, "no"), may_have_happened: false, retry_at: None };
    let (verdict, metadata) = case.last.take().unwrap().attempt.unwrap().aftermath(&failure);
    case.object.follow(&Plan { verdict, metadata, ..Plan::rest() }, at(0));
    assert_eq!(case.expect(900, "rest").object.finalizer_and_intent(), FinalizerAndIntent::default());
    case.edit(|object| object.set("deletionPolicy", json!("Delete"))).expect(901, "hold Create");
}

#[test]
fn one_that_vanished_is_lost_and_never_taken_again_but_a_new_one_may_lag() {
    let mut case = Case::available();
    case.lists(30, &[]).expect(30, "Get").answers_404().lists(31, &[]).expect(31, LOST).expect(900, "rest");

    // The lag counts from the answer to the create, however long that took.
    for made in [0, 500] {
        let mut case = Case::creating();
        case.hears(made, Ready).expect(made, &format!("hold, {AVAILABLE}, rest"));
        case.lists(made + 1, &[]).expect(made + 1, "Get").answers_404().lists(made + 2, &[]);
        case.expect(made + 2, &format!("until {}", made + 4));
        case.expect(made + 120, "Get").answers_404().lists(made + 121, &[]).expect(made + 121, LOST);
    }
}

#[test]
fn deletion_follows_the_policy_and_the_abandon_annotation() {
    let mut case = Case::available();
    case.edit(Object::delete);
    case.clone().edit(|object| object.set("deletionPolicy", json!("Retain"))).expect(2, "release");
    case.clone().edit(|object| object.annotate(ABANDON_ANNOTATION, "true")).expect(2, "release");
    assert!(case.expect(2, "Delete").last.as_ref().unwrap().attempt.as_ref().unwrap().needs_fresh_object);
    case.deletes("snap").expect(2, "release");
}

#[test]
fn deletion_waits_ten_minutes_for_a_create_that_is_unaccounted_for() {
    let mut case = Case::creating();
    case.edit(Object::delete).lists(598, &[]).expect(598, "Terminating/Progressing/Deleting, until 600");
    case.clone().lists(600, &[]).expect(600, "release");
    case.lists(599, &[("snap", Building)]);
    case.clone().edit(|object| object.set("deletionPolicy", json!("Retain"))).expect(599, "hold, release");
    case.expect(599, "Delete").deletes("snap").expect(599, "release");
}

#[test]
fn an_edit_during_the_create_discards_the_copy_of_the_other_sandbox() {
    let mut case = Case::creating();
    let first = case.name.clone();
    case.edit(|object| object.set("sandboxRef", json!({"name": "b"}))).lists(1, &[("snap", Ready)]).expect(1, "Delete");
    assert_ne!(case.deletes("snap").expect(1, "release, hold Create").name, first);
}

#[test]
fn a_restore_takes_back_what_it_had_and_never_takes_another() {
    for mut case in [Case::available(), Case::creating()] {
        case.edit(Object::restore).restarts();
        case.clone().lists(900, &[("snap", Ready)]).expect(900, &format!("hold, {AVAILABLE}, rest"));
        case.second = 900;
        case.answers_404().lists(901, &[]).expect(901, LOST);
    }
}

#[test]
fn stripped_marks_are_put_back_from_the_status() {
    let mut case = Case::available();
    case.edit(|object| object.set_metadata(&FinalizerAndIntent::default())).expect(2, "hold, rest");
    case.edit(Object::delete).expect(3, "Delete").deletes("snap");
}

#[test]
fn a_copied_manifest_or_a_forged_id_reaches_nothing_of_another_object() {
    let mut copy = Case::available();
    copy.edit(|object| object.meta.name = Some("copy".into()));
    copy.clone().expect(2, "hold Create");
    copy.edit(Object::delete).expect(2, "release");

    let mut forged = Case::available();
    let intent = forged.object.finalizer_and_intent().intent.unwrap().replace("\"snap\"", "\"theirs\"");
    forged.edit(Object::restore).edit(|object| object.annotate(INTENT_ANNOTATION, &intent)).restarts();
    forged.edit(Object::delete).expect(900, "Get");
    forged.name = "by-hand".into();
    forged.lists(900, &[("theirs", Ready)]).expect(900, "release");
}

#[test]
fn an_edit_that_comes_before_a_restored_status_stalls_until_it_is_undone() {
    let names = |sandbox: &'static str| {
        move |object: &mut Object<SandboxSnapshot>| object.edit(|spec| spec.sandbox_ref.name = sandbox.into())
    };
    let mut case = Case::available();
    case.edit(Object::restore).edit(names("b")).expect(2, "hold, Pending/Stalled/SpecMismatch, rest");
    case.edit(names("a")).expect(3, &format!("{AVAILABLE}, rest"));
}

#[test]
fn messages() {
    crate::transcript::assert_snapshot("snapshot", || {
        Case { original: Err("is not Ready"), ..Case::applied() }
            .expect(0, "Pending/Progressing/WaitingForSandbox, rest");
        Case::creating().hears(50, Building).expect(50, "hold, Building/Progressing/Building, until 55");
        Case::available().hears(2, Failed(Some("disk full".into()))).expect(2, "Failed/Failed/SnapshotFailed, Delete");
        Case::available().lists(30, &[]).expect(30, "Get").answers_404().lists(31, &[]).expect(31, LOST);
        Case::available()
            .edit(|object| object.set("deletionPolicy", json!("Retain")))
            .edit(Object::delete)
            .expect(2, "release");
    });
}
