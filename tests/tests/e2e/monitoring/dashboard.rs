//! Every query of the dashboard, on a Prometheus that scrapes two releases, one of them with two replicas.

use super::prometheus::{Prometheus, Sample};
use super::{CLUSTER_ID, Release, items, populate, text};
use crate::support::*;

struct Dashboard(Value);

impl Dashboard {
    fn variable(&self, name: &str) -> &Value {
        let found = items(&self.0["templating"]["list"]).find(|it| it["name"] == name);
        found.unwrap_or_else(|| panic!("there is no variable {name}"))
    }

    /// A query as Grafana sends it when the dashboard is opened.
    fn fill(&self, query: &Value) -> String {
        text(query)
            .replace("$job", text(&self.variable("job")["current"]["value"]))
            .replace("$namespace", text(&self.variable("namespace")["allValue"]))
            .replace("$cost_label", "label_team")
            .replace("$__rate_interval", "10m")
            .replace("$__range", "6h")
    }

    fn panels(&self) -> impl Iterator<Item = &Value> {
        items(&self.0["panels"]).filter(|it| it["type"] != "row")
    }

    fn query(&self, title: &str) -> String {
        let panel = self.panels().find(|it| it["title"] == title).unwrap_or_else(|| panic!("no panel {title}"));
        self.fill(&panel["targets"][0]["expr"])
    }
}

/// Grafana links to a panel, and edits it, by its id.
#[tokio::test]
async fn every_panel_has_an_id_of_its_own() -> Result<()> {
    let dashboard = Release::render("home", json!({})).await?.dashboard()?.1;
    let mut seen = std::collections::BTreeSet::new();
    for panel in items(&dashboard["panels"]) {
        let id = panel["id"].as_u64().with_context(|| format!("{} has no id", panel["title"]))?;
        assert!(seen.insert(id), "{} has the id {id} of an earlier panel", panel["title"]);
    }
    Ok(())
}

#[tokio::test]
async fn every_query_shows_its_own_release_s_data_whichever_replica_leads() -> Result<()> {
    let (f, neighbour) = (Fixture::without_operator().await?, Fixture::without_operator().await?);
    let replica =
        || f.operator().flag("--cluster-id", CLUSTER_ID).flag("--cost-labels", "team").switch("--leader-elect").start();
    let leader = replica().await?;
    leader.wait_for_metric("lizard_leader", &[], 1.0).await?;
    let (standby, other) = (replica().await?, neighbour.operator().start().await?);
    let values = json!({"serviceMonitor": {"interval": "1s"}});
    let ours = Release::render(&f.identity.namespace, values.clone()).await?;
    let theirs = Release::render(&neighbour.identity.namespace, values).await?;
    let prometheus = Prometheus::start(&f, &[(&ours, &[&leader, &standby]), (&theirs, &[&other])]).await?;
    let (dashboard, their_dashboard) = (Dashboard(ours.dashboard()?.1), Dashboard(theirs.dashboard()?.1));

    // A fleet of none is 0, and not "No data".
    for title in ["Running sandboxes", "Stalled objects", "Oldest open deletion"] {
        prometheus.wait_for(&dashboard.query(title), 0.0).await?;
    }

    provide(&neighbour, SANDBOX, "theirs", json!({})).await?;
    provide(&f, SANDBOX, "first", json!({})).await?;
    f.remove(SANDBOX, "first").await?;
    // A counter's series begins at its first event, so only later ones have a rate.
    prometheus.wait_for("sum(lizard_sandboxes_finished_total)", 1.0).await?;
    populate(&f).await?;

    for panel in dashboard.panels() {
        assert_ne!(items(&panel["targets"]).count(), 0, "{panel}");
        for target in items(&panel["targets"]) {
            let query = dashboard.fill(&target["expr"]);
            let has_data = |all: &Vec<Sample>| all.iter().any(|it| it.value.is_finite() && it.value > 0.0);
            let samples = f.until(&query, async || prometheus.query(&query).await, has_data).await?;
            let legend = target["legendFormat"].as_str().unwrap_or_default();
            for (label, _) in legend.split("{{").filter_map(|part| part.split_once("}}")) {
                assert!(samples.iter().all(|it| it.labels[label].is_string()), "{legend} for {samples:?}");
            }
            let nobody = text(&target["expr"]).replace("$job", "no/release");
            assert!(prometheus.query(&dashboard.fill(&nobody.into())).await?.is_empty(), "{query} ignores the release");
        }
    }

    // The namespace is that of the objects, and not the operator's.
    let spend = prometheus.query(&dashboard.query("Spend an hour by namespace")).await?;
    assert_eq!(spend.iter().map(|it| &it.labels["namespace"]).collect::<Vec<_>>(), [f.name.as_str()]);
    f.patch(SANDBOX, "app", json!({"metadata": {"labels": {"team": "search"}}})).await?;
    let by_label = async || prometheus.query(&dashboard.query("Spend an hour by label")).await;
    let has_team = |all: &Vec<Sample>| all.iter().any(|team| team.labels["label_team"] == "search" && team.value > 0.0);
    f.until("the team's spend", by_label, has_team).await?;
    let choices = async |name| prometheus.label_values(&dashboard.fill(&dashboard.variable(name)["query"])).await;
    assert_eq!(choices("namespace").await?, json!([f.name]));
    let mut jobs = [&dashboard, &their_dashboard].map(|it| text(&it.variable("job")["current"]["value"]));
    jobs.sort_unstable();
    assert_eq!(choices("job").await?, json!(jobs));
    prometheus.wait_for(&their_dashboard.query("Running sandboxes"), 1.0).await?;

    let figures = async || {
        for (title, value) in
            [("Leaders", 1.0), ("Account up", 1.0), ("Running sandboxes", 2.0), ("Stalled objects", 1.0)]
        {
            prometheus.wait_for(&dashboard.query(title), value).await?;
        }
        anyhow::Ok(())
    };
    figures().await?;
    leader.terminate().await?;
    let instance = standby.url.trim_start_matches("http://");
    prometheus.wait_for(&format!("lizard_account_up{{instance='{instance}'}}"), 1.0).await?;
    prometheus.wait_for("sum(up)", 2.0).await?;
    figures().await
}
