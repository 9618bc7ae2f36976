//! What `kubectl get`, `describe` and `explain` tell a person.

use std::collections::BTreeMap;

use crate::support::*;

/// The cells of `kubectl get KIND NAME`, by heading.
async fn row(f: &Fixture, short_name: &str, name: &str) -> Result<BTreeMap<String, String>> {
    let table = f.kubectl.run(["get", short_name, name]).await?;
    let (headings, cells) = table.split_once('\n').context("the table has no row")?;
    let mut column = 0;
    let mut row = BTreeMap::new();
    for heading in headings.split_whitespace() {
        column += headings[column..].find(heading).context("the heading came from this line")?;
        let cell = cells[column..].split(char::is_whitespace).next().unwrap_or_default();
        row.insert(heading.to_owned(), cell.to_owned());
    }
    Ok(row)
}

#[tokio::test]
async fn columns_show_phase_size_expiry_and_url() -> Result<()> {
    let f = Fixture::start().await?;
    f.apply(VOLUME, "data", json!({"sizeGB": 7})).await?;
    let sandbox = provide(&f, SANDBOX, "web", mounting("data")).await?;
    let port = provide(&f, EXPOSED_PORT, "http", exposing("web", 3000)).await?;
    f.phase(VOLUME, "data", "Attached").await?;

    let cells = row(&f, "lsb", "web").await?;
    assert_eq!([&cells["PHASE"], &cells["SIZE"], &cells["REASON"]], ["Running", "small", ""]);
    assert_eq!(cells["EXPIRES"].parse::<Timestamp>()?, sandbox.time("/status/expirationTime")?);
    assert!(cells["AGE"].ends_with('s'), "{cells:?}");

    let cells = row(&f, "lvol", "data").await?;
    assert_eq!([&cells["PHASE"], &cells["SIZE-GB"], &cells["ATTACHED-TO"]], ["Attached", "7", "web"]);

    let cells = row(&f, "lport", "http").await?;
    assert_eq!([&cells["PHASE"], &cells["PORT"], &cells["URL"]], ["Exposed", "3000", port.text("/status/url")]);

    let category = f.kubectl.run(["get", "lizard", "-o", "name"]).await?;
    assert_mentions(&category, &["sandbox.lizard.build/web", "sandbox.lizard.build/data", "sandbox.lizard.build/http"]);
    Ok(())
}

#[tokio::test]
async fn columns_say_why_an_object_is_stuck() -> Result<()> {
    let f = Fixture::start().await?;
    f.apply(SANDBOX, "stuck", mounting("absent")).await?;
    let stuck = f.waiting(SANDBOX, "stuck", Reason::WaitingForVolume).await?;

    let cells = row(&f, "lsb", "stuck").await?;
    assert_eq!([&cells["PHASE"], &cells["REASON"]], ["Pending", "WaitingForVolume"]);
    assert_mentions(&f.kubectl.run(["get", "lsb", "-o", "wide"]).await?, &[stuck.message()]);
    Ok(())
}

#[tokio::test]
async fn sandboxes_are_selected_by_their_phase() -> Result<()> {
    let f = Fixture::start().await?;
    provide(&f, SANDBOX, "runs", json!({})).await?;
    f.apply(SANDBOX, "waits", mounting("absent")).await?;
    f.phase(SANDBOX, "waits", "Pending").await?;
    for (selector, name) in [("status.phase=Running", "runs"), ("status.phase!=Running", "waits")] {
        let found = f.kubectl.run(["get", "lsb", "--field-selector", selector, "-o", "name"]).await?;
        assert_eq!(found.trim(), format!("sandbox.sandbox.lizard.build/{name}"));
    }
    Ok(())
}

#[tokio::test]
async fn describe_tells_the_story_of_a_sandbox_in_events() -> Result<()> {
    let f = Fixture::start().await?;
    let sandbox = provide(&f, SANDBOX, "story", json!({})).await?;
    let started = f.event(SANDBOX, "story", Reason::Running).await?;
    assert_eq!(started["type"], "Normal");
    assert_mentions(started.text("/note"), &[sandbox.id()]);

    f.apply(SANDBOX, "story", json!({"lifetime": "2h"})).await?;
    assert_mentions(f.event(SANDBOX, "story", Reason::LifetimeChanged).await?.text("/note"), &["2h"]);
    f.apply(SANDBOX, "story", json!({"lifetime": "1s"})).await?;
    assert_eq!(f.event(SANDBOX, "story", Reason::Expired).await?["type"], "Normal");

    let description = f.kubectl.run(["describe", "lsb", "story"]).await?;
    let (_, events) = description.split_once("Events:").context("describe lists no Events")?;
    assert_mentions(events, &["Running", "LifetimeChanged", "Expired", "lizard-operator"]);
    Ok(())
}

#[tokio::test]
async fn explain_is_a_manual_of_every_kind() -> Result<()> {
    let f = Fixture::without_operator().await?;
    for (topic, parts) in [
        ("lsb", &["microVM", "spec", "status"][..]),
        ("lsb.spec.lifetime", &["90s", "unlimited", "--default-lifetime", "596 hours"]),
        ("lsb.spec.network.allowedHosts", &["DNS"]),
        ("lsb.spec.env.valueFrom.secretKeyRef", &["sandbox.lizard.build/share"]),
        ("lvol.spec.deletionPolicy", &["Delete", "Retain", "billing"]),
        ("lport", &["token opens every exposed port"]),
    ] {
        let text = f.kubectl.run(["explain", topic]).await?;
        assert_mentions(&text.split_whitespace().collect::<Vec<_>>().join(" "), parts);
    }
    Ok(())
}
