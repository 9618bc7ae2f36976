//! The answers that the router gives itself: a page for a browser, and a line of text for any other visitor.

use axum::response::{Html, IntoResponse, Response};
use http::{HeaderValue, StatusCode, header};

use crate::{proxy::ApiError, service::Error};

/// How soon to come again while a sandbox wakes, and while it cannot.
const SOON: u64 = 1;
const LATER: u64 = 10;

pub struct Page {
    /// The label `result` of the router's metrics.
    pub result: &'static str,
    status: StatusCode,
    title: &'static str,
    text: String,
    /// A browser reloads the page then.
    retry_after_seconds: Option<u64>,
}

impl Page {
    pub fn unknown_host() -> Self {
        let text = "No ExposedPort has a route with this host. Check the URL against its status.routeURL".to_owned();
        Self {
            result: "unknown_host",
            status: StatusCode::NOT_FOUND,
            title: "No such route",
            text,
            retry_after_seconds: None,
        }
    }

    pub fn unauthorized() -> Self {
        let text = "The token is missing or wrong. Open the routeURL in the port's Secret, or send its routeToken in \
                    the header X-Lizard-Route-Token";
        let (status, text) = (StatusCode::UNAUTHORIZED, text.to_owned());
        Self { result: "unauthorized", status, title: "This route needs its token", text, retry_after_seconds: None }
    }

    /// Also for a sandbox that does not exist, so that a visitor cannot look for names.
    pub fn needs_traffic_token() -> Self {
        let text = "Check that the sandbox exists, and send its traffic access token in the header \
                    E2B-Traffic-Access-Token";
        Self { text: text.to_owned(), ..Self::unauthorized() }
    }

    pub fn waking() -> Self {
        let (status, text) =
            (StatusCode::SERVICE_UNAVAILABLE, "This page reloads when the sandbox is ready".to_owned());
        Self { result: "waking", status, title: "Waking up", text, retry_after_seconds: Some(SOON) }
    }

    /// The cause names objects, limits and bills, and so is only for a visitor with the token.
    pub fn unavailable(error: Error, has_token: bool) -> Self {
        let ApiError { status, message, retry_after_seconds, .. } = error.into();
        let (result, status, title) = match status {
            429 => ("refused", StatusCode::TOO_MANY_REQUESTS, "The sandbox cannot wake now"),
            _ => ("unavailable", StatusCode::SERVICE_UNAVAILABLE, "The sandbox is not available"),
        };
        let text = if has_token { message } else { "Try again later. Its owner can see why in its status".to_owned() };
        Self { result, status, title, text, retry_after_seconds: Some(retry_after_seconds.unwrap_or(LATER)) }
    }

    /// For a request that was on its way to the server.
    pub fn failed(error: ApiError) -> Self {
        let status = StatusCode::from_u16(error.status).unwrap_or(StatusCode::BAD_GATEWAY);
        Self { result: "failed", status, title: "The request failed", text: error.message, retry_after_seconds: None }
    }

    pub fn render(self, is_browser: bool) -> Response {
        let Self { status, title, text, retry_after_seconds, .. } = self;
        let mut response = if is_browser {
            let text = text.replace('&', "&amp;").replace('<', "&lt;");
            let reload =
                retry_after_seconds.map(|seconds| format!(r#"<meta http-equiv="refresh" content="{seconds}">"#));
            let page =
                format!(include_str!("page.html"), title = title, text = text, reload = reload.unwrap_or_default());
            (status, Html(page)).into_response()
        } else {
            (status, format!("{title}. {text}\n")).into_response()
        };
        response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        response
            .headers_mut()
            .extend(retry_after_seconds.map(|seconds| (header::RETRY_AFTER, HeaderValue::from(seconds))));
        response
    }
}
