//! The Sandbox kind.

use std::collections::BTreeMap;

use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    AccountReference, Desktop, Duration, EnvFrom, EnvVar, File, Lifetime, Network, Output, OutputStore, ReadinessProbe,
    Reference, SandboxStatus, Source,
    common::{rule, ruled_string},
    immutability::{all_fixed_unless, names_default},
};

/// What to start. Every field is optional. `lifetime`, `onExpiry`, `idleTimeout`, `paused`, `keepPausedFor`,
/// `ttlAfterFinished` and the two policies can be edited at any time. The others are fixed once the sandbox has started,
/// unless `updatePolicy` is `Recreate` or `Rolling`.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sandbox.lizard.build",
    version = "v1alpha1",
    kind = "Sandbox",
    plural = "sandboxes",
    shortname = "lsb",
    category = "lizard",
    namespaced,
    selectable = ".status.account",
    selectable = ".status.phase",
    status = "SandboxStatus",
    doc = "A Linux microVM at Lizard, billed by the second. It runs until its lifetime is over or this object is \
           deleted. A Sandbox starts once: when it has finished it stays so, however often it is applied.",
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Size", type_ = "string", json_path = ".status.size"),
    // A `date` column prints <invalid> for a time in the future.
    printcolumn(name = "Expires", type_ = "string", json_path = ".status.expirationTime"),
    printcolumn(name = "Exit", type_ = "integer", json_path = ".status.exitCode", priority = 1),
    printcolumn(name = "Restarts", type_ = "integer", json_path = ".status.restartCount", priority = 1),
    printcolumn(name = "ID", type_ = "string", json_path = ".status.sandboxID", priority = 1),
    printcolumn(name = "Template", type_ = "string", json_path = ".status.template", priority = 1),
    printcolumn(name = "Account", type_ = "string", json_path = ".status.account", priority = 1),
    printcolumn(name = "Region", type_ = "string", json_path = ".status.region", priority = 1),
    printcolumn(name = "Cost", type_ = "string", json_path = ".status.estimatedCost", priority = 1)
)]
#[serde(rename_all = "camelCase")]
pub struct SandboxSpec {
    /// How long it may run, pauses not counted: a duration such as `90s`, `1h30m` or `14d`, or `unlimited`. Then it is
    /// deleted with its disk and this object stays as `Expired`, unless `onExpiry` is `Pause`. Lizard holds a deadline
    /// too, so the bill stops even if the cluster is gone. `unlimited` is a deadline that the operator keeps renewing.
    /// Lizard may stop a machine that has run for 596 hours without a pause, whatever its lifetime. Default: a
    /// SandboxPolicy's, or else the operator's `--default-lifetime` (1h).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifetime: Option<Lifetime>,

    /// What happens when `lifetime` is over. `Delete`, the default, deletes the sandbox. `Pause` keeps its files, and a
    /// longer `lifetime` then resumes it. With `Pause`, Lizard's deadline lies `--deadline-horizon` later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_expiry: Option<OnExpiry>,

    /// How long it may go unused before it sleeps: a duration such as `10m`, or `unlimited`. A sleeping sandbox is paused,
    /// and any call into it wakes it. With an idle timeout, `lifetime` bounds each stretch awake, defaults to the longest
    /// that is allowed, and ends in sleep. A job never sleeps. Default: a SandboxPolicy's, or else `unlimited`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_timeout: Option<Lifetime>,

    /// If true, the sandbox is paused: its files stay, its processes end, and its lifetime and its compute bill stand
    /// still. When it resumes, `command` runs again. A Sandbox that has not started yet does not start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paused: Option<bool>,

    /// How long a sleep, or a pause that `paused` or `onExpiry` asks for, may last: a duration, or `unlimited`. Then the sandbox is
    /// deleted with its disk, and this object is `Expired`. A pause by a budget or by Lizard does not count. A paused
    /// disk bills until it is deleted. Default: a SandboxPolicy's, or else `unlimited`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keep_paused_for: Option<Lifetime>,

    /// `Never`, the default, makes `command` a job. `Always` runs it again whenever it exits, with backoff, and
    /// replaces a sandbox that Lizard lost, for what is left of `lifetime`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart_policy: Option<RestartPolicy>,

