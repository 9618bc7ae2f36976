//! `--cost-labels`.

use crate::support::*;

const COST: &str = "lizard_sandbox_estimated_cost_usd_total";

#[tokio::test]
async fn cost_follows_the_labels_that_are_asked_for_and_no_others() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let operator = f.operator().flag("--cost-labels", "team,example.com/run").start().await?;
    let labels = json!({"team": "search", "example.com/run": "7", "unasked": "x"});
    f.apply_object(SANDBOX, "labelled", json!({"metadata": {"labels": labels}, "spec": {}})).await?;
    f.apply(SANDBOX, "plain", json!({})).await?;
    let costs = async |team: &str, run: &str| {
        let labels = [("label_team", team), ("label_example_com_run", run), ("size", "small")];
        let has_cost = |metrics: &Metrics| metrics.sum(COST, &labels) > Some(0.0);
        f.until(&format!("a cost for {labels:?}"), async || operator.metrics().await, has_cost).await
    };
    costs("", "").await?;
    assert!(!costs("search", "7").await?.0.contains("unasked"));

    f.patch(SANDBOX, "labelled", json!({"metadata": {"labels": {"team": "ads"}}})).await?;
    let before = costs("ads", "7").await?;
    let after = operator.metrics().await?;
    let grew = |team| after.sum(COST, &[("label_team", team)]) > before.sum(COST, &[("label_team", team)]);
    assert_eq!([grew("search"), grew("ads")], [false, true], "{before:?}{after:?}");
    Ok(())
}
