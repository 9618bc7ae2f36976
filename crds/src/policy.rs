//! The SandboxPolicy kind.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{AccountReference, Egress, Lifetime, Network, OutputStore, Summary, common::ruled_string};

/// Every field is optional. Every policy in a namespace applies.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sandbox.lizard.build",
    version = "v1alpha1",
    kind = "SandboxPolicy",
    plural = "sandboxpolicies",
    shortname = "lpol",
    namespaced,
    status = "SandboxPolicyStatus",
    doc = "What a namespace may start at Lizard, how much at once, and for how much money. As with a ResourceQuota, \
           only cluster admins write it. It is checked at each start, resume, extension and resize, so tightening a \
           rule or a limit ends nothing that runs.",
    printcolumn(name = "Running", type_ = "integer", json_path = ".status.used.running"),
    printcolumn(name = "Max-Running", type_ = "integer", json_path = ".spec.limits.running"),
    printcolumn(name = "vCPUs", type_ = "integer", json_path = ".status.used.vcpus"),
    printcolumn(name = "Max-vCPUs", type_ = "integer", json_path = ".spec.limits.vcpus"),
    printcolumn(name = "USD", type_ = "string", json_path = ".status.used.usd"),
    printcolumn(name = "Committed", type_ = "string", json_path = ".status.used.committedUSD"),
    printcolumn(name = "Budget", type_ = "string", json_path = ".spec.budget.usd"),
    printcolumn(name = "Queued", type_ = "integer", json_path = ".status.queued"),
    printcolumn(name = "State", type_ = "string", json_path = r#".status.conditions[?(@.status=="True")].reason"#),
    printcolumn(name = "GB", type_ = "integer", json_path = ".status.used.volumeGB", priority = 1),
    printcolumn(name = "Max-GB", type_ = "integer", json_path = ".spec.limits.volumeGB", priority = 1),
    printcolumn(name = "Snapshots", type_ = "integer", json_path = ".status.used.snapshots", priority = 1),
    printcolumn(name = "Max-Snapshots", type_ = "integer", json_path = ".spec.limits.snapshots", priority = 1),
    printcolumn(name = "Starts-1m", type_ = "integer", json_path = ".status.used.startsPerMinute", priority = 1),
    printcolumn(name = "Starts-1d", type_ = "integer", json_path = ".status.used.startsPerDay", priority = 1)
)]
#[serde(rename_all = "camelCase")]
pub struct SandboxPolicySpec {
    /// What a Sandbox gets for the fields that it leaves out, in place of the operator's defaults. Where policies
    /// differ, the first by name wins. A default is not a rule: a Sandbox can write another value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub defaults: Option<PolicyDefaults>,

    /// The values that may be used, defaults and those of a snapshot included. Anything else is `Stalled`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed: Option<Allowed>,

    /// How much the namespace may have at Lizard at once, and how fast it may start sandboxes. What is over a limit
    /// waits, oldest first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limits: Option<Limits>,

    /// How much the namespace may spend on compute, as estimated from Lizard's prices and running time. A sandbox
    /// starts, resumes or is extended only if the budget covers it until its deadline at Lizard. An `unlimited` one runs
    /// for as long as it is covered, and is then paused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
}

/// A default that its own policy refuses would stall every Sandbox that relies on it.
pub(crate) fn root_rules() -> Vec<Value> {
    let pairs = [
        ("template", "", "templates"),
        ("size", "", "sizes"),
        ("region", "", "regions"),
        ("network", ".egress", "egress"),
        ("accountRef", ".name", "accounts"),
    ];
    let rules = pairs.map(|(field, part, list)| {
        let (default, allowed) = (format!("self.spec.defaults.{field}"), format!("self.spec.allowed.{list}"));
        let both = format!("has(self.spec.defaults) && has({default}) && has(self.spec.allowed) && has({allowed})");
        json!({
            "rule": format!("!({both}) || {default}{part} in {allowed}"),
            "fieldPath": format!(".spec.defaults.{field}"),
            "message": format!("this default is not in allowed.{list}: add it there"),
        })
    });
    rules.into()
}

