//! What a project's environments would give to a sandbox that did not ask for them. No I/O happens here.

use lizard_client::{DefaultEnvironment, Environments, Error};
use lizard_crds::{Reason, names::EMPTY_ENVIRONMENT};

use crate::object::Cause;

/// What the Sandboxes that wait for an account's environments subscribe to. No id at Lizard has a space.
pub const ENVIRONMENTS_TOPIC: &str = "project environments";

/// What a project's environments mean for a sandbox that is not to get the default one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Isolation {
    /// The account has no environments, so there is nothing to inherit.
    NotNeeded,
    /// The project has [`EMPTY_ENVIRONMENT`], and it is empty.
    Available { default_has_variables: bool },
    /// It cannot have that, for this reason.
    Unavailable { default_has_variables: bool, why: String },
    /// No environment helps, for this reason.
    Impossible(String),
}

/// The environment for a create to name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choice {
    pub name: Option<String>,
    /// Whether the sandbox would get something that it should not, were Lizard to ignore the name.
    pub needs_confirmation: bool,
}

impl Isolation {
    /// `None` if [`EMPTY_ENVIRONMENT`] has yet to be made.
    pub fn of(default: DefaultEnvironment, named: &Environments) -> Option<Self> {
        let default_has_variables = default.variables > 0;
        let unavailable = |why: String| Some(Self::Unavailable { default_has_variables, why });
        if default.has_github_access {
            return Some(Self::Impossible(
                "The Lizard project has GitHub access, which Lizard gives to every sandbox, whatever its environment. \
                 Switch it off in Lizard's dashboard"
                    .to_owned(),
            ));
        }
        match named.environments.iter().find(|environment| environment.name.as_deref() == Some(EMPTY_ENVIRONMENT)) {
            Some(ours) if ours.variable_count == Some(0) => Some(Self::Available { default_has_variables }),
            Some(_) => unavailable(format!("someone has put variables into {EMPTY_ENVIRONMENT:?}")),
            None if named.can_create == Some(false) => unavailable("the account can have no other".to_owned()),
            None => None,
        }
    }

    pub fn unreadable(error: &Error) -> Self {
        Self::Impossible(format!(
            "The API key cannot read the project's environments ({error}), so there is no telling what a sandbox \
             would be given. Use a key that can"
        ))
    }

    /// `named` is an environment that the Sandbox asks for, other than the default.
    pub fn choose(&self, named: Option<&str>) -> Result<Choice, Cause> {
        let naming = |name: &str, needs_confirmation| Ok(Choice { name: Some(name.to_owned()), needs_confirmation });
        let message = match (self, named) {
            (Self::Impossible(why), _) => why.clone(),
            (_, Some(name)) => return naming(name, true),
            (Self::Available { default_has_variables }, None) => {
                return naming(EMPTY_ENVIRONMENT, *default_has_variables);
            }
            (Self::NotNeeded | Self::Unavailable { default_has_variables: false, .. }, None) => {
                return Ok(Choice::default());
            }
            (Self::Unavailable { why, .. }, None) => format!(
                "The sandbox would get the variables of the Lizard project's default environment, and there is no \
                 empty one to use in its place: {why}. Give the project an empty \
                 environment named {EMPTY_ENVIRONMENT:?}"
            ),
        };
        Err(Cause::new(Reason::EnvironmentUnavailable, message))
    }
}
