//! Where results are in a store. Stores keep these keys for ever, so none of this may change.
//!
//! ```text
//! <prefix>/<namespace>/sandboxes/<name>/<sandbox id>/<file>          one run of a Sandbox
//! <prefix>/<namespace>/batches/<batch>_<run>/<index>/<file>          the last try of a batch's item
//! ```
//!
//! The namespace is always the fifth part from the end, and no part has a slash. So whatever prefixes two namespaces
//! choose, no key of one is a key of the other.

use kube::api::ObjectMeta;
use serde::Deserialize;

use crate::{
    OutputStore,
    names::{BATCH_LABEL, ITEM_ANNOTATION},
    naming::digest,
};

/// The part of `ITEM_ANNOTATION` which says where an item's results go.
#[derive(Deserialize)]
struct Item {
    run: String,
    index: u32,
}

/// The folder that has the results of one run. It has `output`, which is the log, and each output's `file_name`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutputFolder {
    namespace: String,
    path: String,
}

impl OutputFolder {
    /// That of the Sandbox with this metadata, for its run in the sandbox `id`. An item of a batch is known by its
    /// label and its annotation.
    pub fn of(sandbox: &ObjectMeta, id: &str) -> Self {
        let namespace = sandbox.namespace.as_deref().unwrap_or_default();
        let batch = sandbox.labels.as_ref().and_then(|labels| labels.get(BATCH_LABEL));
        let item =
            sandbox.annotations.as_ref().and_then(|all| serde_json::from_str::<Item>(all.get(ITEM_ANNOTATION)?).ok());
        match batch.zip(item) {
            Some((batch, Item { run, index })) => Self::of_item(namespace, batch, &run, index),
            None => Self::new(namespace, "sandboxes", sandbox.name.as_deref().unwrap_or_default(), id),
        }
    }

    /// That of an item, which the batch alone is enough to find. `run` is the UID that the batch started with.
    pub fn of_item(namespace: &str, batch: &str, run: &str, index: u32) -> Self {
        Self::new(namespace, "batches", &format!("{batch}_{run}"), &index.to_string())
    }

    fn new(namespace: &str, sort: &str, owner: &str, run: &str) -> Self {
        Self { namespace: part(namespace), path: format!("{sort}/{}/{}", part(owner), part(run)) }
    }

    /// The key of a file in it. No output's name begins with a dot, so such names are free for a batch's records.
    pub fn key(&self, store: &OutputStore, file: &str) -> String {
        store.key(&format!("{}/{}/{}", self.namespace, self.path, part(file)))
    }
}

impl OutputStore {
    /// The name of its bucket, unless its URL is not one that the schema takes.
    pub fn bucket(&self) -> Option<&str> {
        let (bucket, prefix) = self.parts()?;
        let is_bucket = (3..=63).contains(&bucket.len())
            && bucket.starts_with(|first: char| first.is_ascii_alphanumeric())
            && bucket.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte));
        let is_prefix = prefix.is_empty() || prefix.split('/').all(is_plain);
        (is_bucket && is_prefix).then_some(bucket)
    }

    /// The URL of the object with this key.
    pub fn url_of(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.parts().unwrap_or_default().0)
    }

    /// The key in `url`, if that is one of this namespace's files in this store.
    pub fn key_in<'a>(&self, namespace: &str, url: &'a str) -> Option<&'a str> {
        let key = url.strip_prefix(&self.url_of(""))?;
        let parts: Vec<&str> = key.strip_prefix(&self.key(&format!("{namespace}/")))?.split('/').collect();
        (parts.len() == 4 && parts.into_iter().all(is_plain)).then_some(key)
    }

    /// The key of the empty object by which the operator sees that it may write for a namespace.
    pub fn check_key(&self, namespace: &str) -> String {
        self.key(&format!("{}/.write-check", part(namespace)))
    }

    fn key(&self, path: &str) -> String {
        match self.parts().unwrap_or_default().1 {
            "" => path.to_owned(),
            prefix => format!("{prefix}/{path}"),
        }
    }

    fn parts(&self) -> Option<(&str, &str)> {
        let rest = self.url.strip_prefix("s3://")?;
        let rest = rest.strip_suffix('/').unwrap_or(rest);
        Some(rest.split_once('/').unwrap_or((rest, "")))
    }
}

/// Whether it means only itself, in a key, a URL and a path alike.
fn is_plain(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._=".contains(&byte))
}

/// An id from Lizard, or a name in an owner reference, may be any text. Stores on a file system take 255 bytes.
fn part(text: &str) -> String {
    if is_plain(text) && text.len() <= 255 { text.to_owned() } else { digest(&[text], 32) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Reference;

    fn store(url: &str) -> OutputStore {
        OutputStore { url: url.into(), secret_ref: Reference { name: "s3".into() } }
    }

    #[test]
    fn keys_are_where_every_release_has_put_them() {
        let alone = json!({"namespace": "team", "name": "a", "labels": {BATCH_LABEL: "swe"}});
        let mut item = alone.clone();
        item["annotations"][ITEM_ANNOTATION] = r#"{"run":"u-1","index":7,"attempt":2}"#.into();
        for (url, metadata, id, key) in [
            ("s3://bucket", &alone, "sb-1", "team/sandboxes/a/sb-1/score"),
            ("s3://bucket/x/y/", &alone, "sb-1", "x/y/team/sandboxes/a/sb-1/score"),
            ("s3://bucket/x", &item, "sb-1", "x/team/batches/swe_u-1/7/score"),
            ("s3://bucket", &alone, "../b", &format!("team/sandboxes/a/{}/score", digest(&["../b"], 32))),
        ] {
            let (store, metadata) = (store(url), serde_json::from_value(metadata.clone()).unwrap());
            assert_eq!(OutputFolder::of(&metadata, id).key(&store, "score"), key);
            assert_eq!(store.key_in("team", &store.url_of(key)), Some(key));
        }
    }

    #[test]
    fn no_prefix_reaches_the_files_of_another_namespace() {
        let theirs = "s3://bucket/x/other/sandboxes/team/sb-1/score";
        for url in ["s3://bucket/x", "s3://bucket/x/other", "s3://bucket/x/other/sandboxes"] {
            assert_eq!(store(url).key_in("team", theirs), None, "{url}");
        }
        assert_eq!(store("s3://bucket").key_in("team", "s3://bucket/team/../other/a/b"), None);
    }

    #[test]
    fn a_url_that_could_mean_more_than_a_bucket_and_a_prefix_has_no_bucket() {
        assert_eq!(store("s3://my.bucket/day=1/a_b/").bucket(), Some("my.bucket"));
        for url in ["https://bucket", "s3://...", "s3://a@b/c", "s3://bucket:1", "s3://bucket/../b", "s3://bucket//a"] {
            assert_eq!(store(url).bucket(), None, "{url}");
        }
    }
}
