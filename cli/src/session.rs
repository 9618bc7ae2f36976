//! Making a SandboxSession, and asking the operator through one for the output of a finished job.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use kube::{ResourceExt, runtime::wait::await_condition};
use lizard_crds::{
    PinnedReference, Sandbox, SandboxBatch, SandboxSession, SandboxSessionSpec, batch::Indexes, envelope,
    naming::with_suffix,
};
use ring::rand::{SystemRandom, generate};
use tokio::time::timeout;

use crate::{
    cleanup::Cleanup,
    cluster::{Cluster, Namespaced, cause},
    objects::{owned_by, random_word},
};

/// Enough for another replica of the operator to take over.
const LONGEST_HANDOVER: Duration = Duration::from_secs(60);

/// Makes a session, which the cleanup deletes, and returns it with its token.
pub async fn open(cluster: &Cluster, sandbox: &Sandbox, cleanup: &Cleanup) -> Result<(SandboxSession, String)> {
    let (session, token) = new(cluster, sandbox)?;
    Ok((cluster.create_temporary(session, cleanup, false).await?.0, token))
}

fn new(cluster: &Cluster, sandbox: &impl Namespaced) -> Result<(SandboxSession, String)> {
    let secret = generate::<[u8; 32]>(&SystemRandom::new()).map_err(|_| anyhow!("the system has no randomness"))?;
    let name = with_suffix(&sandbox.name_any(), &random_word(8));
    let token = SandboxSession::token(&cluster.namespace, &name, &BASE64_URL_SAFE_NO_PAD.encode(secret.expose()));
    let spec = SandboxSessionSpec {
        sandbox_ref: PinnedReference { name: sandbox.name_any(), uid: sandbox.uid().unwrap_or_default() },
        token_sha256: SandboxSession::hash(&token),
        lifetime: SandboxSession::LONGEST,
        output_key: None,
        all_outputs: None,
        batch_items: None,
    };
    Ok((SandboxSession { metadata: owned_by(sandbox, name), spec, status: None }, token))
}

/// What the operator kept of a Sandbox's log, or with `all_outputs` of all its results. This takes neither a gateway nor
/// the right to read Secrets.
pub async fn handed_over(
    cluster: &Cluster,
    sandbox: &Sandbox,
    all_outputs: bool,
    cleanup: &Cleanup,
) -> Result<Vec<u8>> {
    let (mut session, _token) = new(cluster, sandbox)?;
    session.spec.all_outputs = all_outputs.then_some(true);
    ask(cluster, session, cleanup).await
}

/// The same for some items of a batch that has a store.
pub async fn handed_over_items(
    cluster: &Cluster,
    batch: &SandboxBatch,
    items: Indexes,
    cleanup: &Cleanup,
) -> Result<Vec<u8>> {
    let (mut session, _token) = new(cluster, batch)?;
    session.spec.batch_items = Some(items.list(usize::MAX));
    ask(cluster, session, cleanup).await
}

async fn ask(cluster: &Cluster, mut session: SandboxSession, cleanup: &Cleanup) -> Result<Vec<u8>> {
    let key = envelope::Key::generate()?;
    session.spec.output_key = Some(key.public());
    let (session, deletion) = cluster.create_temporary(session, cleanup, false).await?;
    let (name, is_settled) =
        (session.name_any(), |seen: Option<&SandboxSession>| seen.is_none_or(|session| session.status.is_some()));
    let Ok(answered) = timeout(LONGEST_HANDOVER, await_condition(cluster.api(), &name, is_settled)).await else {
        bail!(
            "the operator did not hand over the output in {LONGEST_HANDOVER:?}: check that it runs, and that it is no \
             older than this plugin"
        );
    };
    let answered = answered.map_err(|error| anyhow!("cannot watch SandboxSession {name}: {}", cause(&error)))?;
    let status = answered.and_then(|session| session.status);
    let status = status.with_context(|| format!("SandboxSession {name} was deleted before it had the output"))?;
    // At once, since it may have a megabyte, and the command may go on to ask for a thousand more.
    if cluster.delete::<SandboxSession>(&name, session.uid()).await.is_ok() {
        deletion.cancel();
    }
    match status.output {
        Some(sealed) => Ok(key.open(&sealed)?),
        None => bail!("{}", status.message.unwrap_or_default()),
    }
}
