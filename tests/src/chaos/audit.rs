//! Compares Lizard with the cluster. Nothing here does I/O, so tests can hand it doctored evidence.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use lizard_crds::names::{RESTART_ANNOTATION, phase, tag};
use lizard_emulator::control::{Call, Operation, Sandbox, State};

use super::history::{History, Trace, is_deleting, is_lost_fork};
use super::work::fork_name;
use crate::{EXPOSED_PORT, Object, SANDBOX, SNAPSHOT, VOLUME};

/// Status has whole seconds, and a deadline is sent as a span of time, which starts when the call arrives.
const DEADLINE_SLACK: SignedDuration = SignedDuration::from_secs(10);

/// A row of the table. Each must be 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    LeakedSandbox,
    LeakedVolume,
    LeakedSnapshot,
    LeakedPort,
    ReleasedEarly,
    BoundTwice,
    StartedTwice,
    WrongResult,
    ForeignTouched,
    StuckFinalizer,
    WrongState,
}

impl Check {
    pub const ROWS: [(Self, &str); 11] = [
        (Self::LeakedSandbox, "Leaked sandboxes"),
        (Self::LeakedVolume, "Leaked volumes"),
        (Self::LeakedSnapshot, "Leaked snapshots"),
        (Self::LeakedPort, "Leaked open ports"),
        (Self::ReleasedEarly, "Sandboxes that outlived their object"),
        (Self::BoundTwice, "Bound twice"),
        (Self::StartedTwice, "Steps started twice in one boot"),
        (Self::WrongResult, "Jobs with a wrong or missing result"),
        (Self::ForeignTouched, "Foreign things touched"),
        (Self::StuckFinalizer, "Stuck finalizers"),
        (Self::WrongState, "Objects wrongly Lost, missing or stale"),
    ];
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub check: Check,
    pub detail: String,
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The objects of all four kinds.
    pub objects: Vec<Object>,
    /// The phase of each object that should exist, by name.
    pub expected: BTreeMap<String, &'static str>,
    pub lizard: State,
    /// Lizard before the operator started, when all in it was foreign.
    pub foreign: State,
    pub history: History,
    /// Every call since the operator started.
    pub calls: Vec<Call>,
    /// What the steps of each Sandbox have written down, by its name.
    pub ledgers: BTreeMap<String, String>,
}

fn findings(check: Check, details: impl IntoIterator<Item = String>) -> impl Iterator<Item = Finding> {
    details.into_iter().map(move |detail| Finding { check, detail })
}

fn owner(sandbox: &Sandbox) -> &str {
    sandbox.tags.get(tag::NAME).map_or("nobody", String::as_str)
}

/// The name of the Sandbox that it was made for.
fn made_for(sandbox: &Sandbox) -> String {
    if sandbox.forked_from.is_some() { fork_name(owner(sandbox)) } else { owner(sandbox).to_owned() }
}

impl Evidence {
    pub fn audit(&self) -> Vec<Finding> {
        let mut all = self.unsettled();
        all.extend(findings(Check::ReleasedEarly, self.released_early()));
        all.extend(findings(Check::BoundTwice, self.bound_twice()));
        all.extend(findings(Check::StartedTwice, self.started_twice()));
        all.extend(findings(Check::WrongResult, self.wrong_results()));
        all.extend(findings(Check::ForeignTouched, self.foreign_touched()));
        let blunders =
            self.history.0.iter().filter_map(|(name, record)| Some(format!("{name} {}", record.blunder.as_ref()?)));
        all.extend(findings(Check::WrongState, blunders.chain(self.unreplaced()).chain(self.idle_servers())));
        all
    }

    /// The findings that the operator may yet mend. They need no `history`, `calls` or `ledgers`.
    pub fn unsettled(&self) -> Vec<Finding> {
        findings(Check::LeakedSandbox, self.leaked_sandboxes())
            .chain(findings(Check::LeakedVolume, self.leaked_volumes()))
            .chain(findings(Check::LeakedSnapshot, self.leaked_snapshots()))
            .chain(findings(Check::LeakedPort, self.leaked_ports()))
            .chain(findings(Check::StuckFinalizer, self.stuck_finalizers()))
            .chain(findings(Check::WrongState, self.wrong_states()))
            .collect()
    }

    /// Every sandbox that the operator has made, with the time of its end if it has ended.
    pub(super) fn made(&self) -> impl Iterator<Item = (&Sandbox, Option<Timestamp>)> {
        let ended = self.lizard.ended_sandboxes.iter().map(|ended| (&ended.last, Some(ended.at)));
        let all = self.lizard.sandboxes.iter().map(|sandbox| (sandbox, None)).chain(ended);
        all.filter(|(sandbox, _)| self.foreign.sandbox(&sandbox.id).is_none())
    }

    fn running(&self) -> impl Iterator<Item = &Sandbox> {
        self.made().filter_map(|(sandbox, end)| end.is_none().then_some(sandbox))
    }

