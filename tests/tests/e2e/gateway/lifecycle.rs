//! Get, kill, timeout, pause, resume and ports.

use std::time::Duration;

use lizard_emulator::control::Plan;

use super::*;

#[tokio::test]
async fn the_official_sdk_works_unchanged_directly_and_through_an_https_sidecar() -> Result<()> {
    let g = GatewayFixture::start().await?;
    for door in [g.door.clone(), g.https_sidecar().await?] {
        let script = programs::repository("tests/data/gateway/agent.py");
        assert_eq!(door.run(programs::sdk_python()?.arg(script)).await?, "hello from the sandbox\n");
    }
    await_nothing_left(&g).await
}

#[tokio::test]
async fn a_declared_sandbox_is_waited_for_and_answers_to_its_name_and_its_lizard_id() -> Result<()> {
    let g = GatewayFixture::start().await?;
    g.apply(SANDBOX, "declared", json!({"envFrom": [{"secretRef": {"name": "late"}}]})).await?;
    let release = async {
        g.waiting(SANDBOX, "declared", Reason::WaitingForSecret).await?;
        assert_eq!(g.door.ok("GET /api/sandboxes", NO_BODY).await?[0]["status"], "starting");
        share_secret(&g, "late", json!({"WORD": "patience"})).await
    };
    assert_eq!(tokio::try_join!(run(&g.door, "declared", "echo $WORD"), release)?.0, "patience\n");

    let id = lizard_id(&g, "declared").await?;
    assert_eq!(g.door.ok(&format!("DELETE /api/sandboxes/{id}"), NO_BODY).await?, json!({"ok": true}));
    g.lizard.ensure_empty().await?;
    g.door.refused("DELETE /api/sandboxes/declared", NO_BODY, 404).await.map(drop)
}

#[tokio::test]
async fn a_finished_sandbox_is_not_found_with_how_and_when_it_ended() -> Result<()> {
    let g = GatewayFixture::start().await?;
    g.apply(SANDBOX, "over", json!({"lifetime": "1s"})).await?;
    let end = g.phase(SANDBOX, "over", "Expired").await?.time("/status/completionTime")?;
    for route in ["GET ", "DELETE ", "POST /exec", "POST /pause", "POST /resume", "DELETE /expose/80"] {
        let refusal = g.door.refused(&route.replace(' ', " /api/sandboxes/over"), NO_BODY, 404).await?;
        assert_mentions(&refusal, &[&format!("Sandbox over expired at {end}"), "Create another"]);
    }
    assert_eq!(g.door.ok("GET /api/sandboxes", NO_BODY).await?, json!([]));
    assert_eq!(g.get(SANDBOX, "over").await?["metadata"]["generation"], 1);
    Ok(())
}

#[tokio::test]
async fn a_timeout_moves_lizards_deadline_and_one_that_is_refused_changes_nothing() -> Result<()> {
    let g = GatewayFixture::start().await?;
    g.lizard.configure(|it| it.plan = Plan::Trial).await?;
    let name = g.door.create(json!({"timeoutMs": 300_000})).await?;
    let (route, before) = (format!("POST /api/sandboxes/{name}/timeout"), Timestamp::now());
    let reply = g.door.ok(&route, json!({"timeoutMs": 1_800_000})).await?;
    let (end, half_hour) = (Object(reply).time("/endAt")?, SignedDuration::from_mins(30));
    assert!(before + half_hour <= end && end <= Timestamp::now() + half_hour + SignedDuration::from_secs(1), "{end}");
    let granted = g.ready(SANDBOX, &name).await?;
    assert!(g.lizard.sandbox(&granted).await?.deadline > Some(before + SignedDuration::from_mins(29)));

    g.door.refused(&route, json!({"timeoutMs": 0}), 400).await?;
    assert_mentions(&g.door.refused(&route, json!({"timeoutMs": 7_200_000}), 403).await?, &["TRIAL_SANDBOX_LIFETIME"]);
    assert_eq!(g.ready(SANDBOX, &name).await?["spec"], granted["spec"]);
    Ok(())
}

#[tokio::test]
async fn a_pause_keeps_files_and_refuses_commands_until_the_resume() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let name = g.door.create(json!({"timeoutMs": 300_000})).await?;
    let route = |verb: &str| format!("POST /api/sandboxes/{name}/{verb}");
    run(&g.door, &name, "echo kept > /root/note").await?;
    for _ in 0..2 {
        assert_eq!(g.door.ok(&route("pause"), NO_BODY).await?["status"], "paused");
    }
    assert_eq!(g.lizard.sandbox(&g.get(SANDBOX, &name).await?).await?.status, "paused");
    assert_mentions(&g.door.refused(&route("exec"), json!({"cmd": "true"}), 409).await?, &["paused"]);
    assert_eq!(g.door.ok(&route("timeout"), json!({"timeoutMs": 600_000})).await?["status"], "paused");

    for _ in 0..2 {
        assert_eq!(g.door.ok(&route("resume"), json!({})).await?["status"], "running");
    }
    assert_eq!(run(&g.door, &name, "cat /root/note").await?, "kept\n");
    let left = Timestamp::now().duration_until(g.get(SANDBOX, &name).await?.time("/status/expirationTime")?);
    assert!((500..=602).contains(&left.as_secs()), "{left:#}");
    Ok(())
}

