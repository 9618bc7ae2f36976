//! Names that are made from others, which the operator, the gateway and the plugin have to agree on. They are
//! stored at Lizard and in clusters, so none of this may ever change.

use sha2::{Digest, Sha256};

const LONGEST_OBJECT_NAME: usize = 253;

/// The first `length` hex digits of a hash of `parts`. The separator keeps `a-b`, `c` apart from `a`, `b-c`.
pub fn digest(parts: &[&str], length: usize) -> String {
    let mut hex = format!("{:x}", Sha256::digest(parts.join("\0")));
    hex.truncate(length);
    hex
}

/// At most `length` bytes of `name`, ending in a letter or a digit.
pub fn shorten(name: &str, length: usize) -> &str {
    name[..name.floor_char_boundary(length)].trim_end_matches(['-', '.'])
}

/// Whether it can be an object's name, and so can go into the path of a request as it is.
pub fn is_object_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'.')
}

/// `<name>-<suffix>`, with a hash in place of the end of a name that leaves no room.
pub fn with_suffix(name: &str, suffix: &str) -> String {
    let plain = format!("{name}-{suffix}");
    if plain.len() <= LONGEST_OBJECT_NAME {
        return plain;
    }
    let ending = format!("-{}-{suffix}", digest(&[name], 12));
    format!("{}{ending}", shorten(name, LONGEST_OBJECT_NAME - ending.len()))
}

/// `text`, or a hash of it if it has more than `length` bytes, for a field of the status that has that bound.
pub fn fit(text: &str, length: usize) -> String {
    if text.len() <= length { text.to_owned() } else { digest(&[text], 32) }
}
