//! The tools of a sandbox's lifecycle and its ports.

use std::{collections::BTreeMap, future::ready};

use lizard_crds::{Egress, Lifetime, Network};
use rmcp::model::CallToolResult;
use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};

use super::definition::{Arguments, Effect};
use crate::service::{
    Call, Error, Operation, Service,
    sandboxes::{Choice, Metadata, NewSandbox, SandboxInfo, SandboxState},
};

/// This many stay under what a client takes as one result.
const MOST_LISTED: usize = 100;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Create {
    /// Any text. If a sandbox with this name exists you get that one, with its files, and the other arguments have no
    /// effect. Give a name only to work that has to outlast this session, since a named sandbox is not deleted with it.
    name: Option<String>,
    /// A SandboxTemplate that the user has told you of, or one of Lizard's templates: `interpreter` has Python with data
    /// libraries and Node.js, and `base` is a small Alpine. Leave it out for the namespace's default.
    template: Option<String>,
    /// `mini`, `small`, `medium` or `large`. Each costs twice as much as the one before. Leave it out for the default.
    size: Option<String>,
    /// How long it may run, such as `30m` or `4h`. Then it is deleted with its files, or sleeps if it has an
    /// `idle_timeout`. Leave it out for the default.
    lifetime: Option<String>,
    /// After this long without use, such as `10m`, it sleeps: its files stay, its processes end, and it stops costing
    /// compute. The next call wakes it. Give this to a named sandbox.
    idle_timeout: Option<String>,
    /// Environment variables for every command.
    env: Option<BTreeMap<String, String>>,
    /// Set to false for a sandbox that has no network, as for code that you do not trust. It cannot expose ports.
    internet_access: Option<bool>,
}

impl Arguments for Create {
    const NAME: &'static str = "create_sandbox";
    const TITLE: &'static str = "Create a sandbox";
    const DESCRIPTION: &'static str = "\
Start a Linux sandbox, and return once it runs. No argument is needed. The result's `sandbox` is the id that the other \
tools take. A sandbox costs money while it runs, so use one for many calls, and delete it when you are done.";
    const EFFECT: Effect = Effect::Adds { is_idempotent: false };
    const OPERATION: Operation = Operation::Create;

    async fn run(self, service: &Service, call: &Call) -> Result<CallToolResult, Error> {
        let mut info = service.sandboxes.create(call, ready(self.into_new_sandbox())).await?;
        let is_new = info.metadata.remove("k8s-created").is_none_or(|created| created == "true");
        let mut result = to_json(info);
        result["created"] = is_new.into();
        Ok(CallToolResult::structured(result))
    }
}

