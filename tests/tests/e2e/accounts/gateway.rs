//! Accounts through a gateway that has none of its own.

use super::*;

async fn door(f: &Fixture) -> Result<Door> {
    let (identity, agent) = (f.add_identity().await?, Agent::create(f).await?);
    for (role, namespace) in [
        (Role::Gateway, Some(f.name.as_str())),
        (Role::GatewayReviews, None),
        (Role::GatewayAccounts, None),
        (Role::GatewayAccountKeys, Some(&f.identity.namespace)),
    ] {
        identity.grant(role, namespace).await?;
    }
    let command = without_own_account(f.command("gateway")).env("KUBECONFIG", &identity.kubeconfig);
    let command =
        command.flag("--namespaces", &f.name).flag("--addr", "127.0.0.1:0").flag("--http-addr", "127.0.0.1:0");
    Door::to(f, command.spawn()?, &agent.token).await
}

#[tokio::test]
async fn each_call_has_its_sandboxs_account_with_its_current_key_and_selection() -> Result<()> {
    let f = fixture().await?;
    let (team, hung, hidden) =
        (Team::new(&f, "a").await?, Team::new(&f, "hung").await?, Team::new(&f, "hidden").await?);
    hidden.select(&f, Value::Null).await?;
    without_own_account(f.operator()).start().await?;
    let door = door(&f).await?;
    let projects = door.ok("GET /api/projects", Value::Null).await?;
    let names: Vec<_> = projects.as_array().into_iter().flatten().map(|it| it["name"].clone()).collect();
    assert_eq!(names, [team.name.as_str(), &hung.name, &f.name]);
    assert_mentions(&door.refused("POST /api/sandboxes", json!({}), 403).await?, &["no account of its own"]);

    let saved = [("A", "saved"), ("B", "saved")].map(|(name, value)| (name.to_owned(), value.to_owned()));
    team.configure(|settings| settings.environments = [("staging".to_owned(), saved.into())].into()).await?;
    provide(&f, POLICY, "team", json!({"allowed": {"projectEnvironments": ["staging"]}})).await?;
    provide(&f, VOLUME, "data", team.spec(json!({"sizeGB": 1}))).await?;
    provide(&f, SANDBOX, "stuck", hung.spec(json!({}))).await?;
    let name = door.create(json!({"volumeName": "data", "environment": "staging", "envs": {"B": "mine"}})).await?;
    assert_eq!(f.get(SANDBOX, &name).await?["spec"]["projectEnvironment"], "staging");
    let (exec, echo) = (format!("POST /api/sandboxes/{name}/exec"), json!({"cmd": "echo $A $B"}));
    let answered = async |status: u16| {
        let call = async || door.call(&exec, echo.clone()).await;
        f.until(&format!("exec to be answered {status}"), call, |reply| reply.0 == status).await.map(|reply| reply.1)
    };

    let hold = hung.inject(Fault::hold().on(Operation::Exec)).await?;
    let meanwhile = async {
        f.until("the call to hang", async || hung.count(Operation::Exec).await, |count| *count == 1).await?;
        assert_eq!(answered(200).await?["stdout"], "saved mine\n");
        hung.clear(hold).await
    };
    tokio::try_join!(door.ok("POST /api/sandboxes/stuck/exec", json!({"cmd": "true"})), meanwhile)?;
    hung.inject(Fault::rate_limited(60).on(Operation::Exec).times(1)).await?;
    for _ in 0..3 {
        door.refused("POST /api/sandboxes/stuck/exec", json!({"cmd": "true"}), 429).await?;
    }
    assert_eq!(hung.count(Operation::Exec).await?, 2, "the gateway did not wait as it was told to");
    door.ok(&exec, echo.clone()).await?;
    door.ok(&format!("POST /api/sandboxes/{name}/expose/3000"), Value::Null).await?;

    team.configure(|settings| settings.api_key = "liz_rotated".into()).await?;
    answered(502).await?;
    store_key(&f, &team.name, "liz_rotated").await?;
    answered(200).await?;

    team.select(&f, Value::Null).await?;
    assert_mentions(&answered(403).await?.to_string(), &["does not select this namespace"]);
    door.ok(&format!("DELETE /api/sandboxes/{name}"), Value::Null).await?;
    f.gone(SANDBOX, &name).await?;
    assert!(!door.process.log().contains(&team.key));
    Ok(())
}
