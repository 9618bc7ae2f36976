//! What a Volume waits for, and what its changes mean to others.

use std::{cell::RefCell, sync::Arc};

use jiff::Timestamp;
use lizard_crds::{Sandbox, Volume};
use lizard_runtime::{Cache, Clock, Controller, Key, Lane};

use super::{Action, Adoptions, Observed, Plan};
use crate::{
    accounts::Accounts,
    admission::{AccountAdmission, InAccount, Tenancy},
    kinds::common::PlanExt,
    object::Object,
    ownership::volume::Record,
    quota::Quotas,
    settings::Settings,
    topic::{Topic, Topics},
};

pub struct VolumeController {
    /// [`plan`](super::plan()), but for the simulation's broken planners.
    pub planner: fn(&Observed) -> Plan,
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
            let volume = account.and_then(|account| account.inventory().volumes.sighting(&id, Timestamp::MAX).last);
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
        let plan = (self.planner)(&observed);
        if let Some(adoptions) = &mut adoptions {
            adoptions.note(object, &plan);
        }
        plan.with_fields(|fields| fields.account = tenancy.account_in_status())
    }

    fn lane(&self, object: &Object<Volume>) -> Lane {
        Lane::starts_if(object.status.volume_id.is_none())
    }

    fn changed(&self, old: Option<&Object<Volume>>, new: Option<&Object<Volume>>) {
        if let Some(object) = new.or(old) {
            self.quotas.mark_changed(object.namespace());
            self.topics.announce(&Topic::Volume(Key::new(object.namespace(), object.name())));
        }
        if let (Some(gone), None) = (old, new)
            && let Some(name) = gone.existing_name()
        {
            self.adoptions.borrow_mut().forget(gone);
            self.topics.announce(&Topic::Remote(name.to_owned()));
        }
    }
}
