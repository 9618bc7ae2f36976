//! The chart's `router` values.

use crate::{
    chart_values::{account, find},
    support::*,
};

fn with_router(router: Value) -> Value {
    json!({"lizard": account(), "gateway": {"enabled": true}, "networkPolicy": {"enabled": true}, "router": router})
}

#[tokio::test]
async fn an_ingress_and_an_http_route_lead_every_host_under_the_domain_to_the_router() -> Result<()> {
    let values = with_router(json!({
        "enabled": true,
        "domain": "https://sandboxes.example.com:8443",
        "ingress": {"enabled": true, "className": "traefik", "tlsSecret": "wildcard"},
        "httpRoute": {"enabled": true, "parentRefs": [{"name": "public"}]},
    }));
    let objects = render_chart("home", &values).await?;
    for name in ["lizard-operator", "lizard-operator-gateway"] {
        let variables = find(&objects, "Deployment", name)?["spec"]["template"]["spec"]["containers"][0]["env"].clone();
        let domain = json!({"name": "LIZARD_OPERATOR_ROUTER_DOMAIN", "value": "https://sandboxes.example.com:8443"});
        assert!(variables.as_array().is_some_and(|all| all.contains(&domain)), "{variables}");
    }
    let policy = find(&objects, "NetworkPolicy", "lizard-operator-gateway")?;
    assert_mentions(&policy["spec"]["ingress"].to_string(), &[r#"{"port":"router"}"#]);

    let (name, hosts) = ("lizard-operator-router", json!(["*.sandboxes.example.com"]));
    let (service, ingress) = (find(&objects, "Service", name)?, find(&objects, "Ingress", name)?);
    assert_eq!([&ingress["spec"]["rules"][0]["host"], &ingress["spec"]["tls"][0]["hosts"]], [&hosts[0], &hosts]);
    let route = &find(&objects, "HTTPRoute", name)?["spec"];
    assert_eq!(route["hostnames"], hosts);
    assert_eq!(route["rules"][0]["backendRefs"], json!([{"name": name, "port": service["spec"]["ports"][0]["port"]}]));

    let f = Fixture::without_operator().await?;
    for mut object in [service.0, ingress.0] {
        object["metadata"]["namespace"] = f.name.clone().into();
        let applied = f.kubectl.output(["apply", "--dry-run=server", "-f", "-"], &object.to_string()).await?;
        assert!(applied.status.success(), "{applied:?}");
    }
    Ok(())
}

#[tokio::test]
async fn router_values_that_cannot_work_are_refused() -> Result<()> {
    let domain = "example.com";
    for (values, part) in [
        (json!({"lizard": account(), "router": {"enabled": true, "domain": domain}}), "gateway.enabled=true"),
        (with_router(json!({"enabled": true})), "set router.domain"),
        (with_router(json!({"enabled": true, "domain": "*.example.com"})), "/router/domain"),
        (with_router(json!({"ingress": {"enabled": true}})), "router.enabled=true"),
        (with_router(json!({"enabled": true, "domain": domain, "httpRoute": {"enabled": true}})), "parentRefs"),
    ] {
        let refusal = render_chart("home", &values).await.err().with_context(|| format!("{values} was accepted"))?;
        assert_mentions(&refusal.to_string(), &[part]);
    }
    Ok(())
}
