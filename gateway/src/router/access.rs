//! A visitor's token: finding it, and leaving none of it in the request.

use http::{HeaderMap, HeaderValue, Method, header, request::Parts};
use lizard_crds::route::{self, RouterDomain, TOKEN_HEADER, TOKEN_PARAMETER};

use crate::proxy::{asks_for_websocket, remove_mentions, take_cookie, take_parameter};

const COOKIE_SECONDS: u32 = 30 * 24 * 3600;

/// Where a request had the right token.
pub enum Token {
    Query(String),
    HeaderOrCookie,
}

/// Takes every token out of a request to `origin`. `None` if none of them has this hash.
pub fn take_token(head: &mut Parts, domain: &RouterDomain, origin: &str, token_sha256: &str) -> Option<Token> {
    // A comparison of hashes tells nothing of the token, however long it takes.
    let right_one = |tokens: Vec<String>| tokens.into_iter().find(|token| route::token_hash(token) == token_sha256);
    let in_header = head.headers.get_all(TOKEN_HEADER).iter().filter_map(|token| token.to_str().ok());
    let in_header = right_one(in_header.map(str::to_owned).collect());
    head.headers.remove(TOKEN_HEADER);
    let in_query = right_one(take_parameter(&mut head.uri, TOKEN_PARAMETER));
    let in_cookie = right_one(take_cookie(&mut head.headers, cookie_name(domain)));
    let has_cookie = in_cookie.is_some() && !is_sent_by_another_page(&head.headers, origin);

    // As in a `Referer`, or in the `X-Original-URI` of an ingress.
    remove_mentions(&mut head.headers, in_query.as_ref().or(in_header.as_ref()).or(in_cookie.as_ref())?);
    in_query.map(Token::Query).or((in_header.is_some() || has_cookie).then_some(Token::HeaderOrCookie))
}

/// All routes are one site to a browser, so `SameSite` would let the page of one use the cookie of another. Such a page
/// may only link to this one, or frame it.
fn is_sent_by_another_page(headers: &HeaderMap, origin: &str) -> bool {
    let has_another_origin = headers.get(header::ORIGIN).is_some_and(|sender| sender != origin);
    match headers.get("sec-fetch-site").map(HeaderValue::as_bytes) {
        Some(b"same-origin" | b"none") => false,
        Some(_) => has_another_origin || headers.get("sec-fetch-mode").is_none_or(|mode| mode != "navigate"),
        None => has_another_origin,
    }
}

/// With this prefix, a browser takes the cookie from no other host. It needs HTTPS.
fn cookie_name(domain: &RouterDomain) -> &'static str {
    if domain.is_https() { "__Host-lizard_route" } else { "lizard_route" }
}

/// The value of `Set-Cookie`. With no `Domain`, the cookie goes to this host alone.
pub fn cookie(domain: &RouterDomain, token: &str) -> String {
    let secure = if domain.is_https() { "; Secure" } else { "" };
    format!("{}={token}; Path=/; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Lax{secure}", cookie_name(domain))
}

/// Whether a person is waiting for a page.
pub fn is_browser(head: &Parts) -> bool {
    let accepted = head.headers.get(header::ACCEPT).and_then(|types| types.to_str().ok()).unwrap_or_default();
    // A page's own scripts may ask for HTML too, and would not reload.
    let is_navigation = head.headers.get("sec-fetch-mode").is_none_or(|mode| mode == "navigate");
    head.method == Method::GET && accepted.contains("text/html") && is_navigation && !asks_for_websocket(&head.headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cookie_opens_nothing_for_the_page_of_another_route() {
        let (own, other) = ("https://web.example.com", "https://other.example.com");
        for (headers, is_let_in) in [
            (&[][..], true),
            (&[("origin", own)], true),
            (&[("origin", "null"), ("sec-fetch-site", "same-origin")], true),
            (&[("sec-fetch-site", "cross-site"), ("sec-fetch-mode", "navigate")], true),
            (&[("origin", other)], false),
            (&[("sec-fetch-site", "same-site"), ("sec-fetch-mode", "no-cors")], false),
            (&[("origin", other), ("sec-fetch-site", "same-site"), ("sec-fetch-mode", "navigate")], false),
        ] {
            let request = http::Request::builder().header("cookie", "a=1; __Host-lizard_route=token; b=2");
            let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
            let mut head = request.body(()).unwrap().into_parts().0;
            let token = take_token(&mut head, &"example.com".parse().unwrap(), own, &route::token_hash("token"));
            assert_eq!(token.is_some(), is_let_in, "{headers:?}");
            assert_eq!(head.headers["cookie"], "a=1; b=2");
        }
    }
}
