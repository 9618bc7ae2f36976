//! The short form of `./dev bench chaos`, and proof that each of its checks can fail.

use std::path::Path;

use lizard_crds::names::{FINALIZER, RESTART_ANNOTATION, tag};
use lizard_emulator::control::{self as remote, Call, Ended, Network, Progress};
use lizard_tests::chaos::{self, Check, Evidence, Finding, Report, Tally};

use crate::support::*;

#[tokio::test]
async fn nothing_leaks_through_kills_restarts_and_lost_replies() -> Result<()> {
    let log = Path::new(env!("CARGO_TARGET_TMPDIR")).join("chaos.log");
    let report = chaos::run(&chaos::Options { count: 150, seed: 1, log: log.clone() }).await?;
    let failures = report.failures();
    assert!(failures.is_empty(), "{report}\n{failures:#?}\nThe operator's log is in {}", log.display());
    Ok(())
}

fn at(second: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_secs(second)
}

fn sandbox(id: &str, owner: &str) -> remote::Sandbox {
    remote::Sandbox {
        id: id.into(),
        project: "p".into(),
        status: "running".into(),
        template: "base".into(),
        size: "small".into(),
        region: "us-east-1".into(),
        tags: [(tag::NAME.into(), owner.into())].into(),
        envs: Default::default(),
        started: at(0),
        deadline: Some(at(3600)),
        volume: None,
        network: Network::Open,
        ports: Default::default(),
        token: "t".into(),
        forked_from: None,
        trial_end: None,
        environment: None,
    }
}

fn volume(id: &str) -> remote::Volume {
    let (project, region, name) = ("p".into(), "us-east-1".into(), format!("{id}-name"));
    remote::Volume { id: id.into(), project, name, size_gb: 1, region, created: at(0), attached_to: None }
}

fn snapshot(id: &str) -> remote::Snapshot {
    remote::Snapshot {
        id: id.into(),
        project: "p".into(),
        name: format!("{id}-name"),
        status: "ready".into(),
        error: None,
        source: "s1".into(),
        template: "base".into(),
        size: "small".into(),
        region: "us-east-1".into(),
        has_volume: false,
        pool_size: 0,
        created: at(0),
    }
}

fn call(operation: Operation, target: &str) -> Call {
    let (target, tags) = (Some(target.into()), Default::default());
    Call { number: 1, operation, target, tags, arrived: at(0), progress: Progress::Disconnected }
}

fn ready(kind: Kind, name: &str, spec: Value, mut status: Value) -> Object {
    status["observedGeneration"] = 1.into();
    status["conditions"] = json!([{"type": "Ready", "status": "True", "reason": status["phase"], "message": "m", "observedGeneration": 1}]);
    let metadata = json!({"name": name, "generation": 1, "finalizers": [FINALIZER]});
    Object(json!({"kind": kind.name, "metadata": metadata, "spec": spec, "status": status}))
}

fn running(name: &str, id: &str) -> Object {
    let status = json!({"phase": "Running", "sandboxID": id, "lifetime": "1h", "expirationTime": at(3600)});
    ready(SANDBOX, name, json!({"lifetime": "1h", "volumeRef": {"name": "data"}}), status)
}

fn terminating(name: &str, id: &str) -> Object {
    let mut object = running(name, id);
    object.0["metadata"]["deletionTimestamp"] = json!(at(5));
    object
}

/// The Sandbox `web` with a Volume and a port; `old`, which went after its sandbox; and foreign things, only read.
fn sound_evidence() -> Evidence {
    let mut it = Evidence {
        objects: vec![
            running("web", "s1"),
            ready(VOLUME, "data", json!({"sizeGB": 1}), json!({"phase": "Attached", "volumeID": "v1"})),
            ready(EXPOSED_PORT, "http", exposing("web", 80), json!({"phase": "Exposed"})),
        ],
        expected: [("web".into(), "Running"), ("data".into(), "Attached"), ("http".into(), "Exposed")].into(),
        calls: vec![call(Operation::GetSandbox, "theirs"), call(Operation::DeleteSandbox, "s0")],
        ..Evidence::default()
    };
    (it.foreign.sandboxes, it.foreign.volumes) = (vec![sandbox("theirs", "web")], vec![volume("disk")]);
    let ours = remote::Sandbox { volume: Some("v1".into()), ports: [80].into(), ..sandbox("s1", "web") };
    it.lizard.sandboxes = vec![ours, sandbox("theirs", "web")];
    it.lizard.volumes = vec![volume("v1"), volume("disk")];
    it.lizard.ended_sandboxes = vec![Ended { last: sandbox("s0", "old"), at: at(10), cause: EndCause::Deleted }];
    it.history.see_go(&terminating("old", "s0"), at(11));
    for object in &it.objects {
        it.history.see(object);
    }
    it
}

