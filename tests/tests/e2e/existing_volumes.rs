//! Volumes with `existingName`.

use crate::support::*;

#[tokio::test]
async fn a_volume_made_elsewhere_has_one_holder_keeps_its_size_and_is_retained() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let other = f.add_namespace("other").await?;
    f.operator().flag("--namespaces", &format!("{},{}", f.name, other.name)).start().await?;
    for namespace in [&f.namespace, &other] {
        provide(namespace, POLICY, "team", json!({"allowed": {"existingVolumes": ["models"]}})).await?;
        namespace.apply(VOLUME, "data", json!({"existingName": "models"})).await?;
        assert_mentions(namespace.stalled(VOLUME, "data", Reason::VolumeNotFound).await?.message(), &["models"]);
    }

    // Both hear of it from the same list.
    let route = format!("/api/projects/{}/volumes", f.lizard.project);
    let request = f.lizard.request(reqwest::Method::POST, &route).json(&json!({"name": "models", "sizeGb": 2}));
    request.send().await?.error_for_status()?;
    let reasons = async || {
        let (here, there) = (f.get(VOLUME, "data").await?, other.get(VOLUME, "data").await?);
        Ok([here, there].map(|it| it.reason().to_owned()))
    };
    let is_decided = |it: &[String; 2]| *it == ["Available", "VolumeInUse"] || *it == ["VolumeInUse", "Available"];
    let is_here = f.until("one to have it", reasons, is_decided).await?[0] == "Available";
    let (first, second) = if is_here { (&f.namespace, &other) } else { (&other, &f.namespace) };
    let bound = first.ready(VOLUME, "data").await?;
    assert_eq!(bound["status"]["sizeGB"], 2);
    assert!(!second.get(VOLUME, "data").await?.message().contains(&first.name));
    let sandbox = provide(first, SANDBOX, "app", mounting("data")).await?;
    assert_eq!(f.lizard.sandbox(&sandbox).await?.volume.as_deref(), Some(bound.id()));

    first.remove(SANDBOX, "app").await?;
    first.remove(VOLUME, "data").await?;
    assert_eq!(second.ready(VOLUME, "data").await?.id(), bound.id());
    second.patch(VOLUME, "data", json!({"spec": {"sizeGB": 3, "deletionPolicy": "Delete"}})).await?;
    assert_eq!(second.ready(VOLUME, "data").await?["status"]["sizeGB"], 3);
    second.remove(VOLUME, "data").await?;
    assert_eq!(f.lizard.count(Operation::CreateVolume).await?, 1);
    f.lizard.ensure_empty().await
}