#[tokio::test]
async fn a_failed_pause_shows_as_pause_error_and_can_be_tried_again() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let name = g.door.create(json!({})).await?;
    let pause = format!("POST /api/sandboxes/{name}/pause");
    g.lizard.quirk(Quirk::PauseFails("the disk is busy")).await?;
    assert_eq!(g.door.ok(&pause, NO_BODY).await?["status"], "running");
    let sandbox = g.door.ok(&format!("GET /api/sandboxes/{name}"), NO_BODY).await?;
    assert_mentions(&sandbox["pauseError"].to_string(), &["the disk is busy"]);
    run(&g.door, &name, "true").await?;

    g.lizard.end_quirk(Quirk::PauseFails("")).await?;
    assert_eq!(g.door.ok(&pause, NO_BODY).await?["status"], "paused");
    Ok(())
}

#[tokio::test]
async fn a_resume_that_finds_no_room_is_refused_and_the_sandbox_stays_paused() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let name = g.door.create(json!({})).await?;
    g.door.ok(&format!("POST /api/sandboxes/{name}/pause"), NO_BODY).await?;
    let no_room = Fault::reply(429, json!({"error": "No room", "code": "SANDBOX_LIMIT_REACHED"}));
    g.lizard.inject(no_room.on(Operation::ResumeSandbox)).await?;
    g.door.refused(&format!("POST /api/sandboxes/{name}/resume"), NO_BODY, 429).await?;
    assert_eq!(g.door.ok(&format!("GET /api/sandboxes/{name}"), NO_BODY).await?["status"], "paused");
    Ok(())
}

#[tokio::test]
async fn the_404_that_lizard_gives_a_new_sandbox_is_absorbed() -> Result<()> {
    let g = GatewayFixture::start().await?;
    g.lizard.configure(|it| it.not_found_lag = Duration::from_secs(3600)).await?;
    let name = g.door.create(json!({})).await?;
    g.lizard.inject(Fault::status(503).on(Operation::ListProcesses).times(1)).await?;
    g.door.refused(&format!("GET /api/sandboxes/{name}/desktop"), NO_BODY, 404).await?;
    let end_lag = async {
        g.calls_reach(Operation::ListProcesses, 3).await?;
        g.lizard.configure(|it| it.not_found_lag = Duration::ZERO).await
    };
    assert_eq!(tokio::try_join!(run(&g.door, &name, "echo born"), end_lag)?.0, "born\n");
    g.door.refused(&format!("GET /api/sandboxes/{name}/files?path=/absent"), NO_BODY, 404).await?;
    assert_eq!([g.lizard.count(Operation::Exec).await?, g.lizard.count(Operation::ReadFile).await?], [1, 1]);
    Ok(())
}

#[tokio::test]
async fn a_port_is_an_exposed_port_that_ends_with_its_sandbox() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let name = g.door.create(json!({})).await?;
    let route = |method: &str, port: u16| format!("{method} /api/sandboxes/{name}/expose/{port}");
    let expose = route("POST", 3000);
    let (first, second) = tokio::try_join!(g.door.ok(&expose, NO_BODY), g.door.ok(&expose, NO_BODY))?;
    assert_eq!(first, second);
    let secret = format!("{name}-3000-port");
    for (field, key) in [("accessToken", "token"), ("url", "url"), ("hostname", "hostname")] {
        assert_eq!(first[field], g.secret_value(&secret, key).await?);
    }

    g.door.ok(&route("POST", 4000), NO_BODY).await?;
    g.door.refused(&route("POST", 49983), NO_BODY, 400).await?;
    for _ in 0..2 {
        g.door.ok(&route("DELETE", 3000), NO_BODY).await?;
        assert_eq!(g.lizard.sandbox(&g.get(SANDBOX, &name).await?).await?.ports, [4000].into());
    }

    let offline = g.door.create(json!({"internetAccess": false})).await?;
    g.door.refused(&format!("POST /api/sandboxes/{offline}/expose/80"), NO_BODY, 400).await?;
    g.door.ok(&format!("DELETE /api/sandboxes/{name}"), NO_BODY).await?;
    g.until("the ports to go", async || g.list(EXPOSED_PORT).await, Vec::is_empty).await.map(drop)
}