    /// `Reject`, the default, refuses an edit of a fixed field. With `Recreate`, such an edit starts the object afresh,
    /// finished or not, with a whole lifetime. The old sandbox is paused, and deleted with its disk once Lizard has
    /// accepted the new one. Until then, undoing the edit brings it back. With `Rolling`, the old sandbox serves until
    /// the new one is Ready, and serves on if the new one fails. That needs room for both, and no `volumeRef`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update_policy: Option<UpdatePolicy>,

    /// How long to keep this object once it has finished, such as `10m` or `0s`. By default it is kept. Not
    /// honoured on an object that Argo CD or Flux tracks, since they would create it, and a new sandbox, again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttl_after_finished: Option<Duration>,

    /// The image to boot, such as `base` (Alpine), `interpreter` (Python, Node and Jupyter) or `desktop`. Default:
    /// `desktop` if the field `desktop` is set, or else a SandboxPolicy's, or else the operator's `--default-template`
    /// (interpreter).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub template: Option<String>,

    /// The machine: `nano`, `mini`, `small` (2 vCPU, 4 GiB), `medium`, `large` or `big`, each twice the one before.
    /// `nano` is too small for `interpreter`, so give it `template: base`. Only `small`, `medium` and `large` take a
    /// volume. Default: a SandboxPolicy's, or else the operator's `--default-size` (small).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "size_schema")]
    pub size: Option<String>,

    /// Where it runs, such as `us-east-1`. Default: the volume's or the source's region, or else a SandboxPolicy's,
    /// or else Lizard's choice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub region: Option<String>,

    /// Variables for every command in the sandbox, read once, when it starts. They override those of `envFrom`, and
    /// the two together may set at most 256.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub env: Vec<EnvVar>,

    /// Secrets and ConfigMaps whose keys all become variables, read once, when it starts. A later one overrides an
    /// earlier one. The Sandbox waits for any that is missing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "atomic"))]
    pub env_from: Vec<EnvFrom>,

    /// The name of an environment that is saved in the Lizard project, whose variables the sandbox gets. `env` and
    /// `envFrom` override them. `default` is the project's default one, with its GitHub access. A SandboxPolicy has to
    /// allow the name. Unset, the sandbox gets nothing from the project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 40))]
    pub project_environment: Option<String>,

    /// Your own notes on the sandbox, stored as its `metadata` at Lizard. Keys that start with `k8s-` are the
    /// operator's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend(
        "maxProperties" = SandboxSpec::MOST_TAGS,
        "additionalProperties" = {"type": "string", "maxLength": 255},
        "x-kubernetes-validations" = [
            rule("self.all(key, !key.startsWith('k8s-'))", "keys that start with k8s- are the operator's: choose another"),
            rule("self.all(key, size(key) >= 1 && size(key) <= 63)", "write keys of 1 to 63 characters"),
        ],
    ))]
    pub tags: BTreeMap<String, String>,

    /// A Volume to mount at `/workspace`. The Sandbox waits until the Volume exists and no other sandbox has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume_ref: Option<Reference>,

    /// Limits on what it may reach. Unless Lizard confirms them, the sandbox is deleted at once and this object
    /// stalls. A sandbox with limits cannot have an ExposedPort. Default: a SandboxPolicy's, or else no limits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,

    /// A disk to start from in place of a template, or a running Sandbox to fork. It also decides the size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Box<Source>>,

    /// Files to write, once, before `setup`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["path"]))]
    pub files: Vec<File>,

    /// Shell commands that run in order, as root, before the Sandbox is Ready. Each runs under `sh -e`, so it
    /// stops at its first line that fails. That ends the Sandbox as `Failed`, with its output in the Secret `<name>-output`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 32768)), extend("x-kubernetes-list-type" = "atomic"))]
    pub setup: Vec<String>,

    /// A program and its arguments, run as root after `setup`, with no shell. When it exits, its exit code goes into
    /// the status and its output into the Secret `<name>-output`, and the sandbox is deleted, unless `restartPolicy` is
    /// `Always`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 32768)), extend(
        "x-kubernetes-list-type" = "atomic",
        "x-kubernetes-validations" = [rule("size(self) == 0 || self[0] != ''", "write the program first, such as [python3, main.py]")],
    ))]
    pub command: Vec<String>,

    /// The folder in which `setup` and `command` run. It is made if it is missing. Default: `/root`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024), extend("x-kubernetes-validations" = [
        rule("self.startsWith('/')", "write an absolute path, such as /app"),
    ]))]
    pub working_dir: Option<String>,

    /// Files and folders to save when the job ends, whether it succeeded, failed or ran out of time. Without a store they
    /// go into the Secret `<name>-output`, up to 900 KiB in all. One that is missing or does not fit fails the job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = Output::MOST), extend(
        "x-kubernetes-list-type" = "map",
        "x-kubernetes-list-map-keys" = ["name"],
        "x-kubernetes-validations" = [rule(
            "self.all(one, self.all(other, one.name != other.name + '.tar.gz'))",
            "a folder is saved as its name and .tar.gz, which is the name of another output: rename one of them",
        )],
    ))]
    pub outputs: Vec<Output>,

    /// Where the operator saves `outputs` and the job's whole log, of any size. While the store is down, the sandbox is
    /// paused and not deleted. Default: a SandboxPolicy's, or else none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_store: Option<Box<OutputStore>>,

    /// The Sandbox is Ready only while this answers. As in a Pod, it is asked every 10 seconds, three failures in a row
    /// take Ready away, and nothing is restarted for that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub readiness_probe: Option<ReadinessProbe>,

    /// Starts a desktop, and puts its URLs into the Secret `<name>-desktop`, as `url` and `viewOnlyURL`. It needs a
    /// template that has one, and open egress.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub desktop: Option<Desktop>,

    /// The LizardAccount that pays for it, which has to select this namespace. It never changes. Default: a
    /// SandboxPolicy's, or else the operator's own account.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account_ref: Option<AccountReference>,
}

