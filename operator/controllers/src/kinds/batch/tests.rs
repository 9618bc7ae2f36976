//! The planner of a batch, case by case. A case plays the cluster: it makes and deletes what the plans ask for.

use std::sync::Arc;

use lizard_crds::{
    Reason::{self, CommandFailed, Lost, Succeeded},
    Sandbox, SandboxBatch, SandboxStatus,
    batch::{Checkpoint, Indexes, ItemsKey, Part, items},
    names::RETRY_FAILED_ANNOTATION,
};
use lizard_runtime::{CacheWriter, FinalizerAndIntent, Key};
use serde_json::{Value, json};

use super::{Action, Notes, Observed, Record, action::Survey, memory::BatchMemory, plan, survey};
use crate::{
    admission::EffectiveSettings,
    kinds::common::Occasion,
    kinds::sandbox::index_terms,
    object::{Cause, Object, State, Verdict},
    testing::{self, at},
    transcript::assert_snapshot,
};

struct Case {
    object: Object<SandboxBatch>,
    settings: EffectiveSettings,
    sandboxes: CacheWriter<Object<Sandbox>>,
    memory: BatchMemory,
    /// What reading the template and the items gives.
    notes: Notes,
    second: i64,
    versions: u32,
    /// How often the batch has been written.
    writes: usize,
}

impl Case {
    fn new(mut spec: Value) -> Self {
        if spec.get("templateRef").is_none() && spec.get("template").is_none() {
            spec["template"] = json!({"sandbox": {"command": ["run"]}});
        }
        Self {
            object: testing::object("b", spec),
            settings: testing::settings(),
            sandboxes: CacheWriter::indexed(index_terms),
            memory: BatchMemory::default(),
            notes: Notes { survey: Some(Survey::default()), ..Notes::default() },
            second: 0,
            versions: 0,
            writes: 0,
        }
    }

    /// One pass, a minute after the last. Gives the tries that it has made and deleted, as `+index.attempt` and `-…`,
    /// and the results that it has stored, as `=index`.
    fn pass(&mut self) -> String {
        self.pass_after(60)
    }

    fn pass_after(&mut self, seconds: i64) -> String {
        self.second += seconds;
        let (mut notes, mut changes, now) = (self.notes.clone(), Vec::new(), at(self.second));
        for _ in 0..12 {
            let record = Record::read(&self.object, &mut self.memory);
            let plan = plan(&Observed {
                object: &self.object,
                settings: &self.settings,
                notes: &notes,
                occasion: Occasion { now, began: now, nonce: (self.second as u128) << 32 },
                record,
                memory: &self.memory,
                sandboxes: &self.sandboxes.reader(),
                snapshots: &CacheWriter::default().reader(),
            });
            let words = self.object.follow(&plan, now);
            let then = plan.attempt.as_ref().and_then(|attempt| attempt.then.clone());
            match plan.attempt.map(|attempt| attempt.action) {
                Some(Action::Adjust { make, delete }) => {
                    notes.has_adjusted = true;
                    for new in make {
                        let mut sandbox: Object<Sandbox> = serde_json::from_value(json!(new.sandbox)).unwrap();
                        sandbox.meta.uid = sandbox.meta.name.clone();
                        changes.push(format!("+{}", try_of(&sandbox)));
                        self.store(sandbox);
                    }
                    for doomed in delete {
                        let (gone, _) = self.sandboxes.delete(&Key::new("team", &doomed.name)).unwrap();
                        changes.push(format!("-{}", try_of(&gone.unwrap())));
                    }
                }
                Some(Action::StoreResults { results, .. }) => {
                    notes.has_stored = true;
                    changes.extend(results.iter().map(|result| format!("={}", result.item.index)));
                    self.object.set_metadata(&then.unwrap());
                }
                Some(Action::List) => {
                    notes.listed = Some(self.all().iter().map(|sandbox| sandbox.meta.clone()).collect())
                }
                Some(other) => return format!("{other:?}").chars().take_while(char::is_ascii_alphabetic).collect(),
                None if words == "rest" || words.starts_with("until") || self.object.is_released() => {
                    return changes.join(" ");
                }
                None => self.writes += 1,
            }
        }
        panic!("the plans go round in circles");
    }

    fn all(&self) -> Vec<Arc<Object<Sandbox>>> {
        self.sandboxes.reader().all()
    }

    fn store(&mut self, mut sandbox: Object<Sandbox>) {
        self.versions += 1;
        sandbox.meta.resource_version = Some(self.versions.to_string());
        self.sandboxes.apply(Arc::new(sandbox));
    }

    fn sandbox(&self, which: &str) -> Object<Sandbox> {
        let newest = self
            .all()
            .into_iter()
            .filter(|sandbox| try_of(sandbox) == which)
            .max_by_key(|sandbox| sandbox.item().unwrap().round);
        Arc::unwrap_or_clone(newest.unwrap_or_else(|| panic!("there is no try {which}")))
    }

