use Progress::*;
use WorkStep::{Command, Done, Files, Setup};

use super::*;

const EXITING: &str = "Terminating/Progressing/Deleting";

/// It is bound, and its first inspection has been sent.
fn inspecting(spec: Value) -> Case {
    let mut case = Case::creating(spec);
    case.is_made("sb").expect(0, "Starting/Progressing/Starting, Inspect");
    case
}

/// Its command runs, and has been asked about again at second 100.
fn working(spec: Value) -> Case {
    let mut case = inspecting(spec);
    case.says(Ready(Command), 0).expect(0, "Running/Ready/Running, until 0").expect(100, "Inspect");
    case
}

fn job() -> Case {
    working(json!({"command": ["run"], "lifetime": "10m"}))
}

#[test]
fn each_answer_of_the_guest_has_its_plan() {
    for (progress, plans) in [
        (Empty, "Install"),
        (Launching, "Starting/Progressing/Starting, until 55"),
        (Running(Setup(0)), "Starting/Progressing/SettingUp, until 55"),
        (Unready(Command), "Running/Progressing/WaitingForProbe, until 55"),
        (Ready(Command), "Running/Ready/Running, until 55"),
        (Ready(Done), "Running/Ready/Running, until 55"),
        (Waiting(1), "Running/Progressing/CommandRestarting, until 55"),
        (Exited(Files, 1), "Terminating/Progressing/Deleting, SaveOutput"),
    ] {
        let mut case = inspecting(json!({"setup": ["make"], "command": ["run"], "readinessProbe": {"port": 80}}));
        case.expect(50, "Inspect").says(progress, 0).expect(50, plans);
    }
}

#[test]
fn a_job_has_its_exit_code_recorded_and_its_output_saved_before_it_is_deleted() {
    for (progress, code, ending) in [
        (Exited(Command, 0), 0, "Succeeded/Finished/Succeeded"),
        (Exited(Command, 3), 3, "Failed/Failed/CommandFailed"),
        (Exited(Setup(1), 2), 2, "Failed/Failed/SetupFailed"),
        (Wiped, 125, "Failed/Failed/CommandFailed"),
    ] {
        let mut case = job();
        case.says(progress, 0).expect(100, &format!("{EXITING}, SaveOutput")).succeeds();
        case.expect(100, &format!("{EXITING}, Delete")).succeeds().expect(100, &format!("{ending}, release, rest"));
        let status = &case.object.status;
        assert_eq!((status.exit_code, status.output_secret_name.as_deref()), (Some(code), Some("a-output")));
    }
}

#[test]
fn a_result_that_was_seen_outlives_a_sandbox_that_ends_before_its_output_is_saved() {
    const SUCCEEDED: &str = "Succeeded/Finished/Succeeded, release, rest";
    let mut case = job();
    case.says(Exited(Command, 0), 0).expect(100, &format!("{EXITING}, SaveOutput"));
    case.clone().vanishes(101).expect(101, SUCCEEDED);
    case.secrets.insert(Purpose::Output, SecretState::Foreign);
    case.expect(100, "Terminating/Stalled/SecretConflict, Pause");
    case.expect(600, "Delete").succeeds().expect(600, SUCCEEDED);

    // The answer comes in just as the lifetime ends.
    let mut case = job();
    case.second = 600;
    case.says(Exited(Command, 0), 0).expect(600, &format!("{EXITING}, Delete")).succeeds().expect(600, SUCCEEDED);
}

#[test]
fn a_restart_of_the_operator_between_the_exit_code_and_the_output_loses_neither() {
    let mut case = job();
    case.says(Exited(Command, 3), 0).expect(100, &format!("{EXITING}, SaveOutput"));
    case.restarts().expect(101, "Get").succeeds().expect(101, "Inspect").says(Empty, 0).expect(101, "SaveOutput");
    assert_eq!(case.succeeds().expect(101, &format!("{EXITING}, Delete")).object.status.exit_code, Some(3));
}

#[test]
fn a_job_that_runs_out_of_time_has_its_output_saved_just_before() {
    let mut case = job();
    case.expect(590, "Inspect").says(Ready(Command), 0).expect(590, "until 597");
    case.expect(597, "Inspect").says(Ready(Command), 0).expect(597, "SaveOutput").succeeds();
    case.expect(597, "Running/Ready/Running, until 600").expect(600, "Delete").succeeds();
    case.expect(600, "Expired/Failed/DeadlineExceeded, release, rest");
    assert_eq!(case.object.status.output_secret_name.as_deref(), Some("a-output"));
    case.edit(Object::restore).expect(601, "Expired/Failed/DeadlineExceeded, AdoptSecret").succeeds();
    case.expect(601, "Expired/Failed/DeadlineExceeded, rest");
    assert_eq!(case.object.status.output_secret_name.as_deref(), Some("a-output"));
}

