//! A sandbox gets the project's default environment only if it asks for it.

use lizard_emulator::control::{EnvironmentAccess, Settings};

use crate::support::*;

const SECRET_VALUE: &str = "the-project-s-own-secret";
const OURS: &str = "lizard-operator-empty";

/// A fixture with no operator yet, whose project's default environment has a variable.
async fn with_a_secret(change: impl FnOnce(&mut Settings)) -> Result<Fixture> {
    let f = Fixture::without_operator().await?;
    let configure = |settings: &mut Settings| {
        settings.default_environment = [("DATABASE_URL".into(), SECRET_VALUE.into())].into();
        change(settings);
    };
    f.lizard.configure(configure).await?;
    Ok(f)
}

async fn variables(f: &Fixture, name: &str) -> Result<Vec<String>> {
    Ok(f.lizard.sandbox(&f.ready(SANDBOX, name).await?).await?.envs.into_keys().collect())
}

fn check(f: &Fixture) -> OperatorCommand {
    f.command("check").flag("--namespaces", &f.name)
}

#[tokio::test]
async fn only_a_sandbox_that_asks_for_the_default_environment_and_may_gets_it() -> Result<()> {
    let f = with_a_secret(|_| {}).await?;
    let operator = f.operator().start().await?;
    f.apply(SANDBOX, "plain", json!({"env": [{"name": "OWN", "value": "1"}]})).await?;
    assert_eq!(variables(&f, "plain").await?, ["OWN"]);

    f.apply(SANDBOX, "trusted", json!({"projectEnvironment": "default"})).await?;
    f.stalled(SANDBOX, "trusted", Reason::NotAllowed).await?;
    provide(&f, POLICY, "team", json!({"allowed": {"projectEnvironments": ["default"]}})).await?;
    assert_eq!(variables(&f, "trusted").await?, ["DATABASE_URL"]);

    // Someone tidies ours away.
    f.lizard.configure(|settings| settings.environments.clear()).await?;
    f.apply(SANDBOX, "later", json!({})).await?;
    assert_eq!(variables(&f, "later").await?, [""; 0]);
    assert_eq!(f.lizard.count(Operation::CreateEnvironment).await?, 2);

    let table = crate::faults::check::passed(check(&f)).await?;
    assert_mentions(&table, &["variables in the default one: 1", OURS]);
    assert!(!table.contains(SECRET_VALUE) && !operator.log().contains(SECRET_VALUE));
    Ok(())
}

#[tokio::test]
async fn a_sandbox_that_cannot_be_kept_from_it_stalls_until_it_can_and_check_says_why() -> Result<()> {
    let f = with_a_secret(|settings| settings.github_access = true).await?;
    f.operator().start().await?;
    f.apply(SANDBOX, "app", json!({})).await?;
    let stalls_on = async |words: &str| {
        let says_so = |app: &Object| app.reason() == "EnvironmentUnavailable" && app.message().contains(words);
        f.wait(SANDBOX, "app", words, says_so).await
    };
    stalls_on("GitHub access").await?;
    assert_mentions(&check(&f).fail().await?, &["GitHub access", "Switch it off"]);

    for (access, words) in [
        (EnvironmentAccess::Hidden, "cannot read"),
        (EnvironmentAccess::DefaultOnly, "can have no other"),
        (EnvironmentAccess::ReadOnly, "refused to make one"),
    ] {
        f.lizard.configure(|settings| (settings.github_access, settings.environment_access) = (false, access)).await?;
        stalls_on(words).await?;
    }
    let filled = |settings: &mut Settings| {
        settings.environments.insert(OURS.into(), settings.default_environment.clone());
    };
    f.lizard.configure(filled).await?;
    stalls_on("has put variables").await?;
    assert_eq!(f.lizard.count(Operation::CreateSandbox).await?, 0);

    f.lizard.configure(|settings| settings.default_environment.clear()).await?;
    assert_eq!(variables(&f, "app").await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_sandbox_whose_environment_lizard_ignores_is_deleted_before_anything_runs_in_it() -> Result<()> {
    let f = with_a_secret(|settings| settings.ignore_environment = true).await?;
    f.operator().start().await?;
    f.apply(SANDBOX, "job", json!({"command": ["env"]})).await?;
    f.stalled(SANDBOX, "job", Reason::EnvironmentNotConfirmed).await?;
    f.until("it to be deleted", async || f.lizard.state().await, |state| state.sandboxes.is_empty()).await?;
    assert_creates_stay_at(&f, 1).await?;
    assert_eq!(f.lizard.count(Operation::Exec).await?, 0);
    Ok(())
}

#[tokio::test]
async fn an_account_without_environments_starts_sandboxes_all_the_same() -> Result<()> {
    let f = with_a_secret(|settings| settings.environment_access = EnvironmentAccess::Off).await?;
    f.operator().start().await?;
    f.apply(SANDBOX, "app", json!({})).await?;
    assert_eq!(variables(&f, "app").await?, [""; 0]);
    assert_mentions(&crate::faults::check::passed(check(&f)).await?, &["inherit nothing"]);
    Ok(())
}
