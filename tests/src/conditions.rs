//! The rules of `status.conditions`, which Helm, Flux and Argo CD rely on. Every object that a test reads is checked.

use anyhow::{Context, Result, bail, ensure};
use lizard_crds::Reason;

use crate::Object;

/// A row of the conditions table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// No conditions, and `observedGeneration` is -1.
    Unseen,
    /// `Ready=False`, `Reconciling=True`.
    Reconciling,
    /// `Ready=True`.
    Ready,
    /// `Paused=True`.
    Paused,
    /// `Finished=True`.
    Finished,
    /// `Ready=False`, `Stalled=True`.
    Stalled,
    /// `Ready=False`, `Stalled=True`, `Finished=True`.
    Failed,
}

impl State {
    /// The row that the object is in, or the rule that it breaks.
    pub fn of(object: &Object) -> Result<Self> {
        let observed = &object["status"]["observedGeneration"];
        let mut holding = Vec::new();
        for condition in object.conditions() {
            let text = |field: &str| condition[field].as_str().unwrap_or_default();
            let name = text("type");
            text("reason").parse::<Reason>().with_context(|| format!("{name} has an undocumented reason"))?;
            ensure!(!text("message").is_empty(), "{name} has no message");
            ensure!(condition["observedGeneration"] == *observed, "{name} describes another generation than status");
            holding.push((name, text("status")));
        }
        holding.sort_unstable();

        let state = match holding[..] {
            [] if *observed == -1 => Self::Unseen,
            [("Ready", "False"), ("Reconciling", "True")] => Self::Reconciling,
            [("Ready", "True")] => Self::Ready,
            [("Paused", "True")] => Self::Paused,
            [("Finished", "True")] => Self::Finished,
            [("Ready", "False"), ("Stalled", "True")] => Self::Stalled,
            [("Finished", "True"), ("Ready", "False"), ("Stalled", "True")] => Self::Failed,
            _ => bail!("no row of the conditions table is {holding:?}"),
        };
        ensure!(
            state.fits(object.phase()) || matches!(object.text("/kind"), "SandboxPolicy" | "LizardAccount"),
            "phase {:?} does not go with conditions that say {state:?}",
            object.phase()
        );
        Ok(state)
    }

    fn fits(self, phase: &str) -> bool {
        // Something that exists can still be refused an edit, or be waiting for Lizard.
        let held_up = matches!(self, Self::Reconciling | Self::Stalled);
        match phase {
            "" => self == Self::Unseen,
            "Pending" | "Starting" | "Building" | "Terminating" => held_up,
            "Running" | "Available" | "Attached" | "Exposed" => self == Self::Ready || held_up,
            "Paused" | "Sleeping" | "Suspended" => self == Self::Paused || held_up,
            "Succeeded" => self == Self::Finished,
            "Expired" => matches!(self, Self::Finished | Self::Failed),
            "Failed" | "Lost" => self == Self::Failed,
            _ => false,
        }
    }
}