#[test]
fn only_work_that_was_meant_to_end_fails_by_running_out_of_time() {
    for (spec, progress, ending) in [
        (json!({"command": ["serve"], "restartPolicy": "Always"}), Ready(Command), "Finished/Expired"),
        (json!({"command": ["serve"], "readinessProbe": {"port": 80}}), Ready(Command), "Finished/Expired"),
        (json!({"setup": ["make"]}), Ready(Done), "Finished/Expired"),
        (json!({"setup": ["make"]}), Running(Setup(0)), "Failed/DeadlineExceeded"),
    ] {
        let mut case = inspecting(spec);
        case.says(progress, 0).plans();
        case.expect(3_600, "Delete").succeeds().expect(3_600, &format!("Expired/{ending}, release, rest"));
    }
}

#[test]
fn a_job_whose_secret_is_refused_is_paused_past_its_lifetime_and_then_finishes() {
    let mut case = job();
    case.says(Exited(Command, 0), 0).expect(100, &format!("{EXITING}, SaveOutput")).fails(Reason::SecretRefused);
    case.expect(101, "Pause").succeeds().is(102, Power::Paused);
    case.expect(102, "Terminating/Progressing/SecretRefused, hold, ReserveSecret").fails(Reason::SecretRefused);
    case.expect(9_000, "ReserveSecret").succeeds().expect(9_000, "Terminating/Progressing/Resuming, Resume");
    case.succeeds().is(9_001, Power::Running).hears(9_001, |sandbox| sandbox.deadline = Some(at(9_499)));
    case.expect(9_001, "Terminating/Progressing/Starting, hold, Inspect").says(Exited(Command, 0), 0);
    case.expect(9_001, "SaveOutput").succeeds().expect(9_001, &format!("{EXITING}, Delete"));
}

#[test]
fn a_server_counts_its_restarts_and_keeps_the_output_of_each_once() {
    let mut case = working(json!({"command": ["serve"], "restartPolicy": "Always"}));
    case.says(Waiting(1), 1).expect(100, "Running/Progressing/CommandRestarting SaveOutput").succeeds();
    case.expect(100, "Running/Progressing/CommandRestarting, until 110");
    case.expect(400, "Inspect").says(Ready(Command), 1).expect(400, "Running/Ready/Running, until 430");
    assert_eq!((case.object.status.restart_count, case.object.status.exit_code), (Some(1), None));

    // The output of the earlier run is not taken for that of the last.
    case.set("restartPolicy", json!("Never")).says(Exited(Command, 0), 1);
    case.expect(400, &format!("{EXITING}, SaveOutput"));
}

#[test]
fn the_guest_is_told_whether_the_work_was_there_and_whether_to_rerun() {
    let options = |case: &Case| match &case.last.as_ref().unwrap().attempt.as_ref().unwrap().action {
        Action::Inspect { options, .. } => (options.was_installed, options.reruns),
        other => panic!("{other:?}"),
    };
    assert_eq!(options(&inspecting(json!({"command": ["run"]}))), (false, false));
    assert_eq!(options(&working(json!({"command": ["run"], "restartPolicy": "Always"}))), (true, true));
}

#[test]
fn a_refusal_stalls_work_that_has_not_begun_and_no_other() {
    let mut case = inspecting(json!({"command": ["run"]}));
    case.is_refused().expect(1, "Pause").set_lifetime("1h").expect(2, "Inspect");
    job().is_refused().expect(101, "Inspect");
}

#[test]
fn an_edited_spec_is_never_installed() {
    let mut case = inspecting(json!({"command": ["run"]}));
    case.set("command", json!(["other"])).says(Empty, 0).expect(0, "Running/Stalled/SpecMismatch, until 3600");
}

#[test]
fn a_desktop_is_started_once_in_each_boot_and_never_into_anothers_secret() {
    let mut case = Case::creating(json!({"desktop": {}}));
    case.is_made("sb").expect(0, "Starting/Progressing/Starting, ReadSecret");
    let mut foreign = case.clone();
    foreign.secrets.insert(Purpose::Desktop, SecretState::Foreign);
    foreign.expect(0, "Starting/Stalled/SecretConflict, Pause");

    case.succeeds().expect(0, "StartDesktop").succeeds().expect(0, "Running/Ready/Running, until 3600");
    let written = case.secrets.clone();
    case.is(10, Power::Paused).expect(10, "Paused/Progressing/Resuming, hold, Resume");
    case.is(10, Power::Running).secrets = written;
    case.expect(10, "Running/Progressing/Starting, hold, StartDesktop");
}

#[test]
fn a_probe_goes_on_after_it_has_passed_and_takes_ready_away_and_gives_it_back() {
    let probe = json!({"port": 80});
    for (spec, step) in [
        (json!({"setup": ["serve &"], "readinessProbe": probe}), Done),
        (json!({"command": ["serve"], "restartPolicy": "Always", "readinessProbe": probe}), Command),
    ] {
        let mut case = inspecting(spec);
        case.expect(500, "Inspect").says(Ready(step), 0).expect(500, "Running/Ready/Running, until 510");
        case.expect(510, "Inspect")
            .says(Unready(step), 0)
            .expect(510, "Running/Progressing/WaitingForProbe, until 520");
        case.expect(520, "Inspect").says(Ready(step), 0).expect(520, "Running/Ready/Running, until 530");
    }
}
