//! Failures, sorted by what the caller does next.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use reqwest::StatusCode;
use serde_json::Value;

use crate::{ApiKey, redact::scrub};

/// The fields that Lizard's SDK reads from a 402, and from a 429.
const PAYMENT_DETAILS: [&str; 5] = ["status", "invoiceUrl", "subscribeUrl", "topupUrl", "billingUrl"];
const LIMIT_DETAILS: [&str; 7] = ["limit", "running", "needed", "unit", "tier", "usage", "limits"];
/// More than `usage` and `limits` are known to have.
const MOST_FIGURES: usize = 16;

/// What a failure means for the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Lizard will never do this. Change the request.
    Refused,
    /// Lizard itself says that there is no such thing, which it also says of a sandbox that was just made.
    NotFound,
    /// The sandbox or volume is in no state for it now. Read it again, and retry.
    Busy,
    /// The request may or may not have taken effect. Look before repeating one that is not idempotent.
    OutcomeUnknown,
    /// No connection was made, so nothing was sent. Retry.
    Unreachable,
    /// The key is missing, revoked, or not for this project. Wait for another.
    Unauthorized,
    /// The account has to pay first.
    PaymentRequired,
    /// The account has no room for anything more. Retry when something has ended.
    Quota,
    /// The account has no room for one of this size, though a smaller one may fit.
    QuotaForSize,
    /// Too many sandboxes were started lately. Other calls are not limited.
    StartsLimited,
    /// Too many requests of any kind.
    RateLimited,
    /// The region takes nothing new for now.
    RegionUnavailable,
}

/// A call that did not succeed. It is safe to log and to show.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}{}", self.tail())]
pub struct Error {
    /// What to do next.
    pub class: Class,
    /// The HTTP status, if there was a reply.
    pub status: Option<u16>,
    /// Lizard's code for it, such as `SANDBOX_LIMIT_REACHED`.
    pub code: Option<String>,
    /// Lizard's words, or ours if it had none.
    pub message: String,
    /// How long Lizard asked us to wait.
    pub retry_after: Option<Duration>,
    /// Where to pay, if that is the trouble.
    pub billing_url: Option<String>,
    /// The fields of a 402 or a 429 that Lizard's SDK reads, such as `status` or `limit`, under Lizard's names.
    pub details: BTreeMap<String, Value>,
}

impl Error {
    /// A failure with nothing to it but its class and its message.
    pub fn new(class: Class, message: impl Into<String>) -> Self {
        let (message, details) = (message.into(), BTreeMap::new());
        Self { class, status: None, code: None, message, retry_after: None, billing_url: None, details }
    }

    fn tail(&self) -> String {
        let status = match (self.status, &self.code) {
            (Some(status), Some(code)) => format!(" (HTTP {status} {code})"),
            (Some(status), None) => format!(" (HTTP {status})"),
            (None, _) => String::new(),
        };
        self.billing_url.iter().fold(status, |status, url| format!("{status}; see {url}"))
    }

    pub(crate) fn from_transport(error: &reqwest::Error, deadline: Duration) -> Self {
        let root = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
        let cause = scrub(&root.map(ToString::to_string).unwrap_or_default(), &[]);
        if error.is_connect() {
            Self::new(Class::Unreachable, format!("cannot connect: {cause}"))
        } else if error.is_timeout() {
            Self::new(Class::OutcomeUnknown, format!("no answer within {deadline:?}"))
        } else {
            Self::new(Class::OutcomeUnknown, format!("the connection broke: {cause}"))
        }
    }

    /// Reads either of Lizard's shapes, `{error: sentence, code?}` and `{error: CODE, message}`, or anything else.
    /// `key` is the one that the request was sent with. Neither it nor any of `secrets` is in the result.
    pub fn from_reply(
        status: StatusCode,
        retry_after: Option<&str>,
        body: &[u8],
        key: &ApiKey,
        secrets: &[&str],
    ) -> Self {
        let clean = |text: &str| key.redact_with(text, secrets);
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let text = |field: &str| body[field].as_str();
        let code = text("code").or(text("error").filter(|error| is_code(error)));
        let words = error_words(&body);

        let mut message = match words {
            Some(words) => clean(words),
            None if status.is_server_error() => "a proxy answered in Lizard's place".to_owned(),
            None => "the reply is not Lizard's, so a proxy answered or the URL is wrong".to_owned(),
        };
        for list in
            ["availableTemplates", "templates", "allowedSizes"].iter().filter_map(|field| body[field].as_array())
        {
            let choices: Vec<&str> = list.iter().filter_map(Value::as_str).collect();
            message = clean(&format!("{message} [allowed: {}]", choices.join(", ")));
        }
        let link = ["invoiceUrl", "subscribeUrl", "topupUrl", "billingUrl"].into_iter().find_map(text);
        let wanted: &[&str] = match status.as_u16() {
            402 => &PAYMENT_DETAILS,
            429 => &LIMIT_DETAILS,
            _ => &[],
        };
        let clean_word = |text: &str| key.redact_word(text, secrets);
        let details = wanted.iter().filter_map(|name| Some(((*name).to_owned(), detail(&body[name], clean_word)?)));
        Self {
            details: details.collect(),
            class: classify(status.as_u16(), code, words, text("unit")),
            status: Some(status.as_u16()),
            code: code.filter(|code| code.len() <= 64).map(clean),
            message,
            retry_after: retry_after.and_then(read_retry_after).or_else(|| seconds(body["retryAfterS"].as_f64()?)),
            billing_url: link.map(clean_word),
        }
    }
}

