//! Servers on IPv4, on IPv6 and on both.

use lizard_tests::process::{Process, free_port};

use crate::chart_values::find;
use crate::support::*;

/// Asserts that a port answers HTTP on the loopback address of each family, as a kubelet of either would probe it.
async fn assert_answers(f: &Fixture, port: u16, path: &str) -> Result<()> {
    let mut hosts = vec!["127.0.0.1"];
    if has_ipv6_loopback() {
        hosts.push("[::1]");
    } else {
        eprintln!("NOT RUN on IPv6, since there is no ::1");
    }
    for host in hosts {
        let url = format!("http://{host}:{port}{path}");
        let get = async || Ok(http_client()?.get(&url).send().await.map(|reply| reply.status().as_u16()).ok());
        f.until(&format!("{url} to answer"), get, |status| matches!(status, Some(200 | 401))).await?;
    }
    Ok(())
}

#[tokio::test]
async fn every_address_that_the_chart_listens_on_serves_both_families() -> Result<()> {
    let g = GatewayFixture::on(Fixture::without_operator().await?, &[]).await?;
    let objects = render_chart("home", &json!({"emulator": {"enabled": true}, "gateway": {"enabled": true}})).await?;
    let container = |name: &str| {
        anyhow::Ok(Object(find(&objects, "Deployment", name)?["spec"]["template"]["spec"]["containers"][0].clone()))
    };
    let [operator, api, health, sidecar, emulator] =
        [free_port()?, free_port()?, free_port()?, free_port()?, free_port()?];
    let on_port = |address: &str, port: u16| format!("{}:{port}", address.rsplit_once(':').unwrap_or_default().0);
    let address = |deployment: &str, name: &str, port: u16| {
        let container = container(deployment)?;
        let variable = container["env"].as_array().into_iter().flatten().find(|variable| variable["name"] == name);
        anyhow::Ok(on_port(variable.and_then(|variable| variable["value"].as_str()).context("no such variable")?, port))
    };

    g.operator().flag("--http-addr", &address("lizard-operator", "LIZARD_OPERATOR_HTTP_ADDR", operator)?).spawn()?;
    let gateway = (g.gateway_command().switch("--plain-http"))
        .flag("--addr", &address("lizard-operator-gateway", "LIZARD_OPERATOR_ADDR", api)?)
        .flag("--http-addr", &address("lizard-operator-gateway", "LIZARD_OPERATOR_HTTP_ADDR", health)?);
    gateway.spawn()?;
    // People have pasted this address into their pods.
    g.sidecar_command()?.flag("--http-addr", &format!("0.0.0.0:{sidecar}")).spawn()?;
    let mut command = programs::binary("lizard-emulator")?;
    command.arg(on_port(container("lizard-operator-emulator")?.text("/command/1"), emulator));
    let _emulator = Process::spawn(command.env("TMPDIR", g.directory()), &g.directory().join("listening.log"))?;

    for port in [operator, health, sidecar, emulator] {
        assert_answers(&g, port, "/healthz").await?;
    }
    assert_answers(&g, api, "/api/sandboxes").await
}
