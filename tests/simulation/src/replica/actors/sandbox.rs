//! The actions of a Sandbox.

use jiff::Timestamp;
use lizard_client::{Class, NewSandbox};
use lizard_controllers::{
    admission::Permit,
    kinds::sandbox::{
        Action, NewFork, Notes, SandboxController, Sources,
        secret::{Purpose, SecretState},
    },
    object::{AsFailure, Failure, Object},
    ownership::provenance::RecordedFork,
    remote::{Call, CallPermit, PowerRequest, RemoteSandbox},
};
use lizard_crds::{Sandbox, SandboxSnapshot, names::tag};
use lizard_daemon::time::Moment;
use lizard_guest::{Guest, InspectOptions, Progress};
use lizard_runtime::Actor;
use serde_json::json;

use super::transfer;
use crate::{
    promises::{self, SECRET},
    replica::{caller::Caller, turn::Turn},
    state::cluster::SandboxSecret,
    world::World,
};

impl Actor<SandboxController> for Turn<'_, SandboxController> {
    async fn act(
        &self,
        object: &Object<Sandbox>,
        notes: &mut Notes,
        action: &Action,
        permit: Permit,
    ) -> Result<(), Failure> {
        self.begin_action(object, action);
        match action {
            Action::ReadSources { sources, .. } => notes.sources = Some(Sources::holding(sources, SECRET)),
            Action::ReadPod | Action::Disown => unreachable!("no simulated Sandbox is owned by a Pod"),
            Action::ReadSecret(purpose) | Action::ReserveSecret(purpose) | Action::AdoptSecret(purpose, _) => {
                notes.secrets.insert(*purpose, self.read_secret(object, *purpose).await?);
            }
            Action::MakeCopy(original) => {
                self.make_copy(object, original).await?;
                notes.has_made_copy = true;
            }
            Action::DeleteCopy(uid) => {
                self.delete_copy(object, uid).await?;
                notes.deleted_copy = Some(uid.clone());
            }
            Action::CheckStore { store, .. } => {
                self.request().await.map_err(|error| error.failure("read the store's Secret"))?;
                notes.store_checks.push((store.clone(), transfer::reach_store(&self.sim().world())));
            }
            Action::AbortUploads => notes.has_aborted_uploads = true,
            Action::DeleteObject => {
                self.delete_object(object).await?;
                notes.has_deleted_object = true;
            }
            _ => return self.call_lizard(object, notes, action.clone(), permit).await,
        }
        Ok(())
    }
}