/// A namespace's defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyDefaults {
    /// The image to boot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub template: Option<String>,

    /// The machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::sandbox::size_schema")]
    pub size: Option<String>,

    /// The region, for Volumes too. Default: the first that `allowed.regions` has, or else Lizard's choice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub region: Option<String>,

    /// A duration such as `30m`, or `unlimited`. Any default is cut to `allowed.maxLifetime`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifetime: Option<Lifetime>,

    /// How long a sandbox may go unused before it sleeps, such as `10m`. It does not apply to jobs, to Sandboxes with
    /// `onExpiry: Delete`, or to those that have started already.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_timeout: Option<Lifetime>,

    /// How long a paused sandbox is kept, such as `30d`. Any default is cut to `allowed.maxPausedFor`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keep_paused_for: Option<Lifetime>,

    /// Limits on what a sandbox may reach.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,

    /// Where jobs save their outputs and their whole log. Its Secret is in this namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_store: Option<OutputStore>,

    /// The LizardAccount, for Volumes too. It has to select the namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account_ref: Option<AccountReference>,
}

/// A namespace's rules. An absent list allows everything, unless it says otherwise, and an empty one nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Allowed {
    /// The templates that may be booted. Absent, all may.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "names_schema")]
    pub templates: Option<Vec<String>>,

    /// The sizes that may be started. Absent, all may.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "names_schema")]
    pub sizes: Option<Vec<String>>,

    /// The regions for sandboxes and volumes. Absent, all are allowed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "names_schema")]
    pub regions: Option<Vec<String>>,

    /// Which of `Open`, `AllowList` and `None` a sandbox may have. One without `network` has `Open`. Absent, all are
    /// allowed, but not `Open` if `hosts` is set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 3), extend("x-kubernetes-list-type" = "set"))]
    pub egress: Option<Vec<Egress>>,

    /// What `allowedHosts` may list. `*.example.com` covers every name below it, and an IPv4 range every address and
    /// range in it. Absent, anything may be listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256), extend("x-kubernetes-list-type" = "set", "items" = crate::network::host_schema()))]
    pub hosts: Option<Vec<String>>,

    /// The longest `lifetime`, such as `2h`. It also rules out `unlimited`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_lifetime: Option<Lifetime>,

    /// The longest `keepPausedFor`, such as `30d`. It also rules out `unlimited`. Lowering it deletes nothing: a
    /// sandbox that exists keeps the value that it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_paused_for: Option<Lifetime>,

    /// The LizardAccounts that may be used, where `default` is the operator's own. Absent, all that select the
    /// namespace may.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "names_schema")]
    pub accounts: Option<Vec<String>>,

    /// What `projectEnvironment` may name, such as `default`, or `["*"]` for anything. These belong to the whole project,
    /// so absent, or without a policy, none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "names_schema")]
    pub project_environments: Option<Vec<String>>,

    /// What `existingName` may name, or `["*"]` for anything. These belong to the whole project, so absent, or without a
    /// policy, none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "names_schema")]
    pub existing_volumes: Option<Vec<String>>,

    /// Whether an ExposedPort's route may be `Public`, so that anyone can visit it and wake its sandbox. That takes one
    /// policy with `true`, and none with `false`. A route that loses the permission asks for its token from then on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public_routes: Option<bool>,
}

fn names_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({
        "type": "array",
        "maxItems": 256,
        "x-kubernetes-list-type": "set",
        "items": {"type": "string", "minLength": 1, "maxLength": 253},
    })
}

