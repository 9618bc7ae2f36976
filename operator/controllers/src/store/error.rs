//! Why a store cannot be used, sorted by who has to act.

use std::error::Error;

use lizard_crds::Reason;
use object_store::RetryError;

use crate::object::{Cause, State};

/// Its text is safe to log and to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreError {
    /// It may pass by itself.
    Unavailable(String),
    /// A person has to correct the Secret, the bucket or the operator's flag.
    Refused(String),
    /// The API server did not give the Secret, so nothing is known of the store.
    Cluster(Cause),
}

impl StoreError {
    /// What an object that needs the store shows.
    pub fn obstacle(&self) -> (State, Cause) {
        match self {
            Self::Unavailable(message) => (State::Progressing, Cause::new(Reason::OutputStoreUnavailable, message)),
            Self::Refused(message) => (State::Stalled, Cause::new(Reason::OutputStoreRefused, message)),
            Self::Cluster(cause) => (State::Progressing, cause.clone()),
        }
    }

    /// A store's own words are left out, since S3 repeats the access key and the session token in some of them.
    pub(super) fn of(url: &str, error: &object_store::Error) -> Self {
        let causes = || std::iter::successors(Some(error as &(dyn Error + 'static)), |cause| (*cause).source());
        let Some(request) = causes().find_map(|cause| cause.downcast_ref::<RetryError>()) else {
            return Self::Unavailable(format!("The store {url} gave an answer that cannot be read"));
        };
        let code = request.body().and_then(|body| elements(body, "Code").next());
        let code = code.filter(|code| code.len() <= 64 && code.bytes().all(|byte| byte.is_ascii_alphabetic()));
        let answer = |status: u16| format!("HTTP {status} {}", code.unwrap_or_default()).trim_end().to_owned();
        let is_redirect = causes().last().is_some_and(|cause| cause.to_string().starts_with("Received redirect"));
        match request.status().map(|status| status.as_u16()) {
            status if is_redirect || matches!(status, Some(300..400)) => Self::Refused(format!(
                "The store {url} answers with a redirect, which is never followed: correct AWS_REGION or \
                 AWS_ENDPOINT_URL in its Secret"
            )),
            Some(status @ 400..500)
                if !matches!(status, 408 | 409 | 429) && !matches!(code, Some("RequestTimeout" | "NoSuchUpload")) =>
            {
                let remedy = match code {
                    Some("NoSuchBucket") => "make the bucket",
                    _ => "check the keys and the region in its Secret, and that they may write there",
                };
                Self::Refused(format!("The store {url} refuses ({}): {remedy}", answer(status)))
            }
            Some(status) => Self::Unavailable(format!("The store {url} has errors of its own ({})", answer(status))),
            None => {
                let cause = causes().last().map(ToString::to_string).unwrap_or_default();
                Self::Unavailable(format!("The store {url} cannot be reached ({cause})"))
            }
        }
    }
}

/// The text of each element with this name. S3's answers have no attributes on these, and nest none of them.
pub(super) fn elements<'a>(xml: &'a str, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let (open, close) = (format!("<{name}>"), format!("</{name}>"));
    let starts: Vec<&str> = xml.split(&open).skip(1).collect();
    starts.into_iter().filter_map(move |rest| Some(rest.split_once(&close)?.0))
}
