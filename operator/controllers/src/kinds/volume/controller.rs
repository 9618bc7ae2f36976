//! The Volume controller.

mod deletion;
mod existing;
mod observe;
mod plan;
pub mod record;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use lizard_client::Class;
use lizard_crds::{Reason, Volume, VolumeSpec, VolumeStatus};

pub use self::{
    existing::Adoptions,
    observe::Observed,
    plan::{Action, Plan, plan},
    record::Record,
};
use crate::{
    account::{Call, Ticket},
    context::Context,
    runner::{Cause, Controlled, Failure, Key, Kind, Lane, Object, Topic},
    tenancy::{self, Membership, Tenancy},
};

impl Kind for Volume {
    type Spec = VolumeSpec;
    type Status = VolumeStatus;
    type Action = Action;
}

impl Controlled for Volume {
    type Notes = ();

    fn topics(context: &Context, object: &Object<Self>) -> Vec<Topic> {
        let mut topics = vec![
            Topic::UsersOfVolume(Key::new(object.namespace(), object.name())),
            Topic::Remote(object.remote_name(&context.settings)),
        ];
        if let Record::Bound { id, .. } = Record::read(object, &context.settings) {
            let account = context.accounts.get(Self::membership(context, object).account.as_deref());
            let volume = account.and_then(|it| it.holdings().volumes.sighting(&id, Timestamp::MAX).last);
            topics.extend(
                volume
                    .and_then(|volume| volume.attached_to)
                    .map(String::from)
                    .into_iter()
                    .chain([id])
                    .map(Topic::Remote),
            );
        }
        topics
    }

    fn membership(context: &Context, object: &Object<Self>) -> Membership {
        let (status, named) = (&object.status, object.spec.as_ref().ok().and_then(|spec| spec.account_ref.as_ref()));
        let choose =
            |earlier: Option<&str>| tenancy::choose(named, earlier, &context.policies.rules(object.namespace()));
        Membership::of(object, status.account.as_deref(), status.volume_id.is_some(), choose)
    }

    fn plan(context: &Context, tenancy: &Tenancy, object: &Object<Self>, (): &(), began: Timestamp) -> Plan {
        let settings = &tenancy.settings;
        let users =
            context.sandboxes.select(object.namespace(), |sandbox| sandbox.uses_volume(object.name(), settings));
        let mut observed =
            Observed::gather(object, settings, &tenancy.account.holdings(), &users, began, Timestamp::now());
        // Locked until the plan is noted, so that of two Volumes that want the same volume, only one finds it free.
        let mut adoptions = object.existing_name().map(|_| context.adoptions.lock());
        if let Some((adoptions, found)) = adoptions.as_ref().zip(observed.namesake.as_ref()) {
            observed.is_taken = adoptions.is_taken(&found.id, object, &context.volumes.all());
        }
        let plan = plan(&observed);
        adoptions.iter_mut().for_each(|adoptions| adoptions.note(object, &plan));
        plan.with_fields(|fields| fields.account = tenancy.shown())
    }

    async fn act(
        _: &Context,
        _: &Object<Self>,
        (): &mut (),
        action: &Action,
        ticket: Ticket<'_>,
    ) -> Result<(), Failure> {
        let account = ticket.account;
        let (client, project) = (&account.client, &account.project);
        match action {
            Action::Create(new) => {
                let made = ticket.send("create_volume", client.create_volume(project, new)).await?;
                let is_as_asked = made.name == new.name;
                account.holdings().volumes.heard(made, Timestamp::now());
                is_as_asked.then_some(()).ok_or_else(|| not_done("named the volume otherwise"))
            }
            Action::Look => account.list_volumes(Call::Upkeep).await,
            Action::Get(id) => account.read_volume(ticket, id).await,
            Action::Resize { id, size_gb } => {
                let answer = ticket.send("resize_volume", client.resize_volume(project, &id.into(), *size_gb)).await;
                let has_grown = answer.as_ref().is_ok_and(|volume| volume.size_gb >= Some(*size_gb));
                account.learn(|it| &mut it.volumes, id, answer.map(Some))?;
                has_grown.then_some(()).ok_or_else(|| not_done("did not grow the volume"))
            }
            Action::Delete(id) => {
                let answer = ticket.send("delete_volume", client.delete_volume(project, &id.into())).await;
                // Lizard's way of saying "attached" is not documented, so any refusal may mean that.
                if answer.as_ref().is_err_and(|it| matches!(it.error.class, Class::Busy | Class::Refused)) {
                    account.reread_volume(id).await;
                }
                account.learn(|it| &mut it.volumes, id, answer.map(|()| None))
            }
        }
    }

    fn lane(object: &Object<Self>) -> Lane {
        Lane::starts_if(object.status.volume_id.is_none())
    }

    fn changed(context: &Context, old: Option<&Object<Self>>, new: Option<&Object<Self>>) {
        if let Some(object) = new.or(old) {
            context.policies.stir(object.namespace());
            context.topics.announce(&Topic::Volume(Key::new(object.namespace(), object.name())));
        }
        if let Some(gone) = old.filter(|_| new.is_none())
            && let Some(name) = gone.existing_name()
        {
            context.adoptions.lock().forget(gone);
            context.topics.announce(&Topic::Remote(name.to_owned()));
        }
    }
}

/// An answer that leaves the plan as it was. As a failure it gets backoff, where a success would be repeated at once.
fn not_done(what: &str) -> Failure {
    let cause = Cause::new(Reason::LizardBusy, format!("Lizard answered, but {what}"));
    Failure { cause, may_have_happened: true, retry_at: None }
}
