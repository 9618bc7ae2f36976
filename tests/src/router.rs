//! A gateway that also serves routes, under `*.localhost`.

use std::ops::Deref;

use anyhow::{Context, Result};
use reqwest::{Client, Method, RequestBuilder, Url, redirect::Policy};

use crate::poll::DEADLINE;
use crate::process::free_port;
use crate::{EXPOSED_PORT, Fixture, GatewayFixture, Operator};

/// It has the methods of its [`GatewayFixture`] too.
pub struct RouterFixture {
    pub operator: Operator,
    /// Where the router listens.
    pub address: String,
    http: Client,
    fixture: GatewayFixture,
}

impl RouterFixture {
    pub async fn start() -> Result<Self> {
        Self::with(&[], &[]).await
    }

    /// With these further flags of the operator and of the gateway.
    pub async fn with(operator_flags: &[(&str, &str)], gateway_flags: &[(&str, &str)]) -> Result<Self> {
        let (fixture, port) = (Fixture::without_operator().await?, free_port()?);
        let (address, domain) = (format!("127.0.0.1:{port}"), format!("localhost:{port}"));
        let operator = fixture.operator().flag("--router-domain", &domain).flags(operator_flags).start().await?;
        let flags =
            [&[("--router-addr", address.as_str()), ("--router-domain", domain.as_str())], gateway_flags].concat();
        let fixture = GatewayFixture::on(fixture, &flags).await?;
        let http =
            Client::builder().no_proxy().tls_certs_only([]).timeout(DEADLINE).redirect(Policy::none()).build()?;
        Ok(Self { operator, address, http, fixture })
    }

    /// A request to the router for the host of `url`, with no token. It follows no redirect.
    pub fn visit(&self, method: Method, url: &str) -> RequestBuilder {
        let url = Url::parse(url).expect("a URL");
        let target = url.as_str().strip_prefix(&url.origin().ascii_serialization()).expect("a URL with a host");
        self.http.request(method, format!("http://{}{target}", self.address)).header("host", url.authority())
    }

    /// The route of the ExposedPort with this name, once the router has heard of its token.
    pub async fn route(&self, name: &str) -> Result<Route> {
        let port = self.wait(EXPOSED_PORT, name, "routed", |port| port["status"]["routeURL"].is_string()).await?;
        let secret = port["status"]["secretName"].as_str().context("it names no Secret")?;
        let route = Route {
            url: port.text("/status/routeURL").to_owned(),
            token: self.secret_value(secret, "routeToken").await?,
        };
        // The redirect that sets the cookie wakes nothing.
        let url = self.secret_value(secret, "routeURL").await?;
        let status = async || Ok(self.visit(Method::GET, &url).header("accept", "text/html").send().await?.status());
        self.until("the router to know the token", status, |status| *status == 302).await?;
        Ok(route)
    }

    /// A request for `path` of a route, with its token in the header.
    pub fn request(&self, method: Method, route: &Route, path: &str) -> RequestBuilder {
        self.visit(method, &format!("{}{path}", route.url)).header("x-lizard-route-token", &route.token)
    }
}

impl Deref for RouterFixture {
    type Target = GatewayFixture;

    fn deref(&self) -> &GatewayFixture {
        &self.fixture
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub url: String,
    pub token: String,
}
