use super::*;

const LEAVING: &str = "Terminating/Progressing/Replacing hold";
const STARTING: &str = "Pending/Progressing/Replacing release, hold Create";

fn restart(case: &mut Case) -> &mut Case {
    case.edit(|object| object.annotate(RESTART_ANNOTATION, "again"))
}

impl Case {
    /// A replacement has been asked for. The old sandbox is paused at second 100, and the next one's create is sent.
    fn makes_way(&mut self) -> &mut Self {
        self.expect(100, "Pause").succeeds().is(100, Power::Paused);
        let plans = self.plans();
        assert!(plans.starts_with("Paused/Progressing/Replacing") && plans.ends_with("hold Create"), "{plans}");
        self
    }
}

fn edited() -> Case {
    let mut case = Case::running(json!({"updatePolicy": "Recreate"}));
    case.set("size", json!("large")).makes_way();
    case
}

#[test]
fn an_edit_or_a_restart_deletes_the_old_sandbox_once_the_next_exists_and_starts_a_new_clock() {
    let asks: [fn(&mut Case) -> &mut Case; 2] = [|case| case.set("size", json!("large")), restart];
    for ask in asks {
        let mut case = Case::running(json!({"updatePolicy": "Recreate"}));
        let first = case.sent.tags.clone();
        ask(&mut case).makes_way().is_made("next").expect(100, &format!("{LEAVING}, Delete"));
        case.clone().answers_404().expect(100, "Terminating/Progressing/Replacing, until 103");
        case.succeeds().expect(100, "Pending/Progressing/Replacing hold, Running/Ready/Running, until 3700");
        assert_ne!(case.sent.tags, first);
        assert_eq!(case.object.status.sandbox_id.as_deref(), Some("next"));
    }
}

#[test]
fn the_cost_adds_up_over_restarts_and_losses() {
    let cost = |case: &Case| case.object.status.estimated_cost.clone().unwrap();
    let mut case = Case::running(json!({"restartPolicy": "Always"}));
    restart(&mut case).makes_way().is_made("second").plans();
    case.succeeds().plans();
    assert_eq!(cost(&case), "0.00045");
    case.vanishes(1_100).plans_at(1_100);
    assert_eq!(cost(&case), "0.00495");
    case.is_made("third").plans();
    case.expect(3_700, "Delete").succeeds().plans();
    assert_eq!(cost(&case), "0.01665", "100 s, and then a whole lifetime in two sandboxes");
}

#[test]
fn a_successor_that_is_refused_costs_no_disk_and_undoing_the_edit_brings_that_back() {
    let mut case = edited();
    case.is_refused().expect(101, "Paused/Stalled/Refused, rest").expect(99_000, "rest");
    case.clone().set("size", json!("medium")).expect(99_001, "hold Create");
    case.set("size", Value::Null).expect(99_001, "Paused/Progressing/Starting hold, Resume");

    let mut case = Case::running(json!({}));
    restart(&mut case).makes_way().is_refused().plans();
    let mut again = case.clone();
    again.edit(|object| object.annotate(RESTART_ANNOTATION, "and again"));
    assert!(again.plans().ends_with("hold Create"));
    case.edit(|object| object.meta.annotations = None).expect(101, "Paused/Progressing/Starting hold, Resume");
}

#[test]
fn what_can_be_checked_is_checked_while_the_old_sandbox_runs() {
    for (field, value, plans) in [
        ("volumeRef", json!({"name": "absent"}), "Running/Progressing/WaitingForVolume, until 3600"),
        ("source", json!({"snapshotRef": {"name": "absent"}}), "Running/Progressing/WaitingForSnapshot, until 3600"),
        ("command", json!(["a\0"]), "Running/Stalled/InvalidSpec, until 3600"),
    ] {
        let mut case = Case::running(json!({"updatePolicy": "Recreate"}));
        // The shorter lifetime is the successor's, and would otherwise end the old one at once.
        case.set(field, value).set_lifetime("1m").expect(100, plans);
    }
}

#[test]
fn a_successor_whose_create_got_no_answer_is_found_or_cleaned_up() {
    let mut case = edited();
    let both = [lizard::Sandbox { state: Power::Paused, tags: None, ..case.sandbox("sb") }, case.sandbox("next")];
    case.restarts().finds(101, &both).is(101, Power::Paused);
    case.clone().expect(101, &format!("{LEAVING}, Delete"));

    let mut undone = case.clone();
    undone.set("size", Value::Null).expect(101, "Paused/Progressing/Starting hold, Resume");
    undone.succeeds().is(101, Power::Running).hears(101, |sandbox| sandbox.deadline = Some(at(3_601)));
    undone.expect(101, "Running/Progressing/Starting, hold, Running/Ready/Running Delete").succeeds();
    undone.expect(101, "Running/Progressing/Starting hold, Running/Ready/Running, until 3601");

    case.edit(Object::delete).expect(101, "Delete").succeeds().expect(101, "Delete").succeeds().expect(101, "release");
}

