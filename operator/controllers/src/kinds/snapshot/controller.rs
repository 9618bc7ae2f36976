//! What a SandboxSnapshot waits for, and what its changes mean to others.

use std::sync::Arc;

use jiff::Timestamp;
use lizard_crds::{Reason, Sandbox, SandboxSnapshot, SandboxSnapshotStatus, names::phase};
use lizard_runtime::{Cache, Clock, Controller, Key, Lane};

use super::{Action, Observed, Plan};
use crate::{
    admission::{AccountAdmission, Tenancy},
    kinds::common::{Occasion, PlanExt},
    object::{Cause, Object, State, Status, Verdict},
    ownership::snapshot::Record,
    quota::Quotas,
    settings::Settings,
    topic::{Topic, Topics},
};

pub struct SnapshotController {
    /// [`plan`](super::plan()), but for the simulation's broken planners.
    pub planner: fn(&Observed) -> Plan,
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
        let mut topics = Vec::new();
        topics.extend(record.id().map(|id| Topic::Remote(id.to_owned())));
        topics.extend(record.remote_name(object, &self.settings).map(Topic::Remote));
        if record.id().is_none()
            && let Some(name) = object.sandbox_name()
        {
            topics.push(Topic::Sandbox(Key::new(object.namespace(), name)));
        }
        topics
    }

    fn plan(&self, tenancy: &Tenancy, object: &Object<SandboxSnapshot>, (): &(), began: Timestamp) -> Plan {
        let sandbox = object.sandbox_name().and_then(|name| self.sandboxes.get(object.namespace(), name));
        let occasion = Occasion::new(&*self.clock, began);
        let observed = tenancy.with_inventory(|inventory| {
            Observed::gather(object, &tenancy.settings, inventory, sandbox.as_deref(), occasion)
        });
        (self.planner)(&observed).with_fields(|fields| fields.account = tenancy.account_in_status())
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
            self.quotas.mark_changed(object.namespace());
            self.topics.announce(&Topic::Snapshot(Key::new(object.namespace(), object.name())));
            if let Some(sandbox) = object.sandbox_name() {
                self.topics.announce(&Topic::DependentsOfSandbox(Key::new(object.namespace(), sandbox)));
            }
        }
    }
}
