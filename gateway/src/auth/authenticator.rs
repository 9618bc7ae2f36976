//! Who a caller is and what it may do. The API server decides both.

use std::{sync::Arc, time::Duration};

use http::{HeaderMap, header};
use k8s_openapi::{
    api::{
        authentication::v1::{TokenReview, TokenReviewSpec, UserInfo},
        authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
    },
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{Api, api::PostParams};
use lizard_crds::{
    SandboxSession,
    names::{GROUP, VERSION},
};
use lizard_daemon::cluster::{self, Scope};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use super::{cache::Cache, refusals, session};
use crate::proxy::Refusal;

const AUDIENCE: &str = "lizard-gateway";
/// How long a yes is believed, and so how long a revoked right lingers here. A no is never kept.
const REVIEW_KEPT_FOR: Duration = Duration::from_secs(5);
const _: () = assert!(REVIEW_KEPT_FOR.as_secs() <= 10, "a revoked right has to end within seconds");
/// Anyone who can connect can cause a TokenReview, so they queue here and not at the API server.
const MOST_TOKEN_REVIEWS: usize = 16;
const LONGEST_TOKEN: usize = 16 << 10;

type TokenHash = [u8; 32];

pub struct Caller {
    pub username: String,
    /// That of its ServiceAccount or its session, and the only one that it reaches.
    pub namespace: String,
    /// The pod that its token is bound to.
    pub pod: Option<OwnerReference>,
    /// What it came with, in place of a ServiceAccount.
    pub session: Option<SandboxSession>,
    user: UserInfo,
    token: TokenHash,
}

/// One verb on one of our resources, in the caller's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Right {
    pub verb: &'static str,
    pub resource: String,
    pub subresource: Option<&'static str>,
    pub name: Option<String>,
}

pub struct Access {
    kube: kube::Client,
    scopes: Vec<Scope>,
    callers: Cache<TokenHash, Arc<Caller>>,
    rights: Cache<(TokenHash, Right), ()>,
    token_reviews: Semaphore,
}

impl Access {
    pub fn new(kube: kube::Client, scopes: Vec<Scope>) -> Self {
        let (callers, rights) = (Cache::new(REVIEW_KEPT_FOR), Cache::new(REVIEW_KEPT_FOR));
        Self { kube, scopes, callers, rights, token_reviews: Semaphore::new(MOST_TOKEN_REVIEWS) }
    }

    pub async fn authenticate(&self, headers: &HeaderMap) -> Result<Arc<Caller>, Refusal> {
        let text = |name: &str| headers.get(name)?.to_str().ok();
        if let Some(token) = text(SandboxSession::HEADER) {
            return self.admit_session(token).await;
        }
        let token = text("x-api-key").or_else(|| text(header::AUTHORIZATION.as_str())?.strip_prefix("Bearer "));
        let token = token.filter(|token| !token.is_empty()).ok_or_else(|| unauthorized("There is no token"))?;
        // A Lizard key that was sent here by mistake goes no further.
        if token.len() > LONGEST_TOKEN || token.split('.').count() != 3 {
            return Err(unauthorized("That is not a token"));
        }
        let hash = Sha256::digest(token).into();
        self.callers.get_or(hash, self.review_token(token, hash)).await
    }

    async fn admit_session(&self, token: &str) -> Result<Arc<Caller>, Refusal> {
        let is_served = |(namespace, _): &(&str, &str)| self.scopes.iter().any(|scope| scope.covers(namespace));
        let (namespace, name) = SandboxSession::named_by(token).filter(is_served).ok_or_else(session::over)?;
        let _turn = self.token_reviews.acquire().await;
        let session = session::find(&self.kube, token).await.map_err(|error| cannot_review(&error))?;
        Ok(Arc::new(Caller {
            username: format!("sandboxsession:{namespace}:{name}"),
            namespace: namespace.to_owned(),
            pod: None,
            session: Some(session.ok_or_else(session::over)?),
            user: UserInfo::default(),
            token: Sha256::digest(token).into(),
        }))
    }

