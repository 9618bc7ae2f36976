//! Sandboxes that sleep, and those that come from a template.

use super::*;

#[tokio::test]
async fn whatever_goes_inside_wakes_it_and_status_does_not() -> Result<()> {
    let (g, person) = start().await?;
    assert_mentions(&person.fails("run job --idle-timeout 1m -- true").await?, &["a job never sleeps"]);
    person.ok("run dev --idle-timeout 2s").await?;
    g.phase(SANDBOX, "dev", "Sleeping").await?;
    assert_mentions(&person.ok("status").await?, &["Sleeping", "Asleep for", "0 of 1 running, 1 sleeping"]);
    assert_mentions(&person.ok("status dev").await?, &["idle timeout: 2s", "the next call wakes it"]);
    assert_eq!(g.lizard.count(Operation::ResumeSandbox).await?, 0);

    assert_eq!(person.ok("exec dev -- echo awake").await?, "awake\n");
    g.phase(SANDBOX, "dev", "Sleeping").await?;
    assert_mentions(&person.ok("resume dev").await?, &["dev woken"]);
    assert_eq!(g.lizard.count(Operation::ResumeSandbox).await?, 2);
    Ok(())
}

#[tokio::test]
async fn run_from_copies_a_template() -> Result<()> {
    let (g, person) = start().await?;
    let sandbox = json!({"size": "mini", "setup": ["echo prepared >/root/word"], "env": [{"name": "A", "value": "1"}]});
    g.apply(TEMPLATE, "solver", json!({"metadata": {"labels": {"app": "eval"}}, "sandbox": sandbox})).await?;
    assert_eq!(person.ok("run job --from solver -e A=2 -- echo $A $(cat /root/word)").await?, "2 prepared\n");
    let job = g.get(SANDBOX, "job").await?;
    assert_eq!([&job["spec"]["size"], &job["metadata"]["labels"]["app"]], ["mini", "eval"]);
    assert_mentions(&person.ok("run --from solver --dry-run -o yaml").await?, &["size: mini"]);
    assert_mentions(&person.fails("run --from absent").await?, &["there is no SandboxTemplate absent"]);
    Ok(())
}

#[tokio::test]
async fn a_wake_that_a_limit_refuses_ends_exec_with_the_reason() -> Result<()> {
    let g = GatewayFixture::on(Fixture::start().await?, &[("--create-wait", "2s")]).await?;
    let person = Person::join(&g).await?;
    person.ok("run dev --idle-timeout 2s").await?;
    g.phase(SANDBOX, "dev", "Sleeping").await?;
    person.ok("run other").await?;
    // The first leaves no room now, and the second never.
    for limit in [1, 0] {
        provide(&g, POLICY, "few", json!({"limits": {"running": limit}})).await?;
        let complaint = person.fails("exec dev -- true").await?;
        assert_mentions(&complaint, &[&format!("limits.running: {limit}")]);
        assert!(!complaint.contains("cannot remove"), "{complaint}");
    }
    Ok(())
}

#[tokio::test]
async fn the_old_sandbox_of_a_failed_update_can_be_exposed_paused_and_resumed() -> Result<()> {
    let (g, person) = start().await?;
    let spec = |step: &str| json!({"template": "base", "updatePolicy": "Rolling", "setup": [step]});
    provide(&g, SANDBOX, "site", spec("true")).await?;
    g.apply(SANDBOX, "site", spec("false")).await?;
    g.stalled(SANDBOX, "site", Reason::UpdateFailed).await?;
    person.ok("expose site 80").await?;
    person.ok("pause site").await?;
    assert_mentions(&person.fails("expose site 81").await?, &["resume site"]);
    assert_mentions(&person.ok("resume site").await?, &["site resumed"]);
    assert_eq!(g.get(SANDBOX, "site").await?.phase(), "Running");
    Ok(())
}