#[test]
fn under_a_limit_a_successor_counts_while_unseen_and_is_deleted_before_the_old_sandbox_queues_to_resume() {
    let mut case = edited();
    let claims = case.object.open_claims(&case.settings);
    let made: Vec<_> = claims.iter().map(|(_, made)| *made).collect();
    assert_eq!(made, [None, Some("sb")], "the old sandbox is not what the successor's create has made");

    let both = [lizard::Sandbox { state: Power::Paused, tags: None, ..case.sandbox("sb") }, case.sandbox("next")];
    case.restarts().finds(101, &both).is(101, Power::Paused);
    case.under(json!({"limits": {"running": 1}})).set("size", Value::Null);
    case.expect(101, "Paused/Progressing/Starting hold, Delete");
    assert!(case.succeeds().plans().ends_with("Resume"));
}

#[test]
fn a_sandbox_that_cannot_be_paused_is_replaced_all_the_same() {
    let mut case = Case::running(json!({}));
    restart(&mut case).expect(100, "Pause").is_refused().expect(100, "Running/Progressing/Replacing hold, hold Create");
}

#[test]
fn a_replacement_is_finished_once_the_old_sandbox_is_cancelled_even_if_the_edit_is_undone() {
    let mut case = edited();
    case.is_made("next").expect(100, &format!("{LEAVING}, Delete"));
    case.set("size", Value::Null).expect(101, "Delete").succeeds();
    case.expect(101, "Pending/Progressing/Replacing hold, hold, Delete").succeeds().expect(101, "release, hold Create");
}

#[test]
fn nothing_else_replaces_a_sandbox() {
    let mut case = Case::applied(json!({"updatePolicy": "Recreate"}));
    restart(&mut case).expect(0, "hold Create").is_made("sb").expect(0, "Running/Ready/Running, until 3600");
    case.settings.defaults.size = "large".into();
    case.edit(|object| drop(object.meta.annotations.as_mut().unwrap().remove(RESTART_ANNOTATION)))
        .expect(1, "until 3600");
    case.set("restartPolicy", json!("Always"))
        .set("size", json!("small"))
        .expect(2, "Running/Ready/Running, until 3600");
}

#[test]
fn a_finished_sandbox_starts_again_only_when_asked() {
    let mut case = Case::running(json!({"restartPolicy": "Always"}));
    case.expect(3_600, "Delete").succeeds().expect(3_600, "Expired/Finished/Expired, release, rest");
    restart(&mut case.clone()).expect(4_000, STARTING);
    case.set("size", json!("large")).expect(4_000, "Expired/Finished/Expired, rest");
    case.set("updatePolicy", json!("Recreate")).expect(4_001, STARTING);
}

#[test]
fn a_lost_sandbox_is_replaced_with_what_is_left_of_its_lifetime() {
    let mut case = Case::running(json!({"restartPolicy": "Always"}));
    case.vanishes(1_000).expect(1_000, &format!("{LEAVING}, {STARTING}"));
    assert_eq!(case.sent.timeout.as_secs(), 2_600);
    // Neither does a refused create give it a new clock.
    case.is_refused().set("onExpiry", json!("Delete")).expect(1_100, "hold Create");
    case.is_made("next").expect(1_100, "Running/Ready/Running, until 3700");
    assert_eq!(case.object.status.restart_count, Some(1));
}

#[test]
fn losses_in_a_row_are_replaced_ever_more_slowly() {
    let mut case = Case::running(json!({"restartPolicy": "Always"}));
    case.vanishes(10).expect(10, &format!("{LEAVING}, {STARTING}")).is_made("second").plans();
    for (id, lost, next) in [("third", 20, 25), ("fourth", 30, 40)] {
        let waiting = format!("Pending/Progressing/Replacing release, Pending/Progressing/Replacing, until {next}");
        case.vanishes(lost).expect(lost, &format!("{LEAVING}, {waiting}"));
        case.expect(next, "hold Create").is_made(id).plans();
    }
    assert_eq!(case.object.status.restart_count, Some(3));
}

#[test]
fn a_restart_tries_a_refused_create_again() {
    let mut case = Case::creating(json!({}));
    restart(case.is_refused().expect(1, "rest")).expect(2, "Pending/Progressing/Replacing, hold Create");
}
