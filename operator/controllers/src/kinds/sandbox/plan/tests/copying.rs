use lizard_crds::{Reason, SandboxSnapshotStatus};

use super::*;
use crate::{kinds::common::PlanExt, object::State};

const WAITING: &str = "Pending/Progressing/WaitingForSnapshot, rest";
const UNUSABLE: &str = "Pending/Stalled/SnapshotUnusable, rest";

impl Case {
    /// The SandboxSnapshot's own controller reports this.
    fn snapshot_is(&mut self, state: State, reason: Reason) -> &mut Self {
        let snapshot = self.snapshot.as_mut().unwrap();
        let fields = SandboxSnapshotStatus {
            snapshot_id: Some("snap".into()),
            name: Some(snapshot.remote_name(&self.settings, "nonce")),
            region: Some("eu".into()),
            size: Some("large".into()),
            ..Default::default()
        };
        snapshot.follow(&crate::kinds::snapshot::Plan::report(state, Cause::new(reason, ""), fields), at(0));
        self
    }
}

fn by_hand(name: &str) -> Option<Object<SandboxSnapshot>> {
    Some(testing::object(name, json!({"sandboxRef": {"name": "original"}})))
}

fn copying() -> Case {
    let mut case = Case::applied(json!({"source": {"sandboxRef": {"name": "original"}}}));
    case.expect(0, "MakeCopy").succeeds().expect(0, WAITING);
    case
}

#[test]
fn only_an_available_snapshot_is_started_from_and_it_is_never_deleted() {
    let mut case = Case::applied(json!({"source": {"snapshotRef": {"name": "s"}}}));
    case.expect(0, WAITING).snapshot = by_hand("s");
    case.snapshot_is(State::Progressing, Reason::Building).expect(1, WAITING);
    case.snapshot_is(State::Failed, Reason::SnapshotFailed).expect(2, UNUSABLE);
    case.snapshot_is(State::Ready, Reason::Available);

    let mut leaving = case.clone();
    let mut missed = case.clone();
    leaving.snapshot.as_mut().unwrap().delete();
    leaving.expect(3, WAITING);
    missed.inventory.snapshots.learn("snap", Err((Class::NotFound, ())), at(3)).unwrap();
    missed.expect(3, WAITING);

    case.expect(3, "hold Create").is_made("sb").expect(3, "Running/Ready/Running, until 3603");
    let NewSandbox { snapshot_id, region, size, .. } = &case.sent;
    assert_eq!((snapshot_id.as_deref(), region.as_deref(), size.as_str()), (Some("snap"), Some("eu"), "large"));
}

#[test]
fn a_copy_goes_through_a_snapshot_that_is_deleted_once_the_sandbox_runs() {
    let mut case = copying();
    case.snapshot_is(State::Ready, Reason::Available).expect(1, "hold Create").is_made("sb");
    case.expect(1, "Running/Ready/Running, DeleteCopy").succeeds().expect(1, "until 3601");
}

#[test]
fn a_copy_that_was_taken_for_an_earlier_start_is_not_used() {
    let changes: [fn(&mut Object<Sandbox>); 2] = [
        |object| object.set("source", json!({"sandboxRef": {"name": "another"}})),
        |object| object.annotate(RESTART_ANNOTATION, "again"),
    ];
    for change in changes {
        let mut case = copying();
        case.snapshot_is(State::Ready, Reason::Available).edit(change);
        case.expect(1, "DeleteCopy").succeeds().expect(1, "MakeCopy");
    }
    copying().set("source", Value::Null).expect(1, "DeleteCopy").succeeds().expect(1, "hold Create");
}

#[test]
fn a_users_snapshot_with_the_name_of_the_copy_is_neither_used_nor_deleted() {
    let mut case = Case::applied(json!({"source": {"sandboxRef": {"name": "original"}}}));
    case.snapshot = by_hand("a-source");
    case.snapshot_is(State::Ready, Reason::Available).expect(0, UNUSABLE);
}

#[test]
fn no_copy_is_taken_for_a_sandbox_that_cannot_start() {
    let spec = json!({"source": {"sandboxRef": {"name": "original"}}, "volumeRef": {"name": "v"}});
    Case::applied(spec).expect(0, "Pending/Progressing/WaitingForVolume, rest");
}
