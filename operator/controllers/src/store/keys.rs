//! What a store's Secret holds.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lizard_crds::names::SHARE_LABEL;
use object_store::aws::AwsCredential;

use super::StoreError;

/// As the AWS tools have it.
const DEFAULT_REGION: &str = "us-east-1";

pub(super) struct Keys {
    pub credential: AwsCredential,
    pub region: String,
    pub endpoint: Option<String>,
}

impl Keys {
    /// The text of an error completes "Secret x …".
    pub fn read(secret: &Secret) -> Result<Self, StoreError> {
        if secret.labels().get(SHARE_LABEL).map(String::as_str) != Some("true") {
            return Err(StoreError::Refused(format!("is not shared with Sandboxes: label it {SHARE_LABEL}=true")));
        }
        let first = |keys: &[&str]| keys.iter().find_map(|key| value(secret, key)).transpose();
        let needed = |key| first(&[key])?.ok_or_else(|| StoreError::Refused(format!("has no key {key}: add it")));
        let credential = AwsCredential {
            key_id: needed("AWS_ACCESS_KEY_ID")?,
            secret_key: needed("AWS_SECRET_ACCESS_KEY")?,
            token: first(&["AWS_SESSION_TOKEN"])?,
        };
        let region = first(&["AWS_REGION", "AWS_DEFAULT_REGION"])?.unwrap_or_else(|| DEFAULT_REGION.to_owned());
        let endpoint = first(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"])?;
        Ok(Self { credential, region, endpoint })
    }
}

/// Ignores what editors and `echo` put around a value. What is left has to fit into a header.
fn value(secret: &Secret, key: &str) -> Option<Result<String, StoreError>> {
    let text = String::from_utf8_lossy(&secret.data.as_ref()?.get(key)?.0);
    match text.trim_start_matches('\u{feff}').trim() {
        "" => None,
        text if text.len() <= 8192 && text.bytes().all(|byte| byte.is_ascii_graphic()) => Some(Ok(text.to_owned())),
        _ => Some(Err(StoreError::Refused(format!(
            "has spaces, line breaks or non-ASCII characters inside {key}, or more than 8 KiB: give the value alone"
        )))),
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;

    use super::*;

    fn read(is_shared: bool, values: &[(&str, &str)]) -> Result<Keys, StoreError> {
        let data = values.iter().map(|(key, value)| ((*key).to_owned(), ByteString(value.as_bytes().to_vec())));
        let mut secret = Secret { data: Some(data.collect()), ..Secret::default() };
        secret.labels_mut().insert(SHARE_LABEL.into(), is_shared.to_string());
        Keys::read(&secret)
    }

    #[test]
    fn values_are_read_as_people_save_them_and_none_is_looked_for_elsewhere() {
        let pair = [("AWS_ACCESS_KEY_ID", "\u{feff}id\r\n"), ("AWS_SECRET_ACCESS_KEY", " key\n")];
        let keys = read(true, &[pair[0], pair[1], ("AWS_REGION", "\n"), ("AWS_DEFAULT_REGION", "auto")]).unwrap();
        assert_eq!([keys.credential.key_id, keys.credential.secret_key, keys.region], ["id", "key", "auto"]);
        for (is_shared, values, words) in [
            (false, &pair[..], "is not shared"),
            (true, &[], "has no key AWS_ACCESS_KEY_ID"),
            (true, &[pair[0], ("AWS_SECRET_ACCESS_KEY", "")], "has no key AWS_SECRET_ACCESS_KEY"),
            (true, &[pair[0], pair[1], ("AWS_SESSION_TOKEN", "a\nb")], "inside AWS_SESSION_TOKEN"),
        ] {
            assert!(
                matches!(read(is_shared, values), Err(StoreError::Refused(text)) if text.contains(words)),
                "{words}"
            );
        }
    }
}
