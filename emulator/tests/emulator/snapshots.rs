//! Snapshots and volumes: the files that outlive a sandbox.

use std::time::Duration;

use lizard_emulator::control::{EndCause, Meddle};
use serde_json::json;

use crate::guest::Guest;
use crate::support::*;

const SNAPSHOTS: &str = "/api/sandbox-snapshots";

async fn snapshot(source: &Guest<'_>) -> String {
    source.post("snapshot", json!({ "name": "a" })).await.expect(201)["id"].as_str().unwrap().into()
}

#[tokio::test]
async fn a_volumes_data_passes_from_one_sandbox_to_the_next_and_goes_with_the_volume() {
    let lizard = Lizard::start().await;
    lizard.create_volume("data").await;
    let visit = async |script| {
        let guest = lizard.guest(json!({ "volumeName": "data" })).await;
        let printed = guest.run(script).await;
        lizard.delete(&path(&guest.id)).await.expect(200);
        printed
    };
    visit("touch /workspace/kept /tmp/lost").await;
    assert_eq!(visit("find /workspace /tmp -type f").await, "/workspace/kept\n");
    lizard.delete(&format!("{VOLUMES}/data")).await.expect(200);
    lizard.create_volume("data").await;
    assert_eq!(visit("ls /workspace").await, "");
}

#[tokio::test]
async fn each_restore_has_its_own_copy_of_the_files_as_they_were() {
    let lizard = Lizard::start().await;
    lizard.create_volume("data").await;
    let source = lizard.guest(json!({ "template": "interpreter", "size": "small", "volumeName": "data" })).await;
    source.run("mkdir /app && echo old | tee /app/a /workspace/a && ln -s /app/a /link && chmod 0 /app/a /app").await;
    let sleeper = source.start_sleeper().await;
    let id = snapshot(&source).await;
    assert!(sleeper.runs());
    source.run("echo new | tee /app/a /workspace/a").await;

    let restore = || lizard.guest(json!({ "snapshotId": id, "template": "base", "size": "large" }));
    let (first, second) = (restore().await, restore().await);
    lizard.delete(&format!("{SNAPSHOTS}/{id}")).await.expect(200);
    for copy in [&first, &second] {
        assert_eq!(copy.run("cat /link /workspace/a; stat -c %a /app/a /tmp").await, "old\nold\n0\n1777\n");
        copy.run("echo own | tee /app/a /workspace/a").await;
        copy.until_sleepers(&[]).await;
    }
    assert_eq!(source.run("cat /workspace/a").await, "new\n");
    let copy = lizard.state().sandboxes.remove(1);
    assert_eq!((copy.template.as_str(), copy.size.as_str(), copy.volume), ("interpreter", "small", None));
    assert_eq!(first.record().restored_from, Some(id));
}

#[tokio::test]
async fn a_snapshot_of_an_unused_sandbox_starts_nothing_and_has_what_it_would_have_had() {
    let lizard = Lizard::start().await;
    let source = lizard.guest(json!({})).await;
    source.run("echo a | tee /a /workspace/a").await;
    let unused = lizard.guest(json!({ "snapshotId": snapshot(&source).await })).await;
    let last = lizard.guest(json!({ "snapshotId": snapshot(&unused).await })).await;
    assert_eq!(last.run("cat /a /workspace/a").await, "a\na\n");
    assert_eq!([&source, &unused, &last].map(|guest| guest.record().used), [true, false, true]);
}

#[tokio::test]
async fn a_snapshot_may_build_slowly_be_unlisted_fail_or_vanish() {
    let lizard = Lizard::start().await;
    let source = lizard.guest(json!({})).await;
    lizard.configure(|settings| (settings.snapshot_time, settings.snapshot_list_lag) = (HOUR, HOUR));
    let slow = snapshot(&source).await;
    let get = async |id: &str| lizard.get(&format!("{SNAPSHOTS}/{id}")).await;
    assert_eq!(get(&slow).await.expect(200)["status"], "building");
    assert_eq!(lizard.get(SNAPSHOTS).await.expect(200), json!([]));
    lizard.post(SANDBOXES, json!({ "snapshotId": slow })).await.refused(409, "Snapshot is building");

    lizard
        .configure(|settings| (settings.snapshot_time, settings.snapshot_list_lag) = (Duration::ZERO, Duration::ZERO));
    let listed = lizard.get("/api/projects/emulator/snapshots").await.expect(200);
    assert_eq!((&listed[0]["status"], &listed[0]["sourceSandboxId"]), (&json!("ready"), &json!(source.id)));

    lizard.configure(|settings| settings.snapshot_error = Some("no room".into()));
    let failed = get(&snapshot(&source).await).await.expect(200);
    assert_eq!(json!([failed["status"], failed["error"], failed["readyCount"]]), json!(["failed", "no room", 0]));
    lizard.meddle(Meddle::SetSnapshotStatus { id: slow.clone(), status: "suspended".into(), error: None });
    assert_eq!(get(&slow).await.expect(200)["status"], "suspended");

    lizard.meddle(Meddle::RemoveSnapshot { id: slow.clone() });
    get(&slow).await.refused(404, "Snapshot not found");
    assert_eq!(lizard.state().ended_snapshots[0].cause, EndCause::Removed);
}

#[tokio::test]
async fn a_restore_stays_in_its_project_and_region_and_has_one_workspace() {
    let lizard = Lizard::start().await;
    lizard.configure(|settings| settings.projects.push("other".into()));
    let (first, second) = (lizard.create_volume("first").await, lizard.create_volume("second").await);
    let source = lizard.guest(json!({ "volumeId": first })).await;
    let id = snapshot(&source).await;
    for (body, status, words) in [
        (json!({ "snapshotId": "none" }), 404, "Snapshot not found"),
        (json!({ "snapshotId": id, "projectId": "other" }), 403, "another project"),
        (json!({ "snapshotId": id, "region": "eu-west-lim-a" }), 400, "is in us-east-1"),
        (json!({ "snapshotId": id, "volumeId": second }), 400, "copy of a volume"),
    ] {
        lizard.post(SANDBOXES, body).await.refused(status, words);
    }
    source.post("snapshot", json!({ "name": " " })).await.refused(400, "name is required");
    source.post("snapshot", json!({ "name": "a", "poolSize": 11 })).await.refused(400, "from 1 to 10");
    source.switch("pause", "paused").await;
    source.post("snapshot", json!({ "name": "a" })).await.refused(409, "Sandbox is paused");
    assert_eq!((lizard.state().sandboxes_created, lizard.state().snapshots.len()), (1, 1));
}

#[tokio::test]
async fn a_snapshot_is_listed_as_building_while_its_call_takes_its_time() {
    let lizard = Lizard::start().await;
    let source = lizard.guest(json!({})).await;
    lizard.configure(|settings| settings.snapshot_latency = HOUR);
    let mut call = std::pin::pin!(snapshot(&source));
    assert!(tokio::time::timeout(Duration::from_secs(1), &mut call).await.is_err());
    assert_eq!(lizard.get(SNAPSHOTS).await.expect(200)[0]["status"], "building");

    lizard.configure(|settings| settings.snapshot_latency = Duration::ZERO);
    let id = call.await;
    assert_eq!(lizard.get(&format!("{SNAPSHOTS}/{id}")).await.expect(200)["status"], "ready");
}
