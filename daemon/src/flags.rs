//! Parsers for the values of flags that several servers have. Each error says what to write.

use std::net::SocketAddr;

pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.parse().map_err(|_| "write an IP address and a port, such as 127.0.0.1:8080 or [::]:8080")
}

/// A name such as a namespace has.
pub fn label(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let is_valid =
        (1..=63).contains(&text.len()) && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    if is_valid { Ok(text.to_owned()) } else { Err("write a name of 1 to 63 lower-case letters, digits and '-'") }
}
