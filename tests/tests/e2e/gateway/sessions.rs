//! SandboxSessions: what one opens, and how it ends.

use futures::StreamExt;
use lizard_crds::{SandboxSession, envelope};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use super::*;

fn spec(sandbox: &Object, token: &str, lifetime: &str) -> Value {
    let reference = json!({"name": sandbox.name(), "uid": sandbox.text("/metadata/uid")});
    json!({"sandboxRef": reference, "tokenSHA256": SandboxSession::hash(token), "lifetime": lifetime})
}

/// Creates a session, and returns its token.
async fn open(g: &GatewayFixture, name: &str, sandbox: &Object, lifetime: &str) -> Result<String> {
    let token = format!("{}/{name}/sesame", g.name);
    g.apply(SESSION, name, spec(sandbox, &token, lifetime)).await?;
    Ok(token)
}

async fn send(g: &GatewayFixture, token: &str, route: &str, command: &str) -> Result<reqwest::Response> {
    let request = g.door.with_key("").request(route).header("x-lizard-session", token);
    Ok(request.header("accept", "text/event-stream").json(&json!({"cmd": command})).send().await?)
}

#[tokio::test]
async fn a_session_opens_the_inside_of_its_own_sandbox_and_nothing_else() -> Result<()> {
    let g = quiet_gateway(&[]).await?;
    let mine = provide(&g, SANDBOX, "mine", json!({})).await?;
    let other = provide(&g, SANDBOX, "other", json!({})).await?;
    let token = open(&g, "pass", &mine, "12h").await?;
    let status = async |token: &str, route: &str| anyhow::Ok(send(&g, token, route, "true").await?.status().as_u16());
    for (route, expected) in [
        ("POST /api/sandboxes/mine/exec", 200),
        ("POST /api/sandboxes/other/exec", 403),
        (&format!("POST /api/sandboxes/{}/exec", other.id()), 403),
        ("POST /api/sandboxes/mine/expose/80", 403),
        ("DELETE /api/sandboxes/mine", 403),
        ("POST /api/sandboxes", 403),
        ("GET /api/projects", 403),
    ] {
        assert_eq!(status(&token, route).await?, expected, "{route}");
    }
    for wrong in [&format!("{token}!"), &token.replace("/pass/", "/absent/"), "default/pass/sesame", "../../x", ""] {
        assert_eq!(status(wrong, "POST /api/sandboxes/mine/exec").await?, 401, "{wrong}");
    }
    assert_eq!(audit_lines(&g)[0]["caller"], format!("sandboxsession:{}:pass", g.name));
    assert!(!g.gateway.log().contains("sesame"));

    g.remove(SANDBOX, "mine").await?;
    provide(&g, SANDBOX, "mine", json!({})).await?;
    assert_eq!(status(&token, "POST /api/sandboxes/mine/exec").await?, 403, "a later Sandbox with its name");

    for (name, lifetime, complaint) in [
        ("pass", "1h", "cannot be edited"),
        ("new", "12h1s", "from 1s to 12h"),
        ("new", "1d", "from 1s to 12h"),
        ("new", "0s", "from 1s to 12h"),
    ] {
        let refusal = g.apply(SESSION, name, spec(&mine, &token, lifetime)).await.expect_err(lifetime);
        assert_mentions(&format!("{refusal:#}"), &[complaint]);
    }
    Ok(())
}

#[tokio::test]
async fn a_session_never_reaches_a_later_sandbox_of_its_name_that_another_caller_has_just_found() -> Result<()> {
    let g = quiet_gateway(&[]).await?;
    let token = open(&g, "pass", &provide(&g, SANDBOX, "box", json!({})).await?, "1h").await?;
    g.remove(SANDBOX, "box").await?;
    provide(&g, SANDBOX, "box", json!({})).await?;
    // What a call has found is kept for a second, and the first command in a sandbox may take longer.
    for _ in 0..3 {
        run(&g.door, "box", "true").await?;
        assert_eq!(send(&g, &token, "POST /api/sandboxes/box/exec", "true").await?.status(), 403);
    }
    Ok(())
}

#[tokio::test]
async fn a_session_gets_only_its_own_sandboxs_output_and_only_its_key_opens_that() -> Result<()> {
    let f = Fixture::start().await?;
    f.apply(SANDBOX, "job", json!({"command": ["echo", "the result"]})).await?;
    let job = f.phase(SANDBOX, "job", "Succeeded").await?;
    let ask = async |name: &str, sandbox: &Object, key: String| {
        let mut spec = spec(sandbox, "token", "1h");
        spec["outputKey"] = key.into();
        f.apply(SESSION, name, spec).await?;
        f.until("an answer", async || f.get(SESSION, name).await, |session| session["status"].is_object()).await
    };
    let key = envelope::Key::generate()?;
    let public = key.public();
    assert_eq!(key.open(ask("own", &job, public.clone()).await?.text("/status/output"))?, b"the result\n");

    let none = json!({"message": "no output of Sandbox job was kept"});
    let namesake = Object(json!({"metadata": {"name": "job", "uid": "another"}}));
    assert_eq!(ask("namesake", &namesake, public.clone()).await?["status"], none);
    assert_mentions(ask("bad-key", &job, "?".repeat(44)).await?.text("/status/message"), &["outputKey"]);
    f.patch(SECRET, "job-output", json!({"metadata": {"ownerReferences": null}})).await?;
    assert_eq!(ask("foreign", &job, public).await?["status"], none);
    Ok(())
}

#[tokio::test]
async fn open_streams_end_with_their_session_and_one_that_is_over_is_removed() -> Result<()> {
    let g = quiet_gateway(&[]).await?;
    let sandbox = provide(&g, SANDBOX, "box", json!({})).await?;
    run(&g.door, "box", "true").await?;
    for (name, lifetime) in [("deleted", "1h"), ("brief", "10s")] {
        let token = open(&g, name, &sandbox, lifetime).await?;
        let mut command = send(&g, &token, "POST /api/sandboxes/box/exec", "echo begun; sleep 600").await?;
        let url = format!("{}/api/sandboxes/terminal?id=box", g.door.url.replace("http", "ws"));
        let mut request = url.into_client_request()?;
        request.headers_mut().insert("x-lizard-session", token.parse()?);
        let (mut terminal, _) = tokio_tungstenite::connect_async(request).await?;
        read_until(&mut command, "begun").await?;
        if name == "deleted" {
            g.delete(SESSION, name).await?;
        }

        assert!(!command.text().await.expect_err("the stream has to break").is_timeout());
        tokio::time::timeout(poll::DEADLINE, async { while let Some(Ok(_)) = terminal.next().await {} }).await?;
        assert_eq!(send(&g, &token, "POST /api/sandboxes/box/exec", "true").await?.status(), 401);
        g.gone(SESSION, name).await?;
    }
    Ok(())
}
