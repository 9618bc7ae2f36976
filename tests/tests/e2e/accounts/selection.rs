//! What a namespace can do with an account that does not select it, or no longer does.

use super::*;

#[tokio::test]
async fn an_account_that_does_not_select_is_like_none_whatever_the_intent_says() -> Result<()> {
    let f = fixture().await?;
    let team = Team::new(&f, "a").await?;
    team.select(&f, Value::Null).await?;
    f.operator().flag("--cluster-id", "ours").flag("--resync-interval", "1h").start().await?;
    f.ready(ACCOUNT, &team.name).await?;
    team.forget_calls().await?;

    let mut seen = Vec::new();
    for account in [team.name.clone(), format!("{}-missing", f.name)] {
        let mut story = Vec::new();
        for kind in [SANDBOX, VOLUME] {
            f.apply(kind, "named", json!({"accountRef": {"name": account}})).await?;
            story.push(f.stalled(kind, "named", Reason::AccountUnavailable).await?);
            // A wrong project would be corrected by the message of a mismatch, if the account were reached.
            f.apply(kind, "forged", json!({"accountRef": {"name": "decoy"}})).await?;
            f.stalled(kind, "forged", Reason::AccountUnavailable).await?;
            forge(&f, kind, "forged", json!({"account": account, "project": "a-guess", "volumeID": "vol-1"})).await?;
            story.push(f.wait(kind, "forged", "judged by its intent", |it| it.message().contains(&account)).await?);
            f.remove(kind, "named").await?;
            f.remove(kind, "forged").await?;
        }
        let told = |it: &Object| format!("{} {} {} {}", it.phase(), it.reason(), it.message(), it["status"]["account"]);
        seen.push(story.iter().map(|it| told(it).replace(&account, "NAME")).collect::<Vec<_>>());
    }
    assert_eq!(seen[0], seen[1]);
    assert_eq!(team.calls().await?.total(), 0);

    // The selector and the namespace's labels each take effect by their watch.
    f.apply(SANDBOX, "app", team.spec(json!({}))).await?;
    team.select(&f, json!({"matchLabels": {"team": f.name}})).await?;
    f.stalled(SANDBOX, "app", Reason::AccountUnavailable).await?;
    f.kubectl.run(["label", "namespace", &f.name, &format!("team={}", f.name)]).await?;
    team.sandbox(&f.ready(SANDBOX, "app").await?).await.map(drop)
}

#[tokio::test]
async fn losing_the_selection_stops_growth_but_not_renewal_pauses_or_cleanup() -> Result<()> {
    let f = fixture().await?;
    let team = Team::new(&f, "a").await?;
    let mut operator = f.operator().flag("--deadline-horizon", "20s").start().await?;
    provide(&f, VOLUME, "data", team.spec(json!({"sizeGB": 1}))).await?;
    provide(&f, SANDBOX, "app", team.spec(json!({"lifetime": "1h"}))).await?;
    let endless = provide(&f, SANDBOX, "endless", team.spec(json!({"lifetime": "unlimited"}))).await?;
    // A create that has made a sandbox, and of which the next process knows only the intent.
    let hold = team.inject(Fault::hold().after_effect().on(Operation::CreateSandbox)).await?;
    f.apply(SANDBOX, "caught", team.spec(json!({}))).await?;
    f.until("a third sandbox", async || Ok(team.state().await?.sandboxes.len()), |count| *count == 3).await?;
    operator.kill();
    team.clear(hold).await?;
    team.select(&f, Value::Null).await?;
    let deadline = team.sandbox(&endless).await?.deadline;
    operator.restart().await?;

    f.delete(SANDBOX, "caught").await?;
    f.patch(VOLUME, "data", json!({"spec": {"sizeGB": 2}})).await?;
    f.apply(SNAPSHOT, "saved", snapshot_of("endless")).await?;
    f.apply(EXPOSED_PORT, "web", exposing("endless", 3000)).await?;
    edit(&f, "app", json!({"lifetime": "2h"})).await?;
    for (kind, name) in [(VOLUME, "data"), (SNAPSHOT, "saved"), (EXPOSED_PORT, "web"), (SANDBOX, "app")] {
        f.stalled(kind, name, Reason::AccountUnavailable).await?;
    }
    edit(&f, "app", json!({"lifetime": "30m", "paused": true})).await?;
    assert_eq!(f.phase(SANDBOX, "app", "Paused").await?["status"]["lifetime"], "30m");
    edit(&f, "app", json!({"paused": false})).await?;
    f.stalled(SANDBOX, "app", Reason::AccountUnavailable).await?;
    f.until("a renewal", async || Ok(team.sandbox(&endless).await?.deadline), |now| *now > deadline).await?;
    for operation in
        [Operation::ResumeSandbox, Operation::ResizeVolume, Operation::CreateSnapshot, Operation::ExposePort]
    {
        assert_eq!(team.count(operation).await?, 0, "{operation:?}");
    }

    f.gone(SANDBOX, "caught").await?;
    for (kind, name) in [(SANDBOX, "app"), (SANDBOX, "endless"), (VOLUME, "data")] {
        f.remove(kind, name).await?;
    }
    team.ensure_empty().await
}

#[tokio::test]
async fn an_account_that_selects_no_namespace_says_so() -> Result<()> {
    let f = fixture().await?;
    let team = Team::new(&f, "a").await?;
    f.operator().start().await?;
    let mistyped = json!({"matchExpressions": null, "matchLabels": {"taem": f.name}});
    for (selector, reason) in
        [(Value::Null, "NoNamespaceSelected"), (selecting(&[&f.name]), "Available"), (mistyped, "NoNamespaceSelected")]
    {
        team.select(&f, selector).await?;
        f.wait(ACCOUNT, &team.name, reason, |account| account.reason() == reason).await?;
    }
    assert_mentions(&f.kubectl.run(["get", "lizardaccount", &team.name]).await?, &["NoNamespaceSelected"]);
    Ok(())
}
