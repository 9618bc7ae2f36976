//! Asks RBAC whether a [`Caller`] has a [`Permission`].

use std::{borrow::Cow, sync::Arc};

use k8s_openapi::api::{
    authentication::v1::UserInfo,
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use lizard_crds::names::{GROUP, VERSION};
use lizard_daemon::cluster::Scope;

use super::{
    caller::{Caller, TokenHash},
    error::Error,
    review, session,
};
use crate::cache::Cache;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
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

/// One verb on one of our resources, in the caller's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Permission {
    pub verb: Verb,
    /// The plural, such as `sandboxes`.
    pub resource: Cow<'static, str>,
    pub name: Option<String>,
}

pub struct Authorizer {
    kube: kube::Client,
    scopes: Vec<Scope>,
    granted: Cache<(TokenHash, Permission), ()>,
}

impl Authorizer {
    pub fn new(kube: kube::Client, scopes: Vec<Scope>) -> Self {
        Self { kube, scopes, granted: Cache::new(review::TIME_TO_LIVE) }
    }

    pub async fn authorize(&self, caller: &Arc<Caller>, permission: Permission) -> Result<(), Error> {
        if caller.login.is_some() {
            // Each request that follows is made as the caller, and the API server refuses those that it may not make.
            return Ok(());
        }
        if let Some(session) = &caller.session {
            let names_its_sandbox = permission.name.as_ref() == Some(&session.spec.sandbox_ref.name);
            let is_allowed = permission.verb == Verb::Exec && names_its_sandbox;
            return if is_allowed { Ok(()) } else { Err(session::out_of_reach(session)) };
        }
        let namespace = &caller.namespace;
        if !self.scopes.iter().any(|scope| scope.covers(namespace)) {
            let message = format!("This gateway does not serve the namespace {namespace}: add it to --namespaces");
            return Err(Error::Forbidden(message));
        }
        let ask = |_| ask(self.kube.clone(), caller.clone(), permission.clone());
        self.granted.get_or_renew((caller.token_hash, permission.clone()), ask).await
    }
}

async fn ask(kube: kube::Client, caller: Arc<Caller>, permission: Permission) -> Result<(), Error> {
    let Permission { verb, resource, name } = permission;
    let subresource = (verb == Verb::Exec).then_some("exec");
    let UserInfo { username: user, uid, groups, extra } = caller.user.clone();
    let resource_attributes = Some(ResourceAttributes {
        group: Some(GROUP.to_owned()),
        version: Some(VERSION.to_owned()),
        namespace: Some(caller.namespace.clone()),
        verb: Some(verb.to_string()),
        resource: Some(resource.to_string()),
        subresource: subresource.map(str::to_owned),
        name,
        ..Default::default()
    });
    let spec = SubjectAccessReviewSpec { user, uid, groups, extra, resource_attributes, ..Default::default() };
    let review = review::submit(&kube, &SubjectAccessReview { spec, ..Default::default() }).await?;
    if review.status.is_some_and(|status| status.allowed) {
        return Ok(());
    }
    let Caller { username, namespace, .. } = &*caller;
    let path = subresource.map_or_else(|| resource.to_string(), |subresource| format!("{resource}/{subresource}"));
    Err(Error::Forbidden(format!(
        "{username} may not {verb} {path} in the namespace {namespace}: give it that right, as a RoleBinding to the \
             ClusterRole lizard-agent does"
    )))
}
