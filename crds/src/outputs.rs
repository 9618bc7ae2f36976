//! The files that a job leaves as its results, and the store that they can go to.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Reference, common::rule};

/// What follows the name of an output that is a folder, in a store and on a disk.
const ARCHIVE_SUFFIX: &str = ".tar.gz";

/// A file or a folder to save when the job ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Output {
    /// Its key in the Secret `<name>-output`, or its name in the store. `output` is the name of the log.
    #[schemars(length(max = 63), extend("x-kubernetes-validations" = [
        rule(
            "self.matches('^[a-zA-Z0-9][-._a-zA-Z0-9]*$')",
            "write a name of letters, digits, '-', '_' and '.', with a letter or digit first",
        ),
        rule("self != 'output'", "output is the name of the log: choose another"),
    ]))]
    pub name: String,

    /// Its absolute path in the sandbox, which is no pattern. A folder is saved as a .tar.gz of what is in it.
    #[schemars(length(max = 1024), extend("x-kubernetes-validations" = [
        rule("self.startsWith('/')", "write the absolute path of a file or a folder, such as /app/score.json"),
    ]))]
    pub path: String,

    /// If true, it may be missing. Otherwise that fails the job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub optional: Option<bool>,
}

impl Output {
    /// How many a Sandbox may have.
    pub const MOST: usize = 16;
    /// How many bytes they may have in all without a store. A Secret holds 1 MiB, and the end of the log needs its share.
    pub const MOST_BYTES_IN_SECRET: u64 = 900 << 10;

    /// Whether `text` can be the name of one, or of the log. Such a name is safe in a key and in a path.
    pub fn is_name(text: &str) -> bool {
        text.len() <= 63
            && text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
    }
}

/// A bucket of S3, or of a server with the same API.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutputStore {
    /// `s3://bucket` or `s3://bucket/prefix`. Below it, each namespace has a folder of its own.
    #[schemars(length(max = 255), extend("x-kubernetes-validations" = [rule(
        "self.matches('^s3://[a-z0-9][-.a-z0-9]{1,61}[a-z0-9](/[-_=a-zA-Z0-9][-._=a-zA-Z0-9]*)*/?$')",
        "write s3://bucket or s3://bucket/prefix, with a bucket's name of 3 to 63 characters, and a prefix of letters, digits, '-', '_', '=', '.' and '/'",
    )]))]
    pub url: String,

    /// A Secret with the label `sandbox.lizard.build/share: "true"`, and the keys AWS_ACCESS_KEY_ID and
    /// AWS_SECRET_ACCESS_KEY. It may also have AWS_SESSION_TOKEN, AWS_REGION, and an AWS_ENDPOINT_URL that the operator's
    /// `--output-endpoints` lists. The sandbox gets none of them.
    pub secret_ref: Reference,
}

/// An output, or the log, as it was saved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SavedOutput {
    /// Its name in `spec.outputs`, or `output` for the log.
    #[schemars(length(max = 63))]
    pub name: String,

    /// How many bytes were saved.
    #[schemars(range(min = 0, max = 9_007_199_254_740_991_i64))]
    pub size: i64,

    /// The SHA-256 of those, in hex.
    #[schemars(length(max = 64))]
    pub sha256: String,

    /// True if it was a folder, and so was saved as a .tar.gz.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archive: Option<bool>,

    /// Where it is in the store. Absent if it is in the Secret `<name>-output`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1100))]
    pub url: Option<String>,
}

impl SavedOutput {
    /// Its name as a file, which for a folder ends with `.tar.gz`.
    pub fn file_name(&self) -> String {
        file_name(&self.name, self.archive == Some(true))
    }
}

/// The name that the output `name` has as a file.
pub fn file_name(name: &str, is_archive: bool) -> String {
    format!("{name}{}", if is_archive { ARCHIVE_SUFFIX } else { "" })
}
