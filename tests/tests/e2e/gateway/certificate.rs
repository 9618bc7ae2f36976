//! The CA that the operator makes, renews and publishes, and what becomes of plain HTTP.

use std::fs;
use std::path::PathBuf;

use super::*;
use crate::chart::on_an_empty_cluster;

const CA: &str = "lizard-gateway-ca";
const UNPUBLISHED: &str = "lizard_gateway_ca_unpublished_namespaces";
const LIST: &str = "GET /api/sandboxes";

/// An operator for these namespaces, whose gateway has the Secret `gateway`.
async fn publishing(f: &Fixture, namespaces: &[&str]) -> Result<OperatorCommand> {
    f.identity.grant(Role::GatewaySecret, Some(&f.identity.namespace)).await?;
    for namespace in namespaces {
        f.identity.grant(Role::GatewayCa, Some(namespace)).await?;
    }
    Ok(f.operator().flag("--namespaces", &namespaces.join(",")).flag("--gateway-secret", "gateway"))
}

/// Waits until what is published in a namespace passes a test.
async fn published(namespace: &Namespace, test: impl Fn(&str) -> bool) -> Result<String> {
    let found = namespace.wait(CONFIG_MAP, CA, "as expected", |found| test(found.text("/data/ca.crt"))).await?;
    Ok(found.text("/data/ca.crt").to_owned())
}

fn count(bundle: &str) -> usize {
    bundle.matches("BEGIN CERTIFICATE").count()
}

/// The files of the gateway's pod and an agent's, which the test updates in the kubelet's place.
struct Mounts(Certificate);

impl Mounts {
    fn new(f: &Fixture) -> Self {
        let [authority, chain, key]: [PathBuf; 3] =
            ["ca.crt", "tls.crt", "tls.key"].map(|name| f.directory().join(name));
        Self(Certificate { authority, chain, key })
    }

    async fn update_gateway(&self, home: &Namespace, secret: &str) -> Result<()> {
        fs::write(&self.0.chain, home.secret_value(secret, "tls.crt").await?)?;
        Ok(fs::write(&self.0.key, home.secret_value(secret, "tls.key").await?)?)
    }

    async fn update_agent(&self, namespace: &Namespace, certificates: usize) -> Result<String> {
        let bundle = published(namespace, |bundle| count(bundle) == certificates).await?;
        fs::write(&self.0.authority, &bundle)?;
        Ok(bundle)
    }

    /// Calls through a new sidecar, since one that has a connection would not shake hands again.
    async fn call(&self, g: &GatewayFixture, gateway: &Door) -> Result<()> {
        let command = g.sidecar_command()?.flag("--gateway-url", &gateway.url);
        let sidecar = g.sidecar(command.flag("--gateway-ca", &self.0.authority.to_string_lossy())).await?;
        sidecar.ok(LIST, NO_BODY).await.map(drop)
    }
}

/// Moves the keyring's schedule as if these days had passed.
async fn age(home: &Namespace, days: i64) -> Result<()> {
    let mut keyring: Value = serde_json::from_str(&home.secret_value("gateway", "keyring.json").await?)?;
    for authority in keyring["authorities"].as_array_mut().context("no CAs")? {
        for field in ["created", "signsFrom", "expires"] {
            let time: Timestamp = serde_json::from_value(authority[field].take())?;
            authority[field] = json!(time - SignedDuration::from_hours(24 * days));
        }
    }
    home.patch(SECRET, "gateway", json!({"stringData": {"keyring.json": keyring.to_string()}})).await.map(drop)
}

#[tokio::test]
async fn the_charts_defaults_serve_https_that_old_and_new_namespaces_can_verify() -> Result<()> {
    let f = on_an_empty_cluster().await?;
    let mut release = Release::new(&f).await?;
    release.values["gateway"] = json!({"enabled": true});
    release.deploy().await?;
    f.cluster.await_crds().await?;
    release.start_operator().await?;

    let (home, mounts) = (f.home().await?, Mounts::new(&f));
    let bundle = mounts.update_agent(&f, 1).await?;
    mounts.update_gateway(&home, "lizard-operator-gateway-certificate").await?;
    let command = mounts.0.serve(release.command("gateway").await?.env("LIZARD_OPERATOR_ADDR", "127.0.0.1:0"));
    let later = f.other_namespace("later").await?;
    assert_eq!(mounts.update_agent(&later, 1).await?, bundle);
    let gateway = Door::to(&f, command.spawn()?, &Agent::create(&later).await?.token).await?;
    gateway.trusting(&mounts.0)?.ok(LIST, NO_BODY).await?;

    later.delete(CONFIG_MAP, CA).await?;
    published(&later, |restored| restored == bundle).await?;
    f.patch(CONFIG_MAP, CA, json!({"data": {"ca.crt": "edited"}})).await?;
    published(&f, |restored| restored == bundle).await?;

    for (account, verb, object) in [
        ("lizard-operator", "create", "configmaps"),
        ("lizard-operator", "patch", "configmap/another"),
        ("lizard-operator-gateway", "patch", "configmap/lizard-gateway-ca"),
    ] {
        let user = format!("--as=system:serviceaccount:{}:{account}", home.name);
        assert_eq!(f.kubectl.output(["auth", "can-i", verb, object, &user], "").await?.stdout, b"no\n", "{object}");
    }
    Ok(())
}

