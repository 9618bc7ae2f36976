//! What each kind's creates and resumes take from the quotas. After a change of leader, only the intents tell that.

use jiff::Timestamp;
use lizard_crds::{Sandbox, SandboxSnapshot, Volume, VolumeSpec};
use lizard_daemon::time::Moment;

use super::{Amounts, Charge, Claim, Subject};
use crate::{
    object::Object,
    ownership::{
        sandbox::{DeadlineRequest, Intent},
        snapshot, volume,
    },
    settings::Settings,
};

impl Object<Sandbox> {
    /// What the creates of `intent` may have made.
    pub fn start_claim(&self, intent: &Intent, settings: &Settings) -> Claim {
        let start = &intent.detail;
        let inherited = start.fork.as_ref().map(|source| &source.size);
        let size = start.size.as_ref().or(inherited).or(self.spec.as_ref().ok().and_then(|spec| spec.size.as_ref()));
        let subject = Subject::Start { nonce: start.nonce.clone(), attempts: intent.attempts };
        let amounts = Amounts::sandbox(size.unwrap_or(&start.defaults.size)).plus(Amounts::START);
        let charge = start.deadline_asked.map(|request| request.charge_from(intent.attempted_at));
        let unseen_lifetime = start.fork.is_some().then_some(settings.create_window);
        let window = start.window(settings.create_window);
        Claim { charge, unseen_lifetime, ..Claim::new(self, subject, amounts, intent.attempted_at, window) }
    }

    pub fn resume_claim(&self, at: Timestamp, settings: &Settings) -> Option<Claim> {
        let subject = Subject::Resume { id: self.status.sandbox_id.clone()? };
        let amounts = Amounts::sandbox(self.status.size.as_deref().unwrap_or_default());
        Some(Claim::new(self, subject, amounts, at, settings.create_window))
    }

    /// What its intent says has been asked for. With each claim comes the sandbox that it is known to have made.
    pub fn open_claims(&self, settings: &Settings) -> Vec<(Claim, Option<&str>)> {
        let Some(intent) = Intent::read(self).ok().flatten().filter(|intent| intent.detail.outcome.is_none()) else {
            return Vec::new();
        };
        let resume = intent.detail.resume_asked.and_then(|at| self.resume_claim(at, settings));
        let resume = resume.map(|claim| Claim {
            charge: intent.detail.deadline_asked.map(|request| request.charge_from(claim.at)),
            ..claim
        });
        let successor = intent.successor().map(|next| self.start_claim(&next, settings));
        let start = (self.start_claim(&intent, settings), self.status.sandbox_id.as_deref());
        resume.into_iter().chain(successor).map(|claim| (claim, None)).chain([start]).collect()
    }
}

impl DeadlineRequest {
    /// The same running time, asked for at `at`.
    fn charge_from(self, at: Timestamp) -> Charge {
        let deadline = at.plus(self.timeout());
        // An annotation can claim any price.
        Charge { usd_per_hour: self.usd_per_hour.clamp(0.0, 1e9), deadline, earliest: deadline }
    }
}

impl Object<Volume> {
    /// The room for a create or a resize.
    pub fn claim(&self, spec: &VolumeSpec, at: Timestamp, settings: &Settings) -> Claim {
        let subject = Subject::Volume { name: self.remote_name(settings) };
        Claim::new(self, subject, Amounts::volume(spec.size_gb), at, settings.create_window)
    }

    /// What its intent says has been asked for, and its status does not show yet.
    pub fn open_claim(&self, settings: &Settings) -> Option<Claim> {
        let intent =
            volume::Intent::read(self).ok()?.filter(|intent| self.status.volume_id.is_none() && !intent.detail.lost)?;
        Some(self.claim(self.spec.as_ref().ok()?, intent.attempted_at, settings))
    }
}

impl Object<SandboxSnapshot> {
    /// What the creates of `intent` may have made.
    pub fn claim(&self, intent: &snapshot::Intent, settings: &Settings) -> Claim {
        let subject =
            Subject::Snapshot { name: self.remote_name(settings, &intent.detail.nonce), attempts: intent.attempts };
        let window = settings.create_window.saturating_mul(snapshot::CREATE_WINDOWS);
        Claim::new(self, subject, Amounts::SNAPSHOT, intent.attempted_at, window)
    }

    pub fn open_claim(&self, settings: &Settings) -> Option<Claim> {
        snapshot::Intent::read(self)
            .ok()?
            .filter(|intent| intent.detail.outcome.is_none())
            .map(|intent| self.claim(&intent, settings))
    }
}
