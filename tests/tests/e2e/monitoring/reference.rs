//! docs/reference/metrics.md lists exactly what the operator and the gateway export, and is right about its logs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use lizard_tests::programs::repository;

use super::{CLUSTER_ID, populate, read};
use crate::support::*;

/// The type and the labels of each metric.
type Catalog = BTreeMap<String, (String, BTreeSet<String>)>;

fn documented() -> Result<Catalog> {
    let row = |line: &str| {
        let [_, name, kind, labels, ..] = line.split('|').map(str::trim).collect::<Vec<_>>()[..] else { return None };
        let labels = labels.split('`').skip(1).step_by(2).map(str::to_owned).collect();
        name.starts_with("`lizard_").then(|| (name.trim_matches('`').to_owned(), (kind.to_owned(), labels)))
    };
    Ok(read("docs/reference/metrics.md")?.lines().filter_map(row).collect())
}

fn exported(metrics: &Metrics) -> Catalog {
    let family = |text: &str| {
        let (heading, samples) = text.split_once('\n')?;
        let (name, kind) = heading.split_once(' ')?;
        let labels = samples.lines().next()?.split(['{', ',']).filter_map(|it| Some(it.split_once('=')?.0));
        Some((name.to_owned(), (kind.to_owned(), labels.filter(|it| *it != "le").map(str::to_owned).collect())))
    };
    metrics.0.split("# TYPE ").skip(1).filter_map(family).collect()
}

/// The text of every source file of the operator and the gateway.
fn sources() -> Result<Vec<String>> {
    let (mut paths, mut sources) = (["operator", "gateway", "daemon"].map(repository).to_vec(), Vec::new());
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(path)?.flatten().map(|entry| entry.path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            sources.push(fs::read_to_string(path)?);
        }
    }
    Ok(sources)
}

#[tokio::test]
async fn the_page_has_the_name_type_and_labels_of_every_metric() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let operator = f.operator().flag("--cluster-id", CLUSTER_ID).start().await?;
    populate(&f).await?;
    let router = format!("127.0.0.1:{}", process::free_port()?);
    let g = GatewayFixture::on(f, &[("--router-addr", &router), ("--router-domain", "localhost")]).await?;
    http_client()?.get(format!("http://{router}")).send().await?;
    g.phase(SANDBOX, "sleeper", "Sleeping").await?;
    g.door.ok("POST /api/sandboxes/sleeper/exec", json!({"cmd": "true"})).await?;
    let documented = documented()?;
    let what = format!("the metrics to be {documented:#?}");
    let both = async || Ok(exported(&Metrics(operator.metrics().await?.0 + &g.gateway.metrics().await?.0)));
    g.until(&what, both, |it| *it == documented).await?;

    // A scrape would not show a new metric that has no series yet.
    let registers = |source: &&String| source.contains("prometheus::") || source.contains("lizard_daemon::metrics");
    for source in sources()?.iter().filter(registers) {
        for name in source.split('"').filter(|it| it.starts_with("lizard_")) {
            assert!(documented.contains_key(name), "docs/reference/metrics.md lacks {name}");
        }
    }
    Ok(())
}

#[test]
fn the_page_has_every_operation() -> Result<()> {
    let mut sent = BTreeSet::new();
    for source in sources()? {
        sent.extend(source.split(".send(\"").skip(1).filter_map(|rest| Some(format!("`{}`", rest.split_once('"')?.0))));
    }
    assert!(sent.contains("`create_sandbox`"), "{sent:?}");
    assert_mentions(&read("docs/reference/metrics.md")?, &sent.iter().map(String::as_str).collect::<Vec<_>>());
    Ok(())
}

#[tokio::test]
async fn a_parser_of_json_logs_finds_the_object_under_span() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let operator = f.operator().flag("--log-format", "json").start().await?;
    provide(&f, SANDBOX, "hello", json!({})).await?;
    let is_running = |entry: &Value| entry["reason"] == "Running";
    let entry = operator.find_in_log("its start", |line| serde_json::from_str(line).ok().filter(is_running)).await?;
    assert_mentions(&entry["span"].to_string(), &["Sandbox", &f.name, "hello"]);
    Ok(())
}
