//! What a Volume waits for, and how its actions are taken.

use std::{cell::RefCell, sync::Arc};

use jiff::Timestamp;
use lizard_client::Class;
use lizard_crds::{Reason, Sandbox, Volume};
use lizard_runtime::{Cache, Clock, Controller, Key, Lane};

use super::{Action, Adoptions, Observed, Plan, plan::plan};
use crate::{
    accounts::Accounts,
    admission::{AccountAdmission, InAccount, Permit, Tenancy},
    kinds::common::PlanExt,
    object::{Cause, Failure, Object},
    ownership::volume::Record,
    quota::Quotas,
    remote::Call,
    settings::Settings,
    topic::{Topic, Topics},
};

pub struct VolumeController {
    pub settings: Settings,
    pub clock: Arc<dyn Clock>,
    pub accounts: Arc<Accounts>,
    pub quotas: Arc<Quotas>,
    pub topics: Arc<Topics>,
    pub volumes: Cache<Object<Volume>>,
    /// Indexed by the Volumes that each may use.
    pub sandboxes: Cache<Object<Sandbox>>,
    pub adoptions: RefCell<Adoptions>,
}

impl Controller for VolumeController {
    type Object = Object<Volume>;
    type Action = Action;
    type Notes = ();
    type Admission = AccountAdmission;

    fn topics(&self, object: &Object<Volume>) -> Vec<Topic> {
        let mut topics = vec![
            Topic::UsersOfVolume(Key::new(object.namespace(), object.name())),
            Topic::Remote(object.remote_name(&self.settings)),
        ];
        if let Record::Bound { id, .. } = Record::read(object, &self.settings) {
            let account =
                self.accounts.get(Volume::membership(object, &self.quotas, &self.sandboxes).account.as_deref());
            let volume = account.and_then(|it| it.inventory().volumes.sighting(&id, Timestamp::MAX).last);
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

    fn plan(&self, tenancy: &Tenancy, object: &Object<Volume>, (): &(), began: Timestamp) -> Plan {
        let settings = &tenancy.settings;
        let mut users = self.sandboxes.indexed_by(object.namespace(), object.name());
        users.retain(|sandbox| sandbox.uses_volume(object.name(), settings));
        let mut observed = tenancy
            .with_inventory(|inventory| Observed::gather(object, settings, inventory, &users, began, self.clock.now()));
        // The plan is noted at once, so that of two Volumes that want the same volume, only one finds it free.
        let mut adoptions = object.existing_name().map(|_| self.adoptions.borrow_mut());
        if let Some((adoptions, found)) = adoptions.as_ref().zip(observed.namesake.as_ref()) {
            observed.is_taken = adoptions.is_taken(&found.id, object, &self.volumes.all());
        }
        let plan = plan(&observed);
        adoptions.iter_mut().for_each(|adoptions| adoptions.note(object, &plan));
        plan.with_fields(|fields| fields.account = tenancy.account_in_status())
    }

    async fn act(&self, _: &Object<Volume>, (): &mut (), action: &Action, permit: Permit) -> Result<(), Failure> {
        let (account, permit) = permit.for_lizard()?;
        let (client, project) = (&account.client, &account.project);
        match action {
            Action::Create(new) => {
                let made = permit.send("create_volume", client.create_volume(project, new)).await?;
                let is_as_asked = made.name == new.name;
                account.inventory().volumes.heard(made, Timestamp::now());
                is_as_asked.then_some(()).ok_or_else(|| not_done("named the volume otherwise"))
            }
            Action::Look => account.list_volumes(Call::Upkeep).await,
            Action::Get(id) => account.read_volume(permit, id).await,
            Action::Resize { id, size_gb } => {
                let answer = permit.send("resize_volume", client.resize_volume(project, &id.into(), *size_gb)).await;
                let has_grown = answer.as_ref().is_ok_and(|volume| volume.size_gb >= Some(*size_gb));
                account.learn(|it| &mut it.volumes, id, answer.map(Some))?;
                has_grown.then_some(()).ok_or_else(|| not_done("did not grow the volume"))
            }
            Action::Delete(id) => {
                let answer = permit.send("delete_volume", client.delete_volume(project, &id.into())).await;
                // Lizard's way of saying "attached" is not documented, so any refusal may mean that.
                if answer.as_ref().is_err_and(|it| matches!(it.error.class, Class::Busy | Class::Refused)) {
                    account.reread_volume(id).await;
                }
                account.learn(|it| &mut it.volumes, id, answer.map(|()| None))
            }
        }
    }

    fn lane(&self, object: &Object<Volume>) -> Lane {
        Lane::starts_if(object.status.volume_id.is_none())
    }

    fn changed(&self, old: Option<&Object<Volume>>, new: Option<&Object<Volume>>) {
        if let Some(object) = new.or(old) {
            self.quotas.stir(object.namespace());
            self.topics.announce(&Topic::Volume(Key::new(object.namespace(), object.name())));
        }
        if let Some(gone) = old.filter(|_| new.is_none())
            && let Some(name) = gone.existing_name()
        {
            self.adoptions.borrow_mut().forget(gone);
            self.topics.announce(&Topic::Remote(name.to_owned()));
        }
    }
}

/// An answer that leaves the plan as it was. As a failure it gets backoff, where a success would be repeated at once.
fn not_done(what: &str) -> Failure {
    let cause = Cause::new(Reason::LizardBusy, format!("Lizard answered, but {what}"));
    Failure { cause, may_have_happened: true, retry_at: None }
}