impl Create {
    fn into_new_sandbox(self) -> Result<NewSandbox, Error> {
        let mut metadata = Metadata::parse(self.name.map(|name| ("k8s-name".to_owned(), name)).into_iter().collect())?;
        metadata.idle_timeout = self.idle_timeout.map(|text| duration("idle_timeout", &text)).transpose()?;
        let lifetime = self.lifetime.map(|text| duration("lifetime", &text)).transpose()?;
        let closed = || Network { egress: Egress::None, allowed_hosts: Vec::new() };
        Ok(NewSandbox {
            template: self.template,
            size: self.size,
            lifetime: lifetime.map(Choice::Chosen),
            metadata,
            env: self.env.unwrap_or_default(),
            network: (self.internet_access == Some(false)).then(closed),
            ..NewSandbox::default()
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    /// For the next page: the `next` of the last result.
    after: Option<String>,
}

impl Arguments for List {
    const NAME: &'static str = "list_sandboxes";
    const TITLE: &'static str = "List sandboxes";
    const DESCRIPTION: &'static str = "\
List the sandboxes of the namespace, with their state and when each ends. Other people and agents share the namespace, so \
do not use or delete a sandbox that you did not create, unless the user asks for that.";
    const EFFECT: Effect = Effect::Reads;
    const OPERATION: Operation = Operation::List;

    async fn run(self, service: &Service, call: &Call) -> Result<CallToolResult, Error> {
        let mut sandboxes = service.sandboxes.list(call).await?;
        sandboxes.retain(|sandbox| self.after.as_ref().is_none_or(|after| sandbox.name > *after));
        sandboxes.sort_by(|one, other| one.name.cmp(&other.name));
        let mut result = json!({});
        if sandboxes.len() > MOST_LISTED {
            result["next"] = sandboxes[MOST_LISTED - 1].name.as_str().into();
        }
        result["sandboxes"] = sandboxes.into_iter().take(MOST_LISTED).map(to_json).collect();
        Ok(CallToolResult::structured(result))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetLifetime {
    /// The id that create_sandbox or list_sandboxes gave.
    sandbox: String,
    /// How much longer it may run, counted from now, such as `30m` or `4h`.
    lifetime: String,
}

impl Arguments for SetLifetime {
    const NAME: &'static str = "set_lifetime";
    const TITLE: &'static str = "Set a sandbox's lifetime";
    const DESCRIPTION: &'static str = "\
Move the end of a sandbox, later or earlier. Call this before its `expires_at` if the work is not done, since its files \
are deleted with it.";
    const EFFECT: Effect = Effect::Destroys { is_idempotent: false };
    const OPERATION: Operation = Operation::Timeout;

    async fn run(self, service: &Service, call: &Call) -> Result<CallToolResult, Error> {
        let endless = || Error::Invalid("lifetime has to end: write a time such as 4h".to_owned());
        let timeout = duration("lifetime", &self.lifetime).and_then(|lifetime| lifetime.limit().ok_or_else(endless));
        let timeout = timeout.map(|timeout| timeout.signed().unsigned_abs());
        Ok(CallToolResult::structured(to_json(
            service.sandboxes.set_timeout(call, &self.sandbox, ready(timeout)).await?,
        )))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delete {
    /// The id that create_sandbox or list_sandboxes gave.
    sandbox: String,
}

impl Arguments for Delete {
    const NAME: &'static str = "delete_sandbox";
    const TITLE: &'static str = "Delete a sandbox";
    const DESCRIPTION: &'static str = "\
Delete a sandbox, with its processes and all of its files. This cannot be undone, so first read what the user needs from it.";
    const EFFECT: Effect = Effect::Destroys { is_idempotent: true };
    const OPERATION: Operation = Operation::Kill;

    async fn run(self, service: &Service, call: &Call) -> Result<CallToolResult, Error> {
        service.sandboxes.kill(call, &self.sandbox).await?;
        Ok(CallToolResult::structured(json!({"sandbox": self.sandbox, "state": "deleted"})))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExposePort {
    /// The id that create_sandbox or list_sandboxes gave.
    sandbox: String,
    /// The port on which an HTTP server in the sandbox listens, on 0.0.0.0.
    #[schemars(range(min = 1))]
    port: u16,
}

impl Arguments for ExposePort {
    const NAME: &'static str = "expose_port";
    const TITLE: &'static str = "Expose a port";
    const DESCRIPTION: &'static str = "\
Give a port of a sandbox a URL on the internet, which lasts as long as the sandbox. Start the server first, with \
run_command and `background`. The `url` has a secret token in it, and whoever has that reaches every exposed port of the \
sandbox: give it to the user, and put it nowhere else.";
    const EFFECT: Effect = Effect::Adds { is_idempotent: true };
    const IS_OPEN_WORLD: bool = true;
    const OPERATION: Operation = Operation::Expose;

    async fn run(self, service: &Service, call: &Call) -> Result<CallToolResult, Error> {
        if self.port == 0 {
            return Err(Error::Invalid("Write a port from 1 to 65535".to_owned()));
        }
        let exposure = service.ports.expose(call, &self.sandbox, self.port).await?;
        Ok(CallToolResult::structured(json!({"port": self.port, "url": exposure.url_with_token.expose_secret()})))
    }
}

fn duration(name: &str, text: &str) -> Result<Lifetime, Error> {
    text.parse().map_err(|error| Error::Invalid(format!("{name} is not valid: {error}")))
}

fn to_json(mut sandbox: SandboxInfo) -> Value {
    let state = match sandbox.state {
        SandboxState::Starting | SandboxState::Resuming => "starting",
        SandboxState::Running => "running",
        SandboxState::Sleeping => "sleeping",
        SandboxState::Pausing | SandboxState::Paused => "paused",
        SandboxState::Failed => "failed",
        SandboxState::Deleted => "deleted",
    };
    let fields = [
        ("sandbox", Some(sandbox.name)),
        ("name", sandbox.metadata.remove("k8s-name")),
        ("state", Some(state.to_owned())),
        ("template", sandbox.template),
        ("size", sandbox.size),
        ("expires_at", sandbox.expires_at.map(|time| format!("{time:.0}"))),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
