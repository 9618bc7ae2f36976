use super::*;

#[test]
fn a_start_is_one_intent_one_create_and_one_status() {
    let mut case = Case::creating(json!({"tags": {"team": "search"}, "env": [{"name": "A", "value": "b"}]}));
    let expected = json!({
        "projectId": "project", "template": "interpreter", "size": "small", "timeoutMs": 3_600_000, "envs": {"A": "b"},
        "metadata": {"team": "search", "k8s-cluster": "here", "k8s-namespace": "team", "k8s-name": "a", "k8s-start": "0".repeat(32)},
    });
    assert_eq!(json!(case.sent), expected);
    case.inventory.made(&case.sent, case.sandbox("sb"), at(0));
    case.expect(0, "Running/Ready/Running, until 3600").expect(1_000, "until 3600");
}

#[test]
fn the_stored_intent_keeps_its_format() {
    let stored = json!({
        "version": 1, "cluster": "here", "namespace": "team", "name": "a", "uid": "uid-a", "project": "project",
        "attempts": 1, "attemptedAt": "2027-01-15T08:00:00Z", "nonce": "0".repeat(32), "since": "2027-01-15T08:00:00Z",
        "defaults": {"template": "interpreter", "size": "small", "lifetime": "1h"}, "lifetime": "1h",
        "specHash": "44136fa355b3678a",
    });
    let written = Case::creating(json!({})).object.finalizer_and_intent().intent.unwrap();
    assert_eq!(serde_json::from_str::<Value>(&written).unwrap(), stored);
}

#[test]
fn the_first_deadline_is_the_lifetime_as_far_as_lizard_reaches() {
    for (text, seconds) in [("1s", 1), ("24d", 2_073_600), ("90d", 2_073_600), ("unlimited", 240)] {
        assert_eq!(Case::creating(json!({"lifetime": text})).sent.timeout.as_secs(), seconds, "{text}");
    }
}

#[test]
fn what_keeps_it_from_starting_is_said_and_costs_no_finalizer() {
    for (spec, plans) in [
        (json!({"lifetime": "3h"}), "Pending/Stalled/LifetimeTooLong, rest"),
        (json!({"lifetime": "unlimited"}), "Pending/Stalled/LifetimeTooLong, rest"),
        (json!({"lifetime": "soon"}), "Pending/Stalled/InvalidSpec, rest"),
        (json!({"volumeRef": {"name": "v"}}), "Pending/Progressing/WaitingForVolume, rest"),
        (json!({"envFrom": [{"secretRef": {"name": "s"}}]}), "ReadSources"),
    ] {
        let mut case = Case::applied(spec);
        case.settings.max_lifetime = lifetime("2h");
        assert_eq!(case.expect(0, plans).object.finalizer_and_intent(), FinalizerAndIntent::default());
    }
}

#[test]
fn a_sandbox_waits_for_its_volume_to_be_free_and_then_runs_beside_it() {
    let mut case = Case::applied(json!({"volumeRef": {"name": "v"}}));
    let mut volume = testing::object::<Volume>("v", json!({}));
    volume.status.name = Some(volume.remote_name(&case.settings));
    volume.status.volume_id = Some("vol".into());
    volume.status.region = Some("eu".into());
    case.volume = Some(volume);
    case.inventory
        .volumes
        .heard(lizard::Volume { id: "vol".into(), attached_to: Some("other".into()), ..Default::default() }, at(0));
    case.expect(0, "Pending/Progressing/VolumeInUse, rest");

    case.inventory.sandboxes.learn::<()>("other", Ok(None), at(1)).unwrap();
    case.expect(1, "hold Create");
    assert_eq!((case.sent.volume_id.as_deref(), case.sent.region.as_deref()), (Some("vol"), Some("eu")));
}

#[test]
fn a_refusal_leaves_no_marks_and_waits_for_an_edit() {
    let mut case = Case::creating(json!({"size": "huge"}));
    assert_eq!(case.is_refused().object.finalizer_and_intent(), FinalizerAndIntent::default());
    case.restarts()
        .expect(9_000, "rest")
        .edit(|object| object.edit(|spec| spec.size = None))
        .expect(9_001, "hold Create");
}

#[test]
fn an_unanswered_create_is_looked_for_before_each_further_attempt() {
    let mut case = Case::creating(json!({}));
    let first = case.sent.tags.clone();
    case.expect(1, "Pending/Progressing/CreateUnconfirmed, until 3").expect(3, "Look");
    case.finds(3, &[]).expect(3, "until 5").expect(5, "Look").finds(5, &[]).expect(5, "hold Create");
    assert_eq!(case.sent.tags, first);

    case.finds(14, &[]).expect(14, "until 15");
    let found = [case.sandbox("sb")];
    case.finds(15, &found).expect(15, "Running/Ready/Running, until 3600");
}

