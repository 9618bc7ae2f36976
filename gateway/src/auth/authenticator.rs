//! Turns a token into a [`Caller`].

use std::sync::Arc;

use k8s_openapi::{
    api::authentication::v1::{TokenReview, TokenReviewSpec, UserInfo},
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use lizard_crds::SandboxSession;
use lizard_daemon::cluster::Scope;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use super::{
    caller::{Caller, TokenHash},
    error::Error,
    review, session,
};
use crate::cache::{Cache, Occasion};

const AUDIENCE: &str = "lizard-gateway";
/// Anyone who can connect can cause a TokenReview, so they queue here and not at the API server.
const MOST_TOKEN_REVIEWS: usize = 16;
const LONGEST_TOKEN: usize = 16 << 10;

/// What a caller has presented. Each protocol knows where to find it in a request.
#[derive(Clone, Copy)]
pub enum Credential<'a> {
    Missing,
    ServiceAccountToken(&'a str),
    SessionToken(&'a str),
}

pub struct Authenticator {
    kube: kube::Client,
    scopes: Vec<Scope>,
    callers: Cache<TokenHash, Arc<Caller>>,
    review_permits: Arc<Semaphore>,
    /// If set, nobody else is let in, and the API server is asked about no token.
    only_caller: Option<Arc<Caller>>,
}

impl Authenticator {
    pub fn new(kube: kube::Client, scopes: Vec<Scope>) -> Self {
        let callers = Cache::new(review::TIME_TO_LIVE);
        Self { kube, scopes, callers, review_permits: Semaphore::new(MOST_TOKEN_REVIEWS).into(), only_caller: None }
    }

    pub fn admit_only(&mut self, caller: Caller) {
        self.only_caller = Some(Arc::new(caller));
    }

    pub async fn authenticate(&self, credential: Credential<'_>) -> Result<Arc<Caller>, Error> {
        if let Some(caller) = &self.only_caller {
            return match credential {
                Credential::ServiceAccountToken(key) if TokenHash::from(Sha256::digest(key)) == caller.token_hash => {
                    Ok(caller.clone())
                }
                _ => Err(Error::Unauthenticated("That is not the key that kubectl lizard proxy has made".to_owned())),
            };
        }
        match credential {
            Credential::Missing | Credential::ServiceAccountToken("") => Err(unauthenticated("There is no token")),
            Credential::SessionToken(token) => self.review_session(token).await,
            Credential::ServiceAccountToken(token) => {
                // A Lizard key that was sent here by mistake goes no further.
                if token.len() > LONGEST_TOKEN || token.split('.').count() != 3 {
                    return Err(unauthenticated("That is not a token"));
                }
                let hash = Sha256::digest(token).into();
                let review = |occasion| {
                    let (kube, token, permits) = (self.kube.clone(), token.to_owned(), self.review_permits.clone());
                    async move {
                        // A token that has been found valid does not queue behind those of strangers.
                        let _permit = if occasion == Occasion::Miss { Some(permits.acquire().await) } else { None };
                        review_token(&kube, token, hash).await
                    }
                };
                self.callers.get_or_renew(hash, review).await
            }
        }
    }

    /// Sessions are not cached, so the deletion of one counts at once.
    async fn review_session(&self, token: &str) -> Result<Arc<Caller>, Error> {
        let (namespace, name) = SandboxSession::named_by(token).ok_or_else(session::over)?;
        if !self.scopes.iter().any(|scope| scope.covers(namespace)) {
            return Err(session::over());
        }
        let _permit = self.review_permits.acquire().await;
        let session = session::find(&self.kube, token).await.map_err(review::failed)?.ok_or_else(session::over)?;
        Ok(Arc::new(Caller {
            username: format!("sandboxsession:{namespace}:{name}"),
            namespace: namespace.to_owned(),
            pod: None,
            session: Some(session),
            login: None,
            user: UserInfo::default(),
            token_hash: Sha256::digest(token).into(),
        }))
    }
}

async fn review_token(kube: &kube::Client, token: String, token_hash: TokenHash) -> Result<Arc<Caller>, Error> {
    let spec = TokenReviewSpec { token: Some(token), audiences: Some(vec![AUDIENCE.to_owned()]) };
    let review = review::submit(kube, &TokenReview { spec, ..Default::default() }).await?;
    let status = review.status.unwrap_or_default();
    // An authenticator that knows nothing of audiences says yes, and names none.
    let is_for_us = status.audiences.iter().flatten().any(|audience| audience == AUDIENCE);
    let (Some(user), Some(true), true) = (status.user, status.authenticated, is_for_us) else {
        let why = "The token has expired, is for another audience or cluster, or its pod has been deleted";
        return Err(unauthenticated(why));
    };

    let username = user.username.clone().unwrap_or_default();
    let account = username.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
    let (namespace, _) = account.ok_or_else(|| unauthenticated("The token is not a ServiceAccount's"))?;
    let namespace = namespace.to_owned();
    Ok(Arc::new(Caller { username, namespace, pod: bound_pod(&user), session: None, login: None, user, token_hash }))
}

fn bound_pod(user: &UserInfo) -> Option<OwnerReference> {
    let extra = |key: &str| user.extra.as_ref()?.get(&format!("authentication.kubernetes.io/{key}"))?.first().cloned();
    Some(OwnerReference {
        api_version: "v1".to_owned(),
        kind: "Pod".to_owned(),
        name: extra("pod-name")?,
        uid: extra("pod-uid")?,
        controller: Some(true),
        block_owner_deletion: None,
    })
}

fn unauthenticated(why: &str) -> Error {
    Error::Unauthenticated(format!(
        "{why}: call through the sidecar, or send a ServiceAccount token for the audience {AUDIENCE} as the key"
    ))
}
