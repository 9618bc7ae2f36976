//! The part of a count that is about money: what each sandbox has run for, and may yet. Nothing here does I/O or reads
//! a clock. Where a time is in doubt, it takes the one that costs more.

use jiff::Timestamp;
use lizard_client::{State as Power, sizes};
use lizard_crds::Sandbox;
use lizard_daemon::time::Moment;

use super::{Charge, Claim, Commitment, Deadline, OVERRUN, Run, Subject, UnconfirmedRun};
use crate::{
    object::Object,
    ownership::sandbox::{Intent, Start},
    remote::{Owner, RemoteSandbox, Trace},
    settings::Settings,
};

/// A price may be this many times the expected one and still be the same, but for rounding.
const SAME_PRICE: f64 = 1.001;

#[derive(Default)]
pub struct Bills {
    pub runs: Vec<Run>,
    /// By id, or by nonce for creates that are open.
    pub commitments: Vec<(String, Commitment)>,
    pub deadlines: Vec<Deadline>,
    pub unconfirmed: Vec<UnconfirmedRun>,
}

/// What a count has found of one sandbox.
#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub id: &'a str,
    pub trace: Option<Trace<'a, RemoteSandbox>>,
    pub object: Option<&'a Object<Sandbox>>,
    pub size: &'a str,
    pub ended_at: Option<Timestamp>,
    /// Paused or resuming, in neither of which it bills.
    pub is_paused: bool,
}

impl Bills {
    pub fn count_sandbox(&mut self, found: Found, settings: &Settings, now: Timestamp) {
        let Found { id, trace, object, ended_at, is_paused, .. } = found;
        let record = trace.map(|trace| &trace.item.sandbox);
        let status = object.map(|object| &object.status);
        let start = object.and_then(|object| Intent::read(object).ok().flatten()).map(|intent| intent.detail);
        let request = start.as_ref().and_then(|start| start.deadline_asked);
        let usd_per_hour = found.price();

        // A request that is on its way counts, and so does the last one where Lizard has not told us of the sandbox.
        let held = trace.and_then(|trace| trace.item.deadline());
        let asked = request.filter(|request| held.is_none() || now < request.at.plus(settings.create_window));
        let deadline = held.max(asked.map(|request| request.deadline));
        let deadline = deadline.or_else(|| expiry_plus(object?, settings.deadline_horizon, settings));

        // A resume bills from when it was sent, however late it was seen to have worked.
        let (pause_time, resume_time) = status.map_or((None, None), |status| (status.pause_time, status.resume_time));
        let resume_asked = start.as_ref().and_then(|start| start.resume_asked);
        let is_resume_open = pause_time.is_some()
            && resume_asked.is_some_and(|at| Some(at) >= pause_time && resume_time < Some(at.whole()));
        let may_have_resumed = is_resume_open && record.is_none();
        // Until then a record that says "paused" may be an old one.
        let is_resume_recent = is_resume_open && resume_asked.is_some_and(|at| now < at.plus(settings.create_window));
        let is_off = is_paused && !(may_have_resumed && ended_at.is_some());
        let paused_at = is_off.then(|| pause_time.unwrap_or(Timestamp::MIN));

        // A status has whole seconds, and Lizard's clock may be off. The answer to our create came at the very time.
        let made_at = trace
            .filter(|trace| matches!(trace.item.owner, Owner::Sent(_) | Owner::Forked(_)))
            .and_then(|trace| trace.heard_at);
        let started = record.and_then(|record| record.started_at).or(made_at);
        self.runs.push(Run {
            id: id.to_owned(),
            usd_per_hour,
            started: started.max(status.and_then(|status| status.start_time)).unwrap_or(now).min(now),
            resumed: resume_asked.or(resume_time),
            until: [ended_at, paused_at, deadline.map(|deadline| deadline.plus(OVERRUN))].into_iter().flatten().min(),
            is_paused: is_paused && !may_have_resumed && !is_resume_recent,
            is_seen: trace.is_some(),
        });
        if ended_at.is_some() {
            return;
        }

        let unknown = now.plus(settings.deadline_horizon);
        if !is_paused {
            self.commitments.push((id.to_owned(), Commitment::running(usd_per_hour, now, deadline.unwrap_or(unknown))));
        } else if may_have_resumed || record.is_some_and(|record| record.state == Power::Resuming) {
            let revived = request.map_or(unknown, |request| now.plus(request.timeout()));
            self.commitments.push((id.to_owned(), Commitment::running(usd_per_hour, now, revived)));
        }
        if let (Some(at), false) = (held, is_paused) {
            let granted = object.map_or(at, |object| granted(object, start.as_ref(), usd_per_hour, settings));
            self.deadlines.push(Deadline { id: id.to_owned(), usd_per_hour, at, granted });
        }
    }