    /// Gives a try the status of a Sandbox that has no finalizer.
    fn show(&mut self, which: &str, state: State, reason: Reason) {
        let mut sandbox = self.sandbox(which);
        let has_ended = matches!(state, State::Finished | State::Failed);
        let fields = SandboxStatus {
            phase: Some(if has_ended { "Over" } else { "Pending" }.into()),
            completion_time: has_ended.then(|| at(self.second)),
            estimated_cost: has_ended.then(|| "0.25".into()),
            ..SandboxStatus::default()
        };
        sandbox.status = Verdict { state, cause: Cause::new(reason, "Its own words"), fields }.render(
            &sandbox.status,
            1,
            at(self.second),
        );
        sandbox.set_metadata(&FinalizerAndIntent::default());
        self.store(sandbox);
    }

    fn end(&mut self, which: &str, reason: Reason) -> &mut Self {
        self.show(which, if reason == Reason::Succeeded { State::Finished } else { State::Failed }, reason);
        self
    }

    /// The phase, the reason, and the indexes that have succeeded and failed.
    fn shows(&self) -> String {
        let status = &self.object.status;
        let [phase, succeeded, failed] = [&status.phase, &status.succeeded_indexes, &status.failed_indexes]
            .map(|text| text.as_deref().unwrap_or("-"));
        format!("{phase} {} {succeeded} {failed}", status.summary.reason().unwrap())
    }

    /// As a backup without statuses or Sandboxes brings it back.
    fn restore(&mut self) {
        self.object.restore();
        (self.sandboxes, self.memory) = (CacheWriter::indexed(index_terms), BatchMemory::default());
    }
}

fn try_of(sandbox: &Object<Sandbox>) -> String {
    let item = sandbox.item().unwrap();
    format!("{}.{}", item.index, item.attempt)
}

#[test]
fn items_start_in_order_and_keep_their_place_through_their_tries() {
    let mut case = Case::new(json!({"count": 4, "parallelism": 2, "backoffLimit": 1}));
    assert_eq!([case.pass(), case.pass()], ["+0.1 +1.1", ""]);
    assert_eq!(case.end("0.1", CommandFailed).pass_after(0), "", "a retry waits, and keeps its place meanwhile");
    assert_eq!(case.end("1.1", Succeeded).pass(), "+0.2 +2.1");
    assert_eq!(case.end("0.2", CommandFailed).end("2.1", Succeeded).pass(), "+3.1");
    assert_eq!((case.shows().as_str(), case.object.status.active), ("Running Running 1-2 0", Some(1)));
    assert_eq!(case.end("3.1", Succeeded).pass(), "");
    assert_eq!(case.shows(), "Failed ItemsFailed 1-3 0");
    assert_eq!((case.object.status.estimated_cost.as_deref(), case.object.has_finalizer()), (Some("1.25"), false));

    case.object.annotate(RETRY_FAILED_ANNOTATION, "again");
    assert_eq!([case.pass(), case.shows()], ["+0.1", "Running Running 1-3 -"]);
    assert_eq!([case.end("0.1", Succeeded).pass(), case.shows()], ["", "Succeeded Succeeded 0-3 -"]);
}

#[test]
fn a_wide_batch_makes_its_sandboxes_no_faster_than_they_are_taken_up() {
    let mut case = Case::new(json!({"count": 300, "parallelism": 300}));
    let made = [(); 5].map(|()| case.pass_after(0).split_whitespace().count());
    assert_eq!(made, [64, 64, 64, 64, 0]);
    case.show("7.1", State::Progressing, Reason::Queued);
    assert_eq!([case.pass_after(0), case.pass_after(0)], ["+256.1", ""]);
}

#[test]
fn with_a_store_the_tries_of_an_item_go_once_its_result_is_stored_and_recorded() {
    let sandbox = json!({"command": ["run"], "outputStore": {"url": "s3://bucket", "secretRef": {"name": "s3"}}});
    let mut case =
        Case::new(json!({"count": 2, "parallelism": 1, "backoffLimit": 1, "template": {"sandbox": sandbox}}));
    case.pass();
    assert_eq!(case.end("0.1", CommandFailed).pass(), "+0.2");
    assert_eq!(case.end("0.2", Succeeded).pass().replace("-0.2 -0.1", "-0.1 -0.2"), "=0 +1.1 -0.1 -0.2");
    assert_eq!([case.end("1.1", Succeeded).pass(), case.shows()], ["=1 -1.1", "Succeeded Succeeded 0-1 -"]);
}

