//! Doing one thing to several sandboxes. A failure with one does not keep the others from their turn.

use anyhow::Result;
use futures::{StreamExt, stream};

use crate::{
    args::{Target, Targets},
    cluster::Cluster,
    exit::{Code, FAILURE},
    output::Unwritable,
    screen,
};

/// Each edit under way holds a watch.
pub const MOST_AT_ONCE: usize = 16;

/// The names of the Sandboxes that have these labels. It says so if there are none.
pub async fn matching(cluster: &Cluster, selector: &str) -> Result<Vec<String>> {
    let names: Vec<_> = cluster.select(selector, false).await?.into_iter().filter_map(|found| found.name).collect();
    if names.is_empty() {
        let labels = if selector.is_empty() { String::new() } else { format!(" with the labels {selector}") };
        screen::note(&format!("There is no Sandbox{labels} in the namespace {}.", cluster.namespace));
    }
    Ok(names)
}

/// The one name, or else those that the selector matches.
pub async fn names(cluster: &Cluster, name: Option<&String>, selector: Option<&String>) -> Result<Vec<String>> {
    match selector {
        Some(selector) => matching(cluster, selector).await,
        None => Ok(name.into_iter().cloned().collect()),
    }
}

pub async fn for_each(
    cluster: &Cluster,
    targets: &Targets,
    edit: impl AsyncFn(&Cluster, &Target) -> Result<()>,
) -> Result<Code> {
    let names = names(cluster, targets.name.as_ref(), targets.selector.as_ref()).await?;
    let edit = async |name: &str| edit(cluster, &Target { name: name.to_owned(), output: targets.output }).await;
    concurrently(&names, MOST_AT_ONCE, edit).await
}

pub async fn concurrently(names: &[String], most: usize, work: impl AsyncFn(&str) -> Result<()>) -> Result<Code> {
    if let [name] = names {
        return work(name).await.map(|()| 0);
    }
    let work = &work;
    let mut results =
        stream::iter(names).map(|name| async move { (name, work(name).await) }).buffer_unordered(most.max(1));
    let mut code = 0;
    while let Some((name, result)) = results.next().await {
        match result {
            Ok(()) => {}
            Err(error) if error.is::<Unwritable>() => return Err(error),
            Err(error) => {
                screen::error(&format!("{name}: {error:#}"));
                code = FAILURE;
            }
        }
    }
    Ok(code)
}
