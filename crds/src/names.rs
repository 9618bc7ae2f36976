//! The labels, annotations, tags, phases and condition types that people and programs may rely on.

/// The API group of every kind.
pub const GROUP: &str = "sandbox.lizard.build";
/// The version that is served and stored.
pub const VERSION: &str = "v1alpha1";

/// Keeps an object until what it made at Lizard is gone, and a LizardAccount for as long as it is in use.
pub const FINALIZER: &str = "sandbox.lizard.build/cleanup";
/// The annotation in which the operator records a create before it sends it.
pub const INTENT_ANNOTATION: &str = "sandbox.lizard.build/intent";
/// Set to `"true"` on an object that is being deleted, to let it go without proof of cleanup.
pub const ABANDON_ANNOTATION: &str = "sandbox.lizard.build/abandon";
/// Each new value starts a Sandbox afresh, finished or not.
pub const RESTART_ANNOTATION: &str = "sandbox.lizard.build/restart";
/// Each new value gives an ExposedPort's route a new token.
pub const ROTATE_ANNOTATION: &str = "sandbox.lizard.build/rotate";
/// Set to `"true"` on a Sandbox, to have it outlive the Pod that owns it. On a Pod, it keeps the Sandboxes that it owns
/// when it finishes or restarts, and those that the gateway made for it also outlive its deletion.
pub const KEEP_ANNOTATION: &str = "sandbox.lizard.build/keep";
/// The agent that made an object, or that the gateway made it for. An agent deletes only the Volumes and snapshots that
/// name it here.
pub const CREATED_BY_ANNOTATION: &str = "sandbox.lizard.build/created-by";
/// A random word by which `kubectl lizard` knows an object as its own, if the answer to its create was lost.
pub const REQUEST_ID_ANNOTATION: &str = "sandbox.lizard.build/request-id";
/// The time until which a Sandbox counts as in use. The gateway writes it, and a later time wakes one that sleeps.
pub const ACTIVE_UNTIL_ANNOTATION: &str = "sandbox.lizard.build/active-until";
/// The `k8s-name` by which callers of the gateway ask for a Sandbox. No pod ever owns such a one.
pub const REQUESTED_NAME_ANNOTATION: &str = "sandbox.lizard.build/requested-name";
/// The run of `kubectl lizard proxy` or `kubectl lizard mcp` that made an object. That run deletes the Sandboxes that
/// have this when it ends, unless they are named or paused.
pub const PROXY_LABEL: &str = "sandbox.lizard.build/proxy";
/// The template that a caller of E2B's protocol has named, by which it may list the Sandbox.
pub const REQUESTED_TEMPLATE_ANNOTATION: &str = "sandbox.lizard.build/requested-template";
/// When that caller asked, to the millisecond, which orders its lists.
pub const REQUESTED_AT_ANNOTATION: &str = "sandbox.lizard.build/requested-at";
/// `"true"` on a Sandbox whose hosts `<port>-<name>` are to be open to anyone, as far as its policies allow.
pub const PUBLIC_HOSTS_ANNOTATION: &str = "sandbox.lizard.build/public-hosts";
/// Each new value runs the items of a finished SandboxBatch again that have not succeeded.
pub const RETRY_FAILED_ANNOTATION: &str = "sandbox.lizard.build/retry-failed";
/// The annotation that says which try of which item of a SandboxBatch a Sandbox is.
pub const ITEM_ANNOTATION: &str = "sandbox.lizard.build/item";
/// The name of the SandboxBatch that a Sandbox was made for.
pub const BATCH_LABEL: &str = "sandbox.lizard.build/batch";
/// The index of its item, from 0.
pub const INDEX_LABEL: &str = "sandbox.lizard.build/index";
/// Set to `"true"` on a Secret, to let Sandboxes in its namespace read it.
pub const SHARE_LABEL: &str = "sandbox.lizard.build/share";

/// Whether a label of an object is copied to what is made for it, such as its Secrets. The exceptions would share such
/// a Secret with Sandboxes, or have `kubectl apply --prune` delete it.
pub fn is_inherited_label(key: &str) -> bool {
    key != SHARE_LABEL && !key.starts_with("applyset.kubernetes.io/")
}

/// The key of a Sandbox's output Secret.
pub const OUTPUT_KEY: &str = "output";

/// What stands for the operator's own account in an `accountRef` and in metrics. No LizardAccount can have this name.
pub const OWN_ACCOUNT: &str = "default";

/// The environment with no variables that the operator keeps in each Lizard project, and starts sandboxes with.
pub const EMPTY_ENVIRONMENT: &str = "lizard-operator-empty";

/// The ownership tags that every sandbox carries at Lizard.
pub mod tag {
    /// The id of the cluster that made it.
    pub const CLUSTER: &str = "k8s-cluster";
    /// The namespace of its object.
    pub const NAMESPACE: &str = "k8s-namespace";
    /// The name of its object.
    pub const NAME: &str = "k8s-name";
    /// A random nonce, new for each start.
    pub const START: &str = "k8s-start";
}

/// The values of `status.phase`. The set is open, and meant for people: programs read the conditions.
pub mod phase {
    /// Nothing exists at Lizard yet.
    pub const PENDING: &str = "Pending";
    /// The sandbox exists, but does not run yet, or is still being set up.
    pub const STARTING: &str = "Starting";
    /// The sandbox runs.
    pub const RUNNING: &str = "Running";
    /// The sandbox keeps its disk, but does not run.
    pub const PAUSED: &str = "Paused";
    /// The sandbox is paused because it was idle, and the next call wakes it.
    pub const SLEEPING: &str = "Sleeping";
    /// The batch starts nothing more.
    pub const SUSPENDED: &str = "Suspended";
    /// The job's command exited with 0.
    pub const SUCCEEDED: &str = "Succeeded";
    /// A step exited with another code, or Lizard could not build the snapshot.
    pub const FAILED: &str = "Failed";
    /// The sandbox reached the end of its lifetime.
    pub const EXPIRED: &str = "Expired";
    /// It vanished at Lizard.
    pub const LOST: &str = "Lost";
    /// It is being removed at Lizard.
    pub const TERMINATING: &str = "Terminating";
    /// Lizard is making the snapshot.
    pub const BUILDING: &str = "Building";
    /// The volume exists and no sandbox has it, the snapshot can be started from, or the account works.
    pub const AVAILABLE: &str = "Available";
    /// A sandbox has the volume.
    pub const ATTACHED: &str = "Attached";
    /// The port has a URL.
    pub const EXPOSED: &str = "Exposed";
}

/// The types of `status.conditions`.
pub mod condition {
    /// Whether it can be used. Absent once there is nothing to wait for: when paused, or finished as planned.
    pub const READY: &str = "Ready";
    /// The operator is working or waiting, and expects to get there.
    pub const RECONCILING: &str = "Reconciling";
    /// It will not get there until a person changes something.
    pub const STALLED: &str = "Stalled";
    /// The sandbox is paused, or sleeps.
    pub const PAUSED: &str = "Paused";
    /// It is over for good, and nothing of it is left at Lizard.
    pub const FINISHED: &str = "Finished";
}
