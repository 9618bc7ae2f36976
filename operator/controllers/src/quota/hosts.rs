//! Whether an entry of a policy's `hosts` covers one of a Sandbox's `allowedHosts`.

use std::net::Ipv4Addr;

pub fn covers(allowed: &str, asked: &str) -> bool {
    let allowed = allowed.to_ascii_lowercase();
    let asked = asked.to_ascii_lowercase();
    match (range(&allowed), range(&asked)) {
        (Some(wide), Some(narrow)) => wide.0 <= narrow.0 && narrow.1 <= wide.1,
        // What ends in a number may be read as an address, however odd its form.
        (None, None) if !asked.ends_with(|last: char| last.is_ascii_digit()) => {
            allowed.strip_prefix('*').map_or(allowed == asked, |suffix| asked.ends_with(suffix))
        }
        _ => allowed == asked,
    }
}

/// Its first and its last address.
fn range(text: &str) -> Option<(u32, u32)> {
    let (address, length) = text.split_once('/').unwrap_or((text, "32"));
    let address = u32::from(address.parse::<Ipv4Addr>().ok()?);
    let free = u32::MAX.checked_shr(length.parse().ok().filter(|length| *length <= 32)?).unwrap_or(0);
    Some((address & !free, address | free))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_entry_covers_itself_and_what_is_narrower() {
        for (allowed, asked, expected) in [
            ("api.example.com", "API.example.com", true),
            ("api.example.com", "*.api.example.com", false),
            ("*.example.com", "a.b.example.com", true),
            ("*.example.com", "*.b.example.com", true),
            ("*.example.com", "example.com", false),
            ("*.example.com", "badexample.com", false),
            ("*.example.com", "*.com", false),
            ("203.0.113.0/24", "203.0.113.7", true),
            ("203.0.113.0/24", "203.0.113.128/25", true),
            ("203.0.113.0/24", "203.0.113.0/23", false),
            ("203.0.113.0/24", "203.0.113.0/99", false),
            ("0.0.0.0/0", "203.0.113.7", true),
            ("0.0.0.0/0", "example.com", false),
            ("*.7", "203.0.113.7", false),
            ("*.7", "203.0.0113.7", false),
        ] {
            assert_eq!(super::covers(allowed, asked), expected, "{allowed} over {asked}");
        }
    }
}
