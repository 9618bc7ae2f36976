//! The result of a run: what really happened in it, and what the audits found.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use lizard_crds::names::tag;
use lizard_emulator::control::{Operation, Progress};

use super::audit::{Check, Evidence, Finding};

/// The share of calls that the storm has fail or get lost.
pub const FAULTY_SHARE: f64 = 0.2;
const EXAMPLES_PER_CHECK: usize = 5;

/// Counted from what was observed, not from what was planned.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub applied: usize,
    pub bound: usize,
    pub aborted: usize,
    pub expired: usize,
    pub exited: usize,
    pub resumed: usize,
    pub replaced: usize,
    /// Sandboxes that started from a snapshot.
    pub restored: usize,
    /// Those that Lizard made, bound or not.
    pub forks: usize,
    pub step_starts: usize,
    pub snapshots: usize,
    pub volumes: usize,
    pub ports: usize,
    /// Stories that were still waiting for the operator when the faults ended.
    pub stragglers: usize,
    pub kills: usize,
    pub restarts: usize,
    /// Calls to Lizard while it was faulty.
    pub calls: usize,
    pub faults: usize,
    pub unknown_creates: usize,
    pub adopted: usize,
    pub twins: usize,
    pub stripped: usize,
    pub outrun: usize,
    pub swept: usize,
    /// Passes of the operator's that panicked or hung.
    pub broken_passes: usize,
}

impl Tally {
    /// Adds what the last evidence and the operators' log show.
    pub(super) fn complete(&mut self, evidence: &Evidence, log: &str) {
        let sandboxes = || evidence.history.0.values().filter(|trace| trace.is_sandbox());
        let bound: BTreeSet<_> = sandboxes().flat_map(|trace| &trace.ids).collect();
        self.bound = sandboxes().filter(|trace| !trace.ids.is_empty()).count();
        self.aborted = sandboxes().filter(|trace| trace.was_aborted).count();
        self.expired = sandboxes().filter(|trace| trace.has_expired).count();
        self.exited = sandboxes().filter(|trace| trace.has_exited).count();
        self.replaced = sandboxes().filter(|trace| trace.ids.len() > 1).count();
        let guests = || bound.iter().filter_map(|id| evidence.lizard.guests.get(*id));
        self.resumed = guests().filter(|guest| guest.boots > 1).count();
        self.restored = guests().filter(|guest| guest.restored_from.is_some()).count();
        self.snapshots = evidence.lizard.ended_snapshots.len();
        self.volumes = evidence.lizard.ended_volumes.len();

        let calls = |operation| evidence.calls.iter().filter(move |call| call.operation == operation);
        let exposures = calls(Operation::ExposePort).filter(|call| matches!(call.progress, Progress::Replied(..300)));
        self.ports = exposures.count();
        let unknown = calls(Operation::CreateSandbox)
            .filter(|call| matches!(call.progress, Progress::Replied(500..) | Progress::Disconnected));
        self.unknown_creates = unknown.clone().count();
        self.adopted = unknown.filter(|call| call.target.as_ref().is_some_and(|id| bound.contains(id))).count();

        let starts: BTreeSet<_> = evidence.made().map(|(sandbox, _)| sandbox.tags.get(tag::START)).collect();
        self.forks = evidence.made().filter(|(sandbox, _)| sandbox.forked_from.is_some()).count();
        // A fork has the nonce of its source.
        self.twins = evidence.made().count() - starts.len() - self.forks;
        self.stripped = sandboxes().filter(|trace| trace.was_stripped).count();
        self.outrun = evidence.history.0.values().filter(|trace| trace.was_outrun).count();
        self.swept = log.matches("deleted an orphaned sandbox").count();
        self.broken_passes = log.matches("a pass broke off").count();
    }

