//! Takes the Sandbox planner's actions.

use jiff::Timestamp;
use kube::{Api, Resource};
use lizard_client::{Class, NewSandbox};
use lizard_crds::{Reason, Sandbox, names::EMPTY_ENVIRONMENT};
use lizard_daemon::{cluster, time::Moment};
use secrecy::ExposeSecret;

use super::{
    Action, Notes,
    env::Sources,
    pod::{self, PodState},
    search,
    secret::Purpose,
    source,
};
use crate::{
    account::{Account, Call, Known, PowerRequest, Ticket},
    context::Context,
    runner::{AsFailure, Cause, Failure, Object},
};

pub async fn act(
    context: &Context,
    object: &Object<Sandbox>,
    notes: &mut Notes,
    action: &Action,
    ticket: Ticket<'_>,
) -> Result<(), Failure> {
    let account = ticket.account;
    match action {
        Action::ReadSources { sources, .. } => {
            drop(ticket);
            notes.sources = Some(Sources::read(&context.kube, object.namespace(), sources).await?);
            Ok(())
        }
        Action::ReadEnvironments => account.read_environments().await,
        Action::ReadPod => {
            notes.pod = Some(PodState::read(&context.kube, object).await);
            Ok(())
        }
        Action::Disown => {
            // A failure would end the pass, and with it the upkeep of the sandbox.
            let outcome = pod::disown(&context.kube, object).await;
            if let Err(failure) = &outcome {
                context.events.publish(object.object_ref(&()), &failure.cause, true);
            }
            notes.disowned = Some(outcome.is_ok());
            Ok(())
        }
        Action::Create(new) => create(account, new, ticket).await,
        Action::Look => search(context, account, Call::Upkeep).await,
        Action::Get(id) => account.read_sandbox(ticket, id).await,
        Action::SetDeadline { id, deadline } => {
            let id = &id.into();
            let request = account.client.set_timeout(id, Timestamp::now().wait_until(*deadline));
            let answer = ticket.send("set_timeout", request).await;
            let tried = Some((object.generation(), Timestamp::now()));
            account.holdings().sandboxes.amend(id, |known| known.deadline_tried = tried);
            account.learn(|it| &mut it.sandboxes, id, answer.map(|it| Some(Known::with_deadline(it, *deadline))))
        }
        Action::Pause { id, request } | Action::Resume { id, request, .. } => {
            power(account, ticket, id, *request).await
        }
        Action::Inspect { guest, orders } => {
            let inspected = Some((object.generation(), Timestamp::now()));
            account.holdings().sandboxes.amend(&guest.id, |known| known.inspected = inspected);
            notes.report = super::guest::inspect(guest, account, ticket, orders)
                .await?
                .map(|report| (guest.id.to_string(), report));
            Ok(())
        }
        Action::Install { guest, orders, work } => {
            notes.report = super::guest::install(guest, account, ticket, orders, work)
                .await?
                .map(|report| (guest.id.to_string(), report));
            Ok(())
        }
        Action::ReadSecret(purpose) => {
            notes.secrets.insert(*purpose, purpose.read(&context.kube, object).await?);
            Ok(())
        }
        Action::ReserveSecret(purpose) => {
            notes.secrets.insert(*purpose, purpose.reserve(&context.kube, object).await?);
            Ok(())
        }
        Action::SaveOutput { guest, step, stamp } => {
            let Some(output) = super::guest::output(guest, account, ticket, *step).await? else { return Ok(()) };
            notes
                .secrets
                .insert(Purpose::Output, Purpose::Output.write(&context.kube, object, stamp, &[&output]).await?);
            Ok(())
        }
        Action::StartDesktop { guest, screen, stamp } => {
            let started =
                ticket.send("start_desktop", account.client.start_desktop(&guest.id, screen.width, screen.height));
            let Some(desktop) = account.settle(&guest.id, started.await).await? else { return Ok(()) };
            let urls = [&desktop.url, &desktop.view_only_url].map(|url| url.expose_secret().as_bytes());
            notes.secrets.insert(Purpose::Desktop, Purpose::Desktop.write(&context.kube, object, stamp, &urls).await?);
            Ok(())
        }
        Action::MakeCopy(original) => {
            source::make_copy(&context.kube, object, original).await?;
            notes.has_made_copy = true;
            Ok(())
        }
        Action::DeleteCopy(uid) => {
            source::delete_copy(&context.kube, object, uid).await?;
            notes.deleted_copy = Some(uid.clone());
            Ok(())
        }
        Action::Delete(id) => account.delete_sandbox(ticket, id).await,
        Action::DeleteObject => {
            delete_object(context, object).await?;
            notes.has_deleted_object = true;
            Ok(())
        }
    }
}

async fn create(account: &Account, new: &NewSandbox, ticket: Ticket<'_>) -> Result<(), Failure> {
    match ticket.send("create_sandbox", account.client.create_sandbox(new)).await {
        Ok(made) => {
            account.holdings().made(new, made, Timestamp::now());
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

async fn power(account: &Account, ticket: Ticket<'_>, id: &str, request: PowerRequest) -> Result<(), Failure> {
    let answer = if request.is_pause {
        ticket.send("pause_sandbox", account.client.pause_sandbox(&id.into())).await
    } else {
        ticket.send("resume_sandbox", account.client.resume_sandbox(&id.into())).await
    };
    if answer.as_ref().is_err_and(|refusal| refusal.failure.may_have_happened) {
        account.reread_sandbox(id).await;
    }
    match account.settle(id, answer).await? {
        Some(()) => account.learn(|it| &mut it.sandboxes, id, Ok(Some(Known::asked(id, request)))),
        None => Ok(()),
    }
}

async fn delete_object(context: &Context, object: &Object<Sandbox>) -> Result<(), Failure> {
    let unchanged = cluster::only_if(object.meta.uid.clone(), object.meta.resource_version.clone());
    let api = Api::<Object<Sandbox>>::namespaced(context.kube.clone(), object.namespace());
    match cluster::request(api.delete(object.name(), &unchanged)).await {
        // It has gone or changed, and the watch will say which.
        Ok(_) | Err(cluster::Error { code: Some(404 | 409), .. }) => Ok(()),
        Err(error) => Err(error.failure("delete the Sandbox")),
    }
}
