//! The Sandbox planner, and its actions as requests to the models.

use std::rc::Rc;

use lizard_client::{Class, Error, NewSandbox};
use lizard_controllers::{remote::{Call, RemoteSandbox}, admission::LizardAction as _, object::{Failure, Object}, kinds::{common::KindPlan, sandbox::{Action, Neighbours, Notes, Observed, Sources, secret::{Purpose, SecretState}}}, settings::Settings};
use lizard_crds::{Sandbox, SandboxSnapshot};
use lizard_daemon::time::Moment;
use lizard_guest::{Guest, InspectOptions, Progress};
use serde_json::json;

use crate::simulation::{cluster::{self, Cluster, SandboxSecret, Table}, promises, replica::{Actor, Pass}, users::SECRET, world::World};
use super::{Acted, Simulated, ask, cluster_failure, delete_sandbox, occasion, read_sandbox, read_volume, search, snapshot::read_snapshot};

/// Only the Sandbox `b` is ever a copy.
const COPY: cluster::Name = "b-source";

impl Simulated for Sandbox {
    type Notes = Notes;

    fn table(cluster: &mut Cluster) -> &mut Table<Self> {
        &mut cluster.sandboxes
    }

    fn plan(pass: &Pass<Self>) -> Plan<Self> {
        let (mut world, replica, object) = (pass.actor.sim.world(), &pass.actor.replica, &*pass.object);
        let occasion = occasion(&mut world, pass.began);
        let (cache, inventory) = (replica.cache.borrow(), replica.inventory.borrow());
        let snapshot = |name: String| cache.snapshots.objects.get(name.as_str()).map(Rc::as_ref);
        let neighbours = Neighbours {
            volume: object.volume_name().and_then(|name| cache.volumes.objects.get(name)).map(Rc::as_ref),
            volume_reserved_by: None,
            snapshot: object.snapshot_name().and_then(snapshot),
            copy: snapshot(object.copy_name()),
            original: object.original_name().and_then(|name| cache.sandboxes.objects.get(name)).map(Rc::as_ref),
        };
        let settings = Settings { rules: replica.books.borrow().rules().clone(), ..Settings::clone(&world.settings) };
        let observed = Observed::gather(object, &settings, &inventory, neighbours, &pass.notes, occasion);
        (world.run.planners.sandbox)(observed)
    }

    async fn act(pass: &mut Pass<'_, Self>, action: Action) -> Acted {
        let (actor, call) = (pass.actor, action.call());
        match action {
            Action::ReadSources { sources, .. } => pass.notes.sources = Some(Sources::holding(&sources, SECRET)),
            Action::Create(new) => {
                actor.sim.world().record_start(&new.tags[lizard_crds::names::tag::START]);
                promises::before_create(&mut actor.sim.world(), &pass.object, &new, pass.began);
                create(actor, call, new).await?;
            }
            Action::ReadPod | Action::Disown => unreachable!("no simulated Sandbox is owned by a Pod"),
            Action::ReadEnvironments => unreachable!("the simulated account has no environments"),
            Action::Look => search(actor, Call::Upkeep).await?,
            Action::Get(id) => read_sandbox(actor, &id).await?,
            Action::SetDeadline { id, deadline } => {
                let timeout = actor.sim.now().wait_until(deadline);
                let set = move |world: &mut World, id: &str| {
                    Ok(Some(RemoteSandbox::with_deadline(world.set_timeout(id, timeout)?, deadline)))
                };
                if let Err(failure) = ask(actor, call, |it| &mut it.sandboxes, &id, set).await {
                    let tried = Some((pass.object.generation(), actor.sim.now()));
                    actor.replica.inventory.borrow_mut().sandboxes.amend(&id, |known| known.deadline_tried = tried);
                    return Err(failure);
                }
            }
            Action::Pause { id, request } | Action::Resume { id, request, .. } => {
                actor.sim.world().audit.power_request_sent(request.is_pause);
                let switch = move |world: &mut World, id: &str| match request.is_pause {
                    true => world.pause(id),
                    false => world.resume(id).inspect(|()| promises::after_start(world)),
                };
                match settle(actor, call, &id, switch).await {
                    Ok(None) => {}
                    Ok(Some(())) => {
                        actor
                            .replica
                            .inventory
                            .borrow_mut()
                            .sandboxes
                            .heard(RemoteSandbox::asked(&id, request), actor.sim.now());
                    }
                    Err(failure) => {
                        if failure.may_have_happened {
                            let _ = read_sandbox(actor, &id).await;
                        }
                        return Err(failure);
                    }
                }
            }
            Action::Inspect { guest, orders } => {
                let inspected = Some((pass.object.generation(), actor.sim.now()));
                actor.replica.inventory.borrow_mut().sandboxes.amend(&guest.id, |known| known.inspected = inspected);
                inspect(pass, guest, orders, false).await?;
            }
            Action::Install { guest, orders, work } => {
                let there = guest.clone();
                match settle(actor, call, &guest.id, move |world, _| world.upload(&there, work.steps())).await? {
                    Some(()) => inspect(pass, guest, orders, true).await?,
                    None => pass.notes.report = None,
                }
            }
            Action::ReadSecret(purpose) | Action::ReserveSecret(purpose) => drop(read_secret(pass, purpose).await?),
            Action::SaveOutput { guest, stamp, .. } => {
                write_secret(pass, Purpose::Output, guest.id.to_string(), stamp).await?
            }
            Action::StartDesktop { guest, stamp, .. } => {
                write_secret(pass, Purpose::Desktop, guest.id.to_string(), stamp).await?
            }
            Action::MakeCopy(original) => {
                pass.request().await.map_err(|_| cluster_failure())?;
                let mut copy: Object<SandboxSnapshot> =
                    serde_json::from_value(json!(pass.object.copy_of(&original))).unwrap();
                copy.meta.namespace = pass.object.meta.namespace.clone();
                if cluster::get::<SandboxSnapshot>(&actor.sim, COPY).is_none() {
                    promises::on_write(&mut actor.sim.world(), &copy);
                    cluster::create(&actor.sim, COPY, copy);
                }
                pass.notes.has_made_copy = true;
            }
            Action::DeleteCopy(uid) => {
                pass.request().await.map_err(|_| cluster_failure())?;
                if let Some(copy) = cluster::get::<SandboxSnapshot>(&actor.sim, COPY).filter(|it| it.uid() == uid) {
                    promises::before_copy_delete(&mut actor.sim.world(), &copy);
                    cluster::change::<SandboxSnapshot>(&actor.sim, COPY, Object::delete);
                }
                pass.notes.deleted_copy = Some(uid);
            }
            Action::Delete(id) => delete_sandbox(actor, &id).await?,
            Action::DeleteObject => {
                if pass.request().await.map_err(|_| cluster_failure())?.resource_version() == pass.object.resource_version() {
                    cluster::change::<Self>(&actor.sim, pass.name(), Object::delete);
                }
                pass.notes.has_deleted_object = true;
            }
        }
        Ok(())
    }

