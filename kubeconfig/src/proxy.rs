//! Which proxy leads to the API server. These are Go's rules, which differ from curl's that Rust's libraries follow.

use std::net::IpAddr;

use anyhow::{Result, anyhow, ensure};
use http::Uri;
use ipnet::IpNet;
use url::{Host, Url};

use crate::{basic_auth::BasicAuth, env};

const SOCKS_PORT: u16 = 1080;

pub struct Proxy {
    /// With a port, and without the user and the password.
    pub address: Uri,
    pub is_socks: bool,
    pub login: Option<BasicAuth>,
}

impl Proxy {
    /// The cluster's own `proxy-url` always applies. One from the environment spares loopback and `NO_PROXY`.
    pub fn choose(proxy_url: &str, server: &Url) -> Result<Option<Self>> {
        if !proxy_url.is_empty() {
            return Self::parse(proxy_url, "the cluster's proxy-url").map(Some);
        }
        let names =
            if server.scheme() == "https" { ["HTTPS_PROXY", "https_proxy"] } else { ["HTTP_PROXY", "http_proxy"] };
        let Some(proxy) = env::first_of(&names) else { return Ok(None) };
        if is_exempt(server, &env::first_of(&["NO_PROXY", "no_proxy"]).unwrap_or_default()) {
            return Ok(None);
        }
        Self::parse(&if proxy.contains("://") { proxy } else { format!("http://{proxy}") }, names[0]).map(Some)
    }

    fn parse(text: &str, source: &str) -> Result<Self> {
        let invalid = || anyhow!("{source} is no proxy: write it as http://, https:// or socks5://, and HOST:PORT");
        let url = Url::parse(text).map_err(|_| invalid())?;
        let is_socks = matches!(url.scheme(), "socks5" | "socks5h");
        ensure!(is_socks || matches!(url.scheme(), "http" | "https"), invalid());
        let (host, port) = (url.host_str().ok_or_else(invalid)?, url.port_or_known_default().unwrap_or(SOCKS_PORT));
        let address = format!("{}://{host}:{port}", url.scheme()).parse().map_err(|_| invalid())?;
        Ok(Self { address, is_socks, login: BasicAuth::of(&url) })
    }
}

fn is_exempt(server: &Url, no_proxy: &str) -> bool {
    let address = match server.host() {
        Some(Host::Ipv4(address)) => Some(IpAddr::from(address)),
        Some(Host::Ipv6(address)) => Some(IpAddr::from(address).to_canonical()),
        _ => None,
    };
    let (domain, port) = (server.domain(), server.port_or_known_default());
    let matches = |entry: &str| {
        if let Ok(network) = entry.parse::<IpNet>() {
            return address.is_some_and(|address| network.contains(&address));
        }
        let host = match entry.rsplit_once(':') {
            Some((host, its_port)) if entry.parse::<IpAddr>().is_err() => {
                if its_port.parse().ok() != port {
                    return false;
                }
                host.trim_matches(['[', ']'])
            }
            _ => entry,
        };
        let Some(domain) = domain else { return host.parse().ok() == address };
        match host.strip_prefix("*.").or(host.strip_prefix('.')) {
            Some(parent) => domain.ends_with(&format!(".{parent}")),
            None => domain == host || domain.ends_with(&format!(".{host}")),
        }
    };
    let no_proxy = no_proxy.to_lowercase();
    let mut entries = no_proxy.split(',').map(str::trim).filter(|entry| !entry.is_empty());
    domain == Some("localhost")
        || address.is_some_and(|address| address.is_loopback())
        || entries.any(|entry| entry == "*" || matches(entry))
}

#[cfg(test)]
mod tests {
    use super::*;

    // The comparison with kubectl cannot try names, since a call that passes the proxy by would look them up.
    #[test]
    fn no_proxy_matches_names_ports_and_networks() {
        for (server, no_proxy, expected) in [
            ("https://api.corp.test", "corp.test", true),
            ("https://corp.test", "other.test, CORP.test,", true),
            ("https://acorp.test", "corp.test", false),
            ("https://api.corp.test", ".corp.test", true),
            ("https://api.corp.test", "*.corp.test", true),
            ("https://corp.test", ".corp.test", false),
            ("https://corp.test", "corp.test:443", true),
            ("https://corp.test:6443", "corp.test:443", false),
            ("https://corp.test", "10.0.0.0/8", false),
            ("https://10.1.2.3", "2.3", false),
            ("https://[fd00::1]", "fd00::1", true),
            ("https://[fd00::1]:6443", "[fd00::1]:6443", true),
            ("https://[fd00::1]", "fd00::/8", true),
            ("https://[fd00::1]", "fd00::2", false),
            ("https://[::1]", "", true),
        ] {
            assert_eq!(is_exempt(&server.parse().unwrap(), no_proxy), expected, "{server} with {no_proxy}");
        }
    }
}
