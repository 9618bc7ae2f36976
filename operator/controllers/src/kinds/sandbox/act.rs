//! Takes the Sandbox planner's actions.

use std::{sync::Arc, time::Duration};

use kube::{Api, Resource};
use lizard_client::{Class, NewSandbox, SandboxId};
use lizard_crds::{
    Reason, Sandbox,
    names::{EMPTY_ENVIRONMENT, tag},
};
use lizard_daemon::{cluster, time::Moment};
use lizard_guest::{Progress, WorkStep};
use lizard_runtime::{Actor, Events};
use secrecy::ExposeSecret;
use tokio::time::timeout;

use super::{
    Action, ExitWatches, Job, NewFork, Notes, SandboxController, Transfers,
    action::Manner,
    env::Sources,
    guest,
    pod::{self, PodState},
    secret::{Purpose, SecretState},
    source,
};
use crate::{
    admission::Permit,
    object::{AsFailure, Cause, Failure, Object},
    ownership::{
        Bindings,
        provenance::{HistoryStore, RecordedFork},
    },
    quota::StartLedgers,
    remote::{Account, Call, CallPermit, PowerRequest, RemoteSandbox},
    store::StoreError,
};

/// How long a pause waits for a guest to say whether its job has ended.
const BRIEF_LOOK: Duration = Duration::from_secs(3);

/// Takes a Sandbox's actions, at Lizard and in the cluster.
pub struct SandboxActor {
    pub kube: kube::Client,
    pub events: Events,
    pub history: Arc<HistoryStore>,
    pub bindings: Arc<Bindings>,
    pub transfers: Transfers,
    pub exits: ExitWatches,
    pub start_ledgers: Arc<StartLedgers>,
}