/// Asserts that the audit of doctored evidence has just these findings, each with this in its detail.
#[track_caller]
fn assert_finds(expected: &[(Check, &str)], doctor: impl FnOnce(&mut Evidence)) {
    let mut evidence = sound_evidence();
    doctor(&mut evidence);
    let findings = evidence.audit();
    assert!(findings.iter().map(|it| it.check).eq(expected.iter().map(|it| it.0)), "{findings:#?}");
    findings.iter().zip(expected).for_each(|(finding, (_, part))| assert_mentions(&finding.detail, &[part]));
}

#[test]
fn the_audit_passes_sound_evidence() {
    assert_finds(&[], |_| {});
}

#[test]
fn the_audit_finds_leaks() {
    assert_finds(&[(Check::LeakedSandbox, "twin")], |it| it.lizard.sandboxes.push(sandbox("twin", "web")));
    assert_finds(&[(Check::LeakedVolume, "v2")], |it| it.lizard.volumes.push(volume("v2")));
    assert_finds(&[(Check::LeakedPort, "port 81 of web")], |it| it.lizard.sandboxes[0].ports.extend([81]));
    assert_finds(&[(Check::LeakedSandbox, "s1")], |it| {
        it.expected.insert("web".into(), "Expired");
        it.objects[0].0["status"]["phase"] = "Expired".into();
        it.objects[0].0["metadata"]["finalizers"] = Value::Null;
    });
}

#[test]
fn the_audit_finds_a_leak_that_the_sweeper_hid_unless_the_finalizer_had_no_say() {
    assert_finds(&[(Check::ReleasedEarly, "s0 still ran")], |it| it.lizard.ended_sandboxes[0].at = at(12));
    assert_finds(&[(Check::ReleasedEarly, "s0 still ran")], |it| {
        it.lizard.ended_sandboxes[0].at = at(12);
        let mut released = running("old", "s0");
        released.0["metadata"]["finalizers"] = Value::Null;
        it.history.see_go(&released, at(11));
    });
    assert_finds(&[], |it| {
        it.lizard.ended_sandboxes[0].at = at(12);
        it.history.see(&running("old", "s0")).was_stripped = true;
    });
    assert_finds(&[], |it| {
        it.lizard.ended_sandboxes[0].at = at(12);
        it.history.see_go(&running("old", "s0"), at(11));
    });
}

#[test]
fn the_audit_finds_second_bindings_that_only_the_watch_saw() {
    assert_finds(&[(Check::BoundTwice, "web was bound to")], |it| _ = it.history.see(&running("web", "s2")));
    assert_finds(&[(Check::BoundTwice, "s1 was bound by")], |it| _ = it.history.see(&running("other", "s1")));
}

#[test]
fn the_audit_finds_foreign_things_that_were_touched_or_only_aimed_at() {
    let touched = |part| [(Check::ForeignTouched, part)];
    assert_finds(&touched("theirs has changed"), |it| it.lizard.sandboxes.truncate(1));
    assert_finds(&touched("theirs has changed"), |it| it.lizard.sandboxes[1].deadline = None);
    assert_finds(&touched("disk-name has changed"), |it| it.lizard.volumes[1].size_gb = 2);
    assert_finds(&touched("DeleteSandbox"), |it| it.calls.push(call(Operation::DeleteSandbox, "theirs")));
    assert_finds(&touched("DeleteVolume"), |it| it.calls.push(call(Operation::DeleteVolume, "disk-name")));
    assert_finds(&touched("bound by other"), |it| _ = it.history.see(&running("other", "theirs")));
}

