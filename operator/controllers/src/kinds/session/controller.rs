//! Gives each SandboxSession the output that it asks for, and deletes it when it is over.
//!
//! The deletion is only tidying. The gateway reads the same clock, and refuses a session that is over whether or not it is there.

use std::sync::Arc;

use jiff::Timestamp;
use kube::Api;
use lizard_crds::SandboxSessionStatus;
use lizard_daemon::cluster;
use lizard_runtime::{Actor, Clock, Controller, Managed, Unrestricted};
use tokio::sync::Semaphore;

use super::{
    object::Session,
    output::{Reader, Request},
};
use crate::{
    object::{AsFailure, Failure},
    store::Stores,
    topic::Topic,
};

/// Each may hold a few copies of a whole Secret.
const READS_AT_ONCE: usize = 4;

type Plan = lizard_runtime::Plan<Session, Action>;

#[derive(Clone, Debug)]
pub enum Action {
    /// Read what a Sandbox's job has written, and seal it.
    ReadOutput(Request),
    /// Delete the SandboxSession.
    Delete,
}

/// What actions have found out in this pass.
#[derive(Default)]
pub struct Notes {
    answer: Option<SandboxSessionStatus>,
    has_deleted: bool,
}

pub struct SessionController {
    pub clock: Arc<dyn Clock>,
}

impl Controller for SessionController {
    type Object = Session;
    type Action = Action;
    type Notes = Notes;
    type Admission = Unrestricted<Topic>;

    fn topics(&self, _: &Session) -> Vec<Topic> {
        Vec::new()
    }

    fn plan(&self, (): &(), object: &Session, notes: &Notes, _: Timestamp) -> Plan {
        plan(object, notes, self.clock.now())
    }
}

pub struct SessionActor {
    kube: kube::Client,
    stores: Arc<Stores>,
    reads: Semaphore,
}

impl SessionActor {
    pub fn new(kube: kube::Client, stores: Arc<Stores>) -> Self {
        Self { kube, stores, reads: Semaphore::new(READS_AT_ONCE) }
    }
}

impl Actor<SessionController> for SessionActor {
    async fn act(&self, object: &Session, notes: &mut Notes, action: &Action, (): ()) -> Result<(), Failure> {
        match action {
            Action::ReadOutput(request) => {
                let _turn = self.reads.acquire().await;
                let reader = Reader { kube: &self.kube, stores: &self.stores, namespace: object.namespace() };
                notes.answer = Some(reader.answer(request).await?);
            }
            Action::Delete => {
                let api = Api::<Session>::namespaced(self.kube.clone(), object.namespace());
                let same = cluster::only_if(Some(object.uid().to_owned()), None);
                match cluster::request(api.delete(object.name(), &same)).await {
                    Ok(_) | Err(cluster::Error { code: Some(404 | 409), .. }) => notes.has_deleted = true,
                    Err(error) => return Err(error.failure("delete a SandboxSession that is over")),
                }
            }
        }
        Ok(())
    }
}

fn plan(object: &Session, notes: &Notes, now: Timestamp) -> Plan {
    // Someone else's finalizer may hold it.
    if object.is_deleting() || notes.has_deleted {
        return Plan::rest();
    }
    // One that cannot be read opens nothing.
    let Some(session) = object.read().filter(|session| now < session.end()) else {
        return Plan::act(Action::Delete, ());
    };
    let plan = match (&session.spec.output_key, object.status(), &notes.answer) {
        (None, ..) | (_, Some(_), _) => Plan::rest(),
        (Some(_), None, Some(answer)) => Plan { verdict: Some(answer.clone()), ..Plan::rest() },
        (Some(key), None, None) => {
            let (sandbox, all_outputs) = (session.spec.sandbox_ref.clone(), session.spec.all_outputs == Some(true));
            let batch_items = session.spec.batch_items.clone();
            Plan::act(Action::ReadOutput(Request { sandbox, key: key.clone(), all_outputs, batch_items }), ())
        }
    };
    plan.until(session.end())
}