impl Actor<SandboxController> for SandboxActor {
    async fn act(
        &self,
        object: &Object<Sandbox>,
        notes: &mut Notes,
        action: &Action,
        permit: Permit,
    ) -> Result<(), Failure> {
        match action {
            Action::ReadSources { sources, .. } => {
                drop(permit);
                notes.sources = Some(Sources::read(&self.kube, object.namespace(), sources).await?);
                Ok(())
            }
            Action::ReadEnvironments => {
                let (account, _) = permit.for_lizard()?;
                account.read_environments().await
            }
            Action::ReadPod => {
                notes.pod = Some(PodState::read(&self.kube, object).await);
                Ok(())
            }
            Action::Disown => {
                // A failure would end the pass, and with it the upkeep of the sandbox.
                let outcome = pod::disown(&self.kube, object).await;
                if let Err(failure) = &outcome {
                    self.events.publish(object.object_ref(&()), &failure.cause.warning());
                }
                notes.disowned = Some(outcome.is_ok());
                Ok(())
            }
            Action::Create(new) => {
                let (account, permit) = permit.for_lizard()?;
                let nonce = new.tags.get(tag::START).map_or("", String::as_str);
                account.inventory().unsent.forget(nonce);
                self.record_start(object, nonce).await?;
                send_create(&account, new, permit).await
            }
            Action::Fork(new) => {
                let (account, permit) = permit.for_lizard()?;
                account.inventory().unsent.forget(&new.tags.nonce);
                self.record_start(object, &new.tags.nonce).await?;
                self.fork(&account, new, permit).await
            }
            Action::Look => {
                let (account, _) = permit.for_lizard()?;
                account
                    .search_sandboxes(Call::Upkeep, |id| self.bindings.has(id), |id| self.history.fork_tags(id))
                    .await
            }
            Action::Get(id) => {
                let (account, permit) = permit.for_lizard()?;
                account.read_sandbox(permit, id).await?;
                account.inventory().tag_fork(id, |id| self.history.fork_tags(id));
                Ok(())
            }
            Action::SetDeadline { id, deadline } => {
                let (account, permit) = permit.for_lizard()?;

                let request = account.client.set_timeout(id, account.now().wait_until(*deadline));
                let answer = permit.send("set_timeout", request).await;
                let tried = Some(Box::new((object.generation(), account.now())));
                account.inventory().sandboxes.amend(id, |remote| remote.deadline_tried = tried);
                account.learn(
                    |inventory| &mut inventory.sandboxes,
                    id,
                    answer.map(|sandbox| Some(RemoteSandbox::with_deadline(sandbox, *deadline))),
                )
            }
            Action::Pause { id, request } | Action::Resume { id, request, .. } => {
                let (account, permit) = permit.for_lizard()?;
                self.exits.call_off(id);
                power(&account, permit, id, *request).await
            }
            Action::Inspect { guest, options, manner } => {
                let (account, permit) = permit.for_lizard()?;
                let inspected = Some(Box::new((object.generation(), account.now())));
                account.inventory().sandboxes.amend(&guest.id, |remote| remote.inspected = inspected);
                let inspection = guest::inspect(guest, &account, permit, options);
                let report = match manner {
                    Manner::Briefly => timeout(BRIEF_LOOK, inspection).await.unwrap_or(Ok(None))?,
                    Manner::Plainly | Manner::AwaitingExit => inspection.await?,
                };
                let progress = report.map(|report| report.progress);
                let is_at_work = matches!(progress, Some(Progress::Running(_) | Progress::Ready(WorkStep::Command)));
                if *manner == Manner::AwaitingExit && is_at_work {
                    self.exits.watch(account, object.namespace(), guest);
                }
                notes.report = report.map(|report| (guest.id.clone(), report));
                Ok(())
            }
            Action::Install { guest, options, work } => {
                let (account, permit) = permit.for_lizard()?;
                notes.report = guest::install(guest, &account, permit, options, work)
                    .await?
                    .map(|report| (guest.id.clone(), report));
                Ok(())
            }
            Action::CheckProcesses(guest) => {
                let (account, permit) = permit.for_lizard()?;
                guest::check_processes(guest, &account, permit, object.generation()).await
            }
            Action::ReadSecret(purpose) => {
                notes.secrets.insert(*purpose, purpose.read(&self.kube, object).await?);
                Ok(())
            }
            Action::ReserveSecret(purpose) => {
                notes.secrets.insert(*purpose, purpose.reserve(&self.kube, object).await?);
                Ok(())
            }
            Action::AdoptSecret(purpose, id) => {
                // A failure would end the pass, and keep the sandbox itself from being taken back.
                let state = purpose.adopt(&self.kube, object, id).await.unwrap_or_else(|failure| {
                    self.events.publish(object.object_ref(&()), &failure.cause.warning());
                    SecretState::Writable
                });
                notes.secrets.insert(*purpose, state);
                Ok(())
            }
            Action::SaveOutput { guest, step, stamp } => {
                let (account, permit) = permit.for_lizard()?;
                let Some(output) = guest::output(guest, &account, permit, *step).await? else { return Ok(()) };
                notes
                    .secrets
                    .insert(Purpose::Output, Purpose::Output.write(&self.kube, object, stamp, &[&output]).await?);
                Ok(())
            }
            Action::SaveResults(job) => {
                let (account, _) = permit.for_lizard()?;
                self.transfers.start(account, object.clone(), Job::clone(job));
                Ok(())
            }
            Action::CheckStore { store, max_age } => {
                let result = match self.transfers.stores().check(object.namespace(), store, *max_age).await {
                    Err(StoreError::Cluster(cause)) => return Err(Failure::without_effect(cause)),
                    result => result.map_err(|error| error.obstacle()),
                };
                notes.store_checks.push((store.clone(), result));
                Ok(())
            }
            Action::AbortUploads => {
                self.transfers.abort_uploads(object).await;
                notes.has_aborted_uploads = true;
                Ok(())
            }
            Action::StartDesktop { guest, screen, stamp } => {
                let (account, permit) = permit.for_lizard()?;
                let started =
                    permit.send("start_desktop", account.client.start_desktop(&guest.id, screen.width, screen.height));
                let Some(desktop) = account.settle(&guest.id, started.await).await? else { return Ok(()) };
                let urls = [&desktop.url, &desktop.view_only_url].map(|url| url.expose_secret().as_bytes());
                notes.secrets.insert(Purpose::Desktop, Purpose::Desktop.write(&self.kube, object, stamp, &urls).await?);
                Ok(())
            }
            Action::StartUpdateDesktop { id, screen } => {
                let (account, permit) = permit.for_lizard()?;
                let started =
                    permit.send("start_desktop", account.client.start_desktop(id, screen.width, screen.height));
                notes.started_desktop = account.settle(id, started.await).await?.map(|_| id.clone());
                Ok(())
            }
            Action::SaveUpdateOutput { guest, step, stamp, is_last_try } => {
                let (account, permit) = permit.for_lizard()?;
                let saving = async {
                    match guest::output(guest, &account, permit, *step).await? {
                        Some(output) => Purpose::UpdateOutput.write(&self.kube, object, stamp, &[&output]).await,
                        None => Ok(SecretState::Writable),
                    }
                };
                let state = match saving.await {
                    // Unlike a job's result, this output is not worth a sandbox that bills until a person acts.
                    Err(failure) if *is_last_try || failure.cause.reason == Reason::SecretRefused => {
                        self.events.publish(object.object_ref(&()), &failure.cause.warning());
                        SecretState::Writable
                    }
                    saved => saved?,
                };
                notes.secrets.insert(Purpose::UpdateOutput, state);
                Ok(())
            }
            Action::MakeCopy(original) => {
                source::make_copy(&self.kube, object, original).await?;
                notes.has_made_copy = true;
                Ok(())
            }
            Action::DeleteCopy(uid) => {
                source::delete_copy(&self.kube, object, uid).await?;
                notes.deleted_copy = Some(uid.clone());
                Ok(())
            }
            Action::Delete(id) => {
                self.exits.call_off(id);
                let (account, permit) = permit.for_lizard()?;
                account.delete_sandbox(permit, id).await
            }
            Action::DeleteObject => {
                delete_object(&self.kube, object).await?;
                notes.has_deleted_object = true;
                Ok(())
            }
        }
    }
}

