//! The Volume planner, case by case. A case is a situation and the chain of plans that it leads to.

use std::sync::Arc;

use lizard_client as lizard;
use lizard_client::Class;
use lizard_crds::{DeletionPolicy, Reason, Sandbox, Volume, names::CREATED_BY_ANNOTATION};
use lizard_runtime::FinalizerAndIntent;
use serde_json::{Value, json};

use crate::{
    admission::EffectiveSettings,
    kinds::volume::{Observed, Plan, plan},
    object::{Cause, Failure, Object},
    remote::{Inventory, RemoteSandbox},
    testing::{self, at},
    transcript::assert_snapshot,
};

#[derive(Clone)]
struct Case {
    object: Object<Volume>,
    users: Vec<Arc<Object<Sandbox>>>,
    settings: EffectiveSettings,
    inventory: Inventory,
}

impl Case {
    /// Its create was sent at second 0, and nothing has been heard of it.
    fn creating(spec: Value) -> Self {
        let settings = testing::settings();
        let inventory = Inventory::new(settings.create_window);
        let mut case = Self { object: testing::object("v", spec), users: Vec::new(), settings, inventory };
        case.expect(0, "hold Create");
        case
    }

    fn available() -> Self {
        let mut case = Self::creating(json!({}));
        case.inventory.volumes.heard(case.volume(), at(0));
        case.expect(0, "hold, Available/Ready/Available, rest");
        case
    }

    fn volume(&self) -> lizard::Volume {
        let name = self.object.remote_name(&self.settings);
        lizard::Volume { id: "vol".into(), name, size_gb: Some(5), region: Some("us".into()), attached_to: None }
    }

    fn plans(&mut self, second: i64) -> (String, Plan) {
        let now = at(second);
        let next = |object: &Object<Volume>| {
            plan(&Observed::gather(object, &self.settings, &self.inventory, &self.users, now, now))
        };
        self.object.follow_all(now, next)
    }

    #[track_caller]
    fn expect(&mut self, second: i64, plans: &str) -> &mut Self {
        assert_eq!(self.plans(second).0, plans, "at second {second}");
        self
    }

    fn edit(&mut self, change: impl FnOnce(&mut Object<Volume>)) -> &mut Self {
        change(&mut self.object);
        self
    }

    fn lists(&mut self, second: i64, rows: &[lizard::Volume]) -> &mut Self {
        self.inventory.volumes.take_list(rows.to_vec(), at(second), at(second));
        self
    }

    fn hears(&mut self, second: i64, answer: Result<Option<lizard::Volume>, Class>) -> &mut Self {
        self.inventory.volumes.learn("vol", answer.map_err(|class| (class, ())), at(second)).unwrap();
        self
    }

    fn restarts(&mut self) -> &mut Self {
        self.inventory = Inventory::new(self.settings.create_window);
        self
    }
}

#[test]
fn the_stored_intent_keeps_its_format() {
    let stored = json!({
        "version": 1, "cluster": "here", "namespace": "team", "name": "v", "uid": "uid-v", "project": "project",
        "attempts": 1, "attemptedAt": "2027-01-15T08:00:00Z", "volumeID": "vol",
    });
    assert_eq!(
        serde_json::from_str::<Value>(&Case::available().object.finalizer_and_intent().intent.unwrap()).unwrap(),
        stored
    );
}

#[test]
fn it_grows_and_never_shrinks() {
    let mut case = Case::available();
    let grown = lizard::Volume { size_gb: Some(9), ..case.volume() };
    case.edit(|object| object.edit(|spec| spec.size_gb = 8)).expect(1, "Resize");
    case.hears(1, Ok(Some(grown))).expect(1, "Available/Ready/Available, rest");
    assert_eq!(case.object.status.size_gb, Some(9));
}

#[test]
fn one_that_vanished_is_lost_for_good() {
    let mut case = Case::available();
    let namesake = [lizard::Volume { id: "empty".into(), ..case.volume() }];
    case.lists(200, &[]).expect(200, "Get").hears(201, Err(Class::NotFound)).expect(201, "Look");
    case.lists(202, &namesake).expect(202, "Lost/Failed/Lost, release, rest");
    case.edit(|object| object.set_metadata(&FinalizerAndIntent::default())).expect(203, "release, rest");
    case.edit(Object::restore).expect(300, "Lost/Failed/Lost, rest");
}

#[test]
fn a_restore_finds_its_data_or_is_lost() {
    for mut case in [Case::available(), Case::creating(json!({}))] {
        let rows = [case.volume()];
        case.edit(Object::restore).restarts();
        case.clone().lists(200, &rows).expect(200, "hold, Available/Ready/Available, rest");
        case.hears(199, Err(Class::NotFound)).lists(200, &[]).expect(200, "Lost/Failed/Lost, release, rest");
    }
}