impl Turn<'_, SandboxController> {
    async fn call_lizard(
        &self,
        object: &Object<Sandbox>,
        notes: &mut Notes,
        action: Action,
        permit: Permit,
    ) -> Result<(), Failure> {
        let (caller, permit) = self.caller(permit)?;
        let account = &caller.account;
        match action {
            Action::ReadEnvironments => {
                caller.send(account.admit(Call::Upkeep)?, |_| Ok(())).await?;
                caller.learn_environments();
                Ok(())
            }
            Action::Create(new) => {
                let now = self.sim().now();
                account.inventory().unsent.forget(&new.tags[tag::START]);
                self.sim().world().history.record(&new.tags[tag::START], now);
                promises::before_create(&mut self.sim().world(), object, &new, caller.project, self.began);
                create(caller, permit, &new).await
            }
            Action::Fork(new) => {
                account.inventory().unsent.forget(&new.tags.nonce);
                let now = self.sim().now();
                self.sim().world().history.record(&new.tags.nonce, now);
                promises::before_fork(&mut self.sim().world(), object, &new, caller.project);
                fork(caller, permit, &new).await
            }
            Action::Look => caller.search_sandboxes(Call::Upkeep).await,
            Action::Get(id) => {
                caller.read_sandbox(permit, &id).await?;
                account.inventory().tag_fork(&id, |id| caller.fork_tags(id));
                Ok(())
            }
            Action::SetDeadline { id, deadline } => set_deadline(caller, permit, object, &id, deadline).await,
            Action::Pause { id, request } | Action::Resume { id, request, .. } => {
                power(caller, permit, object, &id, request).await
            }
            Action::Inspect { guest, options, .. } => {
                let inspected = Some(Box::new((object.generation(), account.now())));
                account.inventory().sandboxes.amend(&guest.id, |sandbox| sandbox.inspected = inspected);
                self.inspect(caller, permit, notes, (guest, options), false).await
            }
            Action::CheckProcesses(guest) => {
                let at = account.now();
                let check = |world: &mut World, id: &str| {
                    let now = world.now;
                    Ok(now < world.enter(id)?.busy_until)
                };
                let answer = caller.ask(permit, &guest.id, check).await;
                if let Some(is_busy) = caller.settle(&guest.id, answer).await? {
                    account
                        .inventory()
                        .sandboxes
                        .amend(&guest.id, |sandbox| sandbox.note_process_check(is_busy, object.generation(), at));
                }
                Ok(())
            }
            Action::Install { guest, options, work } => {
                let target = guest.clone();
                let uploaded = caller.ask(permit, &guest.id, move |world, _| world.upload(&target, work.steps())).await;
                if caller.settle(&guest.id, uploaded).await?.is_none() {
                    notes.report = None;
                    return Ok(());
                }
                self.inspect(caller, account.admit(Call::Upkeep)?, notes, (guest, options), true).await
            }
            Action::SaveOutput { ref guest, ref stamp, .. } | Action::StartDesktop { ref guest, ref stamp, .. } => {
                let fetched = caller.ask(permit, &guest.id, |world, id| world.enter(id).map(drop)).await;
                if caller.settle(&guest.id, fetched).await?.is_some() {
                    let purpose =
                        if matches!(action, Action::SaveOutput { .. }) { Purpose::Output } else { Purpose::Desktop };
                    notes.secrets.insert(purpose, self.write_secret(object, purpose, &guest.id, stamp).await?);
                }
                Ok(())
            }
            Action::SaveResults(job) => {
                let caller = self.shared.callers.iter().find(|other| other.account.name == account.name).unwrap();
                transfer::start(caller.clone(), object.clone(), *job);
                Ok(())
            }
            Action::StartUpdateDesktop { id, .. } => {
                let started = caller.ask(permit, &id, |world, id| world.enter(id).map(drop)).await;
                notes.started_desktop = caller.settle(&id, started).await?.map(|()| id);
                Ok(())
            }
            Action::SaveUpdateOutput { guest, stamp, is_last_try, .. } => {
                let saving = async {
                    let fetched = caller.ask(permit, &guest.id, |world, id| world.enter(id).map(drop)).await;
                    match caller.settle(&guest.id, fetched).await? {
                        Some(()) => self.write_secret(object, Purpose::UpdateOutput, &guest.id, &stamp).await,
                        None => Ok(SecretState::Writable),
                    }
                };
                let state = match saving.await {
                    Err(_) if is_last_try => SecretState::Writable,
                    saved => saved?,
                };
                notes.secrets.insert(Purpose::UpdateOutput, state);
                Ok(())
            }
            Action::Delete(id) => caller.delete_sandbox(permit, &id).await,
            other => unreachable!("{other:?} is not taken at Lizard"),
        }
    }

    async fn inspect(
        &self,
        caller: &Caller,
        permit: CallPermit,
        notes: &mut Notes,
        (guest, options): (Guest, InspectOptions),
        takes_upload: bool,
    ) -> Result<(), Failure> {
        let id = guest.id.clone();
        let answer = caller.ask(permit, &id, move |world, _| world.inspect(&guest, &options, takes_upload)).await;
        let report = caller.settle(&id, answer).await?;
        self.tell(format_args!("hears {report:?}"));
        if let Some(Progress::Exited(_, code)) = report.as_ref().map(|report| report.progress) {
            self.seen_result.replace(Some((id.to_string(), code)));
        }
        notes.report = report.map(|report| (id, report));
        Ok(())
    }

    async fn read_secret(&self, object: &Object<Sandbox>, purpose: Purpose) -> Result<SecretState, Failure> {
        self.request().await.map_err(|error| error.failure("read the Secret"))?;
        Ok(match self.sim().world().cluster.sandbox_secrets.get(&purpose.name(object)) {
            Some(SandboxSecret::Foreign) => SecretState::Foreign,
            Some(SandboxSecret::Written { owner_uid, stamp, .. }) if owner_uid == object.uid() => {
                SecretState::Intact(stamp.clone())
            }
            _ => SecretState::Writable,
        })
    }

    async fn write_secret(
        &self,
        object: &Object<Sandbox>,
        purpose: Purpose,
        id: &str,
        stamp: &str,
    ) -> Result<SecretState, Failure> {
        if self.read_secret(object, purpose).await? == SecretState::Foreign {
            return Ok(SecretState::Foreign);
        }
        let mut world = self.sim().world();
        promises::on_write(&mut world, object);
        if purpose == Purpose::Output {
            world.audit.saved_outputs.insert(id.to_owned());
        }
        let secret =
            SandboxSecret::Written { owner_uid: object.uid().into(), stamp: stamp.into(), sandbox_id: id.into() };
        world.cluster.sandbox_secrets.insert(purpose.name(object), secret);
        world.secret_has_changed(&purpose.name(object));
        Ok(SecretState::Intact(stamp.to_owned()))
    }

    async fn make_copy(&self, object: &Object<Sandbox>, original: &str) -> Result<(), Failure> {
        self.request().await.map_err(|error| error.failure("make the copy"))?;
        let mut copy: Object<SandboxSnapshot> = serde_json::from_value(json!(object.copy_of(original))).unwrap();
        copy.meta.namespace = object.meta.namespace.clone();
        let mut world = self.sim().world();
        if world.get::<SandboxSnapshot>(&object.copy_name()).is_none() {
            promises::on_write(&mut world, &copy);
            world.create(&object.copy_name(), copy);
        }
        Ok(())
    }

    async fn delete_copy(&self, object: &Object<Sandbox>, uid: &str) -> Result<(), Failure> {
        self.request().await.map_err(|error| error.failure("delete the copy"))?;
        let mut world = self.sim().world();
        if let Some(copy) = world.get::<SandboxSnapshot>(&object.copy_name()).filter(|copy| copy.uid() == uid) {
            promises::before_copy_delete(&mut world, &copy);
            world.change::<SandboxSnapshot>(copy.name(), Object::delete);
        }
        Ok(())
    }

    async fn delete_object(&self, object: &Object<Sandbox>) -> Result<(), Failure> {
        self.request().await.map_err(|error| error.failure("delete the Sandbox"))?;
        let mut world = self.sim().world();
        if world
            .get::<Sandbox>(object.name())
            .is_some_and(|current| current.resource_version() == object.resource_version())
        {
            world.change::<Sandbox>(object.name(), Object::delete);
        }
        Ok(())
    }
}

