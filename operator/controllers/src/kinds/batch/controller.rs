//! What a batch waits for, and the call of its planner.

use std::{rc::Rc, sync::Arc};

use jiff::Timestamp;
use lizard_crds::{Sandbox, SandboxBatch, SandboxSnapshot};
use lizard_runtime::{Cache, Clock, Controller, Key};

use super::{Action, BatchMemories, Notes, Observed, Plan, Record};
use crate::{
    admission::{AccountAdmission, Tenancy},
    kinds::common::Occasion,
    object::Object,
    topic::Topic,
};

pub struct BatchController {
    /// [`plan`](super::plan()), but for the simulation's broken planners.
    pub planner: fn(&Observed) -> Plan,
    pub clock: Arc<dyn Clock>,
    /// Indexed by [`index_terms`](crate::kinds::sandbox::index_terms).
    pub sandboxes: Cache<Object<Sandbox>>,
    pub snapshots: Cache<Object<SandboxSnapshot>>,
    pub memories: Rc<BatchMemories>,
}

impl Controller for BatchController {
    type Object = Object<SandboxBatch>;
    type Action = Action;
    type Notes = Notes;
    type Admission = AccountAdmission;

    fn topics(&self, object: &Self::Object) -> Vec<Topic> {
        let key = |name: &str| Key::new(object.namespace(), name);
        let mut topics = vec![Topic::ItemsOfBatch(key(object.name()))];
        if let Ok(spec) = &object.spec {
            topics.extend(spec.item_files().iter().map(|file| Topic::ConfigMap(key(&file.name))));
            topics.extend(spec.template_ref.iter().map(|template| Topic::Template(key(&template.name))));
        }
        topics
    }

    fn plan(&self, tenancy: &Tenancy, object: &Self::Object, notes: &Notes, began: Timestamp) -> Plan {
        let Self { sandboxes, snapshots, .. } = self;
        let occasion = Occasion::new(&*self.clock, began);
        let mut memory = self.memories.of(object.uid());
        memory.prune(occasion.now, |name| sandboxes.get(object.namespace(), name).is_some());
        let record = Record::read(object, &mut memory);
        if object.status.completion_time.is_some() {
            memory.rows.clear();
        }
        let settings = &tenancy.settings;
        (self.planner)(&Observed { object, settings, notes, occasion, record, memory: &memory, sandboxes, snapshots })
    }

    fn changed(&self, old: Option<&Self::Object>, new: Option<&Self::Object>) {
        if let (Some(gone), None) = (old, new) {
            self.memories.forget(gone.uid());
        }
    }
}
