//! One request to the router.

use std::{sync::Arc, time::Duration};

use axum::response::{IntoResponse, Response};
use http::{Request, StatusCode, header, request::Parts, uri::Authority};
use lizard_crds::{Sandbox, route::RouterDomain};
use tokio::time::{Instant, timeout};
use tokio_util::task::TaskTracker;

use super::{
    access::{self, Token},
    pages::Page,
    sandbox_hosts,
    table::{Route, Table},
};
use crate::{
    proxy::Upload,
    service::{Error, Metrics, Service, Traffic},
};

/// A wake that is this quick needs no page.
const BROWSER_WAIT: Duration = Duration::from_millis(300);

pub struct Router {
    pub domain: RouterDomain,
    pub table: Arc<Table>,
    pub service: Arc<Service>,
    pub metrics: Arc<Metrics>,
    pub stall_timeout: Duration,
    /// Takes the WebSockets, so that a shutdown waits for them.
    pub tasks: TaskTracker,
}

impl Router {
    pub async fn answer(self: Arc<Self>, request: axum::extract::Request) -> Response {
        let began = Instant::now();
        let (head, body) = request.into_parts();
        let is_browser = access::is_browser(&head);
        let (result, response) = match self.serve(head, Upload::new(body, self.stall_timeout), is_browser).await {
            Ok(served) => served,
            Err(page) => (page.result, page.render(is_browser)),
        };
        self.metrics.record_visit(result, response.status().as_u16(), began.elapsed());
        response
    }

    /// The response, and its `result` in the metrics.
    async fn serve(&self, mut head: Parts, body: Upload, is_browser: bool) -> Result<(&'static str, Response), Page> {
        let label = self.label(&head).ok_or_else(Page::unknown_host)?;
        let origin = self.domain.url(&label);
        let (route, has_token) = if let Some(target) = sandbox_hosts::parse(&label) {
            sandbox_hosts::admit(&self.table, &self.service.hosts, target, &mut head.headers).await?
        } else {
            let route = self.table.route(&label).ok_or_else(Page::unknown_host)?;
            match access::take_token(&mut head, &self.domain, &origin, &route.token_sha256) {
                Some(Token::Query(token)) if is_browser => {
                    return Ok(("redirected", self.trade_for_cookie(&head, &origin, &token)));
                }
                Some(_) => (route, true),
                None if route.is_public => (route, false),
                None => return Err(Page::unauthorized()),
            }
        };

        let unavailable = |error| Page::unavailable(error, has_token);
        let sandbox = self.wake(&route, is_browser).await.map_err(unavailable)?.ok_or_else(Page::waking)?;
        let keep_awake = self.service.waker.keep_awake(&sandbox);
        let server = self.service.traffic.server(&sandbox, &route.port).await.map_err(unavailable)?;
        if route.revoked.is_cancelled() {
            return Err(Page::unauthorized());
        }
        let cut_off = keep_awake.until(route.revoked.clone().cancelled_owned());
        let forwarded = server.forward(Request::from_parts(head, body), &origin, &self.tasks, cut_off).await;
        Ok(("forwarded", forwarded.map_err(Page::failed)?))
    }

    /// `None` unless the request names one host, and that is under the domain.
    fn label(&self, head: &Parts) -> Option<String> {
        let mut hosts = head.headers.get_all(header::HOST).iter();
        let (Some(host), None) = (hosts.next(), hosts.next()) else { return None };
        let host = Authority::try_from(host.as_bytes()).ok()?;
        self.domain.label_in(head.uri.host().unwrap_or(host.host()))
    }

    /// Takes the token out of the address bar, and so out of bookmarks and of the reach of the page's scripts.
    fn trade_for_cookie(&self, head: &Parts, origin: &str, token: &str) -> Response {
        // With the origin, so that a path such as `//other.example` stays a path.
        let location = format!("{origin}{}", head.uri.path_and_query().map_or("/", |target| target.as_str()));
        let headers = [
            (header::LOCATION, location),
            (header::SET_COOKIE, access::cookie(&self.domain, token)),
            (header::CACHE_CONTROL, "no-store".to_owned()),
        ];
        (StatusCode::FOUND, headers).into_response()
    }

    /// The route's Sandbox once it serves. `None` if a browser is to be shown that it does not yet.
    async fn wake(&self, route: &Route, is_browser: bool) -> Result<Option<Arc<Sandbox>>, Error> {
        let missing = || Error::NotFound(format!("There is no Sandbox {}", route.port.spec.sandbox_ref.name));
        let sandbox = self.table.sandbox(route).ok_or_else(missing)?;
        if !is_browser || Traffic::is_serving(&sandbox) {
            return self.service.traffic.wake(sandbox).await.map(Some);
        }
        match timeout(BROWSER_WAIT, self.service.traffic.wake(sandbox)).await {
            Ok(woken) => woken.map(Some),
            Err(_) => self.table.sandbox(route).and_then(|sandbox| Traffic::refusal(&sandbox)).map_or(Ok(None), Err),
        }
    }
}
