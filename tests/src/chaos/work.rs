//! The stories of Sandboxes that do something: jobs, servers, pauses, replacements, snapshots, copies and forks.
//!
//! Each step signs a ledger in its sandbox as it starts, and a job prints the ledger before its result. A job's tags say
//! what that result must be.

use lizard_crds::names::phase;
use serde_json::{Value, json};

use super::story::{Author, LONG, Milestone, Step};
use crate::{EXPOSED_PORT, SANDBOX, SNAPSHOT, VOLUME};

const BOOT: &str = "$(cat /proc/sys/kernel/random/boot_id)";
const LEDGER: &str = "/root/ledger";
const WORD: &str = "/root/word";
const PORT: u16 = 8000;

/// Dealt in turn, so that a short run has each of them too.
pub const PLOTS: [Plot; 13] = {
    use Plot::*;
    [
        Job,
        SnapshotStays,
        ServerResumed,
        Copied,
        Forked,
        JobFails,
        Restarted,
        Resumed,
        SnapshotAborted,
        Recreated,
        JobResumed,
        StaysPaused,
        JobDeleted,
    ]
};

#[derive(Clone, Copy)]
pub enum Plot {
    Job,
    JobFails,
    /// Paused and resumed while its steps run.
    JobResumed,
    JobDeleted,
    ServerResumed,
    /// Paused and resumed, with no steps.
    Resumed,
    StaysPaused,
    /// A server that is started afresh by its annotation.
    Restarted,
    /// Replaced after an edit, and has to hand over its volume.
    Recreated,
    /// A snapshot is taken, and a job starts from it.
    SnapshotStays,
    /// A snapshot is deleted while its create is on its way.
    SnapshotAborted,
    /// A job starts from a copy of another Sandbox.
    Copied,
    /// A fork starts from another Sandbox, and its own setup needs that one's disk.
    Forked,
}

impl Author {
    /// It applies one Sandbox or two.
    pub fn work_story(&mut self, plot: Plot) -> Vec<Step> {
        let name = self.next_sandbox();
        let apply = |spec| Step::Apply(SANDBOX, name.clone(), spec);
        let until = |milestone| Step::Outwait(name.clone(), milestone);
        let set_paused = |paused: bool| Step::Edit(SANDBOX, name.clone(), json!({"paused": paused}));
        let pause = || [until(Milestone::Ready), set_paused(true), until(Milestone::Paused)];
        let snapshot = format!("{name}-snapshot");
        let take_snapshot = Step::Apply(SNAPSHOT, snapshot.clone(), json!({"sandboxRef": {"name": name}}));

        let mut steps = vec![self.pause(4_000)];
        let last_phase = match plot {
            Plot::Job => {
                steps.push(apply(with_setup(job(&name, 0), &name)));
                Some(phase::SUCCEEDED)
            }
            Plot::JobFails => {
                steps.push(apply(with_setup(job(&name, self.dice.u8(1..126)), &name)));
                Some(phase::FAILED)
            }
            Plot::JobResumed => {
                steps.extend([apply(with_setup(job(&name, 0), &name)), until(Milestone::Bound), set_paused(true)]);
                steps.extend([until(Milestone::Paused), set_paused(false)]);
                Some(phase::SUCCEEDED)
            }
            Plot::JobDeleted => {
                steps.extend([apply(with_setup(job(&name, 0), &name)), until(Milestone::Bound), self.pause(6_000)]);
                steps.push(Step::Delete(SANDBOX, name.clone()));
                None
            }
            Plot::ServerResumed | Plot::Resumed => {
                let spec = if matches!(plot, Plot::Resumed) { idle() } else { with_setup(server(), &name) };
                let port = self.lasting_port(&name);
                steps.extend(self.shuffled(vec![apply(spec), port]));
                steps.extend(pause().into_iter().chain([self.pause(2_000), set_paused(false)]));
                Some(phase::RUNNING)
            }
            Plot::StaysPaused => {
                steps.extend([apply(idle()), until(Milestone::Ready), set_paused(true)]);
                Some(phase::PAUSED)
            }
            Plot::Restarted => {
                steps.extend([apply(with_setup(server(), &name)), self.lasting_port(&name), until(Milestone::Bound)]);
                steps.extend([self.pause(4_000), Step::Restart(name.clone())]);
                Some(phase::RUNNING)
            }
            Plot::Recreated => {
                let volume = format!("{name}-volume");
                let spec = json!({"lifetime": LONG, "updatePolicy": "Recreate", "volumeRef": {"name": volume}});
                steps.extend([Step::Apply(VOLUME, volume.clone(), json!({"sizeGB": 1})), apply(spec)]);
                steps.extend([until(Milestone::Bound), self.pause(2_000), Step::Recreate(name.clone())]);
                self.survivors.insert(volume, phase::ATTACHED);
                Some(phase::RUNNING)
            }
            Plot::SnapshotStays => {
                let heir = self.heir(&name, json!({"snapshotRef": {"name": snapshot}}));
                steps.extend(self.shuffled(vec![apply(with_setup(idle(), &name)), take_snapshot, heir]));
                self.survivors.insert(snapshot, phase::AVAILABLE);
                Some(phase::RUNNING)
            }
            Plot::SnapshotAborted => {
                steps.extend([apply(idle()), take_snapshot, Step::Outwait(snapshot.clone(), Milestone::Held)]);
                steps
                    .extend(self.shuffled(vec![Step::Delete(SNAPSHOT, snapshot), Step::Delete(SANDBOX, name.clone())]));
                None
            }
            Plot::Copied => {
                let heir = self.heir(&name, json!({"sandboxRef": {"name": name}}));
                steps.extend(self.shuffled(vec![apply(with_setup(idle(), &name)), heir]));
                Some(phase::RUNNING)
            }
            Plot::Forked => {
                let mut spec = idle();
                spec["source"] = json!({"sandboxRef": {"name": name}, "memory": true});
                spec["setup"] = json!([format!("{}; grep -qx {name} {WORD}", sign("forked"))]);
                self.sandboxes += 1;
                self.survivors.insert(fork_name(&name), phase::RUNNING);
                let fork = Step::Apply(SANDBOX, fork_name(&name), spec);
                steps.extend(self.shuffled(vec![apply(with_setup(idle(), &name)), fork]));
                Some(phase::RUNNING)
            }
        };
        self.survivors.extend(last_phase.map(|phase| (name.clone(), phase)));
        steps
    }

