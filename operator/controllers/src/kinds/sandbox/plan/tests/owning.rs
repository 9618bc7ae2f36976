use super::*;

#[test]
fn a_restore_takes_back_a_live_sandbox_and_keeps_its_clock() {
    let mut case = Case::running(json!({}));
    let found = [case.sandbox("sb")];
    case.edit(Object::restore).restarts().expect(500, "Look");
    case.finds(500, &found).expect(500, "Running/Ready/Running, hold, until 3600");
}

#[test]
fn a_restore_never_starts_again() {
    let running = Case::running(json!({"lifetime": "10m"}));
    running.clone().edit(Object::restore).restarts().finds(300, &[]).expect(300, "Lost/Failed/Lost, release, rest");
    running
        .clone()
        .edit(Object::restore)
        .restarts()
        .finds(900, &[])
        .expect(900, "Expired/Finished/Expired, release, rest");

    let mut expired = running;
    expired.expect(600, "Delete").succeeds().plans();
    expired.edit(Object::restore).restarts().expect(900, "Expired/Finished/Expired, rest");
    assert_eq!(expired.object.status.completion_time, Some(at(600)));
}

#[test]
fn a_restore_with_another_spec_keeps_its_sandbox_and_says_so() {
    let mut case = Case::running(json!({}));
    case.edit(Object::restore).edit(|object| object.edit(|spec| spec.size = Some("large".into())));
    case.expect(1, "Running/Stalled/SpecMismatch, hold, until 3600");
}

#[test]
fn a_copy_starts_its_own_and_never_touches_the_original() {
    let mut with_status = Case::running(json!({}));
    with_status.edit(|object| object.meta.name = Some("copy".into())).restarts();
    with_status.clone().edit(Object::restore).expect(1, "hold Create");
    with_status.expect(1, "Get").succeeds();
    with_status.clone().expect(1, "Pending/Progressing/Restoring, hold Create");
    with_status.edit(Object::delete).expect(1, "Pending/Progressing/Restoring, release");
}

#[test]
fn a_forged_nonce_finds_nothing_of_another_object() {
    let mut case = Case::creating(json!({}));
    let mut theirs = case.sandbox("theirs");
    theirs.tags.as_mut().unwrap().insert("k8s-namespace".into(), "other-team".into());
    case.finds(200, &[theirs]).clone().expect(200, "hold Create");
    case.edit(Object::delete).expect(200, "release");
}

#[test]
fn stripped_marks_are_put_back_once_the_tags_agree() {
    let mut case = Case::running(json!({}));
    let metadata = case.object.finalizer_and_intent();
    case.edit(|object| object.set_metadata(&FinalizerAndIntent::default()))
        .restarts()
        .expect(1, "Get")
        .succeeds()
        .expect(1, "hold, until 3600");
    assert_eq!(case.object.finalizer_and_intent(), metadata);
}