#[tokio::test]
async fn a_ca_is_replaced_with_no_call_failing_and_a_restart_changes_nothing() -> Result<()> {
    let g = GatewayFixture::on(Fixture::without_operator().await?, &[]).await?;
    let (home, mounts) = (g.home().await?, Mounts::new(&g));
    let mut operator = publishing(&g, &[&g.name]).await?.flag("--gateway-hosts", "127.0.0.1").start().await?;
    let first = mounts.update_agent(&g, 1).await?;
    mounts.update_gateway(&home, "gateway").await?;
    let gateway = Door::to(&g, mounts.0.serve(g.gateway_command()).spawn()?, &g.agent.token).await?;
    mounts.call(&g, &gateway).await?;

    let written = home.get(SECRET, "gateway").await?;
    operator.restart().await?;
    g.delete(CONFIG_MAP, CA).await?;
    published(&g, |bundle| bundle == first).await?;
    assert_eq!(home.get(SECRET, "gateway").await?, written);
    let expiry = operator.metrics().await?.sum("lizard_gateway_certificate_expiration_timestamp_seconds", &[]);
    assert_eq!((expiry.unwrap_or_default() as i64 - Timestamp::now().as_second()) / 86_400, 364);

    age(&home, 183).await?;
    published(&g, |bundle| count(bundle) == 2).await?;
    mounts.update_gateway(&home, "gateway").await?;
    mounts.call(&g, &gateway).await.context("an agent that has yet to see the second CA")?;
    mounts.update_agent(&g, 2).await?;

    age(&home, 92).await?;
    home.wait(SECRET, "gateway", "reissued", |secret| secret["data"]["tls.crt"] != written["data"]["tls.crt"]).await?;
    mounts.call(&g, &gateway).await.context("a gateway that has yet to see its new certificate")?;
    mounts.update_gateway(&home, "gateway").await?;
    mounts.call(&g, &gateway).await?;

    fs::write(&mounts.0.authority, &first)?;
    let refusal = mounts.call(&g, &gateway).await.expect_err("the first CA has stopped signing");
    assert_mentions(&refusal.to_string(), &["503", CA, "LIZARD_OPERATOR_GATEWAY_CA"]);
    assert!(!g.operator_logs().contains("PRIVATE KEY"));
    Ok(())
}

#[tokio::test]
async fn a_full_quota_or_a_tenants_own_config_map_holds_back_only_its_namespace() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let (full, taken) = (f.add_namespace("a-full").await?, f.add_namespace("b-taken").await?);
    let (fine, unserved) = (f.add_namespace("c-fine").await?, f.add_namespace("d-unserved").await?);
    f.identity.grant(Role::GatewayCa, Some(&unserved.name)).await?;
    full.kubectl.run(["create", "quota", "none", "--hard=configmaps=0"]).await?;
    // The control plane runs no quota controller, and admission goes by the status.
    let status = json!({"status": {"hard": {"configmaps": "0"}, "used": {"configmaps": "0"}}}).to_string();
    full.kubectl.run(["patch", "quota", "none", "--subresource=status", "--patch", &status]).await?;
    let attempt = async || full.kubectl.output(["create", "configmap", "probe", "--dry-run=server"], "").await;
    let is_exceeded =
        |output: &std::process::Output| String::from_utf8_lossy(&output.stderr).contains("exceeded quota");
    full.until("the quota to take effect", attempt, is_exceeded).await?;
    let theirs = taken.apply_object(CONFIG_MAP, CA, json!({"data": {"ca.crt": "theirs"}})).await?;

    let command = publishing(&f, &[&full.name, &taken.name, &fine.name]).await?;
    let operator = command.flag("--gateway-hosts", "localhost").start().await?;
    let bundle = published(&fine, |bundle| count(bundle) == 1).await?;
    for (namespace, parts) in
        [(&full, ["cannot write", "exceeded quota"]), (&taken, ["not made by", "delete or rename"])]
    {
        assert_mentions(namespace.event(CONFIG_MAP, CA, Reason::KubernetesError).await?.text("/note"), &parts);
    }
    operator.wait_for_metric(UNPUBLISHED, &[], 2.0).await?;
    assert_eq!(taken.get(CONFIG_MAP, CA).await?, theirs);

    full.kubectl.run(["delete", "quota", "none"]).await?;
    taken.delete(CONFIG_MAP, CA).await?;
    for namespace in [&full, &taken] {
        published(namespace, |late| late == bundle).await?;
    }
    operator.wait_for_metric(UNPUBLISHED, &[], 0.0).await?;
    assert_eq!(unserved.find(CONFIG_MAP, CA).await?, None);
    Ok(())
}

