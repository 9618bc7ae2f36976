//! The series of what has been deleted go, so that short-lived namespaces and accounts do not add up in Prometheus.

use super::*;

/// The names of the metrics in which some label has this value.
async fn metrics_naming(operator: &Operator, value: &str) -> Result<Vec<String>> {
    let (scrape, label) = (operator.metrics().await?, format!("=\"{value}\""));
    let series = scrape.0.lines().filter(|line| line.contains(&label));
    let mut names: Vec<_> = series.filter_map(|line| Some(line.split_once('{')?.0.to_owned())).collect();
    names.dedup();
    Ok(names)
}

#[tokio::test]
async fn series_outlast_their_sandboxes_and_go_with_their_account_or_namespace() -> Result<()> {
    let f = fixture().await?;
    // With a binding in the namespace alone, its watches would end with it.
    f.identity.grant(Role::Operator, None).await?;
    let operator = f.operator().start().await?;
    let team = Team::new(&f, "a").await?;
    provide(&f, POLICY, "team", json!({"limits": {"running": 5}})).await?;
    for spec in [json!({}), team.spec(json!({}))] {
        provide(&f, SANDBOX, "app", spec).await?;
        f.remove(SANDBOX, "app").await?;
    }
    f.remove(POLICY, "team").await?;
    let counters = ["lizard_sandbox_estimated_cost_usd_total", "lizard_sandboxes_finished_total"];
    let of_namespace = async || metrics_naming(&operator, &f.name).await;
    f.until("only the counters to be left", of_namespace, |names| *names == counters).await?;

    let of_account = async || metrics_naming(&operator, &team.name).await;
    assert_mentions(&of_account().await?.join(" "), &["lizard_api_requests_total", counters[0]]);
    f.remove(ACCOUNT, &team.name).await?;
    f.until("the account's series to go", of_account, Vec::is_empty).await?;
    assert_eq!(of_namespace().await?, counters);

    f.kubectl.run(["delete", "namespace", &f.name, "--wait=false"]).await?;
    f.until("the namespace's series to go", of_namespace, Vec::is_empty).await?;
    assert!(operator.metrics().await?.sum("lizard_api_requests_total", &[("account", "default")]).is_some());
    Ok(())
}