#[test]
fn a_search_that_could_not_read_a_new_sandbox_allows_no_further_attempt() {
    for (started, plans) in [(1, "Pending/Progressing/CreateUnconfirmed, until 9"), (-900, "hold Create")] {
        let mut case = Case::creating(json!({}));
        let unread = RemoteSandbox::row(lizard::Sandbox { started_at: Some(at(started)), ..case.sandbox("x") });
        case.inventory.sandboxes.take_list(vec![unread], at(6), at(6));
        case.inventory.finish_search(at(6), |_| false);
        case.expect(6, plans);
    }
}

#[test]
fn the_oldest_match_is_bound_and_its_twin_deleted() {
    let mut case = Case::creating(json!({}));
    let found = [lizard::Sandbox { started_at: Some(at(5)), ..case.sandbox("a-twin") }, case.sandbox("sb")];
    case.finds(9, &found).expect(9, "Running/Ready/Running, Delete").succeeds().expect(9, "until 3600");
    assert_eq!(case.object.status.sandbox_id.as_deref(), Some("sb"));
    assert_eq!(case.inventory.sandboxes.listed().count(), 1);
}

#[test]
fn an_edit_during_the_create_cancels_it_and_starts_afresh() {
    let mut case = Case::creating(json!({"size": "nano"}));
    case.inventory.made(&case.sent, case.sandbox("sb"), at(0));
    case.edit(|object| object.edit(|spec| spec.size = Some("large".into())));
    case.expect(1, "hold, Delete").succeeds().expect(2, "release, hold Create");
    assert_eq!((case.sent.size.as_str(), &case.sent.tags["k8s-start"][31..]), ("large", "2"));
}

#[test]
fn unconfirmed_network_limits_fail_closed() {
    let mut case = Case::creating(json!({"network": {"egress": "None"}}));
    case.inventory.made(&case.sent, case.sandbox("sb"), at(0));
    case.expect(0, "Pending/Stalled/NetworkNotEnforced, hold, Delete").succeeds().expect(0, "release, rest");
    assert_eq!(case.object.status.sandbox_id, None);
}

#[test]
fn defaults_are_pinned_at_the_start() {
    let mut case = Case::running(json!({"lifetime": "10m"}));
    case.settings.defaults.lifetime = lifetime("5h");
    case.edit(|object| object.edit(|spec| spec.lifetime = None)).expect(1, "SetDeadline");
    case.succeeds().expect(1, "Running/Ready/Running, until 3600");
}

#[test]
fn an_open_create_that_cannot_be_repeated_is_closed_after_the_window() {
    let mut case = Case::creating(json!({}));
    case.settings.max_lifetime = lifetime("1m");
    case.finds(9, &[]).expect(9, "Pending/Stalled/LifetimeTooLong, until 120").expect(120, "Look");
    assert_eq!(
        case.finds(120, &[]).expect(120, "release, rest").object.finalizer_and_intent(),
        FinalizerAndIntent::default()
    );
}

#[test]
fn a_row_that_can_never_be_read_holds_no_finalizer_for_ever() {
    for (started, second) in [(Some(at(5_000)), 5_001), (None, 801)] {
        let mut case = Case::creating(json!({}));
        for second in [200, second] {
            let unread = RemoteSandbox::row(lizard::Sandbox { started_at: started, ..case.sandbox("x") });
            case.inventory.sandboxes.take_list(vec![unread], at(second), at(second));
            case.inventory.finish_search(at(second), |_| false);
        }
        case.edit(Object::delete).expect(second, "release");
    }
}

#[test]
fn writing_down_a_default_that_is_in_force_changes_nothing() {
    let mut case = Case::running(json!({"template": "base"}));
    case.edit(|object| object.edit(|spec| spec.size = Some("small".into())))
        .expect(1, "Running/Ready/Running, until 3600");
}

/// As a batch makes it at second 0, in a process that has sent no create for it.
fn prepared(policies: &[Value]) -> Case {
    let mut case = Case::applied(json!({"command": ["run"]}));
    case.settings.rules = testing::rules(policies).into();
    let occasion = Occasion { now: at(0), began: at(0), nonce: 7 };
    let intent = crate::kinds::sandbox::prepare_start(&case.object, None, &case.settings, occasion).unwrap();
    case.object.set_metadata(&intent.held());
    case.inventory.unsent.note([&intent.detail.nonce], at(0));
    case
}

#[test]
fn an_intent_that_came_with_the_object_saves_the_write_only_while_it_is_fresh_and_known_to_be_unsent() {
    prepared(&[]).expect(1, "Create");
    let mut limited = prepared(&[json!({"limits": {"running": 1}})]);
    limited.expect(1, "Create");
    assert!(limited.last.unwrap().attempt.unwrap().claim.is_some());

    prepared(&[]).expect(3, "release, hold Create");
    let mut after_a_crash = prepared(&[]);
    after_a_crash.inventory.unsent = Default::default();
    after_a_crash.expect(3, "Look");
}
