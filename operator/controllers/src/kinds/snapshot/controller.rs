//! What a SandboxSnapshot waits for, and how its actions are taken.

use std::sync::Arc;

use jiff::Timestamp;
use lizard_client::Class;
use lizard_crds::{Reason, Sandbox, SandboxSnapshot, SandboxSnapshotStatus, names::phase};
use lizard_runtime::{Cache, Clock, Controller, Key, Lane};

use super::{Action, Observed, Plan, plan::plan};
use crate::{
    admission::{AccountAdmission, Permit, Tenancy},
    kinds::common::{Occasion, PlanExt},
    object::{Cause, Failure, Object, State, Status, Verdict},
    ownership::snapshot::Record,
    quota::Quotas,
    remote::Call,
    settings::Settings,
    topic::{Topic, Topics},
};

pub struct SnapshotController {
    pub settings: Settings,
    pub clock: Arc<dyn Clock>,
    pub quotas: Arc<Quotas>,
    pub topics: Arc<Topics>,
    pub sandboxes: Cache<Object<Sandbox>>,
}

impl Controller for SnapshotController {
    type Object = Object<SandboxSnapshot>;
    type Action = Action;
    type Notes = ();
    type Admission = AccountAdmission;

    fn topics(&self, object: &Object<SandboxSnapshot>) -> Vec<Topic> {
        let record = Record::read(object, &self.settings);
        let sandbox = object.sandbox_name().filter(|_| record.id().is_none());
        let remote = record.id().map(str::to_owned).into_iter().chain(record.remote_name(object, &self.settings));
        remote
            .map(Topic::Remote)
            .chain(sandbox.map(|name| Topic::Sandbox(Key::new(object.namespace(), name))))
            .collect()
    }

    fn plan(&self, tenancy: &Tenancy, object: &Object<SandboxSnapshot>, (): &(), began: Timestamp) -> Plan {
        let sandbox = object.sandbox_name().and_then(|name| self.sandboxes.get(object.namespace(), name));
        let occasion = Occasion::new(&*self.clock, began);
        let observed = tenancy.with_inventory(|inventory| {
            Observed::gather(object, &tenancy.settings, inventory, sandbox.as_deref(), occasion)
        });
        plan(&observed).with_fields(|fields| fields.account = tenancy.account_in_status())
    }

    async fn act(
        &self,
        _: &Object<SandboxSnapshot>,
        (): &mut (),
        action: &Action,
        permit: Permit,
    ) -> Result<(), Failure> {
        let (account, permit) = permit.for_lizard()?;
        match action {
            Action::Create { sandbox_id, name } => {
                let made =
                    permit.send("create_snapshot", account.client.create_snapshot(&sandbox_id.into(), name)).await;
                if made.as_ref().is_err_and(|it| matches!(it.error.class, Class::Busy | Class::NotFound)) {
                    account.reread_sandbox(sandbox_id).await;
                }
                // The answer is to our request, even if it leaves the name out.
                let made = lizard_client::Snapshot { name: name.clone(), ..made? };
                account.inventory().snapshots.heard(made, Timestamp::now());
                Ok(())
            }
            Action::Look => account.list_snapshots(Call::Upkeep).await,
            Action::Get(id) => account.read_snapshot(permit, id).await,
            Action::Delete(id) => {
                let answer = permit.send("delete_snapshot", account.client.delete_snapshot(&id.into())).await;
                account.learn(|it| &mut it.snapshots, id, answer.map(|()| None))
            }
        }
    }

    fn progress(object: &Object<SandboxSnapshot>, action: &Action) -> Option<Verdict<SandboxSnapshotStatus>> {
        let Action::Create { sandbox_id, .. } = action else { return None };
        let cause = Cause::new(Reason::Building, format!("Lizard is copying the files of sandbox {sandbox_id}"));
        Some(Verdict { state: State::Progressing, cause, fields: object.status.clone().in_phase(phase::BUILDING) })
    }

    fn lane(&self, object: &Object<SandboxSnapshot>) -> Lane {
        Lane::starts_if(object.status.snapshot_id.is_none())
    }

    fn changed(&self, old: Option<&Object<SandboxSnapshot>>, new: Option<&Object<SandboxSnapshot>>) {
        if let Some(object) = new.or(old) {
            self.quotas.stir(object.namespace());
            self.topics.announce(&Topic::Snapshot(Key::new(object.namespace(), object.name())));
        }
    }
}
