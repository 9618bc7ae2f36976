//! The names of calls in the audit log and in metrics. They are the same in every protocol.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Operation {
    Projects,
    Create,
    Fork,
    List,
    Get,
    Kill,
    Timeout,
    Pause,
    Resume,
    Expose,
    Unexpose,
    /// One of the calls that act inside a sandbox, with its name, such as `exec` or `read_file`.
    Guest(&'static str),
    SupplyEnv,
    CreateVolume,
    ListVolumes,
    VolumeLimits,
    GetVolume,
    ResizeVolume,
    DeleteVolume,
    CreateSnapshot,
    ListSnapshots,
    GetTemplate,
    GetSnapshot,
    DeleteSnapshot,
    /// One request of an MCP client. The tool that it calls, if any, is an operation of its own.
    Mcp,
    /// A request that is no operation, and that the protocol only refuses.
    Unlisted,
}

impl Operation {
    pub(super) fn name(self) -> &'static str {
        if let Self::Guest(name) = self { name } else { self.into() }
    }

    /// The others need the API server only at times, or only for an object that exists.
    pub(super) fn always_needs_the_cluster(self) -> bool {
        !matches!(self, Self::Guest(_) | Self::Get | Self::List | Self::Mcp | Self::Unlisted)
    }

    pub(super) fn is_open_to_sessions(self) -> bool {
        matches!(self, Self::Guest(_) | Self::Expose | Self::SupplyEnv | Self::Unlisted)
    }
}
