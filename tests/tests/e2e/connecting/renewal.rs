//! Logins of the servers, which outlast their credentials, on the real API server.

use std::fs;
use std::path::{Path, PathBuf};

use lizard_tests::programs::repository;

use crate::support::*;

/// A kubeconfig like an identity's own, but with a credential plugin that prints a file.
struct Login {
    home: PathBuf,
    token: Value,
}

impl Login {
    fn of(identity: &Identity, home: &Path) -> Result<Self> {
        let mut kubeconfig: Value = serde_json::from_slice(&fs::read(&identity.kubeconfig)?)?;
        fs::create_dir(home)?;
        let login = Self { home: home.to_owned(), token: kubeconfig["users"][0]["user"]["token"].clone() };
        kubeconfig["users"][0]["user"] = json!({"exec": {
            "apiVersion": "client.authentication.k8s.io/v1beta1",
            "command": repository("tests/data/connecting/credential-plugin.sh"),
            "args": ["--file", home.join("status")],
        }});
        fs::write(home.join("kubeconfig"), kubeconfig.to_string())?;
        login.gives(&json!({"token": login.token}))?;
        Ok(login)
    }

    fn gives(&self, status: &Value) -> Result<()> {
        fs::write(self.home.join("next"), format!("{status}\n"))?;
        Ok(fs::rename(self.home.join("next"), self.home.join("status"))?)
    }

    fn for_command(&self, command: OperatorCommand) -> OperatorCommand {
        command.env("KUBECONFIG", self.home.join("kubeconfig")).env("HOME", &self.home)
    }

    fn count(&self) -> usize {
        fs::read_to_string(self.home.join("logins")).unwrap_or_default().lines().count()
    }
}

#[tokio::test]
async fn the_operator_and_the_gateway_each_run_their_credential_plugin_once() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let operators = Login::of(&f.identity, &f.directory().join("operator"))?;
    operators.for_command(f.operator()).switch("--leader-elect").start().await?;
    let g = GatewayFixture::on(f, &[]).await?;
    let gateways = Login::of(&g.gateway_identity, &g.directory().join("gateway"))?;
    let door = Door::to(&g, gateways.for_command(g.gateway_command()).spawn()?, &g.agent.token).await?;
    door.create(json!({})).await?;
    assert_eq!([operators.count(), gateways.count()], [1, 1]);
    Ok(())
}

#[tokio::test]
async fn a_credential_is_renewed_when_it_expires_and_when_the_api_server_refuses_it() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let login = Login::of(&f.identity, &f.directory().join("operator"))?;
    login.gives(&json!({"token": login.token, "expirationTimestamp": "2020-01-01T00:00:00Z"}))?;
    login.for_command(f.operator()).start().await?;

    // With no expiry, only a refusal can make it run the plugin a second time.
    login.gives(&json!({"token": "revoked"}))?;
    let before = login.count();
    f.apply(SANDBOX, "app", json!({})).await?;
    f.until("three more logins", async || Ok(login.count()), |count| *count >= before + 3).await?;

    login.gives(&json!({"token": login.token}))?;
    f.ready(SANDBOX, "app").await.map(drop)
}

#[tokio::test]
async fn a_certificate_that_replaces_a_token_is_shown_on_new_connections() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let person = Person::join(&g).await?;
    let login = Login::of(&g.identity, &g.directory().join("login"))?;
    let user = Object(person.log_in_with(json!({}))?);
    let [certificate, key] = ["/client-certificate", "/client-key"].map(|field| fs::read_to_string(user.text(field)));
    g.kubectl.run(["create", "rolebinding", "both", "--role=lizard-edit", "--user", &g.identity.username()]).await?;
    let may_create = ["auth", "can-i", "create", "sandboxsessions", "--as", &g.identity.username()];
    g.until("the binding", async || Ok(g.kubectl.output(may_create, "").await?.stdout), |said| said == b"yes\n")
        .await?;

    // The smoke test keeps asking about its Sandbox, which is queued behind this one.
    provide(&g, POLICY, "one", json!({"limits": {"running": 1}})).await?;
    provide(&g, SANDBOX, "ahead", json!({})).await?;
    login.gives(&json!({"token": login.token, "expirationTimestamp": "2020-01-01T00:00:00Z"}))?;
    let smoke_test = login.for_command(g.command("smoke-test")).flag("--namespace", &g.name).spawn()?;
    smoke_test.find_in_log("its Sandbox", |line| line.contains("is created").then_some(())).await?;
    login.gives(&json!({"clientCertificateData": certificate?, "clientKeyData": key?}))?;
    g.delete(SANDBOX, "ahead").await?;
    assert!(smoke_test.exit().await?.success(), "{}", smoke_test.log());
    Ok(())
}
