//! What TokenReviews and SubjectAccessReviews have in common.

use std::{fmt::Debug, time::Duration};

use kube::{Api, Resource, api::PostParams};
use lizard_daemon::cluster;
use serde::{Serialize, de::DeserializeOwned};

use super::error::Error;

/// How long a yes is believed, and so how long a revoked token or right lingers here. A no is never kept.
pub const TIME_TO_LIVE: Duration = Duration::from_secs(5);
const _: () = assert!(TIME_TO_LIVE.as_secs() <= 10, "a revoked right has to end within seconds");

/// Returns the review with the API server's answer in its status.
pub async fn submit<R>(kube: &kube::Client, review: &R) -> Result<R, Error>
where
    R: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned,
{
    cluster::request(Api::all(kube.clone()).create(&PostParams::default(), review)).await.map_err(failed)
}

pub fn failed(error: cluster::Error) -> Error {
    tracing::warn!(%error, "cannot have a call reviewed");
    Error::ReviewFailed(error)
}