impl SandboxActor {
    /// What the next leader has to know of a start, whatever becomes of its object, is stored before that is sent.
    async fn record_start(&self, object: &Object<Sandbox>, nonce: &str) -> Result<(), Failure> {
        if let Err(error) = self.history.record(nonce).await {
            return Err(Failure::without_effect(error.failure("record the start in the operator's Lease").cause));
        }
        self.start_ledgers.record(object.namespace()).await.map_err(Failure::without_effect)
    }

    async fn fork(&self, account: &Account, new: &NewFork, permit: CallPermit) -> Result<(), Failure> {
        let made = match permit.send("fork_sandbox", account.client.fork_sandbox(&new.source, new.timeout)).await {
            Ok(made) => made,
            Err(refusal) => {
                if matches!(refusal.error.class, Class::Busy | Class::NotFound) {
                    account.reread_sandbox(&new.source).await;
                }
                return Err(refusal.failure);
            }
        };
        let (id, now) = (made.id.clone(), account.now());
        account.inventory().sandboxes.heard(new.made(made, now), now);
        let recorded = RecordedFork { tags: new.tags.clone(), account: account.name.clone(), at: now };
        if let Err(error) = self.history.record_fork(&id, recorded).await {
            // Its deadline is near, so the binding does not wait.
            tracing::warn!(sandbox = id.as_str(), %error, "cannot record a fork in the operator's Lease yet");
        }
        Ok(())
    }
}

async fn send_create(account: &Account, new: &NewSandbox, permit: CallPermit) -> Result<(), Failure> {
    match permit.send("create_sandbox", account.client.create_sandbox(new)).await {
        Ok(made) => {
            account.inventory().made(new, made, account.now());
            account.announce(new.volume_id.clone().map(String::from));
            Ok(())
        }
        Err(refusal) => {
            if refusal.failure.may_have_happened {
                account.doubt_tags();
            }
            if let (Some(volume), Class::Busy | Class::NotFound) = (&new.volume_id, refusal.error.class) {
                account.reread_volume(volume).await;
            }
            if let (Some(snapshot), Class::Busy | Class::NotFound) = (&new.snapshot_id, refusal.error.class) {
                account.reread_snapshot(snapshot).await;
            }
            let is_about_environment =
                refusal.error.code.as_deref().is_some_and(|code| code.starts_with("SANDBOX_ENVIRONMENT"));
            if is_about_environment && new.environment.as_deref() == Some(EMPTY_ENVIRONMENT) {
                // It was we who named it, so no edit of the spec is needed for another try.
                account.forget_environments();
                let cause = Cause::new(Reason::LizardBusy, refusal.failure.cause.message);
                return Err(Failure { cause, ..refusal.failure });
            }
            Err(refusal.failure)
        }
    }
}

async fn power(account: &Account, permit: CallPermit, id: &SandboxId, request: PowerRequest) -> Result<(), Failure> {
    let answer = if request.is_pause {
        permit.send("pause_sandbox", account.client.pause_sandbox(id)).await
    } else {
        permit.send("resume_sandbox", account.client.resume_sandbox(id)).await
    };
    if answer.as_ref().is_err_and(|refusal| refusal.failure.may_have_happened) {
        account.reread_sandbox(id).await;
    }
    match account.settle(id, answer).await? {
        Some(()) => {
            account.learn(|inventory| &mut inventory.sandboxes, id, Ok(Some(RemoteSandbox::asked(id, request))))
        }
        None => Ok(()),
    }
}

async fn delete_object(kube: &kube::Client, object: &Object<Sandbox>) -> Result<(), Failure> {
    let unchanged = cluster::only_if(object.meta.uid.clone(), object.meta.resource_version.clone());
    let api = Api::<Object<Sandbox>>::namespaced(kube.clone(), object.namespace());
    match cluster::request(api.delete(object.name(), &unchanged)).await {
        // It has gone or changed, and the watch will say which.
        Ok(_) | Err(cluster::Error { code: Some(404 | 409), .. }) => Ok(()),
        Err(error) => Err(error.failure("delete the Sandbox")),
    }
}
