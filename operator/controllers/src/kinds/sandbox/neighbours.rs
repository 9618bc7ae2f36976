//! The other objects that a Sandbox depends on.

use lizard_crds::{Sandbox, SandboxSnapshot, Volume};

use super::Dependent;
use crate::object::Object;

/// The cached objects that a Sandbox names, where they exist.
#[derive(Clone, Copy, Default)]
pub struct Neighbours<'a> {
    pub volume: Option<&'a Object<Volume>>,
    /// Another Sandbox that is being replaced, and is about to mount that Volume again.
    pub volume_reserved_by: Option<&'a str>,
    /// By [`Object::snapshot_name`].
    pub snapshot: Option<&'a Object<SandboxSnapshot>>,
    /// By [`Object::copy_name`], whatever the spec says now.
    pub copy: Option<&'a Object<SandboxSnapshot>>,
    /// By [`Object::original_name`].
    pub original: Option<&'a Object<Sandbox>>,
    /// The objects that name it, and need it awake.
    pub dependents: &'a [Dependent],
    /// Whether an ExposedPort has yet to be published for the sandbox in its status.
    pub has_unmoved_port: bool,
}
