use super::*;

const EXPIRED: &str = "Expired/Finished/Expired, release, rest";

#[test]
fn at_expiry_it_is_deleted_recorded_released_and_then_removed() {
    let mut case = Case::running(json!({"lifetime": "1h", "ttlAfterFinished": "1m"}));
    case.expect(3_599, "until 3600").expect(3_600, "Delete").succeeds();
    case.expect(3_600, "Expired/Finished/Expired, release, until 3660");
    assert_eq!(case.object.status.estimated_cost.as_deref(), Some("0.0162"));
    case.set_lifetime("9h").expect(3_601, "Expired/Finished/Expired, until 3660").expect(3_660, "DeleteObject");
}

#[test]
fn an_object_that_gitops_tracks_outlives_its_ttl() {
    let mut case = Case::running(json!({"lifetime": "1m", "ttlAfterFinished": "0s"}));
    case.edit(|object| object.annotate("argocd.argoproj.io/tracking-id", "app")).expect(60, "Delete").succeeds();
    case.expect(60, "Expired/Finished/Expired, Expired/Finished/Expired, release, rest").restarts().expect(900, "rest");
}

#[test]
fn gone_at_its_deadline_is_expired_and_gone_before_is_lost() {
    for (second, plans) in [
        (500, "Lost/Failed/Lost, release, rest"),
        (598, "Expired/Finished/Expired, release, rest"),
        (700, "Expired/Finished/Expired, release, rest"),
    ] {
        let mut case = Case::running(json!({"lifetime": "10m"}));
        // Lizard never heard of the longer lifetime.
        case.set_lifetime("2h").finds(second - 1, &[]).expect(second, "Get").answers_404().expect(second, "Look");
        case.finds(second + 1, &[]).expect(second + 1, plans);
    }
}

#[test]
fn a_new_sandbox_that_answers_404_is_neither_lost_nor_released() {
    let mut case = Case::running(json!({}));
    case.finds(1, &[]).expect(2, "Get").answers_404().finds(3, &[]).expect(3, "until 5").expect(5, "Get");
    case.edit(Object::delete).expect(5, "Delete").answers_404().expect(5, "Terminating/Progressing/Deleting, until 8");
    case.expect(120, "Delete").answers_404().expect(120, "Look").finds(121, &[]).expect(121, "release");
}

#[test]
fn what_lizard_says_of_it_shows_in_the_phase() {
    for (state, plans) in [
        (Power::Other("hibernating".into()), "Starting/Progressing/Starting Get"),
        (Power::Ended("crashed".into()), "Delete"),
    ] {
        let mut case = Case::running(json!({}));
        let found = [lizard::Sandbox { state, ..case.sandbox("sb") }];
        case.finds(9, &found).expect(9, plans);
    }
}

#[test]
fn the_deadline_follows_edits_and_a_refused_one_keeps_the_old_lifetime() {
    let mut case = Case::running(json!({"lifetime": "10m"}));
    case.set_lifetime("20m").expect(1, "SetDeadline").succeeds().expect(1, "Running/Ready/Running, until 1200");
    case.set_lifetime("9h").expect(2, "SetDeadline").is_refused().expect(3, "until 1200");
    case.set_lifetime("1s").expect(4, "Delete").succeeds().expect(4, "Expired/Finished/Expired, release, rest");
    assert_eq!((case.object.status.expiration_time, case.object.status.completion_time), (Some(at(1)), Some(at(4))));
}

#[test]
fn a_refused_renewal_or_shortening_is_tried_again() {
    let mut case = Case::running(json!({"lifetime": "unlimited"}));
    case.expect(120, "SetDeadline").is_refused();
    case.clone().set("paused", json!(true)).expect(121, "SetDeadline").is_refused().expect(121, "Pause");
    case.expect(121, "SetDeadline").succeeds();
    case.set_lifetime("200s").expect(122, "SetDeadline").is_refused().expect(123, "SetDeadline");
}

#[test]
fn max_lifetime_holds_back_growth_only() {
    let mut case = Case::running(json!({"lifetime": "2h"}));
    case.settings.max_lifetime = lifetime("1h");
    case.expect(1, "until 7200").set_lifetime("3h").expect(2, "Running/Stalled/LifetimeTooLong, until 7200");
    case.set_lifetime("90m").expect(3, "SetDeadline").succeeds().expect(3, "Running/Ready/Running, until 5400");
}