    /// Each count, and the least of it without which zeros would prove little.
    fn rows(&self) -> [(&'static str, usize, usize); 24] {
        [
            ("Sandboxes applied", self.applied, 1),
            ("  bound", self.bound, self.applied / 2),
            ("  deleted while starting", self.aborted, 1),
            ("  expired", self.expired, 1),
            ("  ended by their job", self.exited, 1),
            ("  paused and resumed", self.resumed, 1),
            ("  restarted or recreated", self.replaced, 1),
            ("  started from a snapshot or a copy", self.restored, 1),
            ("Forks made", self.forks, 1),
            ("Starts of steps that were audited", self.step_starts, 1),
            ("Snapshots made and deleted", self.snapshots, 1),
            ("Volumes made and deleted", self.volumes, 1),
            ("Ports published", self.ports, 1),
            ("Stories finished after the faults", self.stragglers, 0),
            ("Operator kills (SIGKILL)", self.kills, 3),
            ("API server restarts", self.restarts, 1),
            ("Calls to Lizard during the faults", self.calls, 1),
            ("  failed or lost", self.faults, (self.calls as f64 * FAULTY_SHARE * 0.75) as usize),
            ("Creates with an unknown outcome", self.unknown_creates, 1),
            ("  found and bound", self.adopted, 0),
            ("Twins", self.twins, 1),
            ("Finalizers stripped by a user", self.stripped, 1),
            ("Finalizers outrun by a DELETE", self.outrun, 0),
            ("Deleted by the sweeper", self.swept, 1),
        ]
    }
}

#[derive(Clone, Debug, Default)]
pub struct Comparison {
    /// How many objects should have existed.
    pub objects: usize,
    /// How long after the last fault and the last story the two sides agreed, or the wait for that was given up.
    pub settled_in: Duration,
    pub findings: Vec<Finding>,
}

impl Comparison {
    fn of(&self, check: Check) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.check == check)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub tally: Tally,
    pub with_survivors: Comparison,
    pub emptied: Comparison,
    /// What the audit of the batches has found.
    pub batch_faults: Vec<String>,
}

impl Report {
    /// Why the run failed, with a few examples of each finding. Empty if it passed.
    pub fn failures(&self) -> Vec<String> {
        let mut failures = Vec::new();
        for (when, comparison) in [("with survivors", &self.with_survivors), ("all deleted", &self.emptied)] {
            for (check, label) in Check::ROWS {
                let examples = comparison.of(check).take(EXAMPLES_PER_CHECK);
                failures.extend(examples.map(|finding| format!("{label} ({when}): {}", finding.detail)));
            }
        }
        failures.extend(self.batch_faults.iter().take(EXAMPLES_PER_CHECK).map(|fault| format!("Batches: {fault}")));
        if self.tally.broken_passes > 0 {
            failures.push(format!("Passes that panicked or hung: {}", self.tally.broken_passes));
        }
        for (label, count, least) in self.tally.rows().into_iter().filter(|(_, count, least)| count < least) {
            failures.push(format!("Too little chaos: {:?} is {count}, and must be at least {least}", label.trim()));
        }
        failures
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "What happened")?;
        for (label, count, _) in self.tally.rows() {
            writeln!(f, "  {label:<40}{count:>15}")?;
        }
        writeln!(f, "\n{:<42}{:>15}{:>15}", "Lizard against the cluster", "with survivors", "all deleted")?;
        let mut row = |label: &str, cell: &dyn Fn(&Comparison) -> usize| {
            writeln!(f, "  {label:<40}{:>15}{:>15}", cell(&self.with_survivors), cell(&self.emptied))
        };
        row("Objects", &|stage| stage.objects)?;
        row("Seconds to settle", &|stage| stage.settled_in.as_secs() as usize)?;
        Check::ROWS.into_iter().try_for_each(|(check, label)| row(label, &|stage| stage.of(check).count()))?;
        writeln!(f, "  {:<40}{:>15}", "Faults of batches", self.batch_faults.len())
    }
}
