//! Jobs that have outputs or a store.

use Progress::*;
use WorkStep::{Command, Setup};

use super::*;
use crate::{object::State, remote::Results, store::StoreError, transcript::assert_snapshot};

const SAVING: &str = "Terminating/Progressing/SavingOutputs, SaveResults";
const SAVED: &str = "Terminating/Progressing/Deleting, Delete";

fn store() -> Value {
    json!({"url": "s3://bucket", "secretRef": {"name": "s3"}})
}

fn spec() -> Value {
    json!({"command": ["run"], "lifetime": "10m", "outputs": [{"name": "score", "path": "/score"}], "outputStore": store()})
}

fn down() -> (State, Cause) {
    StoreError::Unavailable("The store s3://bucket cannot be reached (no answer)".into()).obstacle()
}

fn refusing() -> (State, Cause) {
    StoreError::Refused("The store s3://bucket refuses (HTTP 404 NoSuchBucket): make the bucket".into()).obstacle()
}

/// Its command runs, and has been asked about at second 100. With the horizon of these tests, it has 240 s for saving.
fn working() -> Case {
    let mut case = Case::applied(spec());
    case.expect(0, "CheckStore").store_says(Ok(())).expect(0, "hold Create").is_made("sb").plans();
    case.says(Ready(Command), 0).plans();
    case.expect(100, "Inspect");
    case
}

fn saving(code: u8) -> Case {
    let mut case = working();
    case.says(Exited(Command, code), 0).expect(100, SAVING).succeeds();
    case
}

impl Case {
    fn store_says(&mut self, answer: Result<(), (State, Cause)>) -> &mut Self {
        self.store_checks = vec![(serde_json::from_value(store()).unwrap(), answer)];
        self
    }

    fn transfer_ends(&mut self, outcome: Result<Results, (State, Cause)>) -> &mut Self {
        let now = at(self.second);
        self.inventory.sandboxes.amend("sb", |remote| remote.end_transfer(outcome, now));
        self
    }

    fn saves(&mut self, error: Option<&str>) -> &mut Self {
        let results =
            json!({"store": store(), "outputs": [{"name": "score", "size": 1, "sha256": "a"}], "error": error});
        self.transfer_ends(Ok(serde_json::from_value(results).unwrap()))
    }
}

#[test]
fn a_job_is_deleted_only_once_its_outputs_are_on_record_and_one_that_is_missing_fails_it() {
    for (code, error, ending) in [
        (0, None, "Succeeded/Finished/Succeeded"),
        (0, Some("missing"), "Failed/Failed/OutputNotSaved"),
        (3, Some("missing"), "Failed/Failed/CommandFailed"),
    ] {
        let mut case = saving(code);
        case.expect(100, "until 840").expect(700, "until 840");
        case.saves(error).expect(700, SAVED).succeeds().expect(700, &format!("{ending}, release, rest"));
        case.edit(Object::restore).expect(701, &format!("{ending}, AdoptSecret"));
        let status = &case.object.status;
        assert_eq!((status.outputs.len(), status.output_error.as_deref()), (1, error), "a restore keeps them");
    }
}

#[test]
fn a_job_that_runs_out_of_time_is_stopped_and_saved_within_the_deadline_of_its_create() {
    let mut case = working();
    assert_eq!(case.sent.timeout.as_secs(), 840);
    case.expect(595, "Inspect").says(Ready(Command), 0).expect(595, "until 600").expect(600, "Inspect");
    case.clone().says(Exited(Command, 0), 0).expect(600, SAVING).succeeds().saves(None).expect(600, SAVED);
    case.says(Ready(Command), 0).expect(600, SAVING);
    let action = &case.last.as_ref().unwrap().attempt.as_ref().unwrap().action;
    assert!(matches!(action, Action::SaveResults(job) if job.stops), "{action:?}");
    case.succeeds()
        .saves(None)
        .expect(610, SAVED)
        .succeeds()
        .expect(610, "Expired/Failed/DeadlineExceeded, release, rest");
    let status = &case.object.status;
    assert_eq!((status.expiration_time, status.exit_code, status.outputs.len()), (Some(at(600)), None, 1));
}