#[test]
fn far_deadlines_are_renewed_halfway_without_a_write() {
    let mut case = Case::running(json!({"lifetime": "unlimited"}));
    case.expect(119, "until 120").expect(120, "SetDeadline").succeeds().expect(120, "until 240");

    const DAY: i64 = 86_400;
    let mut case = Case::running(json!({"lifetime": "40d"}));
    case.expect(12 * DAY, "SetDeadline").succeeds().expect(12 * DAY, &format!("until {}", 16 * DAY));
    case.expect(16 * DAY, "SetDeadline").succeeds().expect(16 * DAY, &format!("until {}", 40 * DAY));
}

#[test]
fn a_clock_that_disagrees_costs_one_call() {
    let mut case = Case::running(json!({}));
    let skewed = [lizard::Sandbox { deadline: Some(at(3_900)), ..case.sandbox("sb") }];
    case.finds(1, &skewed).expect(1, "SetDeadline");
    case.inventory.sandboxes.heard(RemoteSandbox::with_deadline(skewed[0].clone(), at(3_600)), at(1));
    case.finds(31, &skewed).expect(31, "until 3600");
}

#[test]
fn a_deadline_that_lists_do_not_show_is_set_once() {
    let mut case = Case::running(json!({}));
    let bare = [lizard::Sandbox { deadline: None, ..case.sandbox("sb") }];
    case.finds(1, &bare).expect(1, "SetDeadline").succeeds().finds(31, &bare).expect(31, "until 3600");
}

#[test]
fn deletion_waits_out_the_window_only_for_a_create_that_is_unaccounted_for() {
    Case::running(json!({})).edit(Object::delete).expect(1, "Delete").succeeds().expect(1, "release");

    let mut case = Case::creating(json!({}));
    case.edit(Object::delete).finds(118, &[]).expect(118, "Terminating/Progressing/Deleting, until 120");
    case.clone().finds(120, &[]).expect(120, "release");
    let late = [case.sandbox("sb")];
    case.finds(119, &late).expect(119, "Delete").succeeds().expect(119, "release");
}

#[test]
fn abandon_releases_without_a_call_and_only_on_deletion() {
    let mut case = Case::running(json!({}));
    case.edit(|object| object.annotate(ABANDON_ANNOTATION, "true"))
        .expect(1, "until 3600")
        .edit(Object::delete)
        .expect(2, "release");
}

#[test]
fn an_unreadable_spec_stops_neither_expiry_nor_deletion() {
    let mut case = Case::running(json!({}));
    case.edit(|object| object.spec = testing::object::<Sandbox>("a", json!({"size": 1})).spec);
    case.expect(1, "Running/Stalled/InvalidSpec, until 3600").clone().expect(3_600, "Delete");
    case.edit(Object::delete).expect(2, "Delete");
}

#[test]
fn an_ended_row_that_stays_in_the_list_is_gone_once_it_answers_404() {
    let mut case = Case::running(json!({}));
    let row = [lizard::Sandbox { state: Power::Ended("deleted".into()), ..case.sandbox("sb") }];
    case.finds(9, &row).expect(9, "Delete").answers_404().finds(10, &row).expect(10, "Lost/Failed/Lost, release, rest");
    assert_eq!(case.inventory.sandboxes.listed().count(), 0);
}

#[test]
fn a_failed_delete_at_expiry_does_not_bring_back_a_refused_lifetime() {
    let mut case = Case::running(json!({"lifetime": "1h"}));
    case.set_lifetime("2h").expect(1, "SetDeadline").is_refused();
    case.expect(3_600, "Delete").is_refused().expect(3_601, "Delete");
}

#[test]
fn a_404_at_expiry_counts_only_from_lizards_own_deadline() {
    let mut case = Case::creating(json!({"lifetime": "10s"}));
    let landed_late = lizard::Sandbox { started_at: None, deadline: Some(at(12)), ..case.sandbox("sb") };
    case.inventory.made(&case.sent, landed_late, at(2));
    case.expect(2, "Running/Ready/Running, until 12");
    case.clone().finds(10, &[]).expect(11, "Get").answers_404().finds(11, &[]).expect(11, "until 12");
    case.clone().expect(12, "Delete").answers_404().finds(13, &[]).expect(13, EXPIRED);
    // A new leader has never heard of it, and goes by the status.
    case.restarts().expect(13, "Get").answers_404().finds(14, &[]).expect(14, EXPIRED);
}