#[test]
fn a_retained_volume_in_another_region_is_neither_bound_nor_deleted() {
    let mut case = Case::creating(json!({"region": "eu"}));
    let existing = case.volume();
    case.hears(0, Ok(Some(existing))).expect(0, "Pending/Stalled/SpecMismatch, rest");
    case.clone().edit(Object::delete).expect(1, "release");
    case.edit(|object| object.edit(|spec| spec.region = None)).expect(1, "hold, Available/Ready/Available, rest");
}

#[test]
fn an_agents_volume_destroys_only_the_data_that_it_made() {
    let mut case = Case::available();
    case.object = testing::object("v", json!({}));
    case.object.meta.annotations = Some([(CREATED_BY_ANNOTATION.to_owned(), "agent".to_owned())].into());
    case.restarts().expect(10, "Look");

    let made = case.volume();
    let earlier = lizard::Volume { id: "earlier".into(), ..case.volume() };
    // The list may still have a namesake that was just deleted.
    for (listed, inherited, deletion) in
        [(vec![made.clone()], Some(true), "release"), (vec![], None, "Delete"), (vec![earlier], None, "Delete")]
    {
        let mut case = case.clone();
        case.lists(11, &listed).expect(11, "hold Create");
        case.inventory.volumes.heard(made.clone(), at(12));
        case.expect(12, "hold, Available/Ready/Available, rest");
        assert_eq!(case.object.status.inherited, inherited);
        case.edit(Object::delete).expect(13, deletion);
    }
}

#[test]
fn deletion_waits_for_whoever_has_it() {
    let mut case = Case::available();
    let attached = [lizard::Volume { attached_to: Some("stranger".into()), ..case.volume() }];
    case.lists(1, &attached).expect(1, "Attached/Ready/Attached, rest");
    case.edit(Object::delete).expect(2, "Terminating/Progressing/VolumeInUse, rest");

    let free = [case.volume()];
    case.users.push(Arc::new(testing::object("a", json!({}))));
    case.lists(3, &free).expect(3, "Terminating/Progressing/VolumeInUse, rest").users.clear();
    case.expect(4, "Delete").hears(4, Ok(None)).expect(4, "release");
}

#[test]
fn retaining_needs_nothing_of_lizard() {
    let mut case = Case::available();
    case.edit(|object| object.edit(|spec| spec.deletion_policy = Some(DeletionPolicy::Retain)));
    case.restarts().edit(Object::delete).expect(1, "release");
}

#[test]
fn deletion_during_an_unanswered_create_finds_what_it_made() {
    let mut case = Case::creating(json!({}));
    let rows = [case.volume()];
    case.edit(Object::delete).lists(10, &[]).expect(10, "Terminating/Progressing/Deleting, until 13");
    case.clone().lists(120, &[]).expect(120, "release");
    case.lists(13, &rows).expect(13, "hold, Delete");
}

#[test]
fn an_id_forged_into_the_intent_deletes_nothing() {
    let mut case = Case::available();
    let theirs = lizard::Volume { name: "theirs".into(), ..case.volume() };
    case.edit(Object::restore).restarts().edit(Object::delete).expect(200, "Get");
    case.hears(200, Ok(Some(theirs))).expect(200, "release");
}