/// The sentence in an error of either of Lizard's shapes, or `None` if the body has neither. Nothing is redacted, so
/// this alone is only for what the gateway sends.
pub fn error_words(body: &Value) -> Option<&str> {
    let error = body["error"].as_str()?;
    Some(body["message"].as_str().unwrap_or(error))
}

/// A text, a figure, or an object of figures. Anything else is left out.
fn detail(value: &Value, clean: impl Fn(&str) -> String) -> Option<Value> {
    match value {
        Value::String(text) => Some(clean(text).into()),
        Value::Object(fields) => {
            let figures = fields.iter().filter_map(|(name, value)| Some((clean(name), figure(value)?)));
            Some(figures.take(MOST_FIGURES).collect())
        }
        _ => figure(value),
    }
}

/// A number in a form that comes back the same from whoever stores it: whole, or with at most three decimals.
fn figure(value: &Value) -> Option<Value> {
    let number = (value.as_f64().filter(|number| number.abs() < 1e12)? * 1000.0).round() / 1000.0;
    Some(if number.fract() == 0.0 { Value::from(number as i64) } else { Value::from(number) })
}

fn is_code(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_uppercase())
        && text.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

fn seconds(count: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(count).ok()
}

fn read_retry_after(header: &str) -> Option<Duration> {
    header.trim().parse().ok().and_then(seconds).or_else(|| {
        let until = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header).ok()?;
        until.duration_since(Timestamp::now()).try_into().ok()
    })
}

/// `words` is `None` when the body is not Lizard's JSON.
fn classify(status: u16, code: Option<&str>, words: Option<&str>, quota_unit: Option<&str>) -> Class {
    match (status, code.unwrap_or_default()) {
        (_, "region_unavailable" | "volume_capacity_unavailable") => Class::RegionUnavailable,
        (_, "TRIAL_SIZE_RUNNING") => Class::QuotaForSize,
        (_, "SANDBOX_LIMIT_REACHED") if quota_unit == Some("vcpu") => Class::QuotaForSize,
        (_, "SANDBOX_LIMIT_REACHED" | "WORKSPACE_SANDBOX_LIMIT" | "WORKSPACE_USAGE_LIMIT") => Class::Quota,
        (_, "volume_quota_exceeded" | "SCHEDULE_LIMIT") => Class::Quota,
        (_, "SANDBOX_RATE_LIMITED") => Class::StartsLimited,
        (_, "EXEC_LIMIT_REACHED") => Class::Busy,
        (401, _) | (403, "ACCOUNT_SCOPE_REQUIRED" | "PROJECT_OUT_OF_SCOPE") => Class::Unauthorized,
        (402, _) => Class::PaymentRequired,
        (429, _) => Class::RateLimited,
        (413, _) => Class::Refused,
        // A proxy's 404 or 400 says nothing of what Lizard has, or would do.
        _ if words.is_none() => Class::OutcomeUnknown,
        // Lizard gives a code when it is the plan that forbids something.
        (403, "") => Class::Unauthorized,
        (404, _) => Class::NotFound,
        (409, "volume_too_full_to_shrink" | "SCHEDULE_ONLY_AT_CREATE" | "TRIAL_ACTIVE") => Class::Refused,
        // Neither a dying project nor a taken name has a code.
        (409, _) if words.is_some_and(|words| words.contains("being deleted") || words.contains("already exists")) => {
            Class::Refused
        }
        (409, _) => Class::Busy,
        (408, _) => Class::OutcomeUnknown,
        (400..=499 | 501, _) => Class::Refused,
        _ => Class::OutcomeUnknown,
    }
}
