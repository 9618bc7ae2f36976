//! Bodies that are too large or break off, callers that vanish, and streams from Lizard that break.

use super::super::streams::{Wire, await_text};
use super::*;

const BOX: &str = "e2b-sandbox-id: box\r\n";
const STARTED: &str = r#"{"type":"started","pid":7}|"#;

async fn send_start(door: &Door, sandbox: &str, script: &str) -> Result<TcpStream> {
    let message = start_message(script);
    let headers = format!("e2b-sandbox-id: {sandbox}\r\ncontent-length: {}\r\n", message.len());
    let mut caller = send_head(door, START, &headers).await?;
    caller.write_all(&message).await?;
    Ok(caller)
}

/// Has Lizard begin its answer to the next exec with these events of a supervisor's, and returns its end of that call.
async fn answer_with(wire: &Wire, events: &str) -> Result<TcpStream> {
    let mut lizard = wire.accept().await?;
    await_text(&mut lizard, r#""workdir":"/"}"#).await?;
    let line = json!({"stream": "stdout", "line": format!("data 0 {} {events};", events.len())});
    lizard.write_all(format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\ndata: {line}\n\n").as_bytes()).await?;
    Ok(lizard)
}

#[tokio::test]
async fn a_body_past_its_limit_is_refused_at_once() -> Result<()> {
    let wire = Wire::start(&[]).await?;
    for door in wire.doors().await? {
        for (route, length) in
            [("POST /files?path=a", 151 << 20), ("POST /execute", 17 << 20), ("POST /sandboxes", 2 << 20)]
        {
            let mut caller = send_head(&door, route, &format!("{BOX}content-length: {length}\r\n")).await?;
            caller.write_all(b"{").await?;
            await_text(&mut caller, "HTTP/1.1 413").await?;
            await_text(&mut caller, r#"{"code":413,"message":"The body is over"#).await?;
        }
        let announcement = into(&door, "box", START).body([&[0][..], &(17_u32 << 20).to_be_bytes()[..]].concat());
        assert_mentions(&refusal(announcement).await?, &["400: ", "over 16 MiB"]);
    }
    assert!(futures::poll!(std::pin::pin!(wire.lizard.accept())).is_pending(), "Lizard was called");
    Ok(())
}

#[tokio::test]
async fn a_caller_that_vanishes_frees_its_call_to_lizard_and_the_supervisor_is_told() -> Result<()> {
    let wire = Wire::start(&[("--stall-timeout", "1h")]).await?;
    for door in wire.doors().await? {
        let mut caller = send_start(&door, "box", "sleep 600").await?;
        let mut lizard = answer_with(&wire, STARTED).await?;
        await_text(&mut caller, r#"{"pid":7}"#).await?;
        drop(caller);
        assert_eq!(read_all(&mut lizard).await?, "");
        await_text(&mut wire.accept().await?, r#"\"leave\":true"#).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_stream_that_breaks_is_taken_up_again_and_never_looks_like_success() -> Result<()> {
    let wire = Wire::start(&[]).await?;
    let refuse_the_next_call = async |offset: usize| {
        let mut lizard = wire.accept().await?;
        await_text(&mut lizard, &format!(r#"\"offset\":{offset}}}"#)).await?;
        await_text(&mut lizard, r#""workdir":"/"}"#).await?;
        let lost = "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\ndata: {\"stream\":\"stdout\",\"line\":\"lost\"}\n\n";
        anyhow::Ok(lizard.write_all(lost.as_bytes()).await?)
    };
    let break_after = async |events: &str| {
        drop(answer_with(&wire, events).await?);
        refuse_the_next_call(events.len()).await
    };
    for door in wire.doors().await? {
        let (reply, ()) = tokio::try_join!(start(&door, "box", "make"), break_after(STARTED))?;
        assert_mentions(&reply, &[r#"{"pid":7}"#, r#"{"error":{"code":"internal""#]);

        let text = async |request: reqwest::RequestBuilder| request.send().await?.error_for_status()?.text().await;
        let run = text(into(&door, "box", "POST /execute").json(&json!({"code": "1"})));
        let (lines, broken) = tokio::join!(run, break_after(r#"{"type":"run_count","count":1}|"#));
        broken?;
        assert_mentions(lines?.lines().last().unwrap_or_default(), &[r#""type":"error""#, "GatewayError"]);

        for size in ["8", "null", "9999999"] {
            let half = format!(r#"{{"type":"opened","size":{size}}}|{{"type":"content","data":"aGFsZg=="}}|"#);
            let (file, broken) = tokio::join!(text(into(&door, "box", "GET /files?path=a")), break_after(&half));
            broken?;
            assert!(file.is_err(), "half a file passed for a whole one: {file:?}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn an_upload_that_breaks_off_or_stalls_leaves_the_file_as_it_was() -> Result<()> {
    let g = GatewayFixture::on(Fixture::start().await?, &[("--stall-timeout", "2s")]).await?;
    let name = create(&g.door, json!({})).await?;
    into(&g.door, &name, "POST /files?path=a").body("whole").send().await?.error_for_status()?;
    let headers = format!("e2b-sandbox-id: {name}\r\ncontent-length: {}\r\n", 5 << 20);
    let mut caller = send_head(&g.door, "POST /files?path=a", &headers).await?;
    caller.write_all(&vec![b'x'; 4 << 20]).await?;
    assert_mentions(&read_all(&mut caller).await?, &["HTTP/1.1 408"]);
    assert_eq!(into(&g.door, &name, "GET /files?path=a").send().await?.text().await?, "whole");
    Ok(())
}

#[tokio::test]
async fn a_caller_that_hangs_up_during_a_create_leaves_nothing() -> Result<()> {
    let g = GatewayFixture::on(Fixture::start().await?, &[("--create-wait", "1h")]).await?;
    let hold = g.lizard.inject(Fault::hold().after_effect().on(Operation::CreateSandbox)).await?;
    let socket = send_head(&g.sidecar(g.sidecar_command()?).await?, "POST /v2/sandboxes", "").await?;
    g.calls_reach(Operation::CreateSandbox, 1).await?;
    drop(socket);
    g.gateway.wait_for_metric("lizard_gateway_requests_total", &[("verb", "create"), ("code", "499")], 1.0).await?;
    g.lizard.clear(hold).await?;
    await_nothing_left(&g).await
}

#[tokio::test]
async fn a_limit_is_a_429_that_the_sdks_do_not_repeat_and_a_failed_pause_is_no_409() -> Result<()> {
    let g = GatewayFixture::on(Fixture::start().await?, &[("--create-wait", "8s")]).await?;
    let sidecar = g.sidecar(g.sidecar_command()?).await?;
    let name = create(&sidecar, json!({})).await?;
    g.lizard.quirk(Quirk::PauseFails("the disk is busy")).await?;
    let refused = refusal(sidecar.request(&format!("POST /sandboxes/{name}/pause"))).await?;
    assert!(refused.starts_with('5'), "{refused}");

    provide(&g, POLICY, "one", json!({"limits": {"running": 1}})).await?;
    let reply = sidecar.request("POST /v2/sandboxes").send().await?;
    assert_eq!((reply.status().as_u16(), reply.headers()["should-retry"].to_str()?), (429, "false"));
    Ok(())
}

#[tokio::test]
async fn a_command_that_is_left_running_keeps_its_sandbox_awake() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let name = create(&g.door, json!({"timeout": 1, "autoPause": true, "autoResume": {"enabled": true}})).await?;
    let mut caller = send_start(&g.door, &name, &until_there_is("/tmp/done")).await?;
    await_text(&mut caller, "pid").await?;
    drop(caller);
    let id = lizard_id(&g, &name).await?;
    // The operator looks into a sandbox each time that it would put it to sleep. The first call may be the hang-up's.
    g.patch(SANDBOX, &name, json!({"metadata": {"annotations": {"sandbox.lizard.build/active-until": null}}})).await?;
    g.more_calls(Operation::Exec, 3).await?;
    assert_eq!(g.lizard.count(Operation::PauseSandbox).await?, 0);
    g.lizard.run(&id, "touch /tmp/done").await?;
    g.phase(SANDBOX, &name, "Sleeping").await.map(drop)
}