#[test]
fn three_losses_do_not_count() {
    let mut case = Case::new(json!({"count": 1}));
    case.pass();
    assert_eq!(["0.1", "0.2", "0.3", "0.4"].map(|which| case.end(which, Lost).pass()), ["+0.2", "+0.3", "+0.4", ""]);
    assert_eq!(case.shows(), "Failed ItemsFailed - 0");
}

#[test]
fn a_place_is_free_only_once_no_twin_can_turn_up() {
    let mut case = Case::new(json!({"count": 2, "parallelism": 1}));
    case.pass();
    let mut held = case.end("0.1", Succeeded).sandbox("0.1");
    held.set_metadata(&FinalizerAndIntent { finalizer: true, intent: None });
    case.store(held);
    assert_eq!([case.pass(), case.shows()], ["", "Running Running 0 -"]);
    assert_eq!(case.end("0.1", Succeeded).pass(), "+1.1");
}

#[test]
fn max_failed_lets_what_has_started_end_and_starts_no_other() {
    let mut case = Case::new(json!({"count": 9, "parallelism": 2, "maxFailed": 0}));
    case.pass();
    assert_eq!(case.end("0.1", CommandFailed).end("1.1", Lost).pass(), "+1.2");
    assert_eq!([case.end("1.2", Succeeded).pass(), case.shows()], ["", "Failed ItemsFailed 1 0"]);
}

#[test]
fn suspending_takes_back_what_waits_and_edits_of_parallelism_end_nothing() {
    let mut case = Case::new(json!({"count": 9, "parallelism": 3}));
    case.pass();
    case.show("2.1", State::Progressing, Reason::Queued);
    case.object.set("suspend", json!(true));
    assert_eq!([case.end("0.1", Succeeded).pass(), case.shows()], ["-2.1", "Suspended Suspended 0 -"]);
    case.object.set("suspend", json!(false));
    case.object.set("parallelism", json!(1));
    assert_eq!(case.pass(), "");
    case.object.set("parallelism", json!(3));
    assert_eq!(case.pass(), "+2.1 +3.1");
}

#[test]
fn an_item_that_lizard_has_refused_stalls_the_batch_and_is_asked_for_again() {
    let mut case = Case::new(json!({"count": 1}));
    case.pass();
    let mut made = case.sandbox("0.1");
    made.meta.generation = Some(1);
    case.store(made);
    case.show("0.1", State::Stalled, Reason::Refused);
    assert_eq!([case.pass(), case.shows()], ["", "Running Refused - -"]);
    assert_eq!([case.pass_after(240), case.pass()], ["-0.1", "+0.1"]);
}

#[test]
fn it_makes_no_more_sandboxes_than_the_namespace_may_run() {
    let mut case = Case::new(json!({"count": 9}));
    case.settings.rules = Arc::new(testing::rules(&[json!({"limits": {"running": 2}})]));
    assert_eq!(case.pass(), "+0.1 +1.1");
}

#[test]
fn either_copy_of_the_checkpoint_is_enough_and_the_newer_wins() {
    let mut case = Case::new(json!({"count": 3, "parallelism": 2}));
    case.pass();
    let older = case.object.finalizer_and_intent();
    case.end("1.1", Succeeded).pass();
    for metadata in [older, FinalizerAndIntent::default()] {
        case.object.set_metadata(&metadata);
        case.pass();
        assert_eq!(case.object.intent, case.object.status.checkpoint);
    }
    case.restore();
    assert_eq!(case.pass(), "+0.1 +2.1");
    case.end("0.1", Succeeded).end("2.1", Succeeded).pass();
    case.restore();
    assert_eq!([case.pass(), case.shows()], ["", "Succeeded Succeeded 0-2 -"]);

    case.object.restore();
    case.object.meta.name = Some("copy".into());
    assert_eq!(case.pass(), "+0.1 +1.1");
}

#[test]
fn results_within_a_second_share_their_writes_and_places_do_not_wait_for_them() {
    let mut case = Case::new(json!({"count": 100, "parallelism": 1}));
    case.pass();
    case.writes = 0;
    for index in 0..50 {
        assert_eq!(case.end(&format!("{index}.1"), Succeeded).pass_after(0), format!("+{}.1", index + 1));
    }
    case.pass_after(1);
    assert_eq!((case.writes, case.shows().as_str()), (2, "Running Running 0-49 -"));
}

#[test]
fn the_largest_batch_with_scattered_failures_stays_small() {
    let mut case = Case::new(json!({"count": 1, "parallelism": 2}));
    case.object.set("suspend", json!(true));
    case.pass();
    let first = Checkpoint::parse(case.object.intent.as_ref().unwrap()).unwrap();
    let failed: Indexes = (0..99_990).step_by(2).collect();
    let late = Checkpoint { total: 100_000, done: (0..99_990).collect(), failed, sequence: 9, ..first };
    case.object.intent = Some(json!(late).to_string());
    case.object.set("count", json!(100_000));
    case.object.set("suspend", json!(false));
    assert_eq!(case.pass(), "+99990.1 +99991.1");
    assert!(case.object.status.failed_indexes.as_ref().unwrap().ends_with(",..."));
    assert!(json!(case.object.status).to_string().len() < 36_000);
}