impl SandboxSpec {
    /// How many `tags` it may have. Lizard takes 64, and four are the operator's.
    pub const MOST_TAGS: usize = 60;

    /// Whether `command` is meant to end. With a probe it is a server, whatever its restart policy.
    pub fn is_job(&self) -> bool {
        !self.command.is_empty() && self.restart_policy != Some(RestartPolicy::Always) && self.readiness_probe.is_none()
    }

    /// The store that its results go to, if any. `default` is that of a SandboxPolicy, which only a job takes.
    pub fn store<'a>(&'a self, default: Option<&'a OutputStore>) -> Option<&'a OutputStore> {
        if self.is_job() { self.output_store.as_deref().or(default) } else { None }
    }

    /// The name of the Sandbox that it is a fork of, if it is one.
    pub fn fork_of(&self) -> Option<&str> {
        let source = self.source.as_ref()?;
        if source.memory == Some(true) { Some(&source.sandbox_ref.as_ref()?.name) } else { None }
    }

    /// After how long without use it sleeps, if it ever does. `default` is that of a SandboxPolicy.
    pub fn sleeps_after(&self, default: Option<Lifetime>) -> Option<Duration> {
        // A job is in use until it ends, and its lifetime has to stay the deadline that it is.
        if self.is_job() || self.on_expiry == Some(OnExpiry::Delete) {
            return None;
        }
        self.idle_timeout.or(default)?.limit()
    }

    /// Whether the end of its lifetime leaves its disk. That stays so when its idle timeout is taken away, since the
    /// default lifetime then comes back, and is likely to be over already.
    pub fn keeps_disk_at_expiry(&self, status: &SandboxStatus) -> bool {
        self.on_expiry.map_or(status.idle_timeout.is_some(), |on_expiry| on_expiry == OnExpiry::Pause)
    }
}

pub(crate) fn spec_rules() -> Vec<Value> {
    let message = [
        "is fixed once the sandbox has started",
        "To change it, set updatePolicy: Recreate or Rolling, which replace the sandbox and its disk",
    ];
    let started = "has(oldSelf.status.startTime)";
    let recreates = "has(self.spec.updatePolicy) && self.spec.updatePolicy != 'Reject'";
    let defaulted = ["template", "size", "region"].map(|field| (field, Some(names_default(field))));
    let machine = ["env", "envFrom", "projectEnvironment", "tags", "volumeRef", "network", "source"];
    let work = ["files", "setup", "command", "workingDir", "readinessProbe", "desktop", "outputs", "outputStore"];
    let others = machine.into_iter().chain(work).map(|field| (field, None));
    let fixed: Vec<_> = defaulted.into_iter().chain(others).collect();
    let own_copy = json!({
        "rule": "!has(self.spec.source) || !has(self.spec.source.sandboxRef) || self.spec.source.sandboxRef.name != self.metadata.name",
        "fieldPath": ".spec.source",
        "message": "a Sandbox cannot be a copy of itself: name another",
    });
    let root = json!(Sandbox::crd().spec.versions[0].schema);
    [all_fixed_unless(&root["openAPIV3Schema"]["properties"]["spec"], started, recreates, &fixed, message)]
        .into_iter()
        .chain(combinations("spec"))
        .chain([own_copy, crate::account::reference_rule()])
        .collect()
}

