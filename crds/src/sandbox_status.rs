//! A Sandbox's status.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Duration, Lifetime, Network, OutputStore, Reason, SavedOutput, Summary, UpdateStatus, common::time_schema,
    names::condition::READY,
};

/// What the operator last saw. It is written only when something changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SandboxStatus {
    /// Pending, Starting, Running, Sleeping, Paused or Terminating, and at last Succeeded, Failed, Expired or Lost. Programs
    /// should read `conditions` instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub phase: Option<String>,

    /// The sandbox's id at Lizard, as the SDK's `Sandbox.connect` takes it.
    #[serde(rename = "sandboxID", default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub sandbox_id: Option<String>,

    /// The LizardAccount that it is in. Absent for the operator's own account.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub account: Option<String>,

    /// The Lizard project that holds it.
    #[serde(rename = "projectID", default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub project_id: Option<String>,

    /// The template that it was started from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub template: Option<String>,

    /// The size that it was started with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub size: Option<String>,

    /// The region that it runs in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub region: Option<String>,

    /// The network limits that it has from a SandboxPolicy's defaults, if `spec.network` is unset.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,

    /// The lifetime in force. It differs from `spec.lifetime` while an edit is pending or has been refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifetime: Option<Lifetime>,

    /// The lifetime that the spec asks for, if `lifetime` stands in for it: after a restore from a backup that is
    /// older than an extension, or for an `unlimited` sandbox from the gateway that no pod owns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overridden_lifetime: Option<Lifetime>,

    /// The `keepPausedFor` in force. Absent when that is `unlimited`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keep_paused_for: Option<Lifetime>,

    /// The `idleTimeout` in force. Absent if it has never had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_timeout: Option<Lifetime>,

    /// When it was put to sleep. It is written before the pause is sent, and stays until the sandbox runs again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "time_schema")]
    pub sleep_time: Option<Timestamp>,

    /// What the annotation `sandbox.lizard.build/active-until` said when it was put to sleep. A later time wakes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "time_schema")]
    pub observed_active_until: Option<Timestamp>,

    /// True from when the operator takes up a wake until the sandbox would be Ready again, whatever the conditions are about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waking: Option<bool>,

    /// When it started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "time_schema")]
    pub start_time: Option<Timestamp>,

    /// When its lifetime ends. Absent when that is `unlimited`, and while it is paused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "time_schema")]
    pub expiration_time: Option<Timestamp>,

    /// Since when it has been paused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "time_schema")]
    pub pause_time: Option<Timestamp>,

    /// When `keepPausedFor` began to count. It does so only during a sleep, or while `paused` or `onExpiry` asks for the pause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "time_schema")]
    pub requested_pause_time: Option<Timestamp>,

    /// When it was last resumed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "time_schema")]
    pub resume_time: Option<Timestamp>,

    /// How much of its lifetime it had used when it was last paused, or replaced after a loss.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub running_time: Option<Duration>,

    /// When it finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "time_schema")]
    pub completion_time: Option<Timestamp>,

    /// The step that it was last seen at: `files`, `setup[0]` and so on, `command`, or `done` if it has no command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub step: Option<String>,

    /// The exit code of the step that ended it: a job's command, or a step that failed before that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 255))]
    pub exit_code: Option<i32>,

    /// The Secret whose key `output` has the last 64 KiB that the step wrote, to either stream.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub output_secret_name: Option<String>,

    /// When the job was stopped because its lifetime was over, if it has `outputs` or a store. The sandbox then stays
    /// until they are saved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "time_schema")]
    pub stop_time: Option<Timestamp>,

    /// The store that its results go to: the spec's, or else a SandboxPolicy's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_store: Option<Box<OutputStore>>,

    /// Those of `spec.outputs` that were saved. It is written together with `outputSecretName`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "atomic"))]
    pub outputs: Vec<SavedOutput>,

    /// The whole log of `setup` and `command`, if it was saved to a store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<Box<SavedOutput>>,

    /// Which outputs could not be saved, and why. It fails the job, whatever its exit code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub output_error: Option<String>,

    /// How often `restartPolicy: Always` has run the command again or replaced a lost sandbox, since the object last
    /// started afresh.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 2_147_483_647))]
    pub restart_count: Option<i32>,

    /// The value of the annotation `sandbox.lizard.build/restart` that has been acted on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub observed_restart: Option<String>,

    /// A hash of the fixed fields that it was started from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub spec_hash: Option<String>,

    /// The update that `updatePolicy: Rolling` has under way, or that has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update: Option<Box<UpdateStatus>>,

    /// What Lizard charges for an hour of it, in US dollars.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub price_per_hour: Option<String>,

    /// The part of `estimatedCost` that is for runs before the last restart, replacement or sleep.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub earlier_cost: Option<String>,

    /// Price times running time over all of this object's starts, in US dollars, as of the last change of `phase`.
    /// Not an invoice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub estimated_cost: Option<String>,

    #[serde(flatten)]
    #[allow(missing_docs, reason = "a doc here would be added to the description of `status`")]
    pub summary: Summary,
}

impl SandboxStatus {
    /// Whether the sandbox in `sandboxID` takes requests: it is Ready, or would be but for a rolling update.
    pub fn is_serving(&self) -> bool {
        match self.summary.reason() {
            Some(Reason::Updating | Reason::UpdateFailed) => self.update.as_ref().is_some_and(|update| update.serving),
            _ => self.summary.holding(READY).is_some(),
        }
    }

    /// Whether the sandbox is up and at a step of `files` or `setup`, so that one can look inside before it is Ready.
    pub fn is_setting_up(&self) -> bool {
        self.phase.as_deref() == Some(crate::names::phase::STARTING) && self.step.is_some()
    }

    /// Whether its steps are over for good: one has ended them with an exit code, or they were stopped.
    pub fn has_work_ended(&self) -> bool {
        self.exit_code.is_some() || self.stop_time.is_some()
    }

    /// Since when it has had a paused disk, if it has one.
    pub fn paused_since(&self) -> Option<Timestamp> {
        if self.completion_time.is_some() { None } else { self.pause_time }
    }

    /// How much of its lifetime a sandbox that has not finished has used by `now`.
    pub fn time_run(&self, now: Timestamp) -> std::time::Duration {
        let since = if self.pause_time.is_some() { None } else { self.resume_time.max(self.start_time) };
        let stretch = since.and_then(|since| now.duration_since(since).try_into().ok()).unwrap_or_default();
        self.running_time.map(|time| time.signed().unsigned_abs()).unwrap_or_default().saturating_add(stretch)
    }
}
