//! The names of objects: those that callers give, and those that the gateway makes up.

use lizard_crds::naming::{digest, shorten};

use crate::service::error::Error;

/// Leaves room for the name of the Secret with a sandbox's variables.
const LONGEST_KEPT_NAME: usize = 230;
const RANDOM_LENGTH: usize = 12;
const HASH_LENGTH: usize = 32;
/// With the hash, this fits into a label's value.
const LONGEST_HINT: usize = 29;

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
    let suffix: String = std::iter::repeat_with(|| fastrand::digit(36)).take(RANDOM_LENGTH).collect();
    format!("{prefix}-{suffix}")
}

/// A name like those of [`random_name`], which is the same for the same `parts`.
pub fn derived_name(prefix: &str, parts: &[&str]) -> String {
    format!("{prefix}-{}", digest(parts, RANDOM_LENGTH))
}

/// Whether [`random_name`] could have made `name`.
pub fn is_random_name(prefix: &str, name: &str) -> bool {
    let suffix = name.strip_prefix(prefix).and_then(|rest| rest.strip_prefix('-'));
    suffix.is_some_and(|suffix| suffix.len() == RANDOM_LENGTH && suffix.chars().all(|letter| letter.is_digit(36)))
}

/// The name of the object that callers know as `text`. It is stored, so this must never change.
///
/// A valid name stays as it is, and any other text gets a hash. So does a valid name that has the shape of such a result,
/// or else one user could choose the name that another's text is mapped to.
pub fn object_name_for(text: &str) -> String {
    let is_alphanumeric = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    let is_label = |label: &str| {
        label.starts_with(is_alphanumeric)
            && label.ends_with(is_alphanumeric)
            && label.chars().all(|letter| is_alphanumeric(letter) || letter == '-')
    };
    let looks_mapped = text.rsplit_once("--").is_some_and(|(_, hash)| hash.len() == HASH_LENGTH);
    if text.len() <= LONGEST_KEPT_NAME && text.split('.').all(is_label) && !looks_mapped {
        return text.to_owned();
    }
    let lower_case = text.to_ascii_lowercase();
    let words: Vec<_> = lower_case.split(|letter| !is_alphanumeric(letter)).filter(|word| !word.is_empty()).collect();
    let hint = if words.is_empty() { "sb".to_owned() } else { words.join("-") };
    format!("{}--{}", shorten(&hint, LONGEST_HINT), digest(&[text], HASH_LENGTH))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn any_text_gets_a_name_of_its_own_that_never_changes() {
        assert_eq!(object_name_for("user-42.eu"), "user-42.eu");
        let mapped = object_name_for("Ada@Example.com");
        assert_eq!(mapped, format!("ada-example-com--{}", digest(&["Ada@Example.com"], 32)));

        let long = "a".repeat(231);
        let texts = [
            "Ada@Example.com",
            "ada@example.com",
            "ada-example-com",
            "Ada",
            "ada",
            "李",
            "王",
            "..",
            "-a",
            "a.-b",
            &mapped,
            &long,
        ];
        let names: BTreeSet<_> = texts.into_iter().map(object_name_for).collect();
        assert_eq!(names.len(), texts.len(), "{names:?}");
        for name in names {
            assert!(name.len() <= 63 && lizard_crds::naming::is_object_name(&name) && !name.contains(".-"), "{name}");
        }
    }
}