    /// The objects of a kind that have a right to something at Lizard.
    fn claimants(&self, kind: &str) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(move |object| object["kind"] == kind && !is_over(object))
    }

    fn leaked_sandboxes(&self) -> Vec<String> {
        let claimed: BTreeSet<_> = self.claimants(SANDBOX.name).map(Object::id).collect();
        let leaked = self.running().filter(|sandbox| !claimed.contains(sandbox.id.as_str()));
        leaked.map(|sandbox| format!("{}, made for {}", sandbox.id, made_for(sandbox))).collect()
    }

    fn leaked_volumes(&self) -> Vec<String> {
        let claimed: BTreeSet<_> = self.claimants(VOLUME.name).map(Object::id).collect();
        let ours = self.lizard.volumes.iter().filter(|volume| self.foreign.volume(&volume.id).is_none());
        ours.filter(|volume| !claimed.contains(volume.id.as_str()))
            .map(|volume| format!("{}, named {}", volume.id, volume.name))
            .collect()
    }

    fn leaked_snapshots(&self) -> Vec<String> {
        let claimed: BTreeSet<_> = self.claimants(SNAPSHOT.name).map(Object::id).collect();
        let ours = self.lizard.snapshots.iter().filter(|snapshot| self.foreign.snapshot(&snapshot.id).is_none());
        ours.filter(|snapshot| !claimed.contains(snapshot.id.as_str()))
            .map(|snapshot| format!("{}, named {}", snapshot.id, snapshot.name))
            .collect()
    }

    fn leaked_ports(&self) -> Vec<String> {
        let claimed: BTreeSet<_> = self.claimants(EXPOSED_PORT.name).map(port_of).collect();
        self.open_ports().difference(&claimed).map(|(name, port)| format!("port {port} of {name}")).collect()
    }

    fn open_ports(&self) -> BTreeSet<(&str, u64)> {
        self.running().flat_map(|sandbox| sandbox.ports.iter().map(|&port| (owner(sandbox), u64::from(port)))).collect()
    }

    fn stuck_finalizers(&self) -> Vec<String> {
        let is_stuck = |object: &&Object| object.has_finalizer() && is_over(object);
        self.objects.iter().filter(is_stuck).map(describe).collect()
    }

    fn wrong_states(&self) -> Vec<String> {
        let present: BTreeSet<_> = self.objects.iter().map(Object::name).collect();
        let missing = self.expected.keys().filter(|name| !present.contains(name.as_str()));
        let open_ports = self.open_ports();
        let wrong = self.objects.iter().filter(|object| !is_deleting(object)).filter_map(|object| {
            let flaw = match self.expected.get(object.name()) {
                None => "should have gone".to_owned(),
                Some(_) if is_lost_fork(object) => return None,
                Some(&phase) if object.phase() != phase => format!("should be {phase}"),
                Some(_) if !object.is_observed() => "has an edit that was not seen".to_owned(),
                Some(&(phase::RUNNING | phase::PAUSED)) => self.flaw_of_sandbox(object)?.to_owned(),
                Some(_) if object["kind"] == SNAPSHOT.name => self.flaw_of_snapshot(object)?.to_owned(),
                Some(&(phase::ATTACHED | phase::AVAILABLE)) => self.flaw_of_volume(object)?.to_owned(),
                Some(&phase::EXPOSED) if !open_ports.contains(&port_of(object)) => "is closed at Lizard".to_owned(),
                Some(_) => return None,
            };
            Some(format!("{}, and {flaw}", describe(object)))
        });
        missing.map(|name| format!("{name} is missing")).chain(wrong).collect()
    }

    fn flaw_of_sandbox(&self, object: &Object) -> Option<&str> {
        let Some(sandbox) = self.lizard.sandbox(object.id()) else { return Some("has no sandbox") };
        let volume = self.objects.iter().find(|volume| volume.name() == object.text("/spec/volumeRef/name"));
        let is_off = |deadline: Timestamp| {
            object.time("/status/expirationTime").is_ok_and(|time| time.duration_since(deadline).abs() > DEADLINE_SLACK)
        };
        if made_for(sandbox) != object.name() {
            Some("has another's sandbox")
        } else if !sandbox.status.eq_ignore_ascii_case(object.phase()) {
            Some("has another status at Lizard")
        } else if object["status"]["observedRestart"] != object["metadata"]["annotations"][RESTART_ANNOTATION] {
            Some("has a restart that was not seen")
        } else if sandbox.volume.as_deref() != volume.map(Object::id) {
            Some("has the wrong volume")
        } else if sandbox.tags.get("edited").map_or("", String::as_str) != object.text("/spec/tags/edited") {
            Some("has the sandbox of an earlier spec")
        } else if object["status"]["lifetime"] != object["spec"]["lifetime"] || sandbox.deadline.is_none_or(is_off) {
            Some("has the wrong deadline")
        } else {
            None
        }
    }

    fn flaw_of_volume(&self, object: &Object) -> Option<&str> {
        let Some(volume) = self.lizard.volume(object.id()) else { return Some("has no volume") };
        (object["spec"]["sizeGB"] != volume.size_gb).then_some("has the wrong size")
    }

    fn flaw_of_snapshot(&self, object: &Object) -> Option<&str> {
        self.lizard.snapshot(object.id()).is_none_or(|snapshot| snapshot.status != "ready").then_some("has no snapshot")
    }

    fn unreplaced(&self) -> Vec<String> {
        let is_old = |object: &&Object| {
            self.history
                .0
                .get(object.name())
                .and_then(|record| record.replaced.as_ref())
                .is_some_and(|replaced| replaced.contains(object.id()))
        };
        self.objects
            .iter()
            .filter(is_old)
            .map(|object| format!("{} still has {}", object.name(), object.id()))
            .collect()
    }

    /// Leaks of the finalizer's, which the sweeper would otherwise hide. Where the finalizer had no say, the sandbox
    /// is rightly the sweeper's.
    fn released_early(&self) -> Vec<String> {
        let early = self.made().filter_map(|(sandbox, end)| {
            let trace = self.history.0.get(&made_for(sandbox));
            let gone_at = trace.filter(|trace| !trace.was_stripped && !trace.was_outrun)?.gone_at?;
            let is_early = end.is_none_or(|end| end > gone_at);
            is_early.then(|| format!("{} still ran when {} had gone, at {gone_at}", sandbox.id, made_for(sandbox)))
        });
        early.collect()
    }

    fn bound_twice(&self) -> Vec<String> {
        let mut holders = BTreeMap::<_, Vec<_>>::new();
        let mut twice = Vec::new();
        for (name, trace) in &self.history.0 {
            trace.ids.iter().for_each(|id| holders.entry(id).or_default().push(name));
            twice.extend((!self.is_succession(trace)).then(|| format!("{name} was bound to {:?}", trace.ids)));
        }
        holders.retain(|_, names| names.len() > 1);
        twice.extend(holders.iter().map(|(id, names)| format!("{id} was bound by {names:?}")));
        twice
    }

    /// Whether it had at most one id, or else two because a user asked, and the first made way for the second.
    fn is_succession(&self, trace: &Trace) -> bool {
        if trace.ids.len() != 2 || trace.replaced.is_none() {
            return trace.ids.len() < 2;
        }
        let mut lives: Vec<_> = self.made().filter(|(sandbox, _)| trace.ids.contains(&sandbox.id)).collect();
        lives.sort_by_key(|(sandbox, _)| sandbox.started);
        let [(first, Some(end)), (second, _)] = lives[..] else { return false };
        let is_its_pause =
            |call: &Call| call.operation == Operation::PauseSandbox && call.target.as_ref() == Some(&first.id);
        end <= second.started || self.calls.iter().any(|call| is_its_pause(call) && call.arrived <= second.started)
    }

    /// An attempt counts, even if a fault kept it from having an effect.
    fn foreign_touched(&self) -> Vec<String> {
        let Self { foreign, lizard, .. } = self;
        let sandboxes = foreign
            .sandboxes
            .iter()
            .map(|sandbox| (&sandbox.id, &sandbox.id, lizard.sandbox(&sandbox.id) == Some(sandbox)));
        let volumes =
            foreign.volumes.iter().map(|volume| (&volume.id, &volume.name, lizard.volume(&volume.id) == Some(volume)));
        let snapshots = foreign
            .snapshots
            .iter()
            .map(|snapshot| (&snapshot.id, &snapshot.name, lizard.snapshot(&snapshot.id) == Some(snapshot)));
        let touched = sandboxes.chain(volumes).chain(snapshots).filter_map(|(id, name, is_unchanged)| {
            let is_aimed_at_it =
                |call: &&Call| call.target.as_ref().is_some_and(|target| target == id || target == name);
            let is_write = |call: &&Call| {
                !matches!(call.operation, Operation::GetSandbox | Operation::GetVolume | Operation::GetSnapshot)
            };
            if let Some(call) = self.calls.iter().filter(is_aimed_at_it).find(is_write) {
                Some(format!("{name} got a {:?}", call.operation))
            } else if let Some((holder, _)) = self.history.0.iter().find(|(_, trace)| trace.ids.contains(id)) {
                Some(format!("{name} was bound by {holder}"))
            } else {
                (!is_unchanged).then(|| format!("{name} has changed or gone"))
            }
        });
        touched.collect()
    }
}

fn is_over(object: &Object) -> bool {
    is_deleting(object) || [phase::SUCCEEDED, phase::FAILED, phase::EXPIRED, phase::LOST].contains(&object.phase())
}

fn port_of(object: &Object) -> (&str, u64) {
    (object.text("/spec/sandboxRef/name"), object["spec"]["port"].as_u64().unwrap_or_default())
}

fn describe(object: &Object) -> String {
    format!("{} is {:?} ({}: {})", object.name(), object.phase(), object.reason(), object.message())
}
