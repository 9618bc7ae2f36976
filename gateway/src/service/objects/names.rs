//! The names of objects: those that callers give, and those that the gateway makes up.

use crate::service::error::Error;

/// Whether a name or an id can stand in a URL or a log line as it is.
pub fn is_plain_name(text: &str) -> bool {
    text.len() <= 253
        && !matches!(text, "" | "." | "..")
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

pub fn not_a_plain_name(what: &str) -> Error {
    Error::Invalid(format!("{what} must be a name of 1 to 253 letters, digits, '-', '_' and '.'"))
}

/// A name that no other object has.
pub fn random_name(prefix: &str) -> String {
    let suffix: String = std::iter::repeat_with(|| fastrand::digit(36)).take(12).collect();
    format!("{prefix}-{suffix}")
}