#[test]
fn the_audit_finds_stuck_finalizers() {
    assert_finds(&[(Check::StuckFinalizer, "old")], |it| it.objects.push(terminating("old", "s0")));
    assert_finds(&[(Check::StuckFinalizer, "old")], |it| {
        it.objects.push(running("old", "s0"));
        it.objects[3].0["status"]["phase"] = "Expired".into();
        it.expected.insert("old".into(), "Expired");
    });
}

#[test]
fn the_audit_finds_survivors_that_lack_what_they_should_have() {
    let wrong = |part| [(Check::WrongState, part)];
    assert_finds(&wrong("other is missing"), |it| it.expected.extend([("other".into(), "Running")]));
    assert_finds(&wrong("should have gone"), |it| _ = it.expected.remove("http"));
    assert_finds(&wrong("should be Running"), |it| it.objects[0].0["status"]["phase"] = "Pending".into());
    assert_finds(&wrong("not seen"), |it| it.objects[0].0["metadata"]["generation"] = 2.into());
    assert_finds(&wrong("wrong deadline"), |it| it.lizard.sandboxes[0].deadline = Some(at(7200)));
    assert_finds(&wrong("wrong deadline"), |it| it.objects[0].0["spec"]["lifetime"] = "2h".into());
    assert_finds(&wrong("earlier spec"), |it| it.objects[0].0["spec"]["tags"] = json!({"edited": "yes"}));
    assert_finds(&wrong("wrong volume"), |it| it.lizard.sandboxes[0].volume = None);
    assert_finds(&wrong("has no volume"), |it| _ = it.lizard.volumes.remove(0));
    assert_finds(&wrong("wrong size"), |it| it.objects[1].0["spec"]["sizeGB"] = 2.into());
    assert_finds(&wrong("closed at Lizard"), |it| it.lizard.sandboxes[0].ports.clear());
    assert_finds(&[wrong("has no sandbox")[0], wrong("closed")[0]], |it| _ = it.lizard.sandboxes.remove(0));
    assert_finds(&wrong("old was reported Lost"), |it| {
        let mut lost = running("old", "s0");
        lost.0["status"]["phase"] = "Lost".into();
        it.history.see(&lost);
    });
}

#[test]
fn the_audit_finds_snapshots_that_leaked_vanished_or_were_foreign() {
    let with_snapshot = |it: &mut Evidence| {
        it.objects.push(ready(SNAPSHOT, "saved", json!({}), json!({"phase": "Available", "snapshotID": "n1"})));
        it.expected.insert("saved".into(), "Available");
    };
    assert_finds(&[(Check::WrongState, "has no snapshot")], with_snapshot);
    assert_finds(&[(Check::LeakedSnapshot, "n2")], |it| {
        with_snapshot(it);
        it.lizard.snapshots = vec![snapshot("n1"), snapshot("n2")];
    });
    assert_finds(&[(Check::ForeignTouched, "n3-name has changed")], |it| it.foreign.snapshots.push(snapshot("n3")));
}

#[test]
fn the_audit_finds_jobs_with_a_wrong_result_and_steps_that_started_twice_in_a_boot() {
    let job = |code: Value, output: &'static str| {
        move |it: &mut Evidence| {
            let spec = json!({"tags": {"result": "word", "exit-code": "0"}});
            let mut job = ready(SANDBOX, "job", spec, json!({"phase": "Succeeded", "exitCode": code}));
            job.0["metadata"]["finalizers"] = Value::Null;
            it.objects.push(job);
            it.expected.insert("job".into(), "Succeeded");
            it.ledgers.insert("job".into(), output.into());
        }
    };
    assert_finds(&[], job(json!(0), "started command b1\nstarted command b2\nresult word\n"));
    let twice = job(json!(0), "started first b1\nstarted command b1\nstarted first b1\nresult word\n");
    assert_finds(&[(Check::StartedTwice, "first b1 in job")], twice);
    assert_finds(&[(Check::WrongResult, "result other")], job(json!(0), "result other\n"));
    assert_finds(&[(Check::WrongResult, "has 0 and \"\"")], job(json!(0), ""));
    assert_finds(&[(Check::WrongResult, "has 1")], job(json!(1), "result word\n"));
    assert_finds(&[(Check::WrongResult, "has null")], job(Value::Null, "result word\n"));
}

