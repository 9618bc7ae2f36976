//! Steady requests through the router, while `updatePolicy: Rolling` replaces the sandbox.

use std::{cell::Cell, time::Duration};

use futures::future::try_join_all;

use super::*;

/// A server that says its version. It listens only once /root/hold is gone.
fn app(version: &str, last_step: &str) -> Value {
    json!({
        "template": "base",
        "setup": [format!("echo {version} >index.html"), last_step],
        "command": shell("while [ -e /root/hold ]; do sleep 0.1; done; exec httpd -f -p 3000"),
        "readinessProbe": {"port": 3000},
        "restartPolicy": "Always",
        "updatePolicy": "Rolling",
        "idleTimeout": "1h",
    })
}

/// Visits until `is_over`, and gives the versions that answered, each once for as long as it did.
async fn visit_steadily(r: &RouterFixture, route: &Route, is_over: &Cell<bool>) -> Result<Vec<String>> {
    let mut versions = Vec::new();
    let mut pace = tokio::time::interval(Duration::from_millis(50));
    while !is_over.get() {
        pace.tick().await;
        let (status, text) = answer(r.request(GET, route, "/")).await?;
        anyhow::ensure!(status == 200, "after {versions:?}, a request got {status}: {text}\n{}", r.operator.tail());
        versions.push(text.trim().to_owned());
        versions.dedup();
    }
    Ok(versions)
}

#[tokio::test]
async fn an_update_drops_no_request_and_a_broken_one_leaves_the_old_version_serving() -> Result<()> {
    let r = RouterFixture::start().await?;
    r.apply(SANDBOX, "app", app("one", "true")).await?;
    provide(&r, EXPOSED_PORT, "web", routing("app")).await?;
    let (route, is_over) = (r.route("web").await?, Cell::new(false));
    until_status(&r, 200, || r.request(GET, &route, "/")).await?;

    let update = async {
        r.apply(SANDBOX, "app", app("broken", "exit 1")).await?;
        r.stalled(SANDBOX, "app", Reason::UpdateFailed).await?;
        assert_eq!(answer(r.request(GET, &route, "/")).await?, (200, "one\n".to_owned()));

        let id = provide(&r, SANDBOX, "app", app("two", "sleep 1")).await?.id().to_owned();
        let ids = async || Ok(Vec::from_iter(r.lizard.state().await?.sandboxes.into_iter().map(|sandbox| sandbox.id)));
        r.until("the old sandbox to go", ids, |ids| *ids == [id.as_str()]).await?;
        assert_eq!(answer(r.request(GET, &route, "/")).await?, (200, "two\n".to_owned()));
        is_over.set(true);
        anyhow::Ok(id)
    };
    let (seen, id) = tokio::try_join!(try_join_all([(); 2].map(|()| visit_steadily(&r, &route, &is_over))), update)?;
    assert_eq!(seen, [["one", "two"]; 2]);
    assert_eq!(r.route("web").await?, route);

    // A failed update hides the old sandbox's conditions, and a request still has to wait for its probe.
    r.apply(SANDBOX, "app", app("broken", "exit 2")).await?;
    r.stalled(SANDBOX, "app", Reason::UpdateFailed).await?;
    r.lizard.run(&id, "touch /root/hold").await?;
    put_to_sleep(&r).await?;
    let browse = || r.request(GET, &route, "/").header("accept", "text/html");
    assert_mentions(&answer(browse()).await?.1, &["Waking up"]);
    r.phase(SANDBOX, "app", "Running").await?;
    assert_mentions(&answer(browse()).await?.1, &["Waking up"]);
    let (held, _) = tokio::try_join!(answer(r.request(GET, &route, "/")), r.lizard.run(&id, "rm /root/hold"))?;
    assert_eq!(held, (200, "two\n".to_owned()));
    Ok(())
}
