//! Accounts side by side.

use super::*;

/// The starts that one account may have under way.
const LANE: u64 = 128;

#[tokio::test]
async fn an_account_that_hangs_or_is_refused_holds_back_no_other() -> Result<()> {
    let f = fixture().await?;
    let (hung, refused) = (Team::new(&f, "hung").await?, Team::new(&f, "refused").await?);
    refused.inject(Fault::rate_limited(300)).await?;
    let hold = hung.inject(Fault::hold().on(Operation::CreateSandbox)).await?;
    f.operator().start().await?;
    f.apply(SANDBOX, "refused", refused.spec(json!({}))).await?;
    f.waiting(SANDBOX, "refused", Reason::RateLimited).await?;
    for index in 0..LANE + 2 {
        f.apply(SANDBOX, &format!("hung-{index}"), hung.spec(json!({}))).await?;
    }
    f.until("a lane full of creates", async || hung.count(Operation::CreateSandbox).await, |count| *count >= LANE)
        .await?;

    provide(&f, SANDBOX, "fine", json!({})).await?;
    f.remove(SANDBOX, "fine").await?;
    // Had any of them timed out and so made room, another would have been sent.
    assert_eq!(hung.count(Operation::CreateSandbox).await?, LANE);
    hung.clear(hold).await
}

#[tokio::test]
async fn each_account_sweeps_its_project_and_spares_what_another_on_it_has() -> Result<()> {
    let f = fixture().await?;
    let (apart, twin) = (Team::new(&f, "apart").await?, format!("{}-twin", f.name));
    declare(&f, &twin, &f.lizard).await?;
    let nonce = crate::faults::support::recorded_nonce(&f).await?;
    let operator = f.operator().flag("--cluster-id", "ours").flag("--orphan-grace", "1s").start().await?;
    let own = provide(&f, SANDBOX, "own", json!({})).await?;
    let shared = provide(&f, SANDBOX, "shared", json!({"accountRef": {"name": twin}})).await?;
    // Until its reply comes it is claimed by its nonce alone.
    let hold =
        f.lizard.inject(Fault::hold().after_effect().on(Operation::CreateSandbox).tagged("k8s-name", "open")).await?;
    f.apply(SANDBOX, "open", json!({"accountRef": {"name": twin}})).await?;
    f.calls_reach(Operation::CreateSandbox, 3).await?;

    for lizard in [&f.lizard, &apart.lizard] {
        let tags = json!({"k8s-cluster": "ours", "k8s-namespace": f.name, "k8s-name": "own", "k8s-start": nonce});
        let request = lizard.request(reqwest::Method::POST, "/api/sandboxes").json(&json!({"metadata": tags}));
        request.send().await?.error_for_status()?;
    }
    let counts = async || Ok([f.lizard.state().await?.sandboxes.len(), apart.state().await?.sandboxes.len()]);
    f.until("both orphans to go", counts, |counts| *counts == [3, 0]).await?;
    operator.wait_for_metric("lizard_orphans", &[("kind", "Sandbox")], 0.0).await?;
    f.lizard.clear(hold).await?;
    for sandbox in [own, shared, f.ready(SANDBOX, "open").await?] {
        f.lizard.sandbox(&sandbox).await?;
    }
    assert_eq!(f.lizard.count(Operation::CreateSandbox).await?, 4);
    Ok(())
}
