//! The reasons of conditions and Events. Each variant's doc and remedy are its row in `docs/reasons.md`.

use strum::{Display, EnumIter, EnumMessage, EnumString, IntoStaticStr};

/// Why an object is in the state that it is in, or why an Event was published.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumIter, EnumMessage, EnumString, IntoStaticStr)]
#[non_exhaustive]
pub enum Reason {
    /// The sandbox runs, or the batch works through its items.
    Running,
    /// The volume exists and no sandbox has it, the snapshot can be started from, or the account's key and project work.
    Available,
    /// The LizardAccount works, but it has no `namespaceSelector`, or one that no namespace matches. So nobody can use it.
    #[strum(message = "Write a `namespaceSelector` that matches the labels of the namespaces that may use it.")]
    NoNamespaceSelected,
    /// A sandbox has the volume.
    Attached,
    /// The port is published, or has a route that wakes its sandbox, and its Secret is written.
    Exposed,
    /// The SandboxPolicy is in force.
    Enforced,
    /// The sandbox is paused, or has not started, because `paused` is true.
    Paused,
    /// The sandbox sleeps, because nothing used it for `idleTimeout` or it was awake for all of its `lifetime`. The next
    /// call into it wakes it.
    Idle,
    /// The sandbox's lifetime ran out, and `onExpiry` is `Pause` or it was paused already.
    #[strum(message = "Write a longer `lifetime` to resume it.")]
    PausedAtExpiry,
    /// The job's command exited with 0, and the sandbox was deleted. Or every item of the batch has succeeded.
    #[strum(message = "For another run, give the annotation `sandbox.lizard.build/restart` a new value.")]
    Succeeded,
    /// The job's command exited with another code, and the sandbox was deleted.
    #[strum(message = "Read its output in the Secret `<name>-output`.")]
    CommandFailed,
    /// A step of `setup` failed, or `files` could not be written, and the sandbox was deleted.
    #[strum(message = "Read its output in the Secret `<name>-output`.")]
    SetupFailed,
    /// The job's command exited with 0, but one of its `outputs` was missing, did not fit, or could not be read. The
    /// others were saved, and the sandbox was deleted.
    #[strum(
        message = "Correct what the message names: the path, `optional: true`, or an `outputStore` for large ones."
    )]
    OutputNotSaved,
    /// The batch has finished, and some of its items have failed.
    #[strum(
        message = "`kubectl lizard results NAME` says which, and why. `kubectl lizard batch NAME --retry-failed` runs them again."
    )]
    ItemsFailed,
    /// The batch starts nothing more, because `suspend` is true.
    Suspended,
    /// Lizard could not build the snapshot.
    #[strum(message = "Delete the SandboxSnapshot and apply it again.")]
    SnapshotFailed,
    /// The sandbox's lifetime or its `keepPausedFor` ran out, and it was deleted.
    #[strum(message = "For another run, give the annotation `sandbox.lizard.build/restart` a new value.")]
    Expired,
    /// The lifetime ran out before `setup` or the job's command had ended, and the sandbox was deleted.
    #[strum(
        message = "Read its output in the Secret `<name>-output`. If it only needs more time, write a longer `lifetime` and restart it."
    )]
    DeadlineExceeded,
    /// The sandbox ends at another time than `lifetime` says, which `status.expirationTime` shows. The object was
    /// restored from a backup that is older than an extension, or the gateway made it `unlimited` and no pod owns it,
    /// or Lizard's trial counted a pause against its hour.
    #[strum(message = "Write the `lifetime` that you want.")]
    LifetimeDiffers,
    /// The budget of a SandboxPolicy was spent, and its `onExceeded: Delete` had the sandbox deleted.
    #[strum(message = "Once there is money again, give the annotation `sandbox.lizard.build/restart` a new value.")]
    DeletedByBudget,
    /// The sandbox, volume or snapshot vanished or crashed at Lizard. It is never replaced by an empty one, unless
    /// `restartPolicy: Always` asks for that.
    #[strum(
        message = "Give a Sandbox's annotation `sandbox.lizard.build/restart` a new value. Delete any other object, and apply its original manifest."
    )]
    Lost,
    /// The sandbox runs, but Lizard did not store its tags. One whose create is interrupted cannot be found again, and
    /// bills until its deadline.
    #[strum(message = "Run `lizard-operator check --create`, and tell Lizard. Keep lifetimes short meanwhile.")]
    TagsDropped,

    /// Lizard has the sandbox, but does not report it as running yet, or its steps have yet to begin. Or a
    /// refused create is about to be tried again, since its defaults have changed.
    Starting,
    /// The sandbox's `files` are being written, or a step of `setup` runs.
    SettingUp,
    /// The `readinessProbe` has not answered yet, or has failed three times in a row.
    #[strum(message = "If it lasts, check that the command serves that port and path.")]
    WaitingForProbe,
    /// The command exited, and `restartPolicy: Always` is about to run it again.
    #[strum(message = "Read its output in the Secret `<name>-output`.")]
    CommandRestarting,
    /// The sandbox is giving way to another: after an edit with `updatePolicy: Recreate`, a new value
    /// of the restart annotation, or a loss with `restartPolicy: Always`.
    Replacing,
    /// `updatePolicy: Rolling` is starting a new sandbox, and the old one serves until that is Ready. `status.update`
    /// has what the new one waits for.
    Updating,
    /// Lizard is pausing the sandbox.
    Pausing,
    /// Lizard is resuming the sandbox.
    Resuming,
    /// Lizard is making the snapshot.
    Building,
    /// The Volume has found the volume of its `existingName`.
    Binding,
    /// A create may have been sent, as before a restart. The operator looks for what it made before it tries again.
    CreateUnconfirmed,
    /// The object was restored from a backup, and the operator is looking for what it had at Lizard.
    Restoring,
    /// The operator is removing it at Lizard, or waiting for proof that it is gone.
    #[strum(message = "If it never can be removed, annotate the object with `sandbox.lizard.build/abandon=true`.")]
    Deleting,
    /// The Pod that owns the Sandbox is being deleted in the foreground. The sandbox runs until that Pod has stopped,
    /// or its grace period is over.
    WaitingForPod,
    /// The cluster refuses the Secret for a job's output or a desktop's URLs. The sandbox is paused, with its files,
    /// and goes on by itself once the Secret can be written.
    #[strum(
        message = "If the message names a quota, make room in it. If it names an admission policy, give the Sandbox the labels that it wants on Secrets."
    )]
    SecretRefused,
    /// The job has ended, and the operator is saving its outputs. The sandbox is deleted afterwards.
    SavingOutputs,
    /// The store cannot be reached, or has errors of its own. The sandbox is paused, with its files, and goes on by
    /// itself once the store answers.
    #[strum(message = "If it lasts, check the store, and the operator's route to it.")]
    OutputStoreUnavailable,
    /// The store's Secret is unusable, its endpoint is not in the operator's `--output-endpoints`, or the store refuses
    /// the keys or has no such bucket. The job does not start, or is paused with its files if it has ended.
    #[strum(message = "Correct the Secret or the bucket as the message says, and it goes on by itself.")]
    OutputStoreRefused,
    /// A Secret that the Sandbox or the LizardAccount names, or a key of it, is missing.
    #[strum(message = "Give it the key, and create it first if it is missing.")]
    WaitingForSecret,
    /// A ConfigMap that the Sandbox or the batch names, or a key of it, is missing.
    #[strum(message = "Give it the key, and create it first if it is missing.")]
    WaitingForConfigMap,
    /// The SandboxTemplate that the batch names is missing.
    #[strum(message = "Create it.")]
    WaitingForTemplate,
    /// The Volume that the Sandbox names is missing, not ready, or being deleted.
    #[strum(message = "Create it if it is missing. If it is there, its own conditions say why it is not ready.")]
    WaitingForVolume,
    /// The SandboxSnapshot that the Sandbox starts from is missing, not `Available`, or being deleted.
    #[strum(message = "Create it if it is missing. If it is there, its own conditions say why it is not ready.")]
    WaitingForSnapshot,
    /// Another sandbox has the volume, so it can be neither mounted nor deleted. Or another Volume has bound the same `existingName`.
    #[strum(
        message = "Delete the Sandbox that the message names. If the message has a Lizard id, no object here has that sandbox: delete it at Lizard."
    )]
    VolumeInUse,
    /// The Sandbox that the ExposedPort, the SandboxSnapshot or the fork names is missing or not Ready.
    #[strum(message = "Create it if it is missing. If it is there, its own conditions say why it is not ready.")]
    WaitingForSandbox,
    /// An ExposedPort that is being deleted is still closing the same port.
    #[strum(message = "If it lasts, look at the conditions of that ExposedPort.")]
    WaitingForPort,
    /// A limit of a SandboxPolicy has no room for it. It goes on as soon as there is, oldest first.
    #[strum(message = "Wait, or delete or pause something. `kubectl get sandboxpolicy` shows what is used.")]
    Queued,
    /// The budget of a SandboxPolicy is spent, or committed to other sandboxes, so this one does not start, resume or get
    /// a longer lifetime, or was paused. It goes on by itself once there is money.
    #[strum(
        message = "Write a shorter `lifetime`, end other sandboxes, wait, or ask a cluster admin for a larger budget."
    )]
    BudgetSpent,
    /// The namespace has a budget or a limit on starts, and the operator cannot read or write its record of what was
    /// spent or started. Until it can, nothing starts. See [teams](guides/teams.md#budgets).
    #[strum(message = "Look at the conditions of the SandboxPolicy, which have the cause.")]
    LedgerUnavailable,
    /// The LizardAccount is being given its finalizer, which takes a moment, or has no key.
    #[strum(message = "If it lasts, look at the conditions of that LizardAccount.")]
    WaitingForAccount,
    /// The LizardAccount is being deleted, and objects still use it.
    #[strum(message = "Delete them, or let them finish. The message says how to list them.")]
    AccountInUse,

    /// Lizard does not accept the API key, or not for this project.
    #[strum(message = "Put a valid key into the key file, or the LizardAccount's Secret. No restart is needed.")]
    KeyRejected,
    /// Lizard does not know the project.
    #[strum(
        message = "Check `LIZARD_PROJECT_ID` and `LIZARD_API_URL` with `lizard-operator check`, or the LizardAccount's `projectID` and `apiURL`."
    )]
    ProjectNotFound,
    /// The Lizard account has no plan, no credit, or an unpaid invoice.
    #[strum(message = "Follow the billing link in the message.")]
    PaymentRequired,
    /// The Lizard plan or workspace has no room for it now.
    #[strum(message = "Delete something, or raise the limit at Lizard.")]
    QuotaExceeded,
    /// Lizard asked for fewer requests. The operator waits for as long as it was told to.
    RateLimited,
    /// The region takes nothing new for now.
    #[strum(message = "Wait, or choose another `region`.")]
    RegionUnavailable,
    /// Lizard cannot be reached or has errors of its own, or something else answers at its URL. After a create, the
    /// operator looks for the sandbox before it tries again.
    #[strum(message = "If it lasts, check `LIZARD_API_URL`, the operator's route to it, and Lizard's status.")]
    LizardUnavailable,
    /// Lizard cannot do this to the sandbox or volume just now. The operator tries again.
    LizardBusy,
    /// The Kubernetes API server refused or failed a request that this object needs. The operator tries again.
    #[strum(message = "Look in the message for a quota, an admission policy or missing RBAC.")]
    KubernetesError,

    /// Lizard refused what the spec asks for, and the message has Lizard's words. If the cause lay elsewhere, as in the
    /// plan, any edit of the spec has it asked again.
    #[strum(message = "Correct the spec, or the default that it relies on. Either edit leads to another try.")]
    Refused,
    /// Lizard failed or refused to pause the sandbox, which runs and bills on until its deadline. It is not asked again.
    #[strum(message = "Edit the spec for another try, or delete the Sandbox.")]
    PauseFailed,
    /// Lizard did not resume the sandbox. A failure is tried again, with backoff, and a refusal is not.
    #[strum(message = "If it is `Stalled`, edit the spec for another try.")]
    ResumeFailed,
    /// The new sandbox of `updatePolicy: Rolling` could not start, failed or was not Ready in time. It was deleted, and
    /// the old one serves on. Its output is in the Secret `<name>-update-output`.
    #[strum(
        message = "Correct the spec. If the cause lay elsewhere, give the annotation `sandbox.lizard.build/restart` a new value."
    )]
    UpdateFailed,
    /// Lizard refused to start the desktop or the steps. The sandbox is paused, and Lizard is not asked again.
    #[strum(message = "Delete the Sandbox, or edit the spec. A fixed field needs `updatePolicy: Recreate`.")]
    BootRefused,
    /// The snapshot that the Sandbox starts from failed, was lost, or is stalled.
    #[strum(
        message = "Name another, or delete that SandboxSnapshot and apply it again. For a copy, set the restart annotation."
    )]
    SnapshotUnusable,
    /// The Sandbox that is to be forked has a Volume, and Lizard forks no such sandbox.
    #[strum(message = "Remove `memory` to copy only its disk.")]
    SourceHasVolume,
    /// The lifetime is longer than the operator's `--max-lifetime`.
    #[strum(message = "Write a shorter `lifetime`.")]
    LifetimeTooLong,
    /// A SandboxPolicy does not allow what the spec asks for, or has a limit that it could never fit. Or the spec has a
    /// `projectEnvironment`, an `existingName` or a `Public` route, and the namespace has no policy that allows it.
    #[strum(message = "Write one of the values in the message, or ask a cluster admin to change the policy.")]
    NotAllowed,
    /// A SandboxPolicy does not allow the region.
    #[strum(message = "Write one of the regions in the message, or leave `region` out.")]
    RegionNotAllowed,
    /// The operator has `--require-policy`, or names the namespace in `--require-policy-in`, and the namespace has no SandboxPolicy.
    #[strum(message = "Ask a cluster admin for one.")]
    PolicyRequired,
    /// A Secret that the Sandbox names is not shared with Sandboxes.
    #[strum(message = "Label it `sandbox.lizard.build/share=true`, if everyone who may create a Sandbox may read it.")]
    SecretNotShared,
    /// A variable's value is not text, one is longer than 128 KiB, there are more than 256 or they hold more than 1 MiB,
    /// or the Secrets and ConfigMaps that `env` and
    /// `files` name give more than 4 MiB.
    #[strum(message = "Correct the Secret, the ConfigMap or the spec.")]
    InvalidEnv,
    /// The object's annotations leave no room for the operator's own, within Kubernetes' limit of 256 KiB. `kubectl
    /// apply` copies the whole manifest into one of them.
    #[strum(message = "Delete the object and use `kubectl create`, or move large `files` into a ConfigMap.")]
    ManifestTooLarge,
    /// The Volume that the Sandbox names is lost.
    #[strum(message = "Name another Volume, or delete that one and apply it again.")]
    VolumeLost,
    /// Lizard did not confirm the network limits, so the sandbox was deleted.
    #[strum(message = "Ask Lizard whether the account has them. Any edit of the spec leads to another try.")]
    NetworkNotEnforced,
    /// The sandbox would get the variables or the GitHub access of the Lizard project, and did not ask for them.
    #[strum(
        message = "Change the project as the message says, and it starts by itself. Or write `projectEnvironment: default`."
    )]
    EnvironmentUnavailable,
    /// Lizard did not confirm the project environment, so the sandbox was deleted before anything ran in it.
    #[strum(
        message = "Ask Lizard whether the account has named environments. Any edit of the spec leads to another try."
    )]
    EnvironmentNotConfirmed,
    /// Lizard publishes no port of a sandbox that has network limits.
    #[strum(message = "Use a Sandbox whose egress is `Open`.")]
    EgressLimited,
    /// The ExposedPort has a `route`, and the operator has no `--router-domain`. See [stable URLs](guides/routes.md).
    #[strum(message = "Ask a cluster admin to set the chart's `router.enabled` and `router.domain`.")]
    NoRouter,
    /// A Secret that the operator has to write exists, and is someone else's.
    #[strum(
        message = "Delete that Secret, or apply the object again with another name, or an ExposedPort with another `secretName`."
    )]
    SecretConflict,
    /// The spec does not describe what the object has at Lizard, as after a restore with edits.
    #[strum(
        message = "For a Sandbox, undo the edit or set `updatePolicy: Recreate`. For a Volume or a SandboxSnapshot, write the region or the Sandbox that the message names."
    )]
    SpecMismatch,
    /// The spec has a NUL character where none can be passed on, or this version of the operator cannot read it. A Sandbox still expires and can be deleted. A Volume
    /// keeps its data, and its finalizer, until its `deletionPolicy` can be read.
    #[strum(message = "Correct the field that the message names, or install the CRDs of this version.")]
    InvalidSpec,
    /// The batch's items cannot be read, are too many, or have changed since it started.
    #[strum(message = "Correct what the message names. The batch goes on by itself once its ConfigMap is right.")]
    InvalidItems,
    /// The intent annotation is damaged, or comes from a newer operator.
    #[strum(message = "Upgrade the operator, or remove the annotation to start afresh.")]
    IntentUnreadable,
    /// The object was started under another cluster id, so what it names is not this operator's to touch. See
    /// [backups](guides/backup.md).
    #[strum(message = "To take it over, set the `--cluster-id` in the message.")]
    ClusterMismatch,
    /// Another cluster starts sandboxes under this cluster's id, and may be using what this object would delete.
    #[strum(message = "Give one of the two another cluster id. `lizard-operator check` says what was seen.")]
    DuplicateClusterID,
    /// The object was started in another Lizard project than its account has now.
    #[strum(message = "Set `LIZARD_PROJECT_ID` or the LizardAccount back until the object is deleted, or abandon it.")]
    ProjectMismatch,
    /// The LizardAccount does not exist, is being deleted, or does not select this namespace. Or the object names none,
    /// and the operator has no account of its own. Nothing starts or grows. See
    /// [accounts](reference/lizard-account.md).
    #[strum(message = "Ask an administrator of the cluster.")]
    AccountUnavailable,
    /// The Sandbox's volume or source is in another account.
    #[strum(message = "Name one in the same account, or apply the Sandbox anew with the `accountRef` in the message.")]
    AccountMismatch,
    /// The project has no volume with the Volume's `existingName`.
    #[strum(message = "Make it at Lizard, or apply the Volume anew with the right name.")]
    VolumeNotFound,

    /// Event: someone else paused the sandbox, as Lizard does after an unpaid invoice. The operator resumes it.
    #[strum(message = "To keep it paused, set `paused: true`.")]
    PausedAtLizard,
    /// Event: Lizard failed to pause an idle sandbox. It stays awake, and the operator tries again after a minute.
    SleepFailed,
    /// Event: the sandbox, volume or snapshot was deleted at Lizard.
    Deleted,
    /// Event: the Volume or SandboxSnapshot was deleted, and its data was left at Lizard.
    Retained,
    /// Event: a restored object took back what it had at Lizard, or a new Volume found retained data.
    Restored,
    /// Event: Lizard's deadline was moved to follow an edit of `lifetime`.
    LifetimeChanged,
    /// Event: the Sandbox was deleted, because the Pod that owns it finished, restarted or was deleted.
    #[strum(message = "To keep it, annotate the Pod `sandbox.lizard.build/keep=true`.")]
    PodEnded,
    /// Event: an annotation has a value that is neither true nor false. It is read in the way that keeps data.
    #[strum(message = "Write `\"true\"` or `\"false\"`.")]
    AnnotationNotUnderstood,
    /// Event: the new sandbox of `updatePolicy: Rolling` has taken the old one's place.
    Updated,
    /// Event: the volume grew.
    Resized,
    /// Event: an unanswered create had made a second sandbox or snapshot, which was deleted.
    TwinDeleted,
    /// Event: the object was let go without proof that nothing is left at Lizard.
    #[strum(message = "Look for what the message names at Lizard.")]
    Abandoned,
    /// Event: `ttlAfterFinished` is not honoured, since Argo CD or Flux would create the object again.
    #[strum(message = "Remove the Sandbox from Git.")]
    TTLIgnored,
    /// Event: a retained volume can be found again only by this very cluster. See [backups](guides/backup.md).
    #[strum(message = "Give the operator a `--cluster-id`.")]
    RetainWithoutClusterID,
}

impl Reason {
    /// What to do about it, as plain text for a terminal. `None` if nothing needs doing.
    pub fn remedy(self) -> Option<String> {
        self.get_message().map(|markdown| markdown.replace('`', ""))
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn no_remedy_has_markdown() {
        for remedy in Reason::iter().filter_map(Reason::remedy) {
            assert!(!remedy.contains('`') && !remedy.contains("]("), "{remedy}");
        }
    }
}
