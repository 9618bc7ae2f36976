use super::*;

/// Its pause was accepted at second 100.
fn pausing(spec: Value) -> Case {
    let mut case = Case::running(spec);
    case.set("paused", json!(true)).expect(100, "Pause").succeeds();
    case.expect(100, "Running/Progressing/Pausing, until 100");
    case
}

/// It has been paused since second 100.
fn paused(spec: Value) -> Case {
    let mut case = pausing(spec);
    case.is(100, Power::Paused).plans();
    assert_eq!(case.object.status.pause_time, Some(at(100)));
    case
}

#[test]
fn the_lifetime_stands_still_in_a_pause() {
    let mut case = paused(json!({"lifetime": "10m"}));
    case.expect(5_000, "rest");
    case.set("paused", json!(false)).expect(5_000, "Resume").succeeds();
    case.expect(5_000, "Paused/Progressing/Resuming, until 5000").expect(5_001, "Get");
    // Lizard's deadline has stood still too, or else it is moved.
    let resumed = |deadline| {
        let mut case = case.clone();
        case.is(5_001, Power::Running).hears(5_001, |sandbox| sandbox.deadline = Some(at(deadline)));
        case
    };
    resumed(5_501).expect(5_001, "Running/Progressing/Starting, hold, Running/Ready/Running, until 5501");
    resumed(5_100).expect(5_001, "Running/Progressing/Starting, hold, SetDeadline");

    // On the trial it cannot be, and the sandbox expires when Lizard says.
    let mut case = resumed(5_100);
    case.plans();
    case.is_refused().expect(5_002, "Running/Ready/Running, until 5100");
    case.expect(5_100, "Delete").succeeds().expect(5_100, "Expired/Finished/Expired, release, rest");
}

#[test]
fn a_pause_ends_with_keep_paused_for_and_not_with_a_lifetime_that_is_used_up() {
    let mut case = paused(json!({"keepPausedFor": "1h"}));
    case.clone().set("keepPausedFor", json!("unlimited")).expect(9_000, "Paused/Paused/Paused, hold, rest");
    case.clone().set_lifetime("1m").expect(200, "Paused/Paused/Paused, until 3700");
    case.expect(3_699, "until 3700").expect(3_700, "Delete").succeeds();
    case.expect(3_700, "Expired/Finished/Expired, release, rest");
}

#[test]
fn on_expiry_pause_has_slack_pauses_and_resumes_with_a_longer_lifetime() {
    let mut case = Case::running(json!({"lifetime": "10m", "onExpiry": "Pause", "keepPausedFor": "1h"}));
    assert_eq!(case.sent.timeout.as_secs(), 840);
    case.expect(599, "until 600").expect(600, "Pause").succeeds().is(602, Power::Paused);
    case.expect(602, "Paused/Paused/PausedAtExpiry, hold, until 4202");
    case.clone().set_lifetime("601s").expect(700, "Paused/Paused/PausedAtExpiry, until 4202");
    case.clone().set("onExpiry", Value::Null).expect(9_000, "Paused/Paused/PausedAtExpiry, hold, rest");
    case.set_lifetime("20m").expect(700, "Paused/Progressing/Resuming Resume");
}

#[test]
fn a_sandbox_that_someone_else_paused_is_resumed_once_lizard_confirms_it() {
    let mut case = Case::running(json!({}));
    let row = [lizard::Sandbox { state: Power::Paused, ..case.sandbox("sb") }];
    case.finds(9, &row).expect(9, "Get");
    case.clone().is(9, Power::Running).expect(9, "until 3600");
    case.is(9, Power::Paused).expect(9, "Paused/Progressing/Resuming, hold, Resume");
}

#[test]
fn a_pause_that_is_found_after_the_expiry_does_not_cost_the_disk() {
    let mut case = Case::running(json!({}));
    case.is(9_000, Power::Paused).expect(9_000, "Paused/Paused/PausedAtExpiry, hold, rest");
}

#[test]
fn a_pause_that_fails_is_reported_and_waits_for_an_edit() {
    type Failing = fn() -> Case;
    let ways: [Failing; 3] = [
        || {
            let mut case = Case::running(json!({}));
            case.set("paused", json!(true)).expect(100, "Pause").is_refused().clone()
        },
        || {
            let mut case = pausing(json!({}));
            case.is(101, Power::Running).hears(101, |sandbox| sandbox.pause_error = Some("full".into()));
            case.expect(101, "Running/Stalled/PauseFailed, until 3600").clone()
        },
        || {
            let mut case = pausing(json!({}));
            case.is(200, Power::Running).expect(200, "until 210");
            case.is(220, Power::Running).expect(220, "Running/Stalled/PauseFailed, until 3600").clone()
        },
    ];
    for fail in ways {
        let mut case = fail();
        case.restarts().expect(900, "Get").succeeds().expect(900, "until 3600");
        case.clone().expect(3_600, "Delete");
        case.set("keepPausedFor", json!("1h")).expect(901, "Running/Progressing/Pausing Pause");
    }
}

#[test]
fn a_resume_that_fails_is_asked_for_again_ever_more_slowly_unless_it_was_refused() {
    let mut case = paused(json!({"keepPausedFor": "1h"}));
    case.set("paused", json!(false)).expect(200, "Paused/Progressing/Resuming Resume");
    // Its owner wants it to run, so keepPausedFor has stopped counting.
    case.clone().is_refused().expect(9_000, "hold, rest");
    case.succeeds().is(204, Power::Paused).expect(204, "hold, Paused/Progressing/ResumeFailed, until 204");
    case.expect(205, "Resume").succeeds().is(214, Power::Paused).expect(214, "until 214").expect(215, "Resume");
}

#[test]
fn nothing_is_started_while_paused_is_true() {
    let mut case = Case::applied(json!({"paused": true}));
    case.expect(0, "Paused/Paused/Paused, rest").set("paused", json!(false)).expect(1, "hold Create");
}

#[test]
fn a_restore_keeps_a_pause_and_its_clock() {
    let mut case = paused(json!({"keepPausedFor": "1h"}));
    let found = [lizard::Sandbox { state: Power::Paused, ..case.sandbox("sb") }];
    let before = case.object.status.clone();
    case.edit(Object::restore).restarts().finds(900, &found).expect(900, "Paused/Paused/Paused, hold, until 3700");
    assert_eq!(case.object.status.running_time, before.running_time);
}