#[test]
fn an_item_gets_its_variables_and_its_row_and_never_sleeps() {
    let sandbox = json!({"command": ["run"], "idleTimeout": "1m", "ttlAfterFinished": "0s", "env": [{"name": "LIZARD_ITEM_NAME"}]});
    let mut case =
        Case::new(json!({"templateRef": {"name": "t"}, "itemsFrom": {"configMapKeyRef": {"name": "m", "key": "k"}}}));
    let rows = items::parse(b"name,task\n$(a) b,x\n").unwrap();
    let template = serde_json::from_value(json!({"metadata": {"labels": {"team": "a"}}, "sandbox": sandbox})).ok();
    case.notes.survey = Some(Survey { template, parts: vec![Part::of(&rows)] });
    assert_eq!(case.pass(), "ReadItems");
    case.memory.rows.insert(0, rows);
    case.notes.survey = None;
    case.pass();
    let made = case.sandbox("0.1");
    let variables = [("INDEX", "0"), ("NAME", "$(a) b"), ("ATTEMPT", "1")]
        .map(|(name, value)| json!({"name": format!("LIZARD_ITEM_{name}"), "value": value}));
    let files = json!([{"path": "/lizard/item.json", "content": r#"{"name":"$(a) b","task":"x"}"#}]);
    assert_eq!(json!(made.spec.as_ref().unwrap()), json!({"command": ["run"], "env": variables, "files": files}));
    assert_eq!(
        json!(made.meta.labels),
        json!({"team": "a", "sandbox.lizard.build/batch": "b", "sandbox.lizard.build/index": "0"})
    );
    assert!(made.has_finalizer() && made.intent.is_some());
}

#[test]
fn deleting_it_deletes_every_try_before_it_goes() {
    let mut case = Case::new(json!({"count": 9, "parallelism": 2}));
    case.pass();
    case.end("0.1", Succeeded).pass();
    case.object.delete();
    assert_eq!(case.pass(), "-0.1 -1.1 -2.1");
    assert!(case.object.is_released());
}

#[test]
fn a_finished_batch_goes_after_its_ttl_unless_gitops_would_bring_it_back() {
    let mut case = Case::new(json!({"count": 1, "ttlAfterFinished": "90s"}));
    case.pass();
    assert_eq!([case.end("0.1", Succeeded).pass(), case.pass(), case.pass()], ["", "", "DeleteObject"]);
    case.object.annotate("argocd.argoproj.io/tracking-id", "app");
    assert_eq!(case.pass(), "");
}

#[test]
fn messages() {
    assert_snapshot("batch", || {
        let variable = |name: &str| json!({"items": [{"env": [{"name": name}]}]});
        let file = |file: Value| json!({"items": [{}, {"files": [file]}]});
        for spec in [
            json!({"count": 1001}),
            json!({"count": 1, "template": {"sandbox": {}}}),
            json!({"items": [{"name": "1"}, {}]}),
            variable("A=B"),
            file(json!({"path": "a"})),
            file(json!({"path": "/a", "mode": 755})),
            file(json!({"path": "/a", "valueFrom": {}})),
        ] {
            let mut case = Case::new(spec);
            assert_eq!((case.pass().as_str(), case.object.intent), ("", None));
        }

        let key = ItemsKey { name: "tasks".into(), key: "all".into() };
        let read = |data: Value| survey::rows(&key, serde_json::from_value(json!({"data": data})).ok());
        let changed = survey::ensure_unchanged(&key, Vec::new(), &Part { count: 1, hash: String::new() });
        let absent = [survey::rows(&key, None), read(json!({})), read(json!({"all": "a\n1,2"})), changed];
        for obstacle in absent.into_iter().map(Result::unwrap_err).chain([survey::missing_template("solver")]) {
            let mut case = Case::new(json!({"count": 1}));
            case.notes.obstacle = Some(obstacle);
            case.pass();
        }

        let mut case = Case::new(json!({"count": 2, "parallelism": 1, "maxFailed": 0}));
        case.pass();
        for (state, reason) in [(State::Progressing, Reason::Queued), (State::Stalled, Reason::NotAllowed)] {
            case.show("0.1", state, reason);
            case.pass();
        }
        case.object.set("suspend", json!(true));
        case.end("0.1", CommandFailed).pass();
        case.object.annotate(RETRY_FAILED_ANNOTATION, "again");
        case.pass();
        case.object.set("count", json!(3));
        case.pass();
        case.restore();
        case.object.intent = Some("?".into());
        case.pass();
        case.object.delete();
        case.pass();
    });
}
