//! Volumes and snapshots.

use super::*;

const VOLUMES: &str = "/api/projects/any/volumes";

#[tokio::test]
async fn a_volume_carries_files_from_one_sandbox_to_the_next_and_no_pod_owns_it() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let (create, data) = (format!("POST {VOLUMES}"), |method: &str| format!("{method} {VOLUMES}/data"));
    let volume = g.door.ok(&create, json!({"name": "data", "sizeGb": 2})).await?;
    assert_eq!([&volume["id"], &volume["status"], &volume["sizeGb"]], [&json!("data"), &json!("available"), &json!(2)]);
    assert_eq!(g.get(VOLUME, "data").await?["metadata"]["ownerReferences"], Value::Null);
    g.door.refused(&create, json!({"name": "data"}), 409).await?;
    assert_eq!(g.door.ok(&create, json!({"name": "data", "sizeGb": 9, "getOrCreate": true})).await?, volume);
    assert_eq!(g.door.ok(&format!("GET {VOLUMES}"), NO_BODY).await?, json!([volume]));

    let first = g.door.create(json!({"volumeName": "data"})).await?;
    run(&g.door, &first, "echo kept > /workspace/note").await?;
    assert_eq!(g.door.ok(&data("GET"), NO_BODY).await?["attachedTo"], first);
    g.door.refused("POST /api/sandboxes", json!({"volumeId": "data"}), 409).await?;
    g.door.refused(&data("DELETE"), NO_BODY, 409).await?;
    g.door.ok(&format!("DELETE /api/sandboxes/{first}"), NO_BODY).await?;

    let second = g.door.create(json!({"volumeId": g.get(VOLUME, "data").await?.id()})).await?;
    assert_eq!(run(&g.door, &second, "cat /workspace/note").await?, "kept\n");
    g.door.ok(&format!("DELETE /api/sandboxes/{second}"), NO_BODY).await?;
    g.door.ok(&data("DELETE"), NO_BODY).await?;
    g.door.refused(&data("GET"), NO_BODY, 404).await?;
    g.lizard.ensure_empty().await
}

#[tokio::test]
async fn a_refused_volume_or_size_leaves_things_as_they_were() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let (create, resize) = (format!("POST {VOLUMES}"), format!("PATCH {VOLUMES}/data"));
    for body in
        [json!({"name": "Not a name"}), json!({"name": "data", "sizeGb": 0}), json!({"name": "data", "sizeGb": 51})]
    {
        g.door.refused(&create, body, 400).await?;
    }
    g.door.ok(&create, json!({"name": "data"})).await?;
    assert_eq!(g.door.ok(&resize, json!({"sizeGb": 7})).await?["sizeGb"], 7);
    assert_mentions(&g.door.refused(&resize, json!({"sizeGb": 6}), 400).await?, &["volume_shrink_unsupported"]);
    g.door.refused(&resize, json!({"sizeGb": 51}), 400).await?;
    let volume = g.ready(VOLUME, "data").await?;
    assert_eq!((&volume["spec"]["sizeGB"], g.lizard.volume(&volume).await?.size_gb), (&json!(7), 7));
    Ok(())
}

#[tokio::test]
async fn a_snapshot_outlives_its_sandbox_and_wins_over_the_template_of_a_restore() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let source = g.door.create(json!({"template": "interpreter", "size": "mini"})).await?;
    run(&g.door, &source, "echo kept > /root/note").await?;
    let body = json!({"name": "With deps: 1", "poolSize": 5});
    let snapshot = Object(g.door.ok(&format!("POST /api/sandboxes/{source}/snapshot"), body).await?);
    assert_eq!(
        ["/name", "/status", "/sourceSandboxId"].map(|it| snapshot.text(it)),
        ["With deps: 1", "ready", &source]
    );
    assert_eq!([&snapshot["readyCount"], &snapshot["poolSize"]], [1, 1]);
    g.door.ok(&format!("DELETE /api/sandboxes/{source}"), NO_BODY).await?;
    assert_eq!(g.door.ok("GET /api/projects/any/snapshots", NO_BODY).await?, json!([snapshot.0]));

    let id = snapshot.text("/id");
    let restore = json!({"snapshotId": id, "template": "base", "size": "large", "region": snapshot["region"]});
    let copy = Object(g.door.ok("POST /api/sandboxes", restore).await?);
    assert_eq!([copy.text("/template"), copy.text("/size")], ["interpreter", "mini"]);
    g.door.ok(&format!("DELETE /api/sandbox-snapshots/{id}"), NO_BODY).await?;
    g.door.refused(&format!("GET /api/sandbox-snapshots/{id}"), NO_BODY, 404).await?;
    assert_eq!(run(&g.door, copy.text("/id"), "cat /root/note").await?, "kept\n");
    assert_eq!(g.lizard.state().await?.snapshots, []);
    Ok(())
}

#[tokio::test]
async fn a_slow_snapshot_is_answered_as_building_and_a_failed_one_leaves_nothing() -> Result<()> {
    let g = GatewayFixture::on(Fixture::start().await?, &[("--create-wait", "8s")]).await?;
    provide(&g, SANDBOX, "box", json!({})).await?;
    g.lizard.quirk(Quirk::SnapshotFails("the disk is full")).await?;
    assert_mentions(&g.door.refused("POST /api/sandboxes/box/snapshot", NO_BODY, 502).await?, &["the disk is full"]);
    g.until("it to go", async || Ok(g.lizard.state().await?.snapshots), Vec::is_empty).await?;
    g.lizard.end_quirk(Quirk::SnapshotFails("")).await?;

    g.lizard.quirk(Quirk::SnapshotHangs).await?;
    let snapshot = Object(g.door.ok("POST /api/sandboxes/box/snapshot", NO_BODY).await?);
    assert_eq!(snapshot["status"], "building");
    g.lizard.end_quirk(Quirk::SnapshotHangs).await?;
    let get = format!("GET /api/sandbox-snapshots/{}", snapshot.text("/id"));
    g.until("it to be ready", async || g.door.ok(&get, NO_BODY).await, |it| it["status"] == "ready").await.map(drop)
}

#[tokio::test]
async fn a_snapshot_says_who_took_it_and_whether_its_sandbox_had_a_volume() -> Result<()> {
    let g = GatewayFixture::start().await?;
    provide(&g, VOLUME, "data", json!({})).await?;
    for (body, had_volume) in [(json!({"volumeName": "data"}), true), (json!({}), false)] {
        let source = g.door.create(body).await?;
        let snapshot = g.door.ok(&format!("POST /api/sandboxes/{source}/snapshot"), NO_BODY).await?;
        assert_eq!(json!([snapshot["createdBy"], snapshot["sourceVolume"]]), json!([g.agent.username(), had_volume]));
    }
    Ok(())
}

#[tokio::test]
async fn the_limits_on_volumes_are_lizards_within_those_of_the_namespace() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let limits = async || g.door.ok("GET /api/projects/any/volume-limits", NO_BODY).await;
    assert_eq!(limits().await?, json!({"minSizeGb": 1, "maxSizeGb": 50, "defaultSizeGb": 5}));
    provide(&g, POLICY, "team", json!({"limits": {"volumeGB": 20}})).await?;
    assert_eq!(limits().await?["maxSizeGb"], 20);
    Ok(())
}
