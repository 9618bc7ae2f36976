//! What an object can wait for. Whoever changes such a thing announces it, and each subscriber gets a pass.

use lizard_runtime::Key;

pub type Topics = lizard_runtime::Topics<Topic>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    Secret(Key),
    ConfigMap(Key),
    Pod(Key),
    Sandbox(Key),
    Volume(Key),
    Snapshot(Key),
    Template(Key),
    /// The Sandboxes of this SandboxBatch.
    ItemsOfBatch(Key),
    /// The Sandboxes that name this Volume.
    UsersOfVolume(Key),
    /// The ExposedPorts that name this Sandbox.
    PortsOfSandbox(Key),
    /// The ExposedPorts, SandboxSnapshots and forks that keep this Sandbox awake.
    DependentsOfSandbox(Key),
    /// Something at Lizard, by its id, its nonce or its name.
    Remote(String),
    /// The account with this name admits something that it held back.
    Admission(String),
    /// The LizardAccount with this name, or its key.
    Account(String),
    /// What the controller of the LizardAccount with this name goes by: its users, its Secret and its last list.
    AccountState(String),
    /// The labels of this namespace.
    Namespace(String),
    /// What the policies of this namespace allow.
    Rules(String),
    /// What this namespace uses.
    Usage(String),
    /// There is room for the object with this UID.
    Turn(String),
}