    /// A job that can know its result only from the disk of `original`.
    fn heir(&mut self, original: &str, source: Value) -> Step {
        let (name, mut spec) = (self.next_sandbox(), job(original, 0));
        spec["source"] = source;
        self.survivors.insert(name.clone(), phase::SUCCEEDED);
        Step::Apply(SANDBOX, name, spec)
    }

    fn lasting_port(&mut self, sandbox: &str) -> Step {
        let name = format!("{sandbox}-port");
        self.survivors.insert(name.clone(), phase::EXPOSED);
        Step::Apply(EXPOSED_PORT, name, json!({"sandboxRef": {"name": sandbox}, "port": PORT}))
    }
}

/// A fork shows its source's tags, so only this says whose it is.
pub fn fork_name(source: &str) -> String {
    format!("{source}-fork")
}

fn sign(step: &str) -> String {
    format!("echo started {step} {BOOT} >>{LEDGER}")
}

/// A script that prints a sandbox's ledger, and then the present boot.
pub fn read_ledger() -> String {
    format!("cat {LEDGER}; echo boot {BOOT}")
}

fn idle() -> Value {
    json!({"lifetime": LONG})
}

/// The steps last long enough for kills to land in them, and for a second start to sign before the first has ended.
fn with_setup(mut spec: Value, word: &str) -> Value {
    spec["files"] = json!([{"path": "/root/given", "content": word}]);
    spec["setup"] = json!([format!("{}; sleep 2", sign("first")), format!("{}; cp given {WORD}", sign("second"))]);
    spec
}

fn job(word: &str, code: u8) -> Value {
    let script = format!("{}; sleep 2; {}; echo result $(cat {WORD}); exit {code}", sign("command"), read_ledger());
    json!({"lifetime": LONG, "command": ["sh", "-c", script], "tags": {"result": word, "exit-code": code.to_string()}})
}

fn server() -> Value {
    let script = format!("{}; exec python3 -m http.server {PORT}", sign("command"));
    json!({"lifetime": LONG, "restartPolicy": "Always", "command": ["sh", "-c", script], "readinessProbe": {"port": PORT}})
}
