//! What others keep in the same project. Each piece is as like the operator's own as it can be without being so.

use anyhow::{Context, Result};
use lizard_crds::names::tag;
use lizard_emulator::control::{Meddle, State};
use reqwest::Method;
use serde_json::{Value, json};

use super::story::sandbox_name;
use crate::Emulator;

/// Fills an empty project, and returns it as it must stay.
pub async fn plant(lizard: &Emulator, cluster: &str, namespace: &str) -> Result<State> {
    let post = async |path: &str, body: Value| -> Result<()> {
        lizard.request(Method::POST, path).json(&body).send().await?.error_for_status()?;
        Ok(())
    };
    let create = async |body: Value| -> Result<String> {
        post("/api/sandboxes", body).await?;
        Ok(lizard.state().await?.sandboxes.pop().context("the emulator made no sandbox")?.id)
    };
    let tagged = |cluster: &str, namespace: &str| {
        let name = sandbox_name(1);
        json!({"metadata": {tag::CLUSTER: cluster, tag::NAMESPACE: namespace, tag::NAME: name, tag::START: "0"}})
    };

    for name in ["by-hand", "sandbox-1-volume", "k8s-sandbox-1-volume-0123456789abcdef0123456789ab"] {
        post(&format!("/api/projects/{}/volumes", lizard.project), json!({"name": name})).await?;
    }
    let volume = lizard.state().await?.volumes.swap_remove(0).id;
    let by_hand = create(json!({"volumeId": volume})).await?;
    post(&format!("/api/sandboxes/{by_hand}/expose/8000"), json!({})).await?;
    for name in ["sandbox-1-snapshot", "k8s-sandbox-1-snap-0123456789abcdef0123456789ab-0123456789abcdef"] {
        post(&format!("/api/sandboxes/{by_hand}/snapshot"), json!({"name": name})).await?;
    }

    create(tagged("another-cluster", namespace)).await?;
    create(tagged(cluster, "another-operators-namespace")).await?;
    let fork = create(tagged(cluster, namespace)).await?;
    lizard.meddle(Meddle::SetForkedFrom { id: fork, source: by_hand }).await?;

    lizard.forget_calls().await?;
    lizard.state().await
}
