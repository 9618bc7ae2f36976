//! The Sandbox planner, case by case. A case is a situation and the chain of plans that it leads to.

use std::collections::BTreeMap;

use lizard_client as lizard;
use lizard_client::{Class, NewSandbox, State as Power};
use lizard_crds::{
    OutputStore, Reason, Sandbox, SandboxSnapshot, Volume,
    names::{ABANDON_ANNOTATION, INTENT_ANNOTATION, RESTART_ANNOTATION},
};
use lizard_guest::{Progress, Report, WorkStep};
use lizard_runtime::FinalizerAndIntent;
use serde_json::{Value, json};

use super::plan;
use crate::{
    admission::EffectiveSettings,
    kinds::{
        common::{Obstacle, Occasion},
        sandbox::{
            Action, Dependent, Neighbours, Notes, Observed,
            secret::{Purpose, SecretState},
        },
    },
    object::{Cause, Failure, Object},
    remote::{Inventory, RemoteSandbox},
    testing::{self, at, lifetime},
};

#[derive(Clone)]
struct Case {
    object: Object<Sandbox>,
    volume: Option<Object<Volume>>,
    /// The SandboxSnapshot that the spec names, or that has the name of its copy.
    snapshot: Option<Object<SandboxSnapshot>>,
    dependents: Vec<Dependent>,
    has_unmoved_port: bool,
    /// The Sandbox that the spec names as its source.
    original: Option<Object<Sandbox>>,
    /// What the pass has found out. A new second is a new pass.
    report: Option<(lizard::SandboxId, Report)>,
    secrets: BTreeMap<Purpose, SecretState>,
    store_checks: Vec<(OutputStore, Result<(), Obstacle>)>,
    has_aborted_uploads: bool,
    started_desktop: Option<lizard::SandboxId>,
    settings: EffectiveSettings,
    inventory: Inventory,
    second: i64,
    last: Option<crate::kinds::sandbox::Plan>,
    sent: NewSandbox,
}

impl Case {
    fn applied(spec: Value) -> Self {
        let settings = testing::settings();
        let object = testing::object("a", spec);
        let inventory = Inventory::new(settings.create_window);
        Self {
            object,
            volume: None,
            snapshot: None,
            dependents: Vec::new(),
            has_unmoved_port: false,
            original: None,
            report: None,
            started_desktop: None,
            secrets: BTreeMap::new(),
            store_checks: Vec::new(),
            has_aborted_uploads: false,
            settings,
            inventory,
            second: 0,
            last: None,
            sent: NewSandbox::default(),
        }
    }

    /// Its create was sent at second 0, and nothing has been heard of it.
    fn creating(spec: Value) -> Self {
        let mut case = Self::applied(spec);
        case.expect(0, "hold Create");
        case
    }

    fn running(spec: Value) -> Self {
        let mut case = Self::creating(spec);
        case.inventory.made(&case.sent, case.sandbox("sb"), at(0));
        case.plans();
        assert_eq!(case.object.status.phase.as_deref(), Some("Running"));
        case
    }

    /// What the last create would make.
    fn sandbox(&self, id: &str) -> lizard::Sandbox {
        lizard::Sandbox {
            id: id.into(),
            started_at: Some(at(0)),
            deadline: Some(at(0) + self.sent.timeout),
            price_per_hour: Some(0.0162),
            tags: Some(self.sent.tags.clone()),
            ..Default::default()
        }
    }

    /// Plans until there is an action or nothing to do.
    fn plans(&mut self) -> String {
        let notes = Notes {
            report: self.report.clone(),
            secrets: self.secrets.clone(),
            store_checks: self.store_checks.clone(),
            has_aborted_uploads: self.has_aborted_uploads,
            started_desktop: self.started_desktop.clone(),
            ..Notes::default()
        };
        let now = at(self.second);
        let snapshot = self.snapshot.as_ref();
        let copy = snapshot.filter(|snapshot| snapshot.name() == self.object.copy_name());
        let occasion = Occasion { now, began: now, nonce: self.second as u128 };
        let neighbours = Neighbours {
            volume: self.volume.as_ref(),
            snapshot,
            copy,
            original: self.original.as_ref(),
            dependents: &self.dependents,
            has_unmoved_port: self.has_unmoved_port,
            ..Neighbours::default()
        };
        let (words, last) = self.object.follow_all(now, |object| {
            plan(&Observed::gather(object, &self.settings, &self.inventory, neighbours, &notes, occasion))
        });
        if let Some(Action::Create(new)) = last.attempt.as_ref().map(|attempt| &attempt.action) {
            self.sent = (**new).clone();
        }
        self.last = Some(last);
        words
    }

    fn plans_at(&mut self, second: i64) -> String {
        if std::mem::replace(&mut self.second, second) != second {
            (self.report, self.secrets, self.store_checks, self.started_desktop) = Default::default();
        }
        self.plans()
    }

    #[track_caller]
    fn expect(&mut self, second: i64, plans: &str) -> &mut Self {
        assert_eq!(self.plans_at(second), plans, "at second {second}");
        self
    }

    fn edit(&mut self, change: impl FnOnce(&mut Object<Sandbox>)) -> &mut Self {
        change(&mut self.object);
        self
    }

    fn set_lifetime(&mut self, text: &str) -> &mut Self {
        self.edit(|object| object.edit(|spec| spec.lifetime = Some(lifetime(text))))
    }

    fn set(&mut self, field: &str, value: Value) -> &mut Self {
        self.edit(|object| object.set(field, value))
    }