async fn create(caller: &Caller, permit: CallPermit, new: &NewSandbox) -> Result<(), Failure> {
    let (sent, project, account) = (new.clone(), caller.project, &caller.account);
    let effect =
        move |world: &mut World| world.create_sandbox(project, &sent).inspect(|_| promises::after_start(world));
    let made = caller.send(permit, effect).await;
    if made.as_ref().is_err_and(|refusal| matches!(refusal.error.class, Class::Busy | Class::NotFound)) {
        if let Some(volume) = &new.volume_id {
            caller.try_read(async |permit| caller.read_volume(permit, volume).await).await;
        }
        if let Some(snapshot) = &new.snapshot_id {
            caller.try_read(async |permit| caller.read_snapshot(permit, snapshot).await).await;
        }
    }
    account.inventory().made(new, made?, account.now());
    account.announce(new.volume_id.clone().map(String::from));
    Ok(())
}

async fn fork(caller: &Caller, permit: CallPermit, new: &NewFork) -> Result<(), Failure> {
    let (sent, project, account) = (new.clone(), caller.project, &caller.account);
    let effect =
        move |world: &mut World, _: &str| world.fork_sandbox(project, &sent).inspect(|_| promises::after_start(world));
    let made = caller.ask(permit, &new.source, effect).await;
    if made.as_ref().is_err_and(|refusal| matches!(refusal.error.class, Class::Busy | Class::NotFound)) {
        caller.try_read(async |permit| caller.read_sandbox(permit, &new.source).await).await;
    }
    let (made, now) = (made?, account.now());
    let recorded = RecordedFork { tags: new.tags.clone(), account: account.name.clone(), at: now };
    caller.sim.world().history.forks().record(&made.id, recorded);
    account.inventory().sandboxes.heard(new.made(made, now), now);
    Ok(())
}

async fn set_deadline(
    caller: &Caller,
    permit: CallPermit,
    object: &Object<Sandbox>,
    id: &str,
    deadline: Timestamp,
) -> Result<(), Failure> {
    let account = &caller.account;
    caller.sim.world().audit.renewals += 1;
    promises::before_move(&mut caller.sim.world(), object, id);
    let timeout = account.now().wait_until(deadline);
    let answer = caller.ask(permit, id, move |world, id| world.set_timeout(id, timeout)).await;
    let tried = Some(Box::new((object.generation(), account.now())));
    account.inventory().sandboxes.amend(id, |sandbox| sandbox.deadline_tried = tried);
    let answer = answer.map(|record| Some(RemoteSandbox::with_deadline(record, deadline)));
    account.learn(|inventory| &mut inventory.sandboxes, id, answer)
}

async fn power(
    caller: &Caller,
    permit: CallPermit,
    object: &Object<Sandbox>,
    id: &str,
    request: PowerRequest,
) -> Result<(), Failure> {
    caller.sim.world().audit.power_request_sent(request.is_pause);
    let in_flight = promises::before_power(&mut caller.sim.world(), object, id, request.is_pause);
    let effect = move |world: &mut World, id: &str| {
        promises::on_power(world, id, &in_flight);
        if request.is_pause { world.pause(id) } else { world.resume(id).inspect(|()| promises::after_start(world)) }
    };
    let answer = caller.ask(permit, id, effect).await;
    if answer.as_ref().is_err_and(|refusal| refusal.failure.may_have_happened) {
        caller.try_read(async |permit| caller.read_sandbox(permit, id).await).await;
    }
    match caller.settle(id, answer).await? {
        Some(()) => {
            caller.account.learn(|inventory| &mut inventory.sandboxes, id, Ok(Some(RemoteSandbox::asked(id, request))))
        }
        None => Ok(()),
    }
}
