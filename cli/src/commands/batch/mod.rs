//! `batch`: makes a SandboxBatch, or finds it, and follows it to its end.
//!
//! The same command again follows the batch that it has made, so a pod that is restarted runs nothing twice.

mod items;
mod progress;
mod request;

use anyhow::{Result, bail, ensure};
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use lizard_crds::{
    HasStatus, Lifetime, SandboxBatch,
    names::{
        RETRY_FAILED_ANNOTATION,
        condition::{FINISHED, STALLED},
        phase,
    },
};
use serde_json::{Value, json};

use self::{progress::Meter, request::Request};
use crate::{
    args::Batch,
    cleanup::Cleanup,
    cluster::Cluster,
    exit::{Code, FAILURE},
    objects::{MANAGER, Reported, qualified, random_word},
    output, screen,
};

pub async fn batch(connect: impl AsyncFn() -> Result<Cluster>, flags: &Batch, cleanup: &Cleanup) -> Result<Code> {
    // A file that cannot be read needs no cluster to say so.
    let request = Request::new(flags).await?;
    let cluster = &connect().await?;
    let (mut batch, is_new) = match request {
        Some(request) => submit(cluster, request, flags, cleanup).await?,
        None => (cluster.get(flags.name.as_deref().unwrap_or_default()).await?, false),
    };
    if flags.parallelism.is_some() && flags.parallelism != batch.spec.parallelism {
        batch = edit(cluster, &batch, json!({"spec": {"parallelism": flags.parallelism}})).await?;
    }
    let mut retry = None;
    if flags.retry_failed {
        let wait = batch.hint("batch", "");
        ensure!(batch.condition(FINISHED).is_some(), "{} has not finished: `{wait}` waits for that", batch.title());
        retry = Some(random_word(8));
        batch = edit(cluster, &batch, json!({"metadata": {"annotations": {RETRY_FAILED_ANNOTATION: retry}}})).await?;
    }

    let (title, again, delete) = (batch.title(), batch.hint("batch", ""), hint_to_delete(&batch));
    let reminder = cleanup.defer(format!("leave {title}"), false, async move {
        screen::note(&format!("{title} goes on: `{again}` follows it, and `{delete}` deletes it"));
        Ok(())
    });
    let has_begun =
        |batch: &SandboxBatch| batch.checkpoint().is_some_and(|seen| retry.is_none() || seen.retry == retry);
    let is_decided =
        |batch: &SandboxBatch| Ok(has_begun(batch) || batch.phase() == Some(phase::PENDING) && is_stuck(batch));
    let batch = cluster.until(batch, "to start", is_decided).await?;
    if let (false, Some(refusal)) = (has_begun(&batch), batch.current_condition(STALLED)) {
        reminder.cancel();
        // Its spec cannot be edited, so it would only keep the name from the corrected command.
        if is_new {
            cluster.delete::<SandboxBatch>(&batch.name_any(), batch.uid()).await?;
        }
        bail!("{} cannot start: {}", batch.title(), refusal.message);
    }
    if flags.detach {
        reminder.cancel();
        return output::print(None, &(), &format!("{} has started", qualified(&batch))).await.map(|()| 0);
    }

    let meter = Meter::default();
    let has_ended = |batch: &SandboxBatch| Ok(batch.current_condition(FINISHED).is_some() || is_stuck(batch));
    let followed =
        cluster.follow(Lifetime::Unlimited, batch, "to finish", has_ended, |line, batch, _| meter.show(line, batch));
    let Some(batch) = followed.await? else {
        reminder.cancel();
        bail!("the batch was deleted before it had finished");
    };
    if batch.current_condition(FINISHED).is_none() {
        batch.ensure_can_be_ready()?;
    }
    reminder.cancel();
    conclude(&batch).await
}

fn is_stuck(batch: &SandboxBatch) -> bool {
    batch.current_condition(STALLED).is_some()
}

fn hint_to_delete(batch: &SandboxBatch) -> String {
    crate::args::hint(&format!("delete lbatch/{}", batch.name_any()), batch.namespace().as_deref())
}

/// Creates the batch and uploads its items. Says whether it is new.
async fn submit(
    cluster: &Cluster,
    mut request: Request,
    flags: &Batch,
    cleanup: &Cleanup,
) -> Result<(SandboxBatch, bool)> {
    request.complete(cluster, flags).await?;
    if let Some(existing) = cluster.find::<SandboxBatch>(&request.batch.name_any()).await? {
        let (title, delete) = (existing.title(), hint_to_delete(&existing));
        ensure!(
            request.has_made(&existing),
            "{title} exists, with other items or another job: choose another name, or delete it with `{delete}`"
        );
        screen::note(&format!("{title} exists already, so no item that has a result runs again"));
        if existing.checkpoint().is_none() {
            items::upload(cluster, &existing, &request.parts).await?;
        }
        return Ok((existing, false));
    }
    // Without its items it would wait for ever.
    let (batch, deletion) = cluster.create_temporary(request.batch, cleanup, true).await?;
    items::upload(cluster, &batch, &request.parts).await?;
    deletion.cancel();
    screen::note(&format!("{} created", qualified(&batch)));
    Ok((batch, true))
}

async fn edit(cluster: &Cluster, batch: &SandboxBatch, mut patch: Value) -> Result<SandboxBatch> {
    patch["metadata"]["uid"] = batch.uid().into();
    let (api, name, patch) = (cluster.api(), batch.name_any(), Patch::Merge(patch));
    let params = PatchParams { field_manager: Some(MANAGER.to_owned()), ..PatchParams::default() };
    cluster.repeat(|| api.patch(&name, &params, &patch)).await
}

async fn conclude(batch: &SandboxBatch) -> Result<Code> {
    output::print(None, &(), &format!("{}: {}", qualified(batch), progress::tally(batch))).await?;
    screen::note(&format!("`{}` has each item's result", batch.hint("results", "")));
    if batch.phase() == Some(phase::SUCCEEDED) {
        return Ok(0);
    }
    screen::note(&format!("`{}` runs those again that have not succeeded", batch.hint("batch", "--retry-failed")));
    Ok(FAILURE)
}