/// A namespace's limits. They count what exists at Lizard, and what has been asked for and may yet appear.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    /// Sandboxes that are starting, running or being deleted. Paused ones do not count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1_000_000_000))]
    pub running: Option<i64>,

    /// The vCPUs of those, as Lizard's plans count them: 1 for `nano` and `mini`, 2 for `small`, and then twice as
    /// many for each larger size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1_000_000_000))]
    pub vcpus: Option<i64>,

    /// The sizes of all volumes together, in gigabytes. Retained ones count.
    #[serde(rename = "volumeGB", default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1_000_000_000))]
    pub volume_gb: Option<i64>,

    /// Snapshots. Retained ones count, and so does the one that a copy of a Sandbox goes through.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1_000_000_000))]
    pub snapshots: Option<i64>,

    /// Creates and forks in any 60 seconds. A resume or a wake is no start, and nor is a create that Lizard refuses.
    #[serde(rename = "startsPerMinute", default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1_000_000_000))]
    pub starts_per_minute: Option<i64>,

    /// Creates and forks in any 24 hours. Each counts for up to 10 minutes longer than that.
    #[serde(rename = "startsPerDay", default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1_000_000_000))]
    pub starts_per_day: Option<i64>,
}

/// A namespace's budget.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Budget {
    /// US dollars for each period, in quotes, such as "50" or "2.50". Volumes, snapshots and paused disks bill too,
    /// and are not counted.
    #[schemars(schema_with = "usd_schema")]
    pub usd: String,

    /// `Day` or `Month`, the default. Each begins at midnight, UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub period: Option<Period>,

    /// What happens to running sandboxes when a budget is added or lowered, and does not cover their lifetimes. With
    /// `Block`, the default, each keeps the lifetime that it was granted. With `Pause`, they are paused before the money
    /// runs out, until there is more. `Delete` does the same, but deletes what runs if the budget is already spent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_exceeded: Option<OnExceeded>,
}

fn usd_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    ruled_string(
        20,
        "self.matches('^[0-9]{1,9}([.][0-9]{1,9})?$')",
        "write an amount of dollars in quotes, such as \"50\" or \"2.50\"",
    )
}

/// What a budget is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the schema drops the docs of variants")]
pub enum Period {
    Day,
    #[default]
    Month,
}

/// What happens once a budget is spent, from the mildest to the hardest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the schema drops the docs of variants")]
pub enum OnExceeded {
    #[default]
    Block,
    Pause,
    Delete,
}

/// What the operator last counted. It is written at most once a second. In a fleet of thousands it can lag by up to ten
/// seconds, while less than half of each limit and budget is used. While nothing changes, the spend is brought up to date
/// once in each `--resync-interval`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SandboxPolicyStatus {
    /// What the whole namespace has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub used: Option<Used>,

    /// How many objects wait for room or for money.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 9_007_199_254_740_991_i64))]
    pub queued: Option<i64>,

    #[serde(flatten)]
    #[allow(missing_docs, reason = "a doc here would be added to the description of `status`")]
    pub summary: Summary,
}

/// What a namespace has, counted as its limits count.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Used {
    /// Sandboxes that are starting, running or being deleted.
    #[schemars(range(min = 0, max = 9_007_199_254_740_991_i64))]
    pub running: i64,

    /// The vCPUs of those.
    #[schemars(range(min = 0, max = 9_007_199_254_740_991_i64))]
    pub vcpus: i64,

    /// The sizes of all volumes together, in gigabytes.
    #[serde(rename = "volumeGB")]
    #[schemars(range(min = 0, max = 9_007_199_254_740_991_i64))]
    pub volume_gb: i64,

    /// Snapshots.
    #[schemars(range(min = 0, max = 9_007_199_254_740_991_i64))]
    pub snapshots: i64,

    /// Creates and forks in the last 60 seconds. Absent unless a policy of the namespace limits starts.
    #[serde(rename = "startsPerMinute", default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 9_007_199_254_740_991_i64))]
    pub starts_per_minute: Option<i64>,

    /// Creates and forks in the last 24 hours. Absent unless a policy of the namespace limits starts.
    #[serde(rename = "startsPerDay", default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 9_007_199_254_740_991_i64))]
    pub starts_per_day: Option<i64>,

    /// An estimate of the US dollars spent on compute in the budget's present period. Absent without a budget.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub usd: Option<String>,

    /// The most that the period can cost, even with no operator: `usd`, plus each sandbox's price until its deadline
    /// at Lizard. Nothing is granted that would take this over the budget. Absent without a budget.
    #[serde(rename = "committedUSD", default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub committed_usd: Option<String>,
}
