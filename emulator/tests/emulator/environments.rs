//! A project's environments.

use lizard_emulator::control::EnvironmentAccess;
use serde_json::json;

use crate::support::*;

const DEFAULT: &str = "/api/projects/emulator/sandbox-environment";
const NAMED: &str = "/api/projects/emulator/sandbox-environments";

#[tokio::test]
async fn a_named_environment_replaces_the_default_variables_and_not_the_github_access() {
    let lizard = Lizard::start().await;
    lizard.configure(|settings| {
        settings.default_environment = [("TOKEN".into(), "secret".into())].into();
        settings.github_access = true;
    });
    let default = lizard.get(DEFAULT).await.json;
    assert_eq!(default["variables"], json!([{"key": "TOKEN", "value": "secret"}]));
    assert_eq!(default["github"]["enabled"], true);

    for (name, status) in [("empty", 201), ("empty", 409), ("Default", 409), ("a/b", 400)] {
        assert_eq!(send(lizard.request("POST", NAMED).json(&json!({"name": name}))).await.status, status, "{name}");
    }
    assert_eq!(lizard.get(NAMED).await.json["environments"][1]["variableCount"], 0);
    for body in [json!({}), json!({"environment": "empty"})] {
        assert_eq!(send(lizard.request("POST", SANDBOXES).json(&body)).await.status, 201);
    }
    let given: Vec<Vec<_>> = lizard.state().sandboxes.into_iter().map(|made| made.envs.into_keys().collect()).collect();
    assert_eq!(given, [vec!["GITHUB_TOKEN", "TOKEN"], vec!["GITHUB_TOKEN"]]);
}

#[tokio::test]
async fn an_account_or_a_key_may_lack_them() {
    let lizard = Lizard::start().await;
    for (access, read, create) in [
        (EnvironmentAccess::Off, 404, 404),
        (EnvironmentAccess::DefaultOnly, 200, 403),
        (EnvironmentAccess::ReadOnly, 200, 403),
        (EnvironmentAccess::Hidden, 403, 403),
    ] {
        lizard.configure(|settings| settings.environment_access = access);
        let created = send(lizard.request("POST", NAMED).json(&json!({"name": "empty"}))).await;
        assert_eq!((lizard.get(DEFAULT).await.status, created.status), (read, create), "{access:?}");
    }
}