    async fn review_token(&self, token: &str, hash: TokenHash) -> Result<Arc<Caller>, Refusal> {
        let spec = TokenReviewSpec { token: Some(token.to_owned()), audiences: Some(vec![AUDIENCE.to_owned()]) };
        let review = TokenReview { spec, ..Default::default() };
        let _turn = self.token_reviews.acquire().await;
        let review = cluster::request(Api::all(self.kube.clone()).create(&PostParams::default(), &review)).await;
        let status = review.map_err(|error| cannot_review(&error))?.status.unwrap_or_default();
        // An authenticator that knows nothing of audiences says yes, and names none.
        let is_for_us = status.audiences.iter().flatten().any(|audience| audience == AUDIENCE);
        let user = status.user.filter(|_| status.authenticated == Some(true) && is_for_us).ok_or_else(|| {
            unauthorized("The token has expired, is for another audience or cluster, or its pod has been deleted")
        })?;

        let username = user.username.clone().unwrap_or_default();
        let account = username.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
        let namespace = account.ok_or_else(|| unauthorized("The token is not a ServiceAccount's"))?.0.to_owned();
        let extra =
            |key: &str| user.extra.as_ref()?.get(&format!("authentication.kubernetes.io/{key}"))?.first().cloned();
        let pod = extra("pod-name").zip(extra("pod-uid")).map(|(name, uid)| OwnerReference {
            api_version: "v1".to_owned(),
            kind: "Pod".to_owned(),
            name,
            uid,
            controller: Some(true),
            block_owner_deletion: None,
        });
        Ok(Arc::new(Caller { username, namespace, pod, session: None, user, token: hash }))
    }

    pub async fn authorize(&self, caller: &Caller, right: Right) -> Result<(), Refusal> {
        if let Some(session) = &caller.session {
            let is_its_own =
                right.subresource == Some("exec") && right.name.as_ref() == Some(&session.spec.sandbox_ref.name);
            return if is_its_own { Ok(()) } else { Err(session::out_of_reach(session)) };
        }
        let namespace = &caller.namespace;
        if !self.scopes.iter().any(|scope| scope.covers(namespace)) {
            let message = format!("This gateway does not serve the namespace {namespace}: add it to --namespaces");
            return Err(Refusal::new(403, message));
        }
        self.rights.get_or((caller.token, right.clone()), self.review_right(caller, right)).await
    }

    async fn review_right(&self, caller: &Caller, right: Right) -> Result<(), Refusal> {
        let Right { verb, resource, subresource, name } = right;
        let path = subresource.map_or_else(|| resource.clone(), |subresource| format!("{resource}/{subresource}"));
        let UserInfo { username: user, uid, groups, extra } = caller.user.clone();
        let resource_attributes = Some(ResourceAttributes {
            group: Some(GROUP.to_owned()),
            version: Some(VERSION.to_owned()),
            namespace: Some(caller.namespace.clone()),
            verb: Some(verb.to_owned()),
            resource: Some(resource),
            subresource: subresource.map(str::to_owned),
            name,
            ..Default::default()
        });
        let spec = SubjectAccessReviewSpec { user, uid, groups, extra, resource_attributes, ..Default::default() };
        let review = SubjectAccessReview { spec, ..Default::default() };
        let review = cluster::request(Api::all(self.kube.clone()).create(&PostParams::default(), &review)).await;
        if review.map_err(|error| cannot_review(&error))?.status.is_some_and(|status| status.allowed) {
            return Ok(());
        }
        let Caller { username, namespace, .. } = caller;
        let message = format!(
            "{username} may not {verb} {path} in the namespace {namespace}: give it that right, as a RoleBinding to the \
             ClusterRole lizard-agent does"
        );
        Err(Refusal::new(403, message))
    }
}

fn unauthorized(why: &str) -> Refusal {
    let remedy =
        format!("call through the sidecar, or send a ServiceAccount token for the audience {AUDIENCE} as the key");
    Refusal::new(401, format!("{why}: {remedy}"))
}

/// The cause is for the log alone, since nothing is known of the caller yet.
fn cannot_review(error: &cluster::Error) -> Refusal {
    tracing::warn!(%error, "cannot have a call reviewed");
    if error.code == Some(429) {
        return refusals::cluster_is_busy(error);
    }
    Refusal::new(503, "The Kubernetes API server could not be asked about this call: try again")
}