#[test]
fn what_is_not_this_operators_is_left_alone() {
    type Change = fn(&mut Case);
    let changes: [(Change, &str, &str); 4] = [
        (
            |case| case.settings.project = "new".into(),
            "Running/Stalled/ProjectMismatch, rest",
            "Terminating/Stalled/ProjectMismatch, rest",
        ),
        (
            |case| case.settings.cluster_id = "new".into(),
            "Running/Stalled/ClusterMismatch, rest",
            "Terminating/Stalled/ClusterMismatch, rest",
        ),
        (
            |case| case.edit(Object::restore).settings.cluster_id = "new".into(),
            "Pending/Stalled/ClusterMismatch, rest",
            "release",
        ),
        (
            |case| case.edit(Object::restore).object.annotate(INTENT_ANNOTATION, r#"{"version":2}"#),
            "Pending/Stalled/IntentUnreadable, rest",
            "release",
        ),
    ];
    for (change, plans, on_deletion) in changes {
        let mut case = Case::running(json!({}));
        change(&mut case);
        case.expect(9_000, plans).edit(Object::delete).expect(9_001, on_deletion);
    }
}

#[test]
fn no_intent_that_a_tenant_writes_makes_the_planner_panic_spin_or_start_twice() {
    let extremes = [
        json!("9999-12-30T22:00:00Z"),
        json!("-009999-01-03T00:00:00Z"),
        json!(0),
        json!(u32::MAX),
        json!(true),
        json!(""),
    ];
    let fields = ["attempts", "attemptedAt", "since", "nonce", "uid", "cancelled", "specHash", "lifetime", "outcome"];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1_000 {
        let spec = json!({"lifetime": "9999d", "ttlAfterFinished": "9999d"});
        let mut case = if rng.bool() { Case::creating(spec) } else { Case::running(spec) };
        let mut intent: Value = serde_json::from_str(&case.object.finalizer_and_intent().intent.unwrap()).unwrap();
        for _ in 0..rng.u8(1..4) {
            let value = rng.choice(&extremes).unwrap().clone();
            match rng.choice(fields).unwrap() {
                "outcome" => intent["outcome"] = json!({"result": "Expired", "completionTime": value}),
                field => intent[field] = value,
            }
        }
        case.object.annotate(INTENT_ANNOTATION, &intent.to_string());
        if rng.bool() {
            case.object.delete();
        }
        case.finds(200, &[]).second = 200;
        let was_bound = case.object.status.sandbox_id.is_some();
        let plans = case.plans();
        assert!(!(was_bound && plans.contains("Create")), "{intent}: {plans}");
    }
}

#[test]
fn a_finished_object_gets_its_outcome_back_on_record() {
    let mut case = Case::running(json!({}));
    case.expect(3_600, "Delete").succeeds().plans();
    case.edit(|object| object.set_metadata(&FinalizerAndIntent::default())).expect(3_601, "release, rest");
    case.edit(Object::restore).expect(3_602, "Expired/Finished/Expired, rest");
}

#[test]
fn a_restored_intent_cannot_restart_the_clock() {
    let mut case = Case::running(json!({}));
    let found = [case.sandbox("sb")];
    let forged = case.object.finalizer_and_intent().intent.unwrap().replace("T08:00", "T08:50");
    case.edit(Object::restore).edit(|object| object.annotate(INTENT_ANNOTATION, &forged)).restarts();
    case.finds(3_000, &found).expect(3_000, "Running/Ready/Running, hold, SetDeadline");
    assert_eq!(case.object.status.start_time, Some(at(0) + crate::remote::CLOCK_ALLOWANCE));
}

#[test]
fn a_backup_from_before_an_extension_does_not_cut_the_sandbox_short() {
    type Restoring = fn(&mut Object<Sandbox>);
    let (with_new_uid, of_etcd): (Restoring, Restoring) = (Object::restore, |_| {});
    for restore in [with_new_uid, of_etcd] {
        let mut case = Case::running(json!({"lifetime": "10m"}));
        let extended = [lizard::Sandbox { deadline: Some(at(7_200)), ..case.sandbox("sb") }];
        let plans = case.edit(restore).restarts().finds(900, &extended).plans_at(900);
        assert!(plans.ends_with("Running/Ready/LifetimeDiffers, until 7200"), "{plans}");
        case.clone().restarts().finds(901, &extended).expect(901, "until 7200");
        case.clone().expect(7_200, "Delete");
        case.set_lifetime("1h").expect(902, "SetDeadline").succeeds().expect(902, "Running/Ready/Running, until 3600");
    }
}

#[test]
fn an_unlimited_sandbox_from_the_gateway_that_no_pod_owns_is_paused_after_the_default_lifetime() {
    let mut case = Case::running(json!({"lifetime": "unlimited", "keepPausedFor": "1s"}));
    case.edit(|object| object.annotate(lizard_crds::names::CREATED_BY_ANNOTATION, "agent"));
    case.expect(100, "SetDeadline").succeeds().expect(100, "Running/Ready/LifetimeDiffers, until 3700");
    case.expect(3_700, "Pause").succeeds().is(3_701, Power::Paused);
    case.expect(3_701, "Paused/Paused/PausedAtExpiry, hold, rest")
        .set_lifetime("2h")
        .expect(9_000, "Paused/Progressing/Resuming Resume");
}

#[test]
fn nor_does_a_backup_from_a_pause_before_the_extension() {
    let mut case = Case::running(json!({"lifetime": "10m"}));
    case.set("paused", json!(true)).expect(100, "Pause").succeeds().is(100, Power::Paused).plans();
    let resumed = [lizard::Sandbox { deadline: Some(at(7_200)), ..case.sandbox("sb") }];
    let plans = case.edit(Object::restore).restarts().finds(900, &resumed).is(900, Power::Running).plans_at(900);
    assert!(plans.ends_with("Pause") && !plans.contains("SetDeadline"), "{plans}");
    assert_eq!(case.object.status.expiration_time, Some(at(7_200)));
}
