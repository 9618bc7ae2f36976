//! How the emulated service and account behave.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::SignedDuration;
use jiff::fmt::serde::unsigned_duration::friendly::compact::required as duration;
use serde::{Deserialize, Serialize};

/// How the emulated service and account behave. The default is a prompt, honest server with no limits.
///
/// Lags are measured against the settings of the moment, so a test can set one to an hour and end it by setting it
/// back to zero.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    /// The one key that the API accepts.
    pub api_key: String,
    /// The ids of the projects that the key reaches; the first is the default. Any other project answers 404, as does
    /// everything in it.
    pub projects: Vec<String>,
    /// The variables of each named environment, which every project has.
    pub environments: BTreeMap<String, BTreeMap<String, String>>,
    /// The variables of the default environment, which a sandbox gets unless its create names another.
    pub default_environment: BTreeMap<String, String>,
    /// Every project has GitHub access. Each sandbox then gets a `GITHUB_TOKEN`, whatever its environment.
    pub github_access: bool,
    /// What the account and the key can do with environments.
    pub environment_access: EnvironmentAccess,
    /// Creates accept `environment`, and neither apply nor confirm it.
    pub ignore_environment: bool,
    /// The account's plan.
    pub plan: Plan,
    /// When set, creates answer 402 with this as their `status`, such as `past_due` or `trial_credits_used`.
    pub payment_required: Option<String>,
    /// Regions in which creates answer 503.
    pub closed_regions: Vec<String>,
    /// How long a create takes to answer. The sandbox exists from the start of it.
    #[serde(with = "duration")]
    pub create_latency: Duration,
    /// How long a new sandbox is missing from lists.
    #[serde(with = "duration")]
    pub list_lag: Duration,
    /// How long a new sandbox answers 404 on all of its routes.
    #[serde(with = "duration")]
    pub not_found_lag: Duration,
    /// How long a `GET` of a new sandbox has as few fields as the reply to its create: no `startedAt` and no
    /// `metadata`. One second by default.
    #[serde(with = "duration")]
    pub record_lag: Duration,
    /// How long an ended sandbox stays in lists, as it last was.
    #[serde(with = "duration")]
    pub deleted_linger: Duration,
    /// How long a sandbox outlives its deadline.
    #[serde(with = "duration")]
    pub deadline_lag: Duration,
    /// Added to every timestamp that the API reports. The control API reports true times.
    pub clock_skew: SignedDuration,
    /// How the API writes timestamps.
    pub timestamps: TimestampFormat,
    /// What the API calls a sandbox's deadline.
    pub deadline_field: DeadlineField,
    /// Creates accept `metadata` and do not store it, as older servers did.
    pub drop_metadata: bool,
    /// Creates accept `internetAccess` and `allowedHosts`, and neither apply nor confirm them.
    pub ignore_network_limits: bool,
    /// The longest that a command may run, whatever its `timeoutMs`. Ten minutes by default, as at Lizard.
    #[serde(with = "duration")]
    pub exec_limit: Duration,
    /// How long a sandbox is `pausing`. A tenth of a second by default.
    #[serde(with = "duration")]
    pub pause_time: Duration,
    /// When set, a pause ends with the sandbox `running` as before, and this as its `pauseError`.
    pub pause_error: Option<String>,
    /// How long a sandbox is `resuming`. A tenth of a second by default.
    #[serde(with = "duration")]
    pub resume_time: Duration,
    /// A resume ends with the sandbox `paused` again.
    pub resume_fails: bool,
    /// A sandbox comes back from a pause with no port published.
    pub resume_drops_ports: bool,
    /// A sandbox comes back from a pause without the `envs` of its create.
    pub resume_drops_envs: bool,
    /// How long taking a snapshot takes to answer. The snapshot exists, and is `building`, from the start of it. Half a
    /// second by default.
    #[serde(with = "duration")]
    pub snapshot_latency: Duration,
    /// How long a snapshot is `building`, at least. It holds the files as they were at the start.
    #[serde(with = "duration")]
    pub snapshot_time: Duration,
    /// When set, a snapshot ends up `failed`, with this as its `error`.
    pub snapshot_error: Option<String>,
    /// How long a new snapshot is missing from lists.
    #[serde(with = "duration")]
    pub snapshot_list_lag: Duration,
    /// Pause, resume and snapshot answer 501, as they do where Lizard runs containers.
    pub old_backend: bool,
}

impl Settings {
    /// The key that is accepted unless another is given.
    pub const DEFAULT_API_KEY: &str = "liz_emulator";
    /// The project that exists unless another is given.
    pub const DEFAULT_PROJECT: &str = "emulator";
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            api_key: Self::DEFAULT_API_KEY.into(),
            projects: vec![Self::DEFAULT_PROJECT.into()],
            environments: BTreeMap::new(),
            default_environment: BTreeMap::new(),
            github_access: false,
            environment_access: EnvironmentAccess::Full,
            ignore_environment: false,
            plan: Plan::Unlimited,
            payment_required: None,
            closed_regions: Vec::new(),
            create_latency: Duration::ZERO,
            list_lag: Duration::ZERO,
            not_found_lag: Duration::ZERO,
            record_lag: Duration::from_secs(1),
            deleted_linger: Duration::ZERO,
            deadline_lag: Duration::ZERO,
            clock_skew: SignedDuration::ZERO,
            timestamps: TimestampFormat::Iso,
            deadline_field: DeadlineField::EndAt,
            drop_metadata: false,
            ignore_network_limits: false,
            exec_limit: Duration::from_mins(10),
            pause_time: Duration::from_millis(100),
            pause_error: None,
            resume_time: Duration::from_millis(100),
            resume_fails: false,
            resume_drops_ports: false,
            resume_drops_envs: false,
            snapshot_latency: Duration::from_millis(500),
            snapshot_time: Duration::ZERO,
            snapshot_error: None,
            snapshot_list_lag: Duration::ZERO,
            old_backend: false,
        }
    }
}

/// What an account may run. Every plan but `Unlimited` also caps volumes at 200 GB in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Plan {
    /// No limits. Lizard has no such plan
    Unlimited,
    /// At once 1 small, 2 mini and 2 nano, in the US, for an hour each; 6 starts a minute, 30 an hour, 100 a day
    Trial,
    /// 40 vCPU at once
    Pro,
    /// 220 vCPU at once
    Pro5x,
    /// 1200 vCPU at once
    Pro20x,
}

/// What an account and its key can do with a project's environments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EnvironmentAccess {
    /// Read them, and make more.
    Full,
    /// The account can make none.
    DefaultOnly,
    /// The key gets a 403 when it makes one.
    ReadOnly,
    /// The key gets a 403 even when it reads them. Sandboxes inherit them all the same.
    Hidden,
    /// The account does not have the feature: its routes answer a bare 404, and sandboxes inherit nothing.
    Off,
}

/// The two ways in which Lizard writes a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TimestampFormat {
    /// `"2026-11-01T12:00:00.000Z"`
    Iso,
    /// `1793534400000`
    UnixMs,
}

/// The two names under which Lizard reports a deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DeadlineField {
    /// `endAt`
    EndAt,
    /// `expiresAt`
    ExpiresAt,
}
