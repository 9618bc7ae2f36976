//! The URLs and tokens of routes, on which the operator and the router have to agree.
//!
//! Hosts end up in bookmarks and in other systems' settings, so [`label`] may never change.

use std::str::FromStr;

use ring::rand::{SystemRandom, generate};

use crate::naming::{digest, shorten};

/// The header that carries a route's token.
pub const TOKEN_HEADER: &str = "x-lizard-route-token";
/// The query parameter that carries a route's token.
pub const TOKEN_PARAMETER: &str = "lizard_route_token";
/// The key of a port's Secret that has the route's URL with its token.
pub const URL_KEY: &str = "routeURL";
/// The key of a port's Secret that has the route's token.
pub const TOKEN_KEY: &str = "routeToken";

const LONGEST_LABEL: usize = 63;
/// What a label and its dot leave of the 253 bytes of a DNS name.
const LONGEST_DOMAIN: usize = 253 - LONGEST_LABEL - 1;
const HASH_DIGITS: usize = 32;

/// The DNS label of the ExposedPort with this namespace and name. It never begins with a number and a dash.
///
/// A tenant chooses its names, and could search for one with another's short hash. So the usual form has no hash: it
/// ends with the length of the name, which says where the namespace begins. Any other ends with 128 bits.
pub fn label(namespace: &str, name: &str) -> String {
    let plain = format!("{name}-{namespace}-n{}", name.len());
    // Dashes in the third and fourth place mark an encoding, as in `xn--`.
    let is_encoding = plain.get(2..4) == Some("--");
    if is_label(&plain) && plain.starts_with(|first: char| first.is_ascii_lowercase()) && !is_encoding {
        return plain;
    }
    let words = [name, namespace].into_iter().flat_map(|text| text.split(['-', '.'])).filter(|word| !word.is_empty());
    let words = words.collect::<Vec<_>>().join("-");
    let words = words.trim_start_matches(|first: char| !first.is_ascii_lowercase());
    let hash = digest(&[namespace, name], HASH_DIGITS);
    match shorten(words, LONGEST_LABEL - HASH_DIGITS - 1) {
        "" => hash,
        words => format!("{words}-{hash}"),
    }
}

fn is_label(text: &str) -> bool {
    (1..=LONGEST_LABEL).contains(&text.len())
        && text.trim_matches('-') == text
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

/// 256 random bits, which need no escaping in a URL or a cookie. `None` if the system has no randomness.
pub fn new_token() -> Option<String> {
    let bytes = generate::<[u8; 32]>(&SystemRandom::new()).ok()?.expose();
    Some(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// What `status.routeTokenSHA256` has for a token.
pub fn token_hash(token: &str) -> String {
    digest(&[token], 64)
}

/// What follows a route's URL in the Secret.
pub fn token_suffix(token: &str) -> String {
    format!("/?{TOKEN_PARAMETER}={token}")
}

/// Where visitors reach the router: the value of `--router-domain`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RouterDomain {
    is_https: bool,
    name: String,
    /// `None` is the scheme's own.
    port: Option<u16>,
}

impl RouterDomain {
    /// Whether visitors speak HTTPS to whatever stands in front of the router.
    pub fn is_https(&self) -> bool {
        self.is_https
    }

    /// The URL of the route with this label, which is also its origin.
    pub fn url(&self, label: &str) -> String {
        let scheme = if self.is_https { "https" } else { "http" };
        format!("{scheme}://{label}.{}", self.authority())
    }

    /// Its name, with the port unless that is the scheme's own.
    pub fn authority(&self) -> String {
        self.port.map_or_else(|| self.name.clone(), |port| format!("{}:{port}", self.name))
    }

    /// The label in a host that is directly under the domain. `host` has no port.
    pub fn label_in(&self, host: &str) -> Option<String> {
        let (label, domain) = host.strip_suffix('.').unwrap_or(host).split_once('.')?;
        domain.eq_ignore_ascii_case(&self.name).then(|| label.to_ascii_lowercase())
    }
}

impl FromStr for RouterDomain {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const REMEDY: &str = "write a DNS name of up to 189 characters, such as sandboxes.example.com, with no * and no \
                              path. It may have http:// before it, and a port after it";
        let text = text.trim().to_ascii_lowercase();
        let (scheme, rest) = text.split_once("://").unwrap_or(("", &text));
        let rest = rest.trim_end_matches('/');
        let (name, port) = match rest.split_once(':') {
            Some((name, port)) => (name, Some(port.parse::<u16>().ok().filter(|port| *port > 0).ok_or(REMEDY)?)),
            None => (rest, None),
        };
        let last_label = name.rsplit('.').next().unwrap_or_default();
        let is_address = last_label.bytes().all(|byte| byte.is_ascii_digit());
        if name.len() > LONGEST_DOMAIN || !name.split('.').all(is_label) || is_address {
            return Err(REMEDY);
        }
        let is_https = match scheme {
            "https" => true,
            "http" => false,
            "" => last_label != "localhost",
            _ => return Err(REMEDY),
        };
        let usual_port = if is_https { 443 } else { 80 };
        Ok(Self { is_https, name: name.to_owned(), port: port.filter(|port| *port != usual_port) })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_label_never_changes() {
        assert_eq!(label("previews", "web"), "web-previews-n3");
        assert_eq!(label("previews", "1.web"), "web-previews-98f094256c40567b55d18aea1226d058");
    }

    #[test]
    fn names_that_read_alike_have_valid_labels_of_their_own() {
        let long = "a".repeat(252);
        let names =
            ["a", "a-b", "a.b", "a--b", "a-b-c", "xn--a", "1", "80-a", &format!("{long}b"), &format!("{long}c")];
        let namespaces = ["c", "b-c", "b--c", "c-n1", "1", &long[..63]];
        let mut seen = BTreeSet::new();
        for (namespace, name) in namespaces.iter().flat_map(|namespace| names.map(|name| (namespace, name))) {
            let label = label(namespace, name);
            let begins_with_a_port = label.split_once('-').is_some_and(|(first, _)| first.parse::<u32>().is_ok());
            assert!(is_label(&label) && !label.starts_with("xn--") && !begins_with_a_port, "{label}");
            assert!(seen.insert(label), "{namespace}/{name}");
        }
    }

    #[test]
    fn a_domain_is_https_unless_it_is_local_or_says_otherwise() {
        for (text, url) in [
            (" Sandboxes.Example.com\n", Some("https://a.sandboxes.example.com")),
            ("https://example.com:443/", Some("https://a.example.com")),
            ("http://example.com:8080", Some("http://a.example.com:8080")),
            ("localhost:8080", Some("http://a.localhost:8080")),
            ("*.example.com", None),
            ("example.com/previews", None),
            ("example.com:0", None),
            ("ftp://example.com", None),
            ("10.0.0.1", None),
            ("", None),
        ] {
            assert_eq!(text.parse::<RouterDomain>().ok().map(|domain| domain.url("a")).as_deref(), url, "{text}");
        }
    }

    #[test]
    fn only_a_host_directly_under_the_domain_has_a_label() {
        let domain: RouterDomain = "example.com".parse().unwrap();
        assert_eq!(domain.label_in("Web.Example.com.").as_deref(), Some("web"));
        for host in ["example.com", "a.web.example.com", "web.example.com.other", "web.notexample.com", ""] {
            assert_eq!(domain.label_in(host), None, "{host}");
        }
    }
}
