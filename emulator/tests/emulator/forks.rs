//! Forks, which here have their source's files and none of its processes.

use jiff::SignedDuration;
use lizard_emulator::control::Plan;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn each_fork_has_its_source_s_files_variables_and_tags_and_a_deadline_of_its_own() {
    let lizard = Lizard::start().await;
    let source = lizard.guest(json!({ "metadata": { "a": "b" }, "envs": { "A": "1" }, "timeoutMs": 600_000 })).await;
    source.run("echo old >/file").await;
    let made = source.post("fork", json!({ "count": 2, "timeoutMs": 300_000 })).await.expect(201);
    source.run("echo new >/file").await;
    for entry in made.as_array().unwrap() {
        assert_eq!(entry["sandbox"]["forkedFrom"], source.id);
        let exec = path(entry["sandbox"]["id"].as_str().unwrap()) + "/exec";
        let ran = lizard.post(&exec, json!({ "cmd": "echo $A; cat /file; echo own >/file" })).await.expect(200);
        assert_eq!(ran["stdout"], "1\nold\n");
    }

    source.post("fork", json!({})).await.expect(201);
    let sandboxes = lizard.state().sandboxes;
    let lifetimes: Vec<_> =
        sandboxes.iter().map(|sandbox| sandbox.deadline.unwrap().duration_since(sandbox.started)).collect();
    assert_eq!(lifetimes, [10, 5, 5, 10].map(SignedDuration::from_mins));
    assert!(sandboxes.iter().all(|sandbox| sandbox.tags["a"] == "b"));
}

#[tokio::test]
async fn a_copy_that_does_not_fit_fails_alone_and_a_source_that_cannot_be_forked_is_refused() {
    let lizard = Lizard::start().await;
    lizard.configure(|settings| settings.plan = Plan::Pro);
    let source = lizard.create(json!({ "size": "big" })).await;
    let fork = async |id: &str, count: u32| lizard.post(&(path(id) + "/fork"), json!({ "count": count })).await;
    let made = fork(&source, 2).await.expect(201);
    assert!(made[0]["sandbox"].is_object() && made[1]["error"].as_str().unwrap().contains("40 vCPU"), "{made}");

    fork(&source, 101).await.refused(400, "count");
    lizard.set_status(&source, "paused");
    fork(&source, 1).await.refused(409, "paused");
    lizard.create_volume("data").await;
    fork(&lizard.create(json!({ "volumeName": "data" })).await, 1).await.refused(409, "volume");
    assert_eq!(lizard.state().sandboxes.len(), 3);
}
