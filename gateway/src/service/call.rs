//! One call by a known caller: its rights, its body, and how long it may wait.

use axum::{Json, response::IntoResponse};
use http::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::Instant;

use super::{
    Gateway,
    access::{Caller, Right},
    audit::Entry,
    objects::Kind,
};
use crate::proxy::{Refusal, Request, Response};

/// What a Secret holds, which is where the bulk of a create goes.
const LARGEST_JSON: u64 = 1 << 20;

pub type Answer = Result<Value, Refusal>;

pub struct Call<'a> {
    pub gateway: &'a Gateway,
    pub caller: &'a Caller,
    pub entry: &'a Entry<'a>,
    /// When it stops waiting for the operator, however many things it has waited for.
    pub deadline: Instant,
}

/// What RBAC has to allow.
#[derive(Clone, Copy, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    Get,
    List,
    Create,
    Patch,
    Delete,
    DeleteCollection,
    /// `create` on the subresource `exec`, as for pods.
    #[strum(serialize = "create")]
    Exec,
}

impl<'a> Call<'a> {
    pub fn new(gateway: &'a Gateway, caller: &'a Caller, entry: &'a Entry<'a>) -> Self {
        Self { gateway, caller, entry, deadline: Instant::now() + gateway.patience }
    }

    pub async fn authorize<K: Kind>(&self, verb: Verb, name: Option<&str>) -> Result<(), Refusal> {
        let right = Right {
            verb: verb.into(),
            resource: K::plural(&()).into_owned(),
            subresource: matches!(verb, Verb::Exec).then_some("exec"),
            name: name.map(str::to_owned),
        };
        self.gateway.access.authorize(self.caller, right).await
    }

    /// The `projectId` to report of something in this account. The caller's namespace is one that the SDK can send back.
    pub fn project_of(&self, account: Option<&String>) -> &str {
        let own = self.gateway.accounts.own.as_ref().filter(|_| account.is_none());
        own.map_or(&self.caller.namespace, |own| &own.project)
    }

    /// The body of a lifecycle call. No body reads as `{}`.
    pub async fn json<T: DeserializeOwned>(&self, request: Request) -> Result<T, Refusal> {
        let body = request.into_body().collect(LARGEST_JSON).await?;
        let invalid = |error: &dyn std::fmt::Display| Refusal::new(400, format!("The body is not valid: {error}"));
        let value: Value =
            serde_json::from_slice(if body.is_empty() { b"{}" } else { &body }).map_err(|it| invalid(&it))?;
        if !value.is_object() {
            return Err(invalid(&"write a JSON object"));
        }
        serde_path_to_error::deserialize(value).map_err(|it| invalid(&it))
    }
}

pub fn created(body: Value) -> Response {
    (StatusCode::CREATED, Json(body)).into_response()
}
