//! Taking a token out of a request's query or cookies. All the rest stays as it was written.

use http::{HeaderMap, HeaderValue, Uri, header};

/// Removes every query parameter of this name, and returns their values.
pub fn take_parameter(uri: &mut Uri, name: &str) -> Vec<String> {
    let pairs = uri.query().into_iter().flat_map(|query| query.split('&'));
    let (taken, kept): (Vec<_>, Vec<_>) = pairs.partition(|pair| pair.split('=').next() == Some(name));
    let values: Vec<_> = taken.iter().map(|pair| pair.split_once('=').unwrap_or_default().1.to_owned()).collect();
    if !values.is_empty() {
        let separator = if kept.is_empty() { "" } else { "?" };
        *uri = format!("{}{separator}{}", uri.path(), kept.join("&")).parse().unwrap_or_default();
    }
    values
}

/// Removes every cookie of this name, and returns their values.
pub fn take_cookie(headers: &mut HeaderMap, name: &str) -> Vec<String> {
    let lines = headers.get_all(header::COOKIE).iter();
    let cookies = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';')).map(<[u8]>::trim_ascii);
    let (taken, kept): (Vec<_>, Vec<_>) = cookies.partition(|cookie| name_of(cookie) == name.as_bytes());
    let value_of = |cookie: &&[u8]| String::from_utf8_lossy(cookie).split_once('=').unwrap_or_default().1.to_owned();
    let values: Vec<_> = taken.iter().map(value_of).collect();
    if !values.is_empty() {
        match HeaderValue::from_bytes(&kept.join(&b"; "[..])) {
            Ok(kept) if !kept.is_empty() => headers.insert(header::COOKIE, kept),
            _ => headers.remove(header::COOKIE),
        };
    }
    values
}

/// What comes before the `=` of a cookie, or of one of its attributes.
pub fn name_of(pair: &[u8]) -> &[u8] {
    pair.split(|byte| *byte == b'=').next().unwrap_or_default().trim_ascii()
}

/// Removes every header that has `secret` anywhere in it.
pub fn remove_mentions(headers: &mut HeaderMap, secret: &str) {
    let mentions = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).contains(secret);
    if headers.values().any(mentions) {
        let kept = headers.iter().filter(|(_, value)| !mentions(value));
        *headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
    }
}
