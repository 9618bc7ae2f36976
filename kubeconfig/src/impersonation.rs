//! The headers that ask the API server to act as another user. kube's own refuse a name that is not ASCII.

use anyhow::{Result, anyhow, ensure};
use http::{HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::schema::User;

/// The key of an extra field becomes part of a header's name, which the API server decodes.
const ESCAPED: AsciiSet = NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub fn headers(user: &User) -> Result<Vec<(HeaderName, HeaderValue)>> {
    let mut fields = vec![("user".to_owned(), &user.as_user), ("uid".to_owned(), &user.as_uid)];
    fields.retain(|(_, value)| !value.is_empty());
    fields.extend(user.as_groups.iter().map(|group| ("group".to_owned(), group)));
    for (key, values) in &user.as_user_extra {
        fields.extend(values.iter().map(|value| (format!("extra-{}", utf8_percent_encode(key, &ESCAPED)), value)));
    }
    ensure!(
        fields.is_empty() || !user.as_user.is_empty(),
        "the kubeconfig's user has as-groups, as-uid or as-user-extra: add `as`, with the user to impersonate"
    );
    let header = |(field, value): (String, &String)| {
        let value = HeaderValue::from_bytes(value.as_bytes());
        let value = value.map_err(|_| anyhow!("write the {field} to impersonate as one line"))?;
        Ok((format!("impersonate-{field}").try_into()?, value))
    };
    fields.into_iter().map(header).collect()
}