    fn audit_write(world: &mut World, old: &Object<Self>, new: &Object<Self>) {
        promises::on_sandbox_write(world, old, new);
    }

    fn audit_notes(pass: &Pass<Self>) {
        if let Some((id, report)) = &pass.notes.report
            && let Progress::Exited(_, code) = report.progress
        {
            promises::on_result_seen(&mut pass.actor.sim.world(), &pass.object, id, code);
        }
    }
}

async fn create(actor: &Actor, call: Call, new: Box<NewSandbox>) -> Acted {
    let sent = new.clone();
    let made =
        actor.call(call, move |world| world.create_sandbox(&sent).inspect(|_| promises::after_start(world))).await?;
    if made.as_ref().is_err_and(|(error, _)| matches!(error.class, Class::Busy | Class::NotFound)) {
        if let Some(volume) = &new.volume_id {
            let _ = read_volume(actor, volume).await;
        }
        if let Some(snapshot) = &new.snapshot_id {
            let _ = read_snapshot(actor, snapshot).await;
        }
    }
    actor.replica.inventory.borrow_mut().made(&new, made.map_err(|it| it.1)?, actor.sim.now());
    Ok(())
}

/// A request that a sandbox has to be in the right state for, as `Account::settle` takes its answer.
async fn settle<T: 'static>(
    actor: &Actor,
    call: Call,
    id: &str,
    effect: impl FnOnce(&mut World, &str) -> Result<T, Error> + 'static,
) -> Result<Option<T>, Failure> {
    let (sent, asked_at) = (id.to_owned(), actor.sim.now());
    let (error, failure) = match actor.call(call, move |world| effect(world, &sent)).await? {
        Ok(value) => return Ok(Some(value)),
        Err(refusal) => refusal,
    };
    if error.class == Class::Busy {
        let _ = read_sandbox(actor, id).await;
    }
    actor.replica.inventory.borrow_mut().sandboxes.learn(id, Err((error.class, failure)), asked_at).map(|()| None)
}

async fn inspect(pass: &mut Pass<'_, Sandbox>, guest: Guest, orders: InspectOptions, takes_upload: bool) -> Acted {
    let id = guest.id.clone();
    let report = settle(pass.actor, Call::Upkeep, &id, move |world, _| world.inspect(&guest, &orders, takes_upload));
    pass.notes.report = report.await?.map(|report| (id.into(), report));
    pass.actor.sim.world().tell(format_args!("the guest says {:?}", pass.notes.report));
    Ok(())
}

async fn read_secret(pass: &mut Pass<'_, Sandbox>, purpose: Purpose) -> Result<SecretState, Failure> {
    pass.request().await.map_err(|_| cluster_failure())?;
    let state = match pass.actor.sim.world().cluster.sandbox_secrets.get(&(pass.name(), purpose)) {
        Some(SandboxSecret::Foreign) => SecretState::Foreign,
        Some(SandboxSecret::Written { owner_uid, stamp, .. }) if owner_uid == pass.object.uid() => {
            SecretState::Intact(stamp.clone())
        }
        _ => SecretState::Writable,
    };
    pass.notes.secrets.insert(purpose, state.clone());
    Ok(state)
}

/// Fetches what the Secret is to hold from the sandbox, and then writes it.
async fn write_secret(pass: &mut Pass<'_, Sandbox>, purpose: Purpose, sandbox_id: String, stamp: String) -> Acted {
    let fetched = settle(pass.actor, Call::Upkeep, &sandbox_id, |world, id| world.enter(id).map(drop)).await?;
    if fetched.is_none() || read_secret(pass, purpose).await? == SecretState::Foreign {
        return Ok(());
    }
    let mut world = pass.actor.sim.world();
    promises::on_write(&mut world, &pass.object);
    world.audit.saved_outputs.extend((purpose == Purpose::Output).then(|| sandbox_id.clone()));
    pass.notes.secrets.insert(purpose, SecretState::Intact(stamp.clone()));
    let secret = SandboxSecret::Written { owner_uid: pass.object.uid().to_owned(), stamp, sandbox_id };
    world.cluster.sandbox_secrets.insert((pass.name(), purpose), secret);
    Ok(())
}