#[test]
fn a_store_that_is_down_has_the_sandbox_paused_for_however_long_and_then_finished() {
    let mut case = saving(0);
    case.transfer_ends(Err(down())).expect(100, "Terminating/Progressing/OutputStoreUnavailable, Pause");
    case.succeeds()
        .is(100, Power::Paused)
        .expect(100, "Terminating/Progressing/OutputStoreUnavailable, hold, until 101");
    case.expect(9_000, "CheckStore").store_says(Err(refusing()));
    case.expect(9_000, "Terminating/Stalled/OutputStoreRefused, until 9060");
    case.expect(9_060, "CheckStore").store_says(Ok(())).expect(9_060, "Terminating/Progressing/Resuming, Resume");
    case.succeeds().is(9_061, Power::Running).hears(9_061, |sandbox| sandbox.deadline = Some(at(9_801)));
    case.expect(9_061, "Terminating/Progressing/Starting, hold, SaveResults")
        .succeeds()
        .saves(None)
        .expect(9_061, SAVED);
}

#[test]
fn a_transfer_is_done_again_after_a_failure_a_restart_or_a_pause() {
    let lizard_fails = || Err((State::Progressing, Cause::new(Reason::LizardUnavailable, "no")));
    let mut case = saving(0);
    case.transfer_ends(lizard_fails()).expect(100, "Terminating/Progressing/SavingOutputs, until 101");
    case.expect(101, "SaveResults").succeeds().transfer_ends(lizard_fails()).expect(101, "until 103");

    saving(0).restarts().expect(101, "Get").succeeds().expect(101, "SaveResults");

    let mut case = saving(0);
    case.is(110, Power::Paused).plans_at(110);
    case.is(111, Power::Running).saves(None).plans_at(111);
    assert!(matches!(case.last.unwrap().attempt.unwrap().action, Action::SaveResults(_)), "it read from another boot");
}

#[test]
fn outputs_that_are_given_up_are_named_and_leave_no_upload() {
    let mut late = saving(0);
    late.expect(840, "Delete").succeeds().expect(840, "AbortUploads").succeeds();
    late.expect(840, "Failed/Failed/OutputNotSaved, release, rest");
    let mut lost = saving(0);
    lost.vanishes(200).expect(200, "AbortUploads").succeeds().expect(200, "Lost/Failed/Lost, release, rest");
    for case in [late, lost] {
        assert!(case.object.status.output_error.unwrap().ends_with(r#""score", the log"#));
    }
    saving(0).edit(Object::delete).expect(101, "Delete").succeeds().expect(101, "AbortUploads");
}

#[test]
fn a_store_that_refuses_keeps_a_job_from_starting_and_one_that_is_down_does_not() {
    Case::applied(spec()).store_says(Err(refusing())).expect(0, "Pending/Stalled/OutputStoreRefused, until 10");
    Case::applied(spec()).store_says(Err(down())).expect(0, "hold Create");

    let defaults = json!({"defaults": {"outputStore": store()}});
    Case::applied(json!({"command": ["serve"], "restartPolicy": "Always"}))
        .under(defaults.clone())
        .expect(0, "hold Create");
    let mut job = Case::applied(json!({"command": ["run"]}));
    job.under(defaults).expect(0, "CheckStore").store_says(Ok(())).expect(0, "hold Create").is_made("sb").plans();
    assert_eq!(json!(job.object.status.output_store), store());
}

#[test]
fn messages() {
    assert_snapshot("sandbox-outputs", || {
        Case::applied(spec()).store_says(Err(refusing())).plans();
        saving(0).transfer_ends(Err(down())).plans();
        let mut case = saving(0);
        case.saves(Some(r#"The output "score" is missing: there is no "/score""#)).plans();
        case.succeeds().plans();
        saving(0).vanishes(200).expect(200, "AbortUploads").succeeds().plans();
        working().expect(600, "Inspect").says(Running(Setup(0)), 0).plans();
    });
}