#[test]
fn a_copy_gets_a_volume_of_its_own_and_stripped_marks_come_back() {
    Case::available().edit(|object| object.meta.name = Some("copy".into())).expect(1, "hold Create");

    let mut case = Case::available();
    case.edit(|object| object.set_metadata(&FinalizerAndIntent::default())).expect(1, "hold, rest");
    assert!(case.object.intent.as_ref().unwrap().contains(r#""volumeID":"vol""#));
}

#[test]
fn a_holder_whose_404_may_be_lag_has_not_let_go() {
    let mut case = Case::available();
    let attached = [lizard::Volume { attached_to: Some("new".into()), ..case.volume() }];
    case.inventory.sandboxes.learn("new", Err((Class::NotFound, ())), at(1)).unwrap();
    case.inventory.sandboxes.take_list(Vec::new(), at(2), at(2));
    case.lists(2, &attached).expect(2, "Attached/Ready/Attached, rest");
    case.inventory.sandboxes.learn::<()>("new", Ok(None), at(3)).unwrap();
    case.expect(3, "Available/Ready/Available, rest");
}

#[test]
fn a_holder_that_has_crashed_is_gone_only_by_a_404_from_after_it_was_listed() {
    for (missed, is_left) in [(1, true), (4, true), (5, false)] {
        let mut case = Case::available();
        let attached = [lizard::Volume { attached_to: Some("new".into()), ..case.volume() }];
        let state = lizard::State::Ended("crashed".into());
        let rows = vec![RemoteSandbox::row(lizard::Sandbox { id: "new".into(), state, ..Default::default() })];
        case.inventory.sandboxes.take_list(rows.clone(), at(1), at(5));
        case.inventory.sandboxes.learn("new", Err((Class::NotFound, ())), at(missed)).unwrap();
        case.inventory.sandboxes.take_list(rows, at(6), at(6));
        case.lists(6, &attached).expect(6, if is_left { "Attached/Ready/Attached, rest" } else { "rest" });
        assert_eq!(case.inventory.sandboxes.listed().count(), usize::from(is_left), "the sweeper's view, at {missed}");
    }
}

#[test]
fn a_namesake_from_before_the_create_does_not_account_for_it() {
    let mut case = Case::creating(json!({}));
    let earlier = [case.volume()];
    case.lists(-9, &earlier).edit(Object::delete).expect(1, "Delete").hears(1, Ok(None));
    case.expect(1, "Terminating/Progressing/Deleting, until 3");
}

fn existing(spec: Value) -> Case {
    let rules = testing::rules(&[json!({"allowed": {"existingVolumes": ["*"]}})]).into();
    let settings = EffectiveSettings { rules, ..testing::settings() };
    let inventory = Inventory::new(settings.create_window);
    Case { object: testing::object("v", spec), users: Vec::new(), settings, inventory }
}

#[test]
fn an_existing_volume_is_waited_for_bound_at_its_size_and_retained() {
    let mut case = existing(json!({"existingName": "models"}));
    let small = [lizard::Volume { size_gb: Some(2), ..case.volume() }];
    case.expect(0, "Look").lists(0, &[]).expect(0, "Pending/Stalled/VolumeNotFound, rest").expect(9, "rest");
    case.lists(30, &small).expect(31, "Look").lists(31, &small);
    case.expect(31, "Pending/Progressing/Binding, hold, Available/Ready/Available, rest");
    case.clone().edit(|object| object.set("sizeGB", json!(6))).expect(32, "Resize");
    case.edit(Object::delete).expect(32, "release");
}

#[test]
fn without_a_policy_no_existing_volume_is_bound_and_one_that_is_goes_on() {
    let mut case = existing(json!({"existingName": "models", "deletionPolicy": "Delete"}));
    let rows = [case.volume()];
    let mut bound = case.lists(0, &rows).clone();
    case.settings = testing::settings();
    case.expect(0, "Pending/Stalled/NotAllowed, rest");

    bound.expect(0, "Pending/Progressing/Binding, hold, Available/Ready/Available, rest").settings =
        testing::settings();
    bound.expect(1, "rest").edit(|volume| volume.set("sizeGB", json!(50))).expect(1, "Resize");
}

#[test]
fn neither_an_intent_nor_a_name_of_ours_gives_an_existing_volume() {
    let mut ours = existing(json!({"existingName": "k8s-data-6754af7f2052d32faf1813407207"}));
    let rows = [ours.volume()];
    ours.lists(0, &rows).expect(0, "Pending/Stalled/InvalidSpec, rest");

    let mut forged = existing(json!({"existingName": "models", "deletionPolicy": "Delete"}));
    let rows = [forged.volume()];
    let metadata = Case::available().object.finalizer_and_intent();
    forged.lists(0, &rows).edit(|object| object.set_metadata(&metadata)).edit(Object::delete).expect(0, "release");
}

#[test]
fn a_refused_create_is_tried_again_once_the_default_region_is_corrected() {
    let region = |name| testing::rules(&[json!({"defaults": {"region": name}})]).into();
    let mut case = existing(json!({}));
    case.settings.rules = region("ue");
    let failure = Failure::without_effect(Cause::new(Reason::Refused, "no"));
    let (verdict, metadata) = case.plans(0).1.attempt.unwrap().aftermath(&failure);
    case.object.follow(&Plan { verdict, metadata, ..Plan::rest() }, at(0));
    case.expect(1, "rest").settings.rules = region("eu");
    case.expect(2, "Pending/Progressing/Starting, hold Create");
}

#[test]
fn messages() {
    assert_snapshot("volume", || {
        let available = Case::available();
        let attached = [lizard::Volume { attached_to: Some("other".into()), ..available.volume() }];
        let mut case = available.clone();
        case.lists(1, &attached).plans(1);
        case.edit(Object::delete).plans(2);

        available.clone().edit(|object| object.set("sizeGB", json!(8))).plans(1);
        available.clone().hears(201, Err(Class::NotFound)).lists(202, &[]).plans(202);
        available.clone().edit(Object::delete).hears(1, Ok(None)).plans(1);
        available.clone().edit(Object::restore).plans(1);
        let mut case = available.clone();
        case.settings.cluster_id_is_chosen = false;
        case.edit(|object| object.set("deletionPolicy", json!("Retain"))).plans(1);
        case.edit(Object::delete).plans(2);
        Case::creating(json!({"region": "eu"})).hears(0, Ok(Some(available.volume()))).plans(0);

        let mut case = existing(json!({"existingName": "models"}));
        let rows = [case.volume()];
        case.lists(0, &[]).plans(0);
        case.lists(1, &rows).plans(1);
    });
}