    /// Counts the `unseen` sandboxes that an open claim may yet start, resume or keep for longer.
    pub fn count_open(&mut self, claim: &Claim, unseen: u64, now: Timestamp) {
        let Some(charge) = claim.charge else { return };
        let thing = claim.subject.thing();
        self.commitments.push((thing.clone(), Commitment::of(claim, charge, unseen, now)));
        if !matches!(claim.subject, Subject::Deadline { .. }) {
            let usd_per_hour = charge.usd_per_hour * unseen as f64;
            self.unconfirmed.push(UnconfirmedRun { id: thing.clone(), usd_per_hour, since: claim.at });
        }
    }

    /// Counts the `unseen` creates of a claim whose window is over. A short-lived sandbox may have come and gone,
    /// and a fork has.
    pub fn count_closed(&mut self, claim: &Claim, unseen: u64) {
        let (Subject::Start { nonce, attempts }, Some(Charge { usd_per_hour, deadline, .. })) =
            (&claim.subject, claim.charge)
        else {
            return;
        };
        let (id, deadline) = match claim.unseen_lifetime {
            Some(lifetime) => (format!("{nonce}/{attempts}"), deadline.min(claim.at.plus(lifetime))),
            None => (nonce.clone(), deadline),
        };
        // An intent and a reservation may both tell of it.
        if unseen > 0 && deadline < claim.until && self.runs.iter().all(|run| run.id != id) {
            self.runs.push(Run {
                id,
                usd_per_hour: usd_per_hour * unseen as f64,
                started: claim.at,
                resumed: None,
                until: Some(deadline),
                is_paused: false,
                is_seen: true,
            });
        }
    }
}

impl Found<'_> {
    fn price(&self) -> f64 {
        let shown = || self.object?.status.price_per_hour.as_ref()?.parse().ok();
        let price = self.trace.and_then(|trace| trace.item.sandbox.price_per_hour).or_else(shown);
        price.filter(|price: &f64| price.is_finite() && *price >= 0.0).unwrap_or_else(|| sizes::likely_price(self.size))
    }
}

/// The end of its lifetime, and `slack` more if it is then to be paused, or else any time for saving its outputs.
fn expiry_plus(object: &Object<Sandbox>, slack: jiff::SignedDuration, settings: &Settings) -> Option<Timestamp> {
    let pauses = object.spec.as_ref().is_ok_and(|spec| spec.keeps_disk_at_expiry(&object.status));
    let status = &object.status;
    let has_results = status.output_store.is_some() || object.spec.as_ref().is_ok_and(|spec| !spec.outputs.is_empty());
    let expiry = status.expiration_time?;
    Some(match pauses {
        true => expiry.plus(slack),
        // Once its work has ended, the expiry in the status has that time already.
        false if has_results && !status.has_work_ended() => expiry.plus(settings.saving_time()),
        false => expiry,
    })
}

/// An unlimited lifetime promises no time at all. Nor does one that was let in at a lower price than Lizard then named.
fn granted(object: &Object<Sandbox>, start: Option<&Start>, usd_per_hour: f64, settings: &Settings) -> Timestamp {
    let expected = start.and_then(|start| start.deadline_asked).map(|request| request.usd_per_hour);
    if expected.is_some_and(|expected| usd_per_hour > expected * SAME_PRICE) {
        return Timestamp::MIN;
    }
    expiry_plus(object, settings.pause_margin(), settings).unwrap_or(Timestamp::MIN)
}
