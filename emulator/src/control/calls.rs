//! The record of calls to the emulated API.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Tags;

/// What a call asks for. `S` stands for `/api/sandboxes/{id}` and `P` for `/api/projects/{id}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Operation {
    /// `GET /api/projects`
    ListProjects,
    /// `GET P`
    GetProject,
    /// `GET /api/regions`
    ListRegions,
    /// `POST /api/sandboxes`
    CreateSandbox,
    /// `GET /api/sandboxes` and `GET P/sandboxes`
    ListSandboxes,
    /// `GET S`
    GetSandbox,
    /// `DELETE S`
    DeleteSandbox,
    /// `POST S/timeout`
    SetTimeout,
    /// `GET /api/sandboxes/limits`
    GetSandboxLimits,
    /// `POST S/expose/{port}`
    ExposePort,
    /// `DELETE S/expose/{port}`
    UnexposePort,
    /// `POST P/volumes`
    CreateVolume,
    /// `GET P/volumes`
    ListVolumes,
    /// `GET P/volumes/{name or id}`
    GetVolume,
    /// `PATCH P/volumes/{name or id}`
    ResizeVolume,
    /// `DELETE P/volumes/{name or id}`
    DeleteVolume,
    /// `GET P/volume-limits`
    GetVolumeLimits,
    /// A route of Lizard's that the emulator answers with 501.
    NotModelled,
    /// A route that Lizard does not have either.
    NoSuchRoute,
    /// `POST S/pause`
    PauseSandbox,
    /// `POST S/resume`
    ResumeSandbox,
    /// `POST S/exec`
    Exec,
    /// `GET S/processes`
    ListProcesses,
    /// `POST S/processes/signal`
    SignalProcess,
    /// `POST S/files`
    WriteFile,
    /// `GET S/files`
    ReadFile,
    /// `GET S/files/list`
    ListFiles,
    /// `GET S/files/stat`
    StatFile,
    /// `DELETE S/files`
    RemoveFile,
    /// `POST S/files/move`
    MoveFile,
    /// `GET /api/sandboxes/terminal`
    OpenTerminal,
    /// `POST S/desktop`
    StartDesktop,
    /// `GET S/desktop`
    GetDesktop,
    /// `DELETE S/desktop`
    StopDesktop,
    /// `POST S/snapshot`
    CreateSnapshot,
    /// `GET P/snapshots` and `GET /api/sandbox-snapshots`
    ListSnapshots,
    /// `GET /api/sandbox-snapshots/{id}`
    GetSnapshot,
    /// `DELETE /api/sandbox-snapshots/{id}`
    DeleteSnapshot,
    /// `GET P/sandbox-environment`
    GetDefaultEnvironment,
    /// `GET P/sandbox-environments`
    ListEnvironments,
    /// `POST P/sandbox-environments`
    CreateEnvironment,
    /// Any request to the hostname of a sandbox's port.
    PortTraffic,
    /// `POST S/fork`
    ForkSandbox,
}

/// The calls since the emulator started, or since they were last forgotten.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Calls {
    /// How many of each operation have arrived, refused and faulted ones included. Exact, unlike the log.
    pub counts: BTreeMap<Operation, u64>,
    /// The latest [`Calls::LOG_LIMIT`] calls, oldest first.
    pub log: Vec<Call>,
}

impl Calls {
    /// How many calls the log keeps.
    pub const LOG_LIMIT: usize = 10_000;

    /// How many calls of this operation have arrived.
    pub fn count(&self, operation: Operation) -> u64 {
        self.counts.get(&operation).copied().unwrap_or(0)
    }

    /// How many calls have arrived.
    pub fn total(&self) -> u64 {
        self.counts.values().sum()
    }

    /// The logged calls of this operation, oldest first.
    pub fn of(&self, operation: Operation) -> impl Iterator<Item = &Call> {
        self.log.iter().filter(move |call| call.operation == operation)
    }
}

/// One call. It is logged when it arrives, and updated as it goes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// Its place in the order of arrival, which forgetting the calls does not reset.
    pub number: u64,
    /// What it asks for.
    pub operation: Operation,
    /// The sandbox's or snapshot's id, or the volume's name or id, as the caller wrote it. For `CreateVolume` it is the
    /// name; for `CreateSnapshot` and `ForkSandbox` the source's id; for `CreateSandbox` the new id, once there is one.
    pub target: Option<String>,
    /// The `metadata` that a create asks for, or that the target sandbox had when the call arrived.
    pub tags: Tags,
    /// When it arrived.
    pub arrived: Timestamp,
    /// How far it has come.
    pub progress: Progress,
}

/// How far a call has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Progress {
    /// It is being served or delayed.
    InFlight,
    /// It waits for an [`Action::Hold`](super::Action::Hold) to be cleared.
    Held,
    /// It was answered with this status, whether or not the caller was still there.
    Replied(u16),
    /// Its connection was closed without an answer.
    Disconnected,
}