#[tokio::test]
async fn a_certificate_from_elsewhere_has_its_ca_published_and_is_never_overwritten() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let (home, command) = (f.home().await?, publishing(&f, &[&f.name]).await?);
    let operator = command.clone().start().await?;
    operator.find_in_log("a complaint", |line| line.contains("it does not exist").then_some(())).await?;

    let files = Certificate::create(f.directory())?;
    let (authority, key) = (fs::read_to_string(&files.authority)?, fs::read_to_string(&files.key)?);
    let chain = fs::read_to_string(&files.chain)? + &authority + &key;
    home.apply_object(SECRET, "gateway", json!({"stringData": {"tls.crt": chain, "tls.key": key}})).await?;
    assert_eq!(published(&f, |_| true).await?, authority, "it should be the top of the chain, and no key");

    files.renew()?;
    let renewed = fs::read_to_string(&files.authority)?;
    let secret = home.patch(SECRET, "gateway", json!({"stringData": {"ca.crt": format!("{key}{renewed}")}})).await?;
    assert_eq!(published(&f, |bundle| bundle != authority).await?, renewed);

    operator.terminate().await?;
    let issuer = command.flag("--gateway-hosts", "localhost").start().await?;
    issuer.find_in_log("a complaint", |line| line.contains("left as it is").then_some(())).await?;
    assert_eq!(home.get(SECRET, "gateway").await?, secret);
    Ok(())
}

#[tokio::test]
async fn plain_http_to_a_gateway_with_a_certificate_is_told_what_to_change() -> Result<()> {
    let g = GatewayFixture::on(Fixture::without_operator().await?, &[]).await?;
    let certificate = Certificate::create(g.directory())?;
    let mut gateway = Door::to(&g, certificate.serve(g.gateway_command()).spawn()?, &g.agent.token).await?;
    gateway.url = gateway.url.replace("https:", "http:");
    let sidecar = g.sidecar(g.sidecar_command()?.flag("--gateway-url", &gateway.url)).await?;
    for door in [&gateway, &sidecar] {
        let refusal = door.refused("POST /api/sandboxes", json!({"template": "base"}), 400).await?;
        assert_mentions(&refusal, &["only HTTPS", "https://", CA]);
    }
    assert_mentions(&gateway.process.log(), &["refused a call in plain HTTP", "127.0.0.1"]);
    assert_eq!(g.list(SANDBOX).await?, []);
    Ok(())
}

#[tokio::test]
async fn plain_http_off_loopback_has_to_be_asked_for() -> Result<()> {
    let g = GatewayFixture::start().await?;
    // This machine does not have that address, so a gateway that gets past the check fails to listen.
    let exposed = g.gateway_command().flag("--addr", "192.0.2.1:0");
    assert_mentions(&exposed.clone().fail().await?, &["in the clear", "--tls-cert", "--plain-http"]);
    assert_mentions(&exposed.switch("--plain-http").fail().await?, &["cannot listen"]);
    let both = Certificate::create(g.directory())?.serve(g.gateway_command()).switch("--plain-http");
    assert_mentions(&both.fail().await?, &["--plain-http and --tls-cert", "unset one"]);

    // No loopback address, though the kernel takes it for this machine.
    let url = g.door.url.replace("127.0.0.1", "0.0.0.0");
    let sidecar = g.sidecar_command()?.flag("--gateway-url", &url);
    assert_mentions(&sidecar.clone().fail().await?, &["in the clear", "https://", CA, "--plain-http"]);
    let name = g.sidecar(sidecar.switch("--plain-http")).await?.create(json!({})).await?;

    let person = Person { gateway_url: url, ..Person::join(&g).await? };
    assert_mentions(&person.fails(&format!("exec {name} -- true")).await?, &["in the clear", "--plain-http"]);
    assert_eq!(person.ok(&format!("exec {name} --plain-http -- echo hello")).await?, "hello\n");
    Ok(())
}