    /// Lizard answers the last create.
    fn is_made(&mut self, id: &str) -> &mut Self {
        let now = at(self.second);
        let sent = &self.sent;
        let made = lizard::Sandbox { started_at: Some(now), deadline: Some(now + sent.timeout), ..self.sandbox(id) };
        self.inventory.made(sent, made, now);
        self
    }

    /// Lizard answers for the sandbox with what it said last, but for `change`.
    fn hears(&mut self, second: i64, change: impl FnOnce(&mut lizard::Sandbox)) -> &mut Self {
        let last = self.inventory.sandboxes.sighting("sb", at(second)).last;
        let mut sandbox = last.map_or_else(|| self.sandbox("sb"), |remote| remote.sandbox);
        change(&mut sandbox);
        self.inventory.sandboxes.heard(RemoteSandbox::row(sandbox), at(second));
        self
    }

    fn is(&mut self, second: i64, state: Power) -> &mut Self {
        self.hears(second, |sandbox| sandbox.state = state)
    }

    /// It answers 404, and a later list lacks it.
    fn vanishes(&mut self, second: i64) -> &mut Self {
        let id = self.object.status.sandbox_id.clone().unwrap();
        let listed = at(second);
        self.inventory.sandboxes.take_list(vec![RemoteSandbox::row(self.sandbox(&id))], listed, listed);
        self.inventory.sandboxes.learn(&id, Err((Class::NotFound, ())), listed).unwrap();
        self.finds(second, &[])
    }

    /// The guest answers an inspection.
    fn says(&mut self, progress: Progress, restarts: u32) -> &mut Self {
        self.report = Some(("sb".into(), Report { progress, restarts }));
        self
    }

    /// A thorough search finds exactly these.
    fn finds(&mut self, second: i64, found: &[lizard::Sandbox]) -> &mut Self {
        self.inventory.sandboxes.take_list(
            found.iter().cloned().map(RemoteSandbox::record).collect(),
            at(second),
            at(second),
        );
        self.inventory.finish_search(at(second), |_| false);
        self
    }

    /// Lizard does what the last plan asked for.
    fn succeeds(&mut self) -> &mut Self {
        let now = at(self.second);
        match self.last.take().unwrap().attempt.unwrap().action {
            Action::Delete(id) => self.inventory.sandboxes.learn::<()>(&id, Ok(None), now).unwrap(),
            Action::SetDeadline { id, deadline } => {
                let moved = lizard::Sandbox { deadline: Some(deadline), ..self.sandbox(&id) };
                self.inventory.sandboxes.heard(RemoteSandbox::with_deadline(moved, deadline), now);
            }
            Action::Get(id) => self.inventory.sandboxes.heard(RemoteSandbox::record(self.sandbox(&id)), now),
            Action::Pause { id, request } | Action::Resume { id, request, .. } => {
                self.inventory.sandboxes.heard(RemoteSandbox::asked(&id, request), now);
            }
            Action::ReadSecret(purpose) | Action::ReserveSecret(purpose) => {
                drop(self.secrets.insert(purpose, SecretState::Writable))
            }
            Action::AdoptSecret(purpose, id) => drop(self.secrets.insert(purpose, SecretState::Intact(id + " stamp"))),
            Action::SaveOutput { stamp, .. } => drop(self.secrets.insert(Purpose::Output, SecretState::Intact(stamp))),
            Action::StartDesktop { stamp, .. } => {
                self.secrets.insert(Purpose::Desktop, SecretState::Intact(stamp));
            }
            Action::SaveResults(job) => self.inventory.sandboxes.amend("sb", |remote| remote.begin_transfer(job.boot)),
            Action::AbortUploads => self.has_aborted_uploads = true,
            Action::StartUpdateDesktop { id, .. } => self.started_desktop = Some(id),
            Action::SaveUpdateOutput { stamp, .. } => {
                self.secrets.insert(Purpose::UpdateOutput, SecretState::Intact(stamp));
            }
            Action::MakeCopy(original) => {
                let copy = json!(self.object.copy_of(&original));
                self.snapshot = Some(serde_json::from_value(copy).unwrap());
            }
            Action::DeleteCopy(_) => self.snapshot = None,
            other => panic!("{other:?}"),
        }
        self
    }

    fn answers_404(&mut self) -> &mut Self {
        self.inventory.sandboxes.learn("sb", Err((Class::NotFound, ())), at(self.second)).unwrap();
        self
    }

    fn is_refused(&mut self) -> &mut Self {
        self.fails(Reason::Refused)
    }

    fn fails(&mut self, reason: Reason) -> &mut Self {
        self.fails_with(Cause::new(reason, "no"))
    }

    fn fails_with(&mut self, cause: Cause) -> &mut Self {
        if let Some(Action::SetDeadline { id, .. }) =
            self.last.as_ref().and_then(|plan| plan.attempt.as_ref()).map(|attempt| &attempt.action)
        {
            let tried = Some(Box::new((self.object.generation(), at(self.second))));
            self.inventory.sandboxes.amend(id, |remote| remote.deadline_tried = tried);
        }
        let failure = Failure { cause, may_have_happened: false, retry_at: None };
        let (verdict, metadata) = self.last.take().unwrap().attempt.unwrap().aftermath(&failure);
        self.object.follow(&super::Plan { verdict, metadata, ..super::Plan::rest() }, at(self.second));
        self
    }

    fn restarts(&mut self) -> &mut Self {
        self.inventory = Inventory::new(self.settings.create_window);
        self
    }
}

mod accounts;
mod booting;
mod budgeting;
mod copying;
mod ending;
mod forking;
mod governing;
mod messages;
mod owning;
mod pausing;
mod replacing;
mod rolling;
mod saving;
mod sleeping;
mod starting;
mod storing;