#[test]
fn the_audit_finds_resumes_that_did_not_take() {
    let server = |ledger: &'static str| {
        move |it: &mut Evidence| {
            it.objects[0].0["spec"]["restartPolicy"] = "Always".into();
            it.ledgers.insert("web".into(), ledger.into());
        }
    };
    assert_finds(&[], server("started command b1\nstarted command b2\nboot b2\n"));
    assert_finds(&[(Check::WrongState, "in this boot")], server("started command b1\nboot b2\n"));
    assert_finds(&[(Check::WrongState, "another status")], |it| it.lizard.sandboxes[0].status = "paused".into());
}

#[test]
fn the_audit_allows_one_replacement_if_it_was_asked_for_and_came_in_turn() {
    let replaced = |was_asked: bool, second_start: i64| {
        move |it: &mut Evidence| {
            it.lizard.ended_sandboxes.push(Ended { last: sandbox("s2", "web"), at: at(20), cause: EndCause::Deleted });
            it.lizard.sandboxes[0].started = at(second_start);
            it.history.see(&running("web", "s2")).replaced = was_asked.then(|| ["s2".into()].into());
        }
    };
    assert_finds(&[], replaced(true, 21));
    assert_finds(&[(Check::BoundTwice, "web")], replaced(false, 21));
    assert_finds(&[(Check::BoundTwice, "web")], replaced(true, 19));
    assert_finds(&[(Check::WrongState, "still has s1")], |it| {
        it.history.see(&running("web", "s1")).expect_replacement()
    });
    assert_finds(&[(Check::WrongState, "restart that was not seen")], |it| {
        it.objects[0].0["metadata"]["annotations"] = json!({RESTART_ANNOTATION: "1"});
    });
}

#[test]
fn a_run_fails_on_any_finding_and_when_the_chaos_did_not_take_place() {
    let tally = Tally {
        applied: 100,
        bound: 80,
        aborted: 10,
        expired: 10,
        exited: 5,
        resumed: 3,
        replaced: 2,
        restored: 2,
        forks: 2,
        step_starts: 20,
        snapshots: 3,
        volumes: 30,
        ports: 30,
        stragglers: 0,
        kills: 10,
        restarts: 1,
        calls: 1000,
        faults: 200,
        unknown_creates: 20,
        adopted: 3,
        twins: 5,
        stripped: 5,
        outrun: 0,
        swept: 5,
        broken_passes: 0,
    };
    let failures = |doctor: fn(&mut Report)| {
        let mut report = Report { tally: tally.clone(), ..Report::default() };
        doctor(&mut report);
        report.failures().join("\n")
    };
    fn leak() -> Finding {
        Finding { check: Check::LeakedVolume, detail: "v2".into() }
    }
    assert_eq!(failures(|_| {}), "");
    assert_eq!(failures(|it| it.with_survivors.findings.push(leak())), "Leaked volumes (with survivors): v2");
    assert_eq!(failures(|it| it.emptied.findings.push(leak())), "Leaked volumes (all deleted): v2");
    assert_mentions(&failures(|it| it.tally.broken_passes = 1), &["panicked"]);
    assert_mentions(&failures(|it| it.tally.kills = 0), &["Too little chaos", "kills"]);
    assert_mentions(&failures(|it| it.tally.faults = 100), &["Too little chaos", "failed or lost"]);
    assert_mentions(&failures(|it| it.tally.bound = 10), &["Too little chaos", "bound"]);
    assert_mentions(&failures(|it| it.tally.step_starts = 0), &["Too little chaos", "steps"]);
    assert_mentions(&failures(|it| it.tally.twins = 0), &["Too little chaos", "Twins"]);
}
