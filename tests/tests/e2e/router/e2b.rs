//! The hosts that E2B's `get_host` gives.

use super::*;

const TOKEN: &str = "e2b-traffic-access-token";

/// Creates a sandbox that serves on port 3000, and gives the URL of that host and the traffic token.
async fn create(door: &Door, mut body: Value) -> Result<(String, String)> {
    body["templateID"] = "server".into();
    let sandbox = door.ok("POST /v2/sandboxes", body).await?;
    let text = |field: &str| sandbox[field].as_str().unwrap_or_default().to_owned();
    Ok((format!("http://3000-{}.{}/echo", text("sandboxID"), text("domain")), text("trafficAccessToken")))
}

#[tokio::test]
async fn a_host_asks_for_its_sandboxs_traffic_token_unless_a_policy_allows_public_routes() -> Result<()> {
    let r = RouterFixture::start().await?;
    r.apply(TEMPLATE, "server", json!({"sandbox": server()})).await?;
    let public = json!({"network": {"allowPublicTraffic": true}});
    let (status, refusal) = r.door.call("POST /v2/sandboxes", public).await?;
    assert_eq!((status, refusal.to_string().contains("allowed.publicRoutes")), (403, true), "{refusal}");

    let (url, token) = create(&r.door, json!({})).await?;
    provide(&r, POLICY, "open", json!({"allowed": {"publicRoutes": true}})).await?;
    let (public_url, other_token) = create(&r.door, json!({})).await?;
    let (private_url, _) = create(&r.door, json!({"network": {"allowPublicTraffic": false}})).await?;
    for refused in [r.visit(GET, &url), r.visit(GET, &url).header(TOKEN, &other_token), r.visit(GET, &private_url)] {
        assert_eq!(answer(refused).await?.0, 401);
    }
    assert_eq!(r.list(EXPOSED_PORT).await?, []);

    let seen = until_status(&r, 200, || r.visit(GET, &url).header(TOKEN, &token)).await?;
    assert!(token.len() == 64 && !seen.contains(&token), "{seen}");
    assert_eq!(answer(r.visit(GET, &url)).await?.0, 401);
    until_status(&r, 200, || r.visit(GET, &public_url)).await?;
    r.patch(POLICY, "open", json!({"spec": {"allowed": {"publicRoutes": false}}})).await?;
    until_status(&r, 401, || r.visit(GET, &public_url)).await?;

    let rules = json!([{"apiGroups": ["sandbox.lizard.build"], "resources": ["sandboxes", "sandboxtemplates"], "verbs": ["*"]}]);
    let without_ports = r.door.with_key(&Agent::with_rules(&r, rules).await?.token);
    assert_eq!(create(&without_ports, json!({})).await?.1, "");
    Ok(())
}