/// The fields that would have no effect beside, or without, another. `path` leads from the root to a Sandbox's spec.
pub(crate) fn combinations(path: &str) -> [Value; 10] {
    let is_job = "has(SPEC.command) && size(SPEC.command) > 0 && !has(SPEC.readinessProbe) \
                  && (!has(SPEC.restartPolicy) || SPEC.restartPolicy != 'Always')";
    let only_jobs =
        "only a job has results to save: write a command, with no readinessProbe and no restartPolicy: Always";
    let has_none_or_is_job = format!("size(SPEC.outputs) == 0 || ({is_job})");
    [
        ("outputs", has_none_or_is_job.as_str(), only_jobs),
        ("outputStore", is_job, only_jobs),
        ("template", "!has(SPEC.source)", "a source decides the template: remove template"),
        ("size", "!has(SPEC.source)", "a source decides the size: remove size"),
        (
            "source",
            "!has(SPEC.source.memory) || !SPEC.source.memory || !(has(SPEC.region) || has(SPEC.network) \
             || has(SPEC.projectEnvironment) || has(SPEC.volumeRef) || has(SPEC.env) && size(SPEC.env) > 0 \
             || has(SPEC.envFrom) && size(SPEC.envFrom) > 0 || has(SPEC.tags) && size(SPEC.tags) > 0)",
            "a fork has the variables, network and region of its source, and takes no tags and no volume: remove env, \
             envFrom, projectEnvironment, network, region, tags and volumeRef, or remove memory to copy only the disk",
        ),
        (
            "desktop",
            "!has(SPEC.network) || SPEC.network.egress == 'Open'",
            "Lizard gives no desktop to a sandbox with network limits: write egress: Open",
        ),
        (
            "workingDir",
            "has(SPEC.setup) || has(SPEC.command)",
            "workingDir applies only to setup and command: remove workingDir",
        ),
        (
            "updatePolicy",
            "SPEC.updatePolicy != 'Rolling' || !has(SPEC.source) || !has(SPEC.source.memory) || !SPEC.source.memory",
            "a fork lives only briefly until it is bound, so it cannot start beside another: write Recreate",
        ),
        (
            "volumeRef",
            "!has(SPEC.updatePolicy) || SPEC.updatePolicy != 'Rolling'",
            "Rolling runs two sandboxes at once, and only one can have a Volume: write updatePolicy: Recreate",
        ),
        (
            "idleTimeout",
            "!has(SPEC.onExpiry) || SPEC.onExpiry != 'Delete' || SPEC.idleTimeout == 'unlimited'",
            "with an idle timeout, a lifetime ends in sleep: remove onExpiry, and write keepPausedFor to have it deleted",
        ),
    ]
    .map(|(field, needs, message)| {
        let rule = format!("!has(SPEC.{field}) || {needs}").replace("SPEC", &format!("self.{path}"));
        json!({"rule": rule, "fieldPath": format!(".{path}.{field}"), "message": message})
    })
}

pub(crate) fn size_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    ruled_string(
        63,
        "self.matches('^[0-9]*[A-Za-z]')",
        "write the name of a size: nano, mini, small, medium, large or big",
    )
}

/// What becomes of a sandbox whose lifetime is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the schema drops the docs of variants")]
pub enum OnExpiry {
    Delete,
    Pause,
}

/// Whether a command that exits, or a sandbox that is lost, is started again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the schema drops the docs of variants")]
pub enum RestartPolicy {
    Never,
    Always,
}

/// What an edit of a fixed field does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the schema drops the docs of variants")]
pub enum UpdatePolicy {
    Reject,
    Recreate,
    Rolling,
}
