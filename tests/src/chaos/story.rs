//! The steps that a user takes, and the story of one plain Sandbox.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use lizard_crds::names::phase;
use serde_json::{Value, json};

use crate::{EXPOSED_PORT, Kind, SANDBOX, VOLUME};

/// Far longer than any run, so that Lizard's deadline cannot clean up in the operator's place.
pub const LONG: &str = "12h";

pub enum Step {
    Apply(Kind, String, Value),
    /// Merges this into the spec.
    Edit(Kind, String, Value),
    /// Edits a Sandbox's tags, which the API server refuses if it has started by then.
    Retag(String),
    /// The same edit, of a Sandbox that has `updatePolicy: Recreate`.
    Recreate(String),
    /// Sets a Sandbox's restart annotation.
    Restart(String),
    Delete(Kind, String),
    /// Strips a Sandbox's finalizer and deletes it, the next time that no operator runs.
    Orphan(String),
    /// Waits for a while. The story must end the same whether or not the milestone comes.
    Await(String, Milestone),
    /// Never goes on without the milestone. A Sandbox that is paused before it has started, for one, gets no sandbox.
    Outwait(String, Milestone),
    Pause(Duration),
}

#[derive(Clone, Copy, Debug)]
pub enum Milestone {
    Noticed,
    /// It has its finalizer, so a create is on its way.
    Held,
    Bound,
    Ready,
    Paused,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Stays,
    /// Edited while its create is on its way, and then stays.
    Retagged,
    Deleted,
    /// Deleted while its create is on its way.
    Aborted,
    Orphaned,
    Expires,
    /// Expires because of an edit, so Lizard's first deadline is of no help.
    Shortened,
    /// Expires, and has a `ttlAfterFinished`.
    CleansItselfUp,
}

impl Fate {
    fn last_phase(self) -> Option<&'static str> {
        match self {
            Self::Stays | Self::Retagged => Some(phase::RUNNING),
            Self::Expires | Self::Shortened => Some(phase::EXPIRED),
            Self::Deleted | Self::Aborted | Self::Orphaned | Self::CleansItselfUp => None,
        }
    }
}

pub fn sandbox_name(number: usize) -> String {
    format!("sandbox-{number}")
}

pub struct Author {
    pub dice: Rng,
    pub sandboxes: usize,
    pub survivors: BTreeMap<String, &'static str>,
}

impl Author {
    /// One Sandbox, with its Volume and its ports if it has any.
    pub fn story(&mut self, fate: Fate, has_room_for_two: bool) -> Vec<Step> {
        let name = self.next_sandbox();
        let volume = self.one_in(3).then(|| format!("{name}-volume"));
        let mut steps = vec![self.pause(8_000)];
        let mut applies = vec![Step::Apply(SANDBOX, name.clone(), self.spec(fate, volume.as_deref()))];
        let (mut edits, mut endings) = (Vec::new(), Vec::new());
        let stays_running = fate.last_phase() == Some(phase::RUNNING);

        let mut handover = None;
        if let Some(volume) = &volume {
            let apply = Step::Apply(VOLUME, volume.clone(), json!({"sizeGB": 1}));
            if has_room_for_two && self.one_in(3) {
                // Another Sandbox has the volume first, and this one has to wait for it.
                let first = self.next_sandbox();
                let apply_first = Step::Apply(SANDBOX, first.clone(), self.spec(Fate::Deleted, Some(volume)));
                steps.extend([apply_first, apply, Step::Await(first.clone(), Milestone::Ready)]);
                handover = Some(Step::Delete(SANDBOX, first));
            } else {
                applies.push(apply);
            }
            if self.one_in(2) {
                edits.push(Step::Edit(VOLUME, volume.clone(), json!({"sizeGB": 2})));
            }
            // A Sandbox that has yet to start would wait for ever for a Volume that has gone.
            if fate.last_phase().is_some() || fate == Fate::CleansItselfUp {
                self.survivors.insert(volume.clone(), if stays_running { phase::ATTACHED } else { phase::AVAILABLE });
            } else {
                endings.push(Step::Delete(VOLUME, volume.clone()));
            }
        }

        // Only a sandbox that stays can show a port that was left open, so each of those has some. Two may name
        // the same port.
        for index in 0..if stays_running { 3 } else { self.dice.usize(0..3) / 2 } {
            let port = format!("{name}-port-{index}");
            let spec = json!({"sandboxRef": {"name": name}, "port": self.dice.u16(8000..8003)});
            applies.push(Step::Apply(EXPOSED_PORT, port.clone(), spec));
            if stays_running {
                edits.push(Step::Await(port.clone(), Milestone::Ready));
            }
            if index == 0 && fate.last_phase().is_some() {
                self.survivors.insert(port, if stays_running { phase::EXPOSED } else { phase::PENDING });
            } else {
                endings.push(Step::Delete(EXPOSED_PORT, port));
            }
        }

        match fate {
            Fate::Deleted | Fate::Aborted => endings.push(Step::Delete(SANDBOX, name.clone())),
            Fate::Orphaned => endings.push(Step::Orphan(name.clone())),
            Fate::Shortened => edits.push(Step::Edit(SANDBOX, name.clone(), json!({"lifetime": self.brief()}))),
            Fate::Stays | Fate::Retagged | Fate::Expires | Fate::CleansItselfUp => {}
        }
        if matches!(fate, Fate::Stays | Fate::Deleted) && self.one_in(2) {
            let lifetime = if self.one_in(2) { "unlimited" } else { "6h" };
            edits.push(Step::Edit(SANDBOX, name.clone(), json!({"lifetime": lifetime})));
        }
        self.survivors.extend(fate.last_phase().map(|phase| (name.clone(), phase)));

        steps.extend(self.shuffled(applies).into_iter().chain(handover));
        match fate {
            Fate::Aborted | Fate::Retagged => steps.push(Step::Await(name.clone(), Milestone::Held)),
            // With the survivors, these are more than half of all Sandboxes, which so start however slow the machine is.
            Fate::Deleted if !self.sandboxes.is_multiple_of(3) => {
                steps.extend([Step::Outwait(name.clone(), Milestone::Ready), self.pause(4_000)]);
            }
            _ => steps.extend([Step::Await(name.clone(), Milestone::Ready), self.pause(4_000)]),
        }
        steps.extend((fate == Fate::Retagged).then_some(Step::Retag(name)));
        steps.extend(self.shuffled(edits));
        steps.push(self.pause(if fate == Fate::Aborted { 200 } else { 6_000 }));
        steps.extend(self.shuffled(endings));
        steps
    }

    fn spec(&mut self, fate: Fate, volume: Option<&str>) -> Value {
        let mut spec = match fate {
            Fate::Expires => json!({"lifetime": self.brief()}),
            Fate::CleansItselfUp => json!({"lifetime": self.brief(), "ttlAfterFinished": "1s"}),
            _ => json!({"lifetime": LONG}),
        };
        if let Some(volume) = volume {
            spec["volumeRef"] = json!({"name": volume});
        }
        spec
    }

    pub fn next_sandbox(&mut self) -> String {
        self.sandboxes += 1;
        sandbox_name(self.sandboxes)
    }

    fn brief(&mut self) -> String {
        format!("{}s", self.dice.u8(5..20))
    }

    pub fn pause(&mut self, longest_ms: u64) -> Step {
        Step::Pause(Duration::from_millis(self.dice.u64(..longest_ms)))
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.dice.u8(..odds) == 0
    }

    pub fn shuffled(&mut self, mut steps: Vec<Step>) -> Vec<Step> {
        self.dice.shuffle(&mut steps);
        steps
    }
}
