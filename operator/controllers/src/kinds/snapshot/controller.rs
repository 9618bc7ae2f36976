//! The SandboxSnapshot controller.

mod deletion;
mod observe;
mod plan;
pub mod record;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use lizard_client::Class;
use lizard_crds::{
    Reason, SandboxSnapshot, SandboxSnapshotSpec, SandboxSnapshotStatus,
    names::{OWN_ACCOUNT, phase},
};

pub use self::{
    observe::Observed,
    plan::{Action, Plan, plan},
    record::Record,
};
use crate::{
    account::{Call, Ticket},
    context::Context,
    runner::{Cause, Controlled, Failure, Key, Kind, Lane, Object, State, Status, Topic, Verdict},
    sandbox::Occasion,
    tenancy::{Membership, Tenancy},
};

impl Kind for SandboxSnapshot {
    type Spec = SandboxSnapshotSpec;
    type Status = SandboxSnapshotStatus;
    type Action = Action;
}

impl Controlled for SandboxSnapshot {
    type Notes = ();

    fn topics(context: &Context, object: &Object<Self>) -> Vec<Topic> {
        let record = Record::read(object, &context.settings);
        let sandbox = object.sandbox_name().filter(|_| record.id().is_none());
        let remote = record.id().map(str::to_owned).into_iter().chain(record.remote_name(object, &context.settings));
        remote
            .map(Topic::Remote)
            .chain(sandbox.map(|name| Topic::Sandbox(Key::new(object.namespace(), name))))
            .collect()
    }

    fn membership(context: &Context, object: &Object<Self>) -> Membership {
        Membership::of(object, object.status.account.as_deref(), object.status.snapshot_id.is_some(), |_| {
            let sandbox = object.sandbox_name().and_then(|name| context.sandboxes.get(object.namespace(), name));
            sandbox.and_then(|it| it.status.account.clone()).unwrap_or_else(|| OWN_ACCOUNT.to_owned())
        })
    }

    fn plan(context: &Context, tenancy: &Tenancy, object: &Object<Self>, (): &(), began: Timestamp) -> Plan {
        let sandbox = object.sandbox_name().and_then(|name| context.sandboxes.get(object.namespace(), name));
        let occasion = Occasion { now: Timestamp::now(), began, nonce: fastrand::u128(..) };
        let observed =
            Observed::gather(object, &tenancy.settings, &tenancy.account.holdings(), sandbox.as_deref(), occasion);
        plan(&observed).with_fields(|fields| fields.account = tenancy.shown())
    }

    async fn act(
        _: &Context,
        _: &Object<Self>,
        (): &mut (),
        action: &Action,
        ticket: Ticket<'_>,
    ) -> Result<(), Failure> {
        let account = ticket.account;
        match action {
            Action::Create { sandbox_id, name } => {
                let made =
                    ticket.send("create_snapshot", account.client.create_snapshot(&sandbox_id.into(), name)).await;
                if made.as_ref().is_err_and(|it| matches!(it.error.class, Class::Busy | Class::NotFound)) {
                    account.reread_sandbox(sandbox_id).await;
                }
                // The answer is to our request, even if it leaves the name out.
                let made = lizard_client::Snapshot { name: name.clone(), ..made? };
                account.holdings().snapshots.heard(made, Timestamp::now());
                Ok(())
            }
            Action::Look => account.list_snapshots(Call::Upkeep).await,
            Action::Get(id) => account.read_snapshot(ticket, id).await,
            Action::Delete(id) => {
                let answer = ticket.send("delete_snapshot", account.client.delete_snapshot(&id.into())).await;
                account.learn(|it| &mut it.snapshots, id, answer.map(|()| None))
            }
        }
    }

    fn progress(object: &Object<Self>, action: &Action) -> Option<Verdict<SandboxSnapshotStatus>> {
        let Action::Create { sandbox_id, .. } = action else { return None };
        let cause = Cause::new(Reason::Building, format!("Lizard is copying the files of sandbox {sandbox_id}"));
        Some(Verdict { state: State::Progressing, cause, fields: object.status.clone().in_phase(phase::BUILDING) })
    }

    fn lane(object: &Object<Self>) -> Lane {
        Lane::starts_if(object.status.snapshot_id.is_none())
    }

    fn changed(context: &Context, old: Option<&Object<Self>>, new: Option<&Object<Self>>) {
        if let Some(object) = new.or(old) {
            context.policies.stir(object.namespace());
            context.topics.announce(&Topic::Snapshot(Key::new(object.namespace(), object.name())));
        }
    }
}

impl Object<SandboxSnapshot> {
    pub fn sandbox_name(&self) -> Option<&str> {
        self.spec.as_ref().ok().map(|spec| spec.sandbox_ref.name.as_str())
    }
}
